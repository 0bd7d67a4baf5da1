//! A response whose body is JSON. It stays text, so that numbers keep their digits.

use super::excerpt::Secrets;
use super::pointer::{self, Pointer};
use super::{Error, ErrorKind};
use http::{StatusCode, header::CONTENT_TYPE, response::Parts};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_path_to_error::Segment;
use std::fmt::Display;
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
    let message = if excerpt.is_empty() {
        format!("expected JSON but got an empty body ({facts})")
    } else if is_html {
        format!("expected JSON but got HTML ({facts}): {excerpt}")
    } else {
        format!("the body is not valid JSON ({facts}; {problem}): {excerpt}")
    };
    Error::new(ErrorKind::NotJson, message).with_status(head.status)
}
