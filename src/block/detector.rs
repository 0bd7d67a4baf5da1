//! The rules in force, and the order in which they are asked.

use super::body_rule::BodyRule;
use super::content::Content;
use super::{Rule, built_in};
use crate::attempt::StatusSet;
use http::response::Parts;
use http::{HeaderName, StatusCode};
use regex::bytes::Regex;

#[derive(Clone, Debug)]
pub(super) struct Detector {
    pub(super) statuses: StatusSet,
    pub(super) header_rules: Vec<(HeaderName, Regex)>,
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
