//! Rejections with no acceptance between them are one event, a wave.

/// A wave of this many rejections is no accident.
const CERTAIN: f64 = 5.0;

#[derive(Clone, Copy)]
pub(super) struct Wave {
    pub(super) began: f64,
    /// When the latest rejected request left.
    pub(super) last_rejected: f64,
    /// The pace, or else what was being accepted.
    pub(super) rate: f64,
    pub(super) was_paced: bool,
    /// Its wait holds all the traffic, so no second rejection can follow to show a limit.
    pub(super) stops_all: bool,
    /// The requests that were accepted ahead of the estimate.
    pub(super) lead: f64,
    pub(super) rejections: f64,
    /// When the request left that is finding out whether it is over.
    pub(super) scout: Option<f64>,
    /// The seconds after which a scout that has not been rejected counts as accepted.
    pub(super) patience: f64,
}

impl Wave {
    pub(super) fn with_scout(self, sent_at: f64) -> Self {
        Self { scout: Some(sent_at), ..self }
    }

    pub(super) fn end(&self) -> f64 {
        self.scout.unwrap_or(self.began)
    }

    /// Whether it held all the traffic, and ended with that wait.
    pub(super) fn is_one_hold(&self) -> bool {
        self.stops_all && self.last_rejected <= self.began
    }

    pub(super) fn is_certain(&self) -> bool {
        self.rejections >= CERTAIN
    }
}
