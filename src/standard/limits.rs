//! The timeouts of one attempt, and how much of its response is read ahead.

use crate::attempt::RetryOverride;
use http::Extensions;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) attempt: Option<Duration>,
    pub(super) idle: Option<Duration>,
    pub(super) reads_rejections: bool,
    pub(super) reads_first_event: bool,
    pub(super) waits_for_source: bool,
}

impl Limits {
    /// With the request's own timeouts, if it has any.
    #[inline]
    pub(super) fn for_request(mut self, request: &Extensions) -> Self {
        if let Some(own) = request.get::<RetryOverride>() {
            self.attempt = own.attempt_timeout.unwrap_or(self.attempt);
            self.idle = own.idle_timeout.unwrap_or(self.idle);
        }
        self
    }
}
