//! A place in a list, as it is stored.

use super::Layout;
use serde::{Deserialize, Serialize};
use std::fmt;
use url::Url;

pub(super) type Pair = (String, String);

/// The place just after the last item delivered, from which a new stream can
/// [resume](super::Paginator::resume).
///
/// Store it with serde. The stored form has a version, and one that this release does not know is
/// refused. It holds the server's latest two cursors or links, but no header, and no parameter of
/// the endpoint that is named like a credential.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    version: Version,
    /// The endpoint's origin and path.
    list: Fingerprint,
    page: u64,
    items: u64,
    /// `None` once the list is complete.
    pub(super) position: Option<Position>,
    /// How many of `items` are on `page`, and what they were.
    pub(super) skip: u64,
    pub(super) skipped: Fingerprint,
    /// The largest total that the API has stated.
    pub(super) total: Option<u64>,
    /// The count of items that pages have stated in a field or header that nobody named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stated_count: Option<u64>,
    /// What a resumed stream must remember so as not to repeat itself at once.
    pub(super) seen: Vec<Fingerprint>,
    /// The parameters, headers and body that choose the items. Older checkpoints have none.
    #[serde(default)]
    pub(super) request: Option<Fingerprint>,
    #[serde(default)]
    pub(super) trail: Trail,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) layout: Option<Layout>,
    /// With a key, how many of `items` were no doubles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) distinct: Option<u64>,
}

/// What the pages so far have shown, for the checks of later ones.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trail {
    /// The identity of the list's first item, unless the first page said what its number is.
    pub(super) first: Option<Fingerprint>,
    /// The latest page that had items.
    pub(super) previous: Option<Previous>,
    /// The latest number that may be a count of all items.
    pub(super) count: Option<u64>,
    /// The latest count of pages.
    pub(super) pages: Option<u64>,
    pub(super) promise: Option<Promise>,
    /// An item that came twice, so that a resumed stream refuses it too.
    pub(super) doubled: Option<Fingerprint>,
    /// One page has held two equal items, so equal ones on two pages prove nothing.
    pub(super) has_alike: bool,
    /// A page with items has had a status such as `failed`, so that is what the list is about.
    pub(super) sounds_failed: bool,
    /// `count` fell, and a second reading could not show whether items had moved.
    pub(super) count_fell: bool,
    /// A page began as the one before had ended. They were doubles unless `count` is met.
    pub(super) overlapped: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Previous {
    pub(super) position: Position,
    pub(super) items: u64,
    /// Of all its items.
    pub(super) fingerprint: Fingerprint,
    /// The text of its last item, and that item's identity.
    pub(super) last: Fingerprint,
    pub(super) last_id: Fingerprint,
}

/// The page before said that more follows, and the strategy went a way of its own.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Promise {
    /// Where and how it said so, fit for a message.
    pub(super) sign: String,
    pub(super) strategy: Option<String>,
    /// A later flag can take it back.
    pub(super) is_flag: bool,
}

impl Checkpoint {
    /// The number of the page to read next, from 1, or of the last page if the list is complete.
    pub fn page(&self) -> u64 {
        self.page
    }

    /// How many items have been delivered, by this stream and those that it resumed.
    pub fn items(&self) -> u64 {
        self.distinct.unwrap_or(self.items)
    }

    /// How many items the API says that the list has, if it seems to say so.
    pub fn expected_items(&self) -> Option<u64> {
        self.trail.count
    }

    /// Where the items are and how the pages follow each other, as far as nobody said so.
    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// Whether the list has ended and passed every check. Resuming then yields nothing.
    pub fn is_complete(&self) -> bool {
        self.position.is_none()
    }

    /// Goes back to the start of the page, so that its delivered items come again. This is the
    /// way on when the page has changed and an exact resume is refused.
    #[must_use]
    pub fn restart_page(self) -> Self {
        Self { items: self.items_before_page(), skip: 0, skipped: Fingerprint::default(), ..self }
    }

    pub(super) fn start(url: &Url) -> Self {
        Self {
            version: Version,
            list: Fingerprint::of(&url[..url::Position::AfterPath]),
            page: 1,
            items: 0,
            position: Some(Position::First),
            skip: 0,
            skipped: Fingerprint::default(),
            total: None,
            stated_count: None,
            seen: Vec::new(),
            request: None,
            trail: Trail::default(),
            layout: None,
            distinct: None,
        }
    }

    pub(super) fn belongs_to(&self, url: &Url) -> bool {
        self.list == Self::start(url).list
    }

    pub(super) fn items_before_page(&self) -> u64 {
        self.items.saturating_sub(self.skip)
    }

    /// Moves to just after the page's first `count` items, whose fingerprint is `fingerprint`.
    pub(super) fn move_past(&mut self, count: u64, fingerprint: Fingerprint) {
        self.items = self.items_before_page().saturating_add(count);
        (self.skip, self.skipped) = (count, fingerprint);
    }

    /// Moves from the end of a page to the start of the next, or to the end of the list.
    pub(super) fn turn_page(&mut self, position: Option<Position>) {
        self.page = self.page.saturating_add(position.is_some().into());
        self.position = position;
        self.seen = vec![std::mem::take(&mut self.skipped)];
        self.skip = 0;
    }

    /// Moves from the start of a page back to just after the items of the one before.
    pub(super) fn turn_back(&mut self) {
        let Some(previous) = self.trail.previous.take() else { return };
        (self.page, self.position) = (self.page.saturating_sub(1), Some(previous.position));
        (self.skip, self.skipped) = (previous.items, previous.fingerprint);
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("page", &self.page)
            .field("items", &self.items)
            .field("is_complete", &self.is_complete())
            .finish_non_exhaustive()
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        let known = u32::from(Self);
        if found == known {
            Ok(Self)
        } else {
            Err(format!("the checkpoint has version {found}, and this release reads {known}"))
        }
    }
}

/// Part of the stored form of a checkpoint. It leaves out the caller's own parameters.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Position {
    First,
    Query(Vec<Pair>),
    Url(String),
    /// The values are JSON text.
    Body(Vec<Pair>),
    Header(Vec<Pair>),
}

impl Position {
    /// The parameter's own name, and the page number, cursor or offset, without quotes.
    pub(super) fn param(&self) -> Option<(&str, &str)> {
        let (Self::Query(pairs) | Self::Body(pairs) | Self::Header(pairs)) = self else {
            return None;
        };
        let (name, value) = pairs.first()?;
        Some((name.rsplit('/').next()?, value.trim_matches('"')))
    }

    pub(super) fn value(&self) -> Option<&str> {
        self.param().map(|(_, value)| value)
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        // A start of its own keeps a position apart from a page of items with the same text.
        let start = Fingerprint::of("position");
        match self {
            Self::First => start,
            Self::Query(pairs) | Self::Body(pairs) | Self::Header(pairs) => pairs
                .iter()
                .fold(start, |fingerprint, (name, value)| fingerprint.add(name).add(value)),
            Self::Url(url) => start.add(url),
        }
    }
}

/// A fingerprint of some texts.
///
/// Checkpoints store it, so it cannot be std's hash, which may change between releases. It is
/// FNV-1a cut to 53 bits, which survive a store that reads numbers as floats.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    const BITS: u64 = (1 << 53) - 1;

    pub(super) fn of(text: &str) -> Self {
        Self::default().add(text)
    }

    pub(super) fn add(self, text: &str) -> Self {
        // No UTF-8 holds 0xff, so it parts one text from the next.
        let bytes = text.bytes().chain([0xff]);
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.fold(self.0, mix) & Self::BITS)
    }
}

impl Default for Fingerprint {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325 & Self::BITS)
    }
}
