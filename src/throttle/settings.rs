//! Everything that a throttle can be told.

use crate::attempt::StatusSet;
use crate::util::key::KeyFn;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The user's own limits on the pace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The least seconds between two requests.
    pub(super) interval: f64,
    pub(super) max_concurrency: usize,
    pub(super) cautious_start: bool,
}

impl Limits {
    /// Whether a healthy origin's requests may all leave at once.
    pub(super) fn are_none(&self) -> bool {
        self.interval == 0.0 && self.max_concurrency == usize::MAX && !self.cautious_start
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) limits: Limits,
    pub(super) key: Option<Arc<KeyFn>>,
    pub(super) holds_whole_origin: bool,
    pub(super) statuses: Option<StatusSet>,
    pub(super) max_retry_after: Duration,
    pub(super) max_queue: usize,
    pub(super) max_origins: usize,
    #[cfg(feature = "redis")]
    pub(super) store: Option<crate::store::RedisStore>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits { interval: 0.0, max_concurrency: usize::MAX, cautious_start: false },
            key: None,
            holds_whole_origin: false,
            statuses: None,
            max_retry_after: Duration::from_secs(120),
            max_queue: 100_000,
            max_origins: 50_000,
            #[cfg(feature = "redis")]
            store: None,
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("limits", &self.limits)
            .field("max_retry_after", &self.max_retry_after)
            .finish_non_exhaustive()
    }
}
