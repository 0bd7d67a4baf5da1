//! What hedging keeps for an origin: its recent latencies and its budget.

use std::collections::VecDeque;
use std::time::Duration;

/// How many answers count as recent.
const WINDOW: usize = 1000;
/// Finding the percentile takes a pass over the window, so it is not done for each answer.
const UPDATE_EVERY: usize = 20;
/// The hedges that an origin can save up in quiet times.
const MAX_SAVED: f64 = 10.0;

#[derive(Debug)]
pub(crate) struct Hedging {
    microseconds: VecDeque<u32>,
    since_update: usize,
    percentile: Option<Duration>,
    saved: f64,
}

impl Default for Hedging {
    /// One hedge to begin with, or a fixed delay would do nothing for the first twenty requests.
    fn default() -> Self {
        Self { microseconds: VecDeque::new(), since_update: 0, percentile: None, saved: 1.0 }
    }
}

impl Hedging {
    /// The time that all but the slowest recent answers took. `None` until there are enough
    /// answers for one to be among the slowest.
    pub(crate) fn percentile(&self) -> Option<Duration> {
        self.percentile
    }

    pub(crate) fn deposit(&mut self, hedges: f64) {
        self.saved = (self.saved + hedges).min(MAX_SAVED);
    }

    pub(crate) fn withdraw(&mut self) -> bool {
        let is_allowed = self.saved >= 1.0;
        self.saved -= f64::from(is_allowed);
        is_allowed
    }

    /// `slow_share` is the share of answers that are to lie beyond the percentile.
    pub(crate) fn record(&mut self, latency: Duration, slow_share: f64) {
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
