//! Everything that the layer can be told.

use super::detector::Detector;
use super::{Counters, Lane};
use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) detector: Detector,
    pub(super) scan_limit: usize,
    pub(super) max_retries: u32,
    pub(super) counters: Option<Counters>,
    /// How long a flagged response is recent, and how many of its own waits are added.
    pub(super) recent_for: Option<(Duration, u32)>,
    pub(super) lane: Lane,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detector: Detector::default(),
            scan_limit: 1024 * 1024,
            max_retries: 4,
            counters: None,
            recent_for: None,
            lane: Lane::default(),
        }
    }
}
