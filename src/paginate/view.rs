//! A page as the server sent it.

use super::document::Document;
use super::fingerprint::Fingerprint;
use super::pointer::{Elements, Pointer};
use super::{Error, ErrorKind};
use http::HeaderMap;
use serde::Deserialize;
use std::fmt;
use std::ops::Range;

/// A page's headers and fields, for a [custom](super::Next::custom) strategy or from
/// [`Page::view`](super::Page::view).
pub struct PageView {
    pub(super) document: Document,
    number: u64,
    /// Where the array of items is in the document's text.
    pub(super) items: Range<usize>,
    pub(super) count: u64,
    /// Of all the items.
    pub(super) fingerprint: Fingerprint,
    items_before: u64,
}

impl PageView {
    /// The page's number, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// How many items the page has.
    pub fn item_count(&self) -> u64 {
        self.count
    }

    /// How many items this page and all before it have.
    pub fn items_so_far(&self) -> u64 {
        self.items_before.saturating_add(self.count)
    }

    /// The response's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.document.head.headers
    }

    /// The field at a [pointer](super#pointers), unless it is absent or null.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed, or the field is ambiguous or not a `T`.
    pub fn field<'a, T: Deserialize<'a>>(&'a self, pointer: &str) -> Result<Option<T>, Error> {
        let pointer = Pointer::new("field", pointer)?;
        self.document.field(&pointer)?.map(|json| self.document.decode(json, &pointer)).transpose()
    }

    pub(super) fn new(
        document: Document,
        pointer: &Pointer,
        allow_missing: bool,
        at: &super::Checkpoint,
    ) -> Result<Self, Error> {
        let text = document.text();
        let array = match document.field(pointer)? {
            Some(array) if array.starts_with('[') => array,
            None if allow_missing => &text[..0],
            _ => return Err(document.unexpected(ErrorKind::Shape, pointer, "an array")),
        };
        let start = array.as_ptr().addr() - text.as_ptr().addr();
        let items = start..start + array.len();
        let (count, fingerprint) = count_and_fingerprint(Elements(array));
        let (number, items_before) = (at.page(), at.items_before_page());
        Ok(Self { document, number, items, count, fingerprint, items_before })
    }

    /// The items that begin at `from` or later in the document's text.
    pub(super) fn elements(&self, from: usize) -> Elements<'_> {
        Elements(&self.document.text()[from..self.items.end])
    }

    /// Where the text goes on after the items that a checkpoint has passed.
    pub(super) fn skip(&self, at: &super::Checkpoint) -> Result<usize, Error> {
        let mut rest = self.elements(self.items.start);
        let passed = (0..at.skip).map_while(|_| rest.next());
        if count_and_fingerprint(passed) != (at.skip, at.skipped) {
            let message = "the page no longer begins with the items that were delivered from it";
            return Err(Error::new(ErrorKind::Checkpoint, message));
        }
        Ok(self.items.end - rest.0.len())
    }
}

fn count_and_fingerprint<'a>(items: impl Iterator<Item = &'a str>) -> (u64, Fingerprint) {
    items.fold((0, Fingerprint::default()), |(count, fingerprint), item| {
        (count + 1, fingerprint.add(item))
    })
}

impl fmt::Debug for PageView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PageView")
            .field("number", &self.number)
            .field("item_count", &self.count)
            .finish_non_exhaustive()
    }
}
