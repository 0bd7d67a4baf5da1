//! The window and the thresholds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) window: Duration,
    pub(super) overall: Option<u32>,
    pub(super) per_origin: Option<u32>,
    pub(super) lanes: HashMap<Arc<str>, u32>,
}

impl Default for Limits {
    fn default() -> Self {
        let window = Duration::from_secs(300);
        Self { window, overall: None, per_origin: None, lanes: HashMap::new() }
    }
}
