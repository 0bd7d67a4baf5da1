//! The states of one origin's circuit. Nothing here reads a clock.

use crate::telemetry::OpenCircuit;
use crate::util::clock;
use crate::util::table::EvictionPriority;
use std::time::Duration;
use tokio::time::Instant;

/// Failures further apart than this are not one outage.
const STREAK_MEMORY: Duration = Duration::from_secs(300);
/// A probe that is still out after this long is given up, in case it has no timeout.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// Whether a circuit lets requests through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CircuitState {
    /// Requests go through.
    Closed,
    /// Requests are refused.
    Open,
    /// One request goes through as a probe.
    HalfOpen,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) failure_threshold: u32,
    pub(super) first_interval: Duration,
    pub(super) max_interval: Duration,
}

/// An origin in trouble. A healthy one has no circuit.
#[derive(Debug)]
pub(super) enum Circuit {
    Failing { streak: u32, latest: Instant },
    Open { until: Instant, interval: Duration, probe: Option<Instant>, _counted: OpenCircuit },
}

/// What an admitted request is: the probe, known by when it left, or an ordinary one.
pub(super) type Probe = Option<Instant>;

impl Circuit {
    pub(super) fn new(now: Instant) -> Self {
        Self::Failing { streak: 0, latest: now }
    }

    pub(super) fn state(&self, now: Instant) -> CircuitState {
        match self {
            Self::Failing { .. } => CircuitState::Closed,
            Self::Open { until, .. } if now < *until => CircuitState::Open,
            Self::Open { .. } => CircuitState::HalfOpen,
        }
    }

    /// Lets a request through, or says how long to stay away.
    pub(super) fn admit(&mut self, settings: &Settings, now: Instant) -> Result<Probe, Duration> {
        match self {
            Self::Failing { .. } => Ok(None),
            Self::Open { until, .. } if now < *until => Err(*until - now),
            // The longer the probe has been out, the longer it is likely to take.
            Self::Open { probe: Some(sent), .. } if now - *sent < PROBE_TIMEOUT => {
                Err((now - *sent).max(settings.first_interval))
            }
            Self::Open { probe, .. } => Ok(Some(*probe.insert(now))),
        }
    }

    /// Counts a failure. Returns the interval if the circuit opens for one.
    pub(super) fn fail(
        &mut self,
        settings: &Settings,
        request: Probe,
        now: Instant,
    ) -> Option<Duration> {
        let interval = match self {
            Self::Failing { streak, latest } => {
                *streak = if now - *latest > STREAK_MEMORY { 1 } else { *streak + 1 };
                *latest = now;
                (*streak >= settings.failure_threshold).then_some(settings.first_interval)?
            }
            Self::Open { interval, probe, .. } if request.is_some() && request == *probe => {
                interval.saturating_mul(2).min(settings.max_interval)
            }
            // Sent before the circuit opened, so it is old news.
            Self::Open { .. } => return None,
        };
        *self = Self::Open {
            until: clock::after(now, interval),
            interval,
            probe: None,
            _counted: OpenCircuit::new(),
        };
        Some(interval)
    }

    /// Whether a success ends the trouble. One from before the circuit opened does not.
    pub(super) fn is_cured_by(&self, request: Probe) -> bool {
        matches!(self, Self::Failing { .. }) || request.is_some()
    }

    /// Lets another request be the probe, since this one ended without a result.
    pub(super) fn abandon(&mut self, request: Probe) {
        if let Self::Open { probe, .. } = self {
            probe.take_if(|sent| Some(*sent) == request);
        }
    }

    /// No circuit is pinned: forgetting one costs a few requests and breaks no promise.
    pub(super) fn eviction_priority(&self, now: Instant) -> EvictionPriority {
        if self.state(now) == CircuitState::Open {
            EvictionPriority::Learned
        } else {
            EvictionPriority::Idle
        }
    }
}
