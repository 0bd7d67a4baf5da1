//! The rules in force, and the order in which they are asked.

use super::{Rule, built_in};
use crate::attempt::StatusSet;
use crate::util::SettingError;
use crate::util::headers::media_type;
use http::response::Parts;
use http::{HeaderMap, HeaderName, StatusCode};
use regex::Regex;
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) struct Detector {
    pub(super) statuses: StatusSet,
    pub(super) header_rules: Vec<(HeaderName, regex::bytes::Regex)>,
    pub(super) body_rules: Vec<BodyRule>,
    pub(super) uses_built_in: bool,
}

impl Default for Detector {
    fn default() -> Self {
        Self {
            statuses: StatusSet::matching(|status| matches!(status.as_u16(), 403 | 429 | 503)),
            header_rules: Vec::new(),
            body_rules: Vec::new(),
            uses_built_in: true,
        }
    }
}

impl Detector {
    /// Whether any rule could match the body of such a response.
    pub(super) fn wants_body(&self, status: StatusCode, content: Content) -> bool {
        let has_rule = self.body_rules.iter().any(|rule| rule.applies_to(status));
        match content {
            Content::Html => has_rule || self.uses_built_in,
            Content::Text => has_rule,
            Content::Other => false,
        }
    }

    /// The most telling rule that matches: a challenge with status 403 is no login wall.
    pub(super) fn check(&self, head: &Parts, body: Option<(Content, &str)>) -> Option<Rule> {
        let by_built_in = || {
            built_in::check_headers(&head.headers).or_else(|| match body? {
                (Content::Html, html) => built_in::check_page(html),
                _ => None,
            })
        };
        let by_header = || {
            let (name, _) = self.header_rules.iter().find(|(name, regex)| {
                let mut values = head.headers.get_all(name).iter();
                values.any(|value| regex.is_match(value.as_bytes().trim_ascii()))
            })?;
            Some(Rule::Header(name.clone()))
        };
        let by_body = || {
            let (_, text) = body?;
            self.body_rules.iter().find_map(|rule| rule.check(head.status, text))
        };
        (self.uses_built_in.then(by_built_in).flatten())
            .or_else(by_header)
            .or_else(by_body)
            .or_else(|| self.statuses.contains(head.status).then_some(Rule::Status(head.status)))
    }
}

/// A rule written `REGEX` or `REGEX:STATUS`.
#[derive(Clone, Debug)]
pub(super) struct BodyRule {
    text: Arc<str>,
    regex: Regex,
    status: Option<StatusCode>,
}

impl BodyRule {
    pub(super) fn parse(text: &str) -> Result<Self, SettingError> {
        let refuse = |cause: &str| SettingError::new("body rule", format!("`{text}`: {cause}"));
        let (pattern, status) = split(text);
        let regex = Regex::new(pattern).map_err(|error| refuse(&error.to_string()))?;
        if pattern.is_empty() {
            return Err(refuse("the regex is empty"));
        }
        if status.is_none() && regex.is_match("") && regex.is_match("\0") {
            return Err(refuse("the regex needs no text to match, so it would flag every page"));
        }
        Ok(Self { text: text.into(), regex, status })
    }

    fn applies_to(&self, status: StatusCode) -> bool {
        self.status.is_none_or(|own| own == status)
    }

    fn check(&self, status: StatusCode, body: &str) -> Option<Rule> {
        let is_match = self.applies_to(status) && self.regex.is_match(body);
        is_match.then(|| Rule::Body(self.text.clone()))
    }
}

/// Only a trailing 100 to 599 is a status. Any other colon belongs to the regex.
fn split(text: &str) -> (&str, Option<StatusCode>) {
    let with_status = text.rsplit_once(':').and_then(|(pattern, code)| {
        let status = code.trim_end().parse::<StatusCode>().ok()?;
        (status.as_u16() < 600).then_some((pattern, Some(status)))
    });
    with_status.unwrap_or((text, None))
}

/// What the headers say a body holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    /// Also a body of no stated type, which a browser would show as a page.
    Html,
    Text,
    /// Binary data, and streams such as `text/event-stream` that must not be held up.
    Other,
}

impl Content {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        match media_type(headers).split_once('/') {
            None | Some(("text", "html") | ("application", "xhtml+xml")) => Self::Html,
            Some((
                "text" | "application",
                "plain" | "json" | "javascript" | "x-javascript" | "ecmascript",
            )) => Self::Text,
            Some((_, subtype)) if subtype.ends_with("+json") => Self::Text,
            Some(_) => Self::Other,
        }
    }
}

/// The text of a body: UTF-16 if its byte-order mark says so, and otherwise UTF-8.
pub(super) fn text(body: &[u8]) -> Cow<'_, str> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match body {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return String::from_utf8_lossy(body),
    };
    let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into()
}
