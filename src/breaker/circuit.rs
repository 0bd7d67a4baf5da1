//! The states of one circuit. Nothing here reads a clock.

use super::settings::Thresholds;
use crate::telemetry::OpenCircuit;
use crate::util::clock;
use crate::util::scope::{Group, Scope};
use std::time::Duration;
use tokio::time::Instant;

/// Failures further apart than this are not one outage.
const STREAK_MEMORY: Duration = Duration::from_secs(300);
/// A probe that is still out after this long is given up, however long the intervals are.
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

/// What a breaker knows of a request.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) group: Group,
    /// A hash of the path and the query.
    pub(super) url: u64,
}

/// A request that failed.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub(super) target: Target,
    /// The server answered, so the fault may be this URL's alone.
    pub(super) was_answered: bool,
    /// When it left, if it was a probe.
    pub(super) probe: Option<Instant>,
}

/// Requests that keep failing. Healthy ones have no circuit.
pub(super) struct Circuit {
    pub(super) scope: Scope,
    streak: u32,
    latest: Instant,
    open: Option<Open>,
}

struct Open {
    since: Instant,
    interval: Duration,
    /// The URL that failed last, if the server answered it.
    failed_url: Option<u64>,
    /// When the probe left, and its group.
    probe: Option<(Instant, Group)>,
    _counted: OpenCircuit,
}

impl Circuit {
    pub(super) fn new(scope: Scope, now: Instant) -> Self {
        Self { scope, streak: 0, latest: now, open: None }
    }

    pub(super) fn state(&self, now: Instant) -> CircuitState {
        match &self.open {
            None => CircuitState::Closed,
            Some(open) if open.probe.is_none() && now < clock::after(open.since, open.interval) => {
                CircuitState::Open
            }
            Some(_) => CircuitState::HalfOpen,
        }
    }

    pub(super) fn is_stale(&self, now: Instant) -> bool {
        self.open.is_none() && now - self.latest > STREAK_MEMORY
    }

    pub(super) fn latest_failure(&self) -> Instant {
        self.latest
    }

    /// Lets a request through, as a probe or not, or says how long to stay away.
    pub(super) fn admit(
        &mut self,
        thresholds: &Thresholds,
        target: Target,
        now: Instant,
    ) -> Result<Option<Instant>, Duration> {
        let Some(open) = &mut self.open else { return Ok(None) };
        let first = thresholds.first_interval;
        // What has failed or hangs may be broken by itself, so something else need not wait long.
        let due = match open.probe {
            Some((sent, group)) if group != target.group => clock::after(sent, first),
            Some((sent, _)) => sent + thresholds.max_interval.min(PROBE_TIMEOUT),
            None if open.failed_url.is_some_and(|url| url != target.url) => {
                clock::after(open.since, first)
            }
            None => clock::after(open.since, open.interval),
        };
        if now < due {
            // The longer a probe has been out, the longer it is likely to take.
            let likely = open.probe.map_or(Duration::MAX, |(sent, _)| (now - sent).max(first));
            return Err(likely.min(due - now));
        }
        open.probe = Some((now, target.group));
        Ok(Some(now))
    }

    /// Counts a failure. Returns the interval if the circuit opens for one.
    pub(super) fn fail(
        &mut self,
        thresholds: &Thresholds,
        failure: Failure,
        now: Instant,
    ) -> Option<Duration> {
        (self.streak, self.latest) = (self.streak.saturating_add(1), now);
        let interval = match &self.open {
            None => (self.streak >= thresholds.failures).then_some(thresholds.first_interval)?,
            Some(open) if open.probe.is_some_and(|(sent, _)| Some(sent) == failure.probe) => {
                open.interval.saturating_mul(2).min(thresholds.max_interval)
            }
            // It was sent before the circuit opened, or before the present probe.
            Some(_) => return None,
        };
        let failed_url = failure.was_answered.then_some(failure.target.url);
        self.open = Some(Open {
            since: now,
            interval,
            failed_url,
            probe: None,
            _counted: OpenCircuit::new(),
        });
        Some(interval)
    }

    /// Lets another request be the probe, since this one ended without a result.
    pub(super) fn abandon(&mut self, probe: Instant) {
        if let Some(open) = &mut self.open {
            open.probe.take_if(|(sent, _)| *sent == probe);
        }
    }
}
