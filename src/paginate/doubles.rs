//! Recognises cursors, pages and items that came before, in bounded memory.

use super::checkpoint::{Fingerprint, Trail};
use super::pointer::members;
use super::signs::{is_one_of, plain};
use std::collections::HashMap;

/// At least the latest `GENERATION` fingerprints, and at most twice as many.
#[derive(Default)]
pub(super) struct Recent<T, const GENERATION: usize> {
    newer: HashMap<Fingerprint, T>,
    older: HashMap<Fingerprint, T>,
}

/// Each of 10,000 pages leaves its position and its items. A longer cycle meets the page limit.
pub(super) type RecentPages = Recent<(), 20_000>;
/// Items, with the number of their page. A list that shifts repeats its latest ones.
pub(super) type RecentItems = Recent<u64, 10_000>;

impl<T: Copy, const GENERATION: usize> Recent<T, GENERATION> {
    pub(super) fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.newer.contains_key(&fingerprint) || self.older.contains_key(&fingerprint)
    }

    /// Returns what was known of it.
    pub(super) fn insert(&mut self, fingerprint: Fingerprint, value: T) -> Option<T> {
        if self.newer.len() == GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(fingerprint, value).or_else(|| self.older.get(&fingerprint).copied())
    }
}

/// How a page repeats earlier ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Double {
    /// An item with an id of its own came before, to the letter.
    Certain,
    /// The page begins as the one before ended. Its items have no ids, so they may just be alike.
    Overlap,
}

impl RecentItems {
    /// Takes in the items of the page with this number.
    pub(super) fn find_double<'a>(
        &mut self,
        items: impl Iterator<Item = &'a str>,
        page: u64,
        trail: &mut Trail,
    ) -> Option<Double> {
        let previous = trail.previous.as_ref();
        // These are all that a resumed stream knows.
        for known in previous.map(|it| it.last).into_iter().chain(trail.doubled) {
            self.insert(known, 0);
        }
        // `run` counts the known items with which the page begins.
        let (mut count, mut run, mut joins, mut has_id) = (0, 0, false, false);
        for item in items {
            let fingerprint = Fingerprint::of(item);
            match self.insert(fingerprint, page) {
                Some(earlier) if earlier == page => trail.has_alike = true,
                Some(_) => {
                    if !has_id && id(item).is_some() {
                        (has_id, trail.doubled) = (true, Some(fingerprint));
                    }
                    if run == count {
                        run += 1;
                        joins |= previous.is_some_and(|it| it.last == fingerprint);
                    }
                }
                None => {}
            }
            if trail.has_alike {
                return None;
            }
            count += 1;
        }
        // Pages of one item cannot show whether items may be alike.
        let could_show = count > 1 || previous.is_some_and(|it| it.items > 1);
        let overlaps = joins && could_show || run > 1 && run == count;
        has_id.then_some(Double::Certain).or(overlaps.then_some(Double::Overlap))
    }
}

/// What recognises an item in another reading of its page: its id, or else all of it.
pub(super) fn identity(item: &str) -> Fingerprint {
    Fingerprint::of(id(item).unwrap_or(item))
}

/// The item's own id, also where Relay or Kubernetes keep it.
fn id(item: &str) -> Option<&str> {
    fn own(object: &str) -> Option<&str> {
        let is_id = |key: &str| is_one_of(&plain(key), "id uuid guid uid pk");
        members(object).into_iter().find(|(key, it)| is_id(key) && *it != "null").map(|it| it.1)
    }
    own(item).or_else(|| {
        let mut inner = members(item).into_iter();
        own(inner.find(|(key, _)| is_one_of(key, "node metadata"))?.1)
    })
}
