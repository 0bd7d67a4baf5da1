//! Rules written `REGEX` or `REGEX:STATUS`.

use super::Rule;
use crate::util::SettingError;
use http::StatusCode;
use regex::Regex;
use std::sync::Arc;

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

    pub(super) fn applies_to(&self, status: StatusCode) -> bool {
        self.status.is_none_or(|own| own == status)
    }

    pub(super) fn check(&self, status: StatusCode, body: &str) -> Option<Rule> {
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
