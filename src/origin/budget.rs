//! Limits the retries of timeouts, because a server that is slow from load gets slower with each.

use super::demand::Stage;
use super::pace::Spacing;

/// Each second earns a retry, and an origin can save up this many.
const MAX_SAVED: f64 = 20.0;
/// The retries that an acceptance earns.
const EARNED: f64 = 0.05;
/// A retry that is answered this many times as fast as its timeout shows that load was not the cause,
const PROMPT: f64 = 4.0;
/// and earns this many.
const EARNED_BY_PROMPT: f64 = 2.0;

#[derive(Default)]
pub(super) struct Budget(Spacing);

impl Budget {
    /// When the next retry may leave.
    #[inline]
    pub(super) fn due(&self) -> f64 {
        self.0.due(Stage::Send, 1.0)
    }

    #[inline]
    pub(super) fn spend(&mut self, now: f64) {
        self.0.take(Stage::Send, 1.0, MAX_SAVED, false, now);
    }

    /// A request took `seconds` to be accepted, perhaps as the retry of one that timed out.
    #[inline]
    pub(super) fn on_accept(&mut self, seconds: f64, timed_out_after: Option<f64>) {
        let is_prompt = timed_out_after.is_some_and(|timeout| PROMPT * seconds < timeout);
        self.0.refund(if is_prompt { EARNED_BY_PROMPT } else { EARNED });
    }
}
