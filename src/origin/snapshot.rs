//! What a user can read of an origin.

use super::outage::CircuitState;
use std::time::Duration;

/// One origin at the moment of [`StandardLayer::snapshot`](crate::StandardLayer::snapshot) or
/// [`ThrottleLayer::state`](crate::ThrottleLayer::state).
///
/// With the feature `config` it can be serialised, with the members `origin`, `circuit` (`closed`,
/// `open` or `half_open`), `hold_seconds`, `rate`, `queued` and `in_flight`.
#[derive(Clone, Debug, PartialEq)]
pub struct OriginSnapshot {
    pub(super) origin: String,
    pub(crate) circuit: CircuitState,
    pub(super) hold: Option<Duration>,
    pub(super) rate: Option<f64>,
    pub(crate) queued: usize,
    pub(super) in_flight: usize,
}

impl OriginSnapshot {
    /// Such as `https://api.example.com`. A [key](crate::ThrottleLayer::key) shows only as a hash.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Whether the breaker lets requests through. While other routes succeed, a circuit for one
    /// route shows only in [`BreakerLayer::state`](crate::BreakerLayer::state).
    pub fn circuit(&self) -> CircuitState {
        self.circuit
    }

    /// What is left of the longest wait that the server asked for.
    pub fn hold(&self) -> Option<Duration> {
        self.hold
    }

    /// The rate in force, in requests a second, if there is one.
    pub fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// Requests that are waiting for their turn, or for the end of an outage.
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Requests that have left and have no response yet.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }
}

#[cfg(feature = "config")]
impl serde::Serialize for OriginSnapshot {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        let circuit = match self.circuit {
            CircuitState::Closed => "closed",
            CircuitState::Open => "open",
            CircuitState::HalfOpen => "half_open",
        };
        let mut members = serializer.serialize_struct("OriginSnapshot", 6)?;
        members.serialize_field("origin", &self.origin)?;
        members.serialize_field("circuit", circuit)?;
        members.serialize_field("hold_seconds", &self.hold().map(|hold| hold.as_secs_f64()))?;
        members.serialize_field("rate", &self.rate())?;
        members.serialize_field("queued", &self.queued())?;
        members.serialize_field("in_flight", &self.in_flight())?;
        members.end()
    }
}
