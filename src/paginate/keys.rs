//! The keys of the items that have been delivered.

use super::pointer::Pointer;
use super::{Error, ErrorKind, PageView};
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

/// A set that grows holds two copies of itself for a moment, so there are many small ones. The
/// choice among them also adds 8 bits to the 64 that are stored.
const SETS: usize = 256;
/// A list can move by a whole page between two requests, so one such page proves no end.
const STALE_PAGES: u32 = 3;

pub(super) struct Keys {
    pub(super) pointer: Pointer,
    hashers: [RandomState; 2],
    sets: Vec<HashSet<u64>>,
    /// The most items on a page, and how many the latest page with a new one had.
    largest: u64,
    latest: u64,
    /// Pages in a row with nothing new.
    stale: u32,
}

impl Keys {
    pub(super) fn new(pointer: Pointer) -> Self {
        let (hashers, sets) =
            ([RandomState::new(), RandomState::new()], vec![HashSet::new(); SETS]);
        Self { pointer, hashers, sets, largest: 0, latest: 0, stale: 0 }
    }

    /// Says whether the item is new. `None` if it has no key.
    pub(super) fn insert(&mut self, item: &str) -> Option<bool> {
        let (set, hash) = self.place(item)?;
        Some(self.sets[set].insert(hash))
    }

    pub(super) fn contains(&self, item: &str) -> bool {
        self.place(item).is_some_and(|(set, hash)| self.sets[set].contains(&hash))
    }

    /// Takes in a page, of which `skip` items were delivered before, and says which of its items are new.
    pub(super) fn take_in(&mut self, page: &PageView, skip: u64) -> Result<Vec<bool>, Error> {
        let mut are_new = Vec::new();
        for (index, item) in (0..).zip(page.all_items()) {
            let is_new = self.insert(item).ok_or_else(|| {
                let place = page.items_pointer.join(format_args!("/{index}{}", self.pointer));
                let place = page.document.secrets.excerpt(place.to_string());
                Error::new(ErrorKind::Shape, format!("the key {place} is missing or null"))
            })?;
            are_new.push(is_new && index >= skip);
        }
        self.largest = self.largest.max(page.count);
        if are_new.contains(&true) || skip > 0 {
            (self.latest, self.stale) = (page.count, 0);
        } else if page.count > 0 {
            self.stale += 1;
        }
        Ok(are_new)
    }

    /// Whether the latest page, which may lead to one that was read, shows that nothing new will come.
    pub(super) fn have_dried_up(&self, leads_back: bool) -> bool {
        self.stale >= if leads_back { 1 } else { STALE_PAGES }
    }

    /// Whether this page and the latest with a new item were both full, so that more may be behind them.
    pub(super) fn are_pages_full(&self, page: &PageView) -> bool {
        page.count == self.largest && self.latest == self.largest
    }

    fn place(&self, item: &str) -> Option<(usize, u64)> {
        let json = self.pointer.find(item).ok()?.filter(|json| *json != "null")?;
        let hash = |key: &[u8]| self.hashers.each_ref().map(|hasher| hasher.hash_one(key));
        // Neither escapes nor white space tell two keys apart.
        let [set, hash] = match json.as_bytes()[0] {
            b'"' if json.contains('\\') => {
                let text = serde_json::from_str::<String>(json).map(|text| format!("\"{text}\""));
                hash(text.as_deref().unwrap_or(json).as_bytes())
            }
            b'{' | b'[' => hash(&Vec::from_iter(compact(json))),
            _ => hash(json.as_bytes()),
        };
        Some((set as usize % SETS, hash))
    }
}

/// Valid JSON less the white space between its tokens.
fn compact(json: &str) -> impl Iterator<Item = u8> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().filter(move |&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    })
}
