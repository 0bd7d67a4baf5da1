//! The time that all but the slowest of an origin's recent answers took.

use std::collections::VecDeque;
use std::time::Duration;

/// How many answers count as recent.
const WINDOW: usize = 1000;
/// Finding the percentile takes a pass over the window, so it is not done for each answer.
const UPDATE_EVERY: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Latencies {
    microseconds: VecDeque<u32>,
    since_update: usize,
    percentile: Option<Duration>,
}

impl Latencies {
    /// `None` until there are enough answers for one to be among the slowest.
    pub(super) fn percentile(&self) -> Option<Duration> {
        self.percentile
    }

    /// `slow_share` is the share of answers that are to lie beyond the percentile.
    pub(super) fn record(&mut self, latency: Duration, slow_share: f64) {
        if self.microseconds.len() == WINDOW {
            self.microseconds.pop_front();
        }
        self.microseconds.push_back(latency.as_micros().try_into().unwrap_or(u32::MAX));
        self.since_update = (self.since_update + 1) % UPDATE_EVERY;
        let count = self.microseconds.len();
        let slow = (count as f64 * slow_share) as usize;
        if self.since_update == 0 && (slow > 0 || count == WINDOW) {
            let mut sorted = Vec::from(self.microseconds.clone());
            let (_, percentile, _) = sorted.select_nth_unstable(count - 1 - slow);
            self.percentile = Some(Duration::from_micros((*percentile).into()));
        }
    }
}
