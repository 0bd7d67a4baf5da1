//! Everything that a breaker can be told.

use crate::util::key::KeyFn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Thresholds {
    pub(super) failures: u32,
    pub(super) first_interval: Duration,
    pub(super) max_interval: Duration,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) thresholds: Thresholds,
    pub(super) key: Option<Arc<KeyFn>>,
}

// The key function only reads a request, and must not cost the breaker these traits.
impl UnwindSafe for Settings {}
impl RefUnwindSafe for Settings {}

impl Default for Settings {
    fn default() -> Self {
        let (first_interval, max_interval) = (Duration::from_secs(1), Duration::from_secs(15));
        Self { thresholds: Thresholds { failures: 10, first_interval, max_interval }, key: None }
    }
}
