//! What the user has set for the throttle and the breaker.

use super::outage::Thresholds;
use crate::attempt::StatusSet;
use crate::backoff::MAX_RETRY_AFTER;
use std::time::Duration;

/// A throttle's settings.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limits {
    /// The least seconds between two requests, on average.
    pub(crate) interval: f64,
    pub(crate) burst: u32,
    pub(crate) max_concurrency: usize,
    pub(crate) cautious_start: bool,
    pub(crate) holds_whole_origin: bool,
    pub(crate) statuses: Option<Box<StatusSet>>,
    pub(crate) max_retry_after: Duration,
    pub(crate) max_queue: usize,
    pub(crate) max_origins: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            interval: 0.0,
            burst: 1,
            max_concurrency: usize::MAX,
            cautious_start: false,
            holds_whole_origin: false,
            statuses: None,
            max_retry_after: MAX_RETRY_AFTER,
            max_queue: 100_000,
            max_origins: 50_000,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) limits: Limits,
    pub(super) thresholds: Thresholds,
}
