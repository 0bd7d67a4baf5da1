//! The mark of a circuit breaker's probe.

/// Request extension: a throttle lets this attempt go before those in its queue.
#[derive(Clone, Copy)]
pub(crate) struct Probe;
