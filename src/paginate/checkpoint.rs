//! A place in a list.

use super::fingerprint::Fingerprint;
use super::step::Position;
use serde::{Deserialize, Serialize};
use std::fmt;
use url::Url;

/// The place just after the last item delivered, from which a new stream can
/// [resume](super::Paginator::resume).
///
/// Store it with serde. The stored form has a version, and one that this release does not know is
/// refused. It holds the server's cursor or next link, but no header and none of the endpoint's
/// parameters, unless the server put them in that link.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    version: Version,
    /// The endpoint's origin and path. Its query may hold a key that is renewed before resuming.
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
}

impl Checkpoint {
    /// The number of the page to read next, from 1, or of the last page if the list is complete.
    pub fn page(&self) -> u64 {
        self.page
    }

    /// How many items have been delivered, by this stream and those that it resumed.
    pub fn items(&self) -> u64 {
        self.items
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
            list: Fingerprint::default().add(&url[..url::Position::AfterPath]),
            page: 1,
            items: 0,
            position: Some(Position::First),
            skip: 0,
            skipped: Fingerprint::default(),
            total: None,
            stated_count: None,
            seen: Vec::new(),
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
