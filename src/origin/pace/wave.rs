//! Rejections with no acceptance between them, which are one event.

use crate::origin::outage::rejection_patience;

#[derive(Clone, Copy)]
pub(super) struct Wave {
    pub(super) began: f64,
    /// The pace, or else what was being accepted.
    pub(super) rate: f64,
    pub(super) was_paced: bool,
    /// Its wait holds all of a batch.
    pub(super) stops_all: bool,
    /// The requests that were accepted ahead of the estimate.
    pub(super) lead: f64,
    pub(super) rejections: f64,
    pub(super) rejected_scouts: f64,
    /// When the request left that is finding out whether it is over.
    pub(super) scout: Option<f64>,
    /// The seconds after which a scout that has not been rejected counts as accepted.
    pub(super) patience: f64,
}

impl Wave {
    /// Takes in a rejection, and says whether its request left before the wave began.
    pub(super) fn add(&mut self, weight: f64, sent_at: f64, now: f64) -> bool {
        self.rejections += weight;
        self.patience = rejection_patience(now - sent_at);
        let was_in_flight = sent_at <= self.began;
        if was_in_flight {
            self.lead -= weight;
        } else {
            (self.scout, self.rejected_scouts) = (None, self.rejected_scouts + 1.0);
        }
        was_in_flight
    }
}
