//! Rejections that have nothing to do with the rate, so that a limit can be seen among them.

use super::TUNING;

/// Known once slowing down has failed to end the rejections.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    /// The mean number of requests from one stray to the next.
    spacing: f64,
    /// The requests up to the latest rejection.
    latest: f64,
    /// The rejections that noise does not explain. It drains as requests go by, as in a CUSUM test.
    excess: f64,
}

impl Noise {
    /// `None` if the strays are too close together to tell a limit from them.
    pub(super) fn new(spacing: f64, requests: f64) -> Option<Self> {
        Some(Self { spacing, latest: requests, excess: 0.0 }).filter(|it| it.is_current(requests))
    }

    /// Whether the strays still come, and still far enough apart.
    pub(super) fn is_current(&self, requests: f64) -> bool {
        self.spacing >= TUNING.min_noise_spacing
            && requests - self.latest <= TUNING.noise_memory * self.spacing
    }

    /// Notes a rejection, and says whether noise explains it.
    pub(super) fn explains(&mut self, requests: f64) -> bool {
        let gap = (requests - self.latest).max(0.0);
        self.latest = requests;
        self.excess = (self.excess - TUNING.noise_margin * gap / self.spacing).max(0.0) + 1.0;
        if self.excess > TUNING.noise_margin {
            self.excess = 0.0;
            return false;
        }
        self.spacing += (gap.max(1.0) - self.spacing) / TUNING.noise_memory;
        true
    }
}
