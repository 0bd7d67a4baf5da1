//! The layer, and its settings as builder methods.

use super::body_rule::BodyRule;
use super::settings::Settings;
use super::{Block, Counters, Lane};
use crate::attempt::StatusSet;
use crate::util::SettingError;
use http::{HeaderName, StatusCode};
use regex::bytes::RegexBuilder;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Turns block pages into errors. See the [module](super) for an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BlockLayer {
    settings: Arc<Settings>,
}

impl BlockLayer {
    /// A layer that flags 403, 429, 503 and the interstitials of well-known vendors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the statuses that are flagged whatever else the response holds.
    pub fn statuses(self, is_flagged: impl Fn(StatusCode) -> bool) -> Self {
        self.with(|settings| settings.detector.statuses = StatusSet::matching(is_flagged))
    }

    /// Flags a response if `regex` matches, in any letter case, within a value of this header.
    /// An empty regex matches any value.
    ///
    /// # Errors
    ///
    /// If the regex is not valid.
    pub fn on_header(self, name: HeaderName, regex: &str) -> Result<Self, SettingError> {
        let compiled = (RegexBuilder::new(regex).case_insensitive(true).build())
            .map_err(|error| SettingError::new("header rule", format!("`{regex}`: {error}")))?;
        Ok(self.with(|settings| settings.detector.header_rules.push((name, compiled))))
    }

    /// Flags a text body that matches a rule written `REGEX`, or `REGEX:STATUS` for one status.
    ///
    /// Only a trailing `:100` to `:599` is a status, so a regex may hold colons. To end one in
    /// such a number, write its colon as `[:]`. The syntax is that of the [`regex`] crate, where
    /// `(?i)` ignores letter case.
    ///
    /// # Errors
    ///
    /// If the regex is not valid, is empty, or would flag every page.
    pub fn on_match(self, rule: &str) -> Result<Self, SettingError> {
        let rule = BodyRule::parse(rule)?;
        Ok(self.with(|settings| settings.detector.body_rules.push(rule)))
    }

    /// Whether to flag the interstitials of Akamai, Anubis, AWS WAF, Cloudflare, DataDome, F5,
    /// Fastly, Imperva, SiteGround and Vercel. On by default.
    pub fn built_in_rules(self, is_on: bool) -> Self {
        self.with(|settings| settings.detector.uses_built_in = is_on)
    }

    /// How many bytes at the start of a text body are scanned; 1 MiB by default. The response is
    /// held back until they have arrived. With 0, no body is read.
    pub fn scan_limit(self, bytes: usize) -> Self {
        self.with(|settings| settings.scan_limit = bytes)
    }

    /// How often an outer retry layer may repeat a flagged request; 4 by default, 0 for never.
    /// These retries do not count against that layer's own limit, but a
    /// [`RetryOverride`](crate::retry::RetryOverride) caps them.
    pub fn max_retries(self, retries: u32) -> Self {
        self.with(|settings| settings.max_retries = retries)
    }

    /// Lets an outer retry layer repeat a flagged request for as long as it takes.
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// Reports flagged responses and successes to `counters`, and refuses requests in a lane
    /// that they have suspended, with an error that [`is_throttled`](crate::Error::is_throttled).
    pub fn counters(self, counters: Counters) -> Self {
        self.with(|settings| settings.counters = Some(counters))
    }

    /// Has the [counters](Self::counters) keep a flagged response recent for `window` plus `waits`
    /// times the wait that it names, up to a day.
    ///
    /// Without this it is recent only during that wait, in which a throttle sends nothing. For a
    /// threshold of M, pass M − 1: a site that refuses again after each wait then reaches it.
    pub fn recent_for(self, window: Duration, waits: u32) -> Self {
        self.with(|settings| settings.recent_for = Some((window, waits)))
    }

    /// The lane for requests that carry no [`Lane`] in their extensions.
    pub fn lane(self, lane: Lane) -> Self {
        self.with(|settings| settings.lane = lane)
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }
}

impl<S> Layer<S> for BlockLayer {
    type Service = Block<S>;

    fn layer(&self, inner: S) -> Block<S> {
        Block { inner, settings: self.settings.clone() }
    }
}
