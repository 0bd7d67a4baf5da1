//! Everything that a throttle can be told.

use super::pacing::Rules;
use crate::attempt::StatusSet;
use http::request::Parts;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

type KeyFn = dyn Fn(&Parts) -> Option<String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) pacing: Rules,
    pub(super) key: Option<Arc<KeyFn>>,
    pub(super) statuses: Arc<StatusSet>,
    pub(super) max_concurrency: usize,
    pub(super) max_retry_after: Duration,
    pub(super) max_queue: usize,
    pub(super) max_origins: usize,
    #[cfg(feature = "redis")]
    pub(super) store: Option<crate::store::RedisStore>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pacing: Rules { ceiling: f64::INFINITY, cautious_start: false },
            key: None,
            statuses: StatusSet::matching(|status| status == 429).into(),
            max_concurrency: usize::MAX,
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
            .field("pacing", &self.pacing)
            .field("max_concurrency", &self.max_concurrency)
            .field("max_retry_after", &self.max_retry_after)
            .finish_non_exhaustive()
    }
}
