//! What a controller is told, and what it answers.

/// How things stood when a request left.
#[derive(Clone, Copy, Debug)]
pub(in crate::throttle) struct Sent {
    pub(in crate::throttle) at: f64,
    /// Its place in the order of sending.
    pub(in crate::throttle) number: u64,
    /// The requests in flight, with this one. Under a lease the others are not counted.
    pub(in crate::throttle) in_flight: u32,
    /// The rate did not delay it, so it shows the demand and proves no rate.
    pub(in crate::throttle) app_limited: bool,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::throttle) struct Rejection {
    pub(in crate::throttle) sent: Sent,
    pub(in crate::throttle) at: f64,
    /// When requests may leave again: after a named wait, or at the next probe.
    pub(in crate::throttle) resume_at: f64,
    /// What was accepted in a second, lately.
    pub(in crate::throttle) recent_rate: f64,
    /// The requests still in flight.
    pub(in crate::throttle) in_flight: u32,
    /// Nothing was accepted since the previous rejection, although this one was sent after it.
    pub(in crate::throttle) is_repeat: bool,
}

/// Enough of a controller's state for another process to go on from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::throttle) struct RateEstimate {
    pub(in crate::throttle) rate: f64,
    /// `None` during a search.
    pub(in crate::throttle) requests_until_probe: Option<f64>,
}

pub(in crate::throttle) trait Controller: Send {
    /// The requests a second that may leave.
    fn rate(&self) -> f64;

    /// The requests that may be in flight.
    fn window(&self) -> u32;

    /// Whether the rejections have shown a limit, and are not strays.
    fn has_found_limit(&self) -> bool;

    fn estimate(&self) -> RateEstimate;

    /// Climbs gently, and takes the first rejection for a limit and not for a stray.
    fn expect_limit(&mut self);

    /// A request leaves. It stands for `weight` requests, if other processes share the rate.
    fn on_send(&mut self, sent: Sent, weight: f64);

    fn on_accept(&mut self, sent: Sent);

    /// Returns whether the estimate changed.
    fn on_reject(&mut self, rejection: Rejection) -> bool;

    /// A hold begins, whose queue must not leave in a burst.
    fn on_hold(&mut self, sent: Sent, recent_rate: f64);

    /// Goes on from another process's estimate.
    #[cfg(feature = "redis")]
    fn adopt(&mut self, estimate: RateEstimate, now: f64, resume_at: f64);
}
