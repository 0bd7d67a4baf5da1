//! A response whose body is JSON, and a page within it. Both stay text, so that numbers keep
//! their digits.

use super::checkpoint::Fingerprint;
use super::pointer::{self, Elements, Pointer};
use super::secrets::Secrets;
use super::{Checkpoint, Error, ErrorKind};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, StatusCode, response::Parts};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_path_to_error::Segment;
use std::fmt::{self, Display};
use std::ops::Range;
use url::Url;

pub(super) struct Document {
    /// After redirects.
    pub(super) url: Url,
    pub(super) head: Parts,
    /// Valid and trimmed JSON.
    text: String,
    pub(super) secrets: Secrets,
}

impl Document {
    pub(super) fn new(
        url: Url,
        head: Parts,
        body: Vec<u8>,
        secrets: Secrets,
    ) -> Result<Self, Error> {
        let mut text = String::from_utf8(body)
            .map_err(|error| not_json(&head, error.as_bytes(), &error, &secrets))?;
        text.truncate(text.trim_ascii_end().len());
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').trim_ascii_start().len());
        if head.status == StatusCode::NO_CONTENT {
            text = "null".into();
        }
        match serde_json::from_str::<IgnoredAny>(&text) {
            Ok(_) => Ok(Self { url, head, text, secrets }),
            Err(error) => Err(not_json(&head, text.as_bytes(), &error, &secrets)),
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Fails for a 204, which otherwise reads as `null`.
    pub(super) fn require_content(&self) -> Result<(), Error> {
        match self.head.status {
            StatusCode::NO_CONTENT => Err(not_json(&self.head, b"", &"", &self.secrets)),
            _ => Ok(()),
        }
    }

    /// The text of a field, unless it is absent or null.
    pub(super) fn field(&self, pointer: &Pointer) -> Result<Option<&str>, Error> {
        let field = pointer.find(self.text()).map_err(|error| self.wrong_shape(pointer, &error))?;
        Ok(field.filter(|&field| field != "null"))
    }

    /// The content of a string, or the text of another value.
    pub(super) fn scalar(&self, pointer: &Pointer) -> Result<Option<String>, Error> {
        match self.field(pointer)? {
            Some(string) if string.starts_with('"') => self.decode(string, pointer).map(Some),
            other => Ok(other.map(String::from)),
        }
    }

    /// Decodes `json`, the part of this document that is at `place`.
    pub(super) fn decode<'a, T: Deserialize<'a>>(
        &self,
        json: &'a str,
        place: impl Display,
    ) -> Result<T, Error> {
        serde_json::from_str(json).or_else(|_| {
            // Tracking the path allocates for every key, so only a failure pays for it.
            let mut parser = serde_json::Deserializer::from_str(json);
            serde_path_to_error::deserialize(&mut parser).map_err(|error| {
                let path: String = error.path().iter().filter_map(token).collect();
                self.wrong_shape(format!("{place}{path}"), error.inner())
            })
        })
    }

    /// The error for a field that is something other than `expected`.
    pub(super) fn unexpected(&self, kind: ErrorKind, pointer: &Pointer, expected: &str) -> Error {
        let name = name(pointer.to_string());
        let message = match pointer.find(self.text()) {
            Ok(Some(found)) => format!("{name} is not {expected}: {}", self.secrets.excerpt(found)),
            _ => format!("the field {name} is missing from {}", self.secrets.excerpt(self.text())),
        };
        Error::new(kind, message)
    }

    fn wrong_shape(&self, place: impl Display, error: &serde_json::Error) -> Error {
        // The position counts from the start of the part, so it would mislead.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let problem = self.secrets.excerpt(error.to_string().trim_end_matches(&position));
        let name = name(self.secrets.excerpt(place.to_string()));
        Error::new(ErrorKind::Shape, format!("{name} has the wrong shape: {problem}"))
    }
}

/// Some encoders write every number as a float.
pub(super) fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

fn name(pointer: String) -> String {
    if pointer.is_empty() { "the body".into() } else { pointer }
}

fn token(segment: &Segment) -> Option<String> {
    match segment {
        Segment::Seq { index } => Some(format!("/{index}")),
        Segment::Map { key } | Segment::Enum { variant: key } => {
            Some(format!("/{}", pointer::escape(key)))
        }
        Segment::Unknown => None,
    }
}

fn not_json(head: &Parts, body: &[u8], problem: &dyn Display, secrets: &Secrets) -> Error {
    let content_type = head.headers.get(CONTENT_TYPE).map(|value| secrets.excerpt(value));
    let content_type = content_type.as_deref().unwrap_or("none");
    let facts = format!("status {}, content type {content_type}", head.status);
    let excerpt = secrets.excerpt(body);
    let shows = |text: &str, sign| text.to_ascii_lowercase().contains(sign);
    let is_html =
        excerpt.starts_with('<') && (shows(&excerpt, "html") || shows(content_type, "html"));
    let coding = head.headers.get(CONTENT_ENCODING).filter(|_| str::from_utf8(body).is_err());
    let message = if let Some(coding) = coding {
        let coding = secrets.excerpt(coding);
        format!("the body has the content encoding {coding}, which the client did not decode")
    } else if excerpt.is_empty() {
        format!("expected JSON but got an empty body ({facts})")
    } else if is_html {
        format!("expected JSON but got HTML ({facts}): {excerpt}")
    } else {
        format!("the body is not valid JSON ({facts}; {problem}): {excerpt}")
    };
    Error::new(ErrorKind::NotJson, message).with_status(head.status)
}

/// Where a page has its items, and what may stand in for none.
#[derive(Debug, Default)]
pub(super) struct ItemsField {
    pub(super) pointer: Pointer,
    /// Otherwise the first page with an array decides.
    pub(super) is_known: bool,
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
            None if self.may_be_null && is_null() => Ok(None),
            _ => Err(document.unexpected(ErrorKind::Shape, &self.pointer, "an array")),
        }
    }
}

/// A page's headers and fields, for a [custom](super::Next::custom) strategy or from
/// [`Page::view`](super::Page::view).
pub struct PageView {
    pub(super) document: Document,
    number: u64,
    /// Where the array of items is in the document's text.
    pub(super) items: Range<usize>,
    pub(super) items_pointer: Pointer,
    /// Where the last item is.
    last: Range<usize>,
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
        at: &Checkpoint,
    ) -> Result<Self, Error> {
        let array = field.find(&document, was_promised)?.unwrap_or(&document.text()[..0]);
        let (items, items_pointer) = (pointer::span(document.text(), array), field.pointer.clone());
        let mut last = &array[..0];
        let (count, fingerprint) = count_and_fingerprint(Elements(array).inspect(|it| last = it));
        let last = pointer::span(document.text(), last);
        let (number, items_before) = (at.page(), at.items_before_page());
        Ok(Self { document, number, items, items_pointer, last, count, fingerprint, items_before })
    }

    pub(super) fn all_items(&self) -> Elements<'_> {
        self.elements(self.items.start)
    }

    pub(super) fn last_item(&self) -> &str {
        &self.document.text()[self.last.clone()]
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
    pub(super) fn skip(&self, at: &Checkpoint) -> Result<usize, Error> {
        let mut rest = self.all_items();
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
