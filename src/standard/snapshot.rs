//! The state of every origin, for a health endpoint.

use super::StandardLayer;
use crate::breaker::CircuitState;
use crate::throttle::OriginState;
use crate::util::key::sorted_by_name;
use std::collections::BTreeMap;
use std::time::Duration;

/// One origin at the moment of [`StandardLayer::snapshot`].
///
/// With the feature `config` it can be serialised, with the members `origin`, `circuit` (`closed`,
/// `open` or `half_open`), `hold_seconds`, `rate`, `queued` and `in_flight`.
#[derive(Clone, Debug, PartialEq)]
pub struct OriginSnapshot {
    origin: String,
    circuit: CircuitState,
    throttle: Option<OriginState>,
}

impl<M, P> StandardLayer<M, P> {
    /// Every origin that the throttle or the breaker knows, sorted by name. It covers all the
    /// services that this layer and its clones have made.
    pub fn snapshot(&self) -> Vec<OriginSnapshot> {
        let mut origins = BTreeMap::<String, (Option<OriginState>, Option<CircuitState>)>::new();
        for (key, state) in self.throttle.states_by_key() {
            origins.entry(key).or_default().0 = Some(state);
        }
        for (key, circuit) in self.breaker.states_by_key() {
            origins.entry(key).or_default().1 = Some(circuit);
        }
        let snapshots = sorted_by_name(origins).into_iter().map(|(origin, (throttle, circuit))| {
            OriginSnapshot { origin, circuit: circuit.unwrap_or(CircuitState::Closed), throttle }
        });
        snapshots.collect()
    }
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

    /// What is left of the wait that the server asked for.
    pub fn hold(&self) -> Option<Duration> {
        self.throttle.as_ref()?.retry_after()
    }

    /// The rate in force, in requests a second, if there is one.
    pub fn rate(&self) -> Option<f64> {
        self.throttle.as_ref()?.rate()
    }

    /// Requests that are waiting for their turn.
    pub fn queued(&self) -> usize {
        self.throttle.as_ref().map_or(0, OriginState::queued)
    }

    /// Requests that have left and have no response yet.
    pub fn in_flight(&self) -> usize {
        self.throttle.as_ref().map_or(0, OriginState::in_flight)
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
