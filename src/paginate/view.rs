//! A page as the server sent it.

use super::document::Document;
use super::fingerprint::Fingerprint;
use super::pointer::{self, Elements, Pointer};
use super::{Error, ErrorKind};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use std::fmt;
use std::ops::Range;

/// Where a page has its items, and what may stand in for none.
#[derive(Debug, Default)]
pub(super) struct ItemsField {
    pub(super) pointer: Pointer,
    pub(super) may_be_missing: bool,
    pub(super) may_be_null: bool,
}

impl ItemsField {
    /// The text of the array, or `None` for an empty page without one.
    fn find<'a>(
        &self,
        document: &'a Document,
        was_promised: bool,
    ) -> Result<Option<&'a str>, Error> {
        if document.head.status == StatusCode::NO_CONTENT {
            if was_promised && !self.may_be_null && !self.may_be_missing {
                document.require_content()?;
            }
            return Ok(None);
        }
        let is_null = || matches!(self.pointer.find(document.text()), Ok(Some("null")));
        match document.field(&self.pointer)? {
            Some(array) if array.starts_with('[') => Ok(Some(array)),
            None if self.may_be_missing => Ok(None),
            None if self.may_be_null && is_null() && !reports_failure(document.text()) => Ok(None),
            _ => Err(document.unexpected(ErrorKind::Shape, &self.pointer, "an array")),
        }
    }
}

/// Whether a body is an error that was sent with status 200.
fn reports_failure(json: &str) -> bool {
    pointer::members(json).into_iter().any(|(key, value)| {
        let key = key.to_ascii_lowercase();
        match key.as_str() {
            "ok" | "success" => value == "false",
            "status" => {
                ["err", "fail"].iter().any(|word| value.to_ascii_lowercase().contains(word))
            }
            _ => key.starts_with("err") && !pointer::is_blank(value),
        }
    })
}

/// A page's headers and fields, for a [custom](super::Next::custom) strategy or from
/// [`Page::view`](super::Page::view).
pub struct PageView {
    pub(super) document: Document,
    number: u64,
    /// Where the array of items is in the document's text.
    pub(super) items: Range<usize>,
    items_pointer: Pointer,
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

    /// A page `was_promised` if the page before said that it exists.
    pub(super) fn new(
        document: Document,
        field: &ItemsField,
        was_promised: bool,
        at: &super::Checkpoint,
    ) -> Result<Self, Error> {
        let array = field.find(&document, was_promised)?.unwrap_or(&document.text()[..0]);
        let (items, items_pointer) = (pointer::span(document.text(), array), field.pointer.clone());
        let (count, fingerprint) = count_and_fingerprint(Elements(array));
        let (number, items_before) = (at.page(), at.items_before_page());
        Ok(Self { document, number, items, items_pointer, count, fingerprint, items_before })
    }

    pub(super) fn pointer_into_last_item(&self, field: &Pointer) -> Pointer {
        self.items_pointer.join(format_args!("/-{field}"))
    }

    /// The document with an empty array for its items, which is quick to search.
    pub(super) fn text_without_items(&self) -> String {
        let (text, empty) = (self.document.text(), if self.items.is_empty() { "" } else { "[]" });
        [&text[..self.items.start], empty, &text[self.items.end..]].concat()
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
