//! One request that the others wait for.

/// Rejections come back quickly, so a request that has been out this many seconds, and twice as
/// long as the last rejection took, counts as accepted. Its answer may be slow, or never be read.
const ANSWER_TIME: f64 = 1.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probe {
    /// When the request left, while it is unanswered.
    sent_at: Option<f64>,
    rejection_time: f64,
}

impl Probe {
    /// Until when others wait for it.
    pub(super) fn awaited_until(&self) -> f64 {
        self.sent_at.map_or(0.0, |at| at + ANSWER_TIME.max(2.0 * self.rejection_time))
    }

    /// Whether it left before `time` and is still out.
    pub(super) fn is_out_since_before(&self, time: f64) -> bool {
        self.sent_at.is_some_and(|at| at < time)
    }

    /// Makes this request the probe, unless one is out.
    pub(super) fn on_send(&mut self, now: f64) {
        self.sent_at.get_or_insert(now);
    }

    pub(super) fn on_answer(&mut self, sent_at: f64) {
        self.sent_at.take_if(|own| *own == sent_at);
    }

    /// A rejection ends the probe, whichever request it met.
    pub(super) fn on_reject(&mut self, sent_at: f64, now: f64) {
        *self = Self { sent_at: None, rejection_time: now - sent_at };
    }
}
