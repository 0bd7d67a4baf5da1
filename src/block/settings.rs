//! Everything that the layer can be told.

use super::detector::Detector;
use super::{Counters, Lane};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) detector: Detector,
    pub(super) scan_limit: usize,
    pub(super) max_retries: u32,
    pub(super) counters: Option<Counters>,
    pub(super) lane: Lane,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detector: Detector::default(),
            scan_limit: 1024 * 1024,
            max_retries: 4,
            counters: None,
            lane: Lane::default(),
        }
    }
}
