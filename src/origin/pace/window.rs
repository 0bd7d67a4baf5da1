//! A limit on the requests in flight, which lasts for as long as it explains the rejections.

/// A rejection below this share of the widest window cannot be the window's fault.
const SLACK: f64 = 0.8;
/// The requests between two tries of a wider window, which keeps their rejections under 2%.
const PLATEAU: u32 = 60;
/// The accepted requests that prove a wider window. One or two may slip through any limit.
const PROOF: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    /// A number in flight that the server has taken.
    proven: u32,
    /// The highest that `proven` has been.
    peak: u32,
    /// How many more than that are tried next. It doubles until the first rejection.
    step: u32,
    has_been_rejected: bool,
    requests_until_probe: u32,
    /// Accepted requests that went beyond `proven`.
    samples: u32,
    /// Rejections since the last probe began.
    rejections: u32,
}

impl Window {
    /// It does not grow before an answer, which may be slow.
    pub(super) fn new(in_flight: u32) -> Self {
        let proven = in_flight.max(1);
        Self {
            proven,
            peak: proven,
            step: 1,
            has_been_rejected: false,
            requests_until_probe: 1,
            samples: 0,
            rejections: 0,
        }
    }

    pub(super) fn size(&self) -> u32 {
        self.proven.saturating_add(if self.requests_until_probe == 0 { self.step } else { 0 })
    }

    /// Whether a request that makes `in_flight` tries a wider window.
    pub(super) fn is_probed_by(&self, in_flight: u32) -> bool {
        in_flight > self.proven
    }

    /// A request was accepted that made `in_flight`.
    pub(super) fn on_accept(&mut self, in_flight: u32) {
        if self.requests_until_probe > 0 {
            self.requests_until_probe -= 1;
            if self.requests_until_probe == 0 {
                (self.step, self.samples, self.rejections) = (1, 0, 0);
            }
        } else if self.is_probed_by(in_flight) {
            self.samples += 1;
            if self.samples >= PROOF {
                (self.proven, self.samples) = (self.size(), 0);
                self.peak = self.peak.max(self.proven);
                self.step = if self.has_been_rejected { 1 } else { self.step.saturating_mul(2) };
            }
        }
    }

    /// The window after a rejection at `in_flight`, or `None` if concurrency cannot be the cause.
    pub(super) fn after_rejection(self, in_flight: u32) -> Option<Self> {
        // A server frees a slot a little before its client does, so a large window can grow too far.
        let proven = self.proven.min(in_flight - 1);
        let is_near = f64::from(proven) >= SLACK * f64::from(self.peak);
        // Each extra slot of a probe may be rejected once. More than that has another cause.
        let is_expected = self.rejections <= self.step;
        (is_near && is_expected).then_some(Self {
            proven,
            has_been_rejected: true,
            requests_until_probe: PLATEAU,
            rejections: self.rejections + 1,
            ..self
        })
    }
}
