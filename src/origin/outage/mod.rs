//! A time in which a server accepts nothing from some scope: it is down, a window is spent, or it
//! has named a wait. This decides when the next probe may leave, and when a circuit opens.

pub(super) mod set;

use super::demand::{Demand, ROUNDING};
use super::scope::{Scope, Traits};
use crate::telemetry::OpenCircuit;

/// Rejections in a row, each of a request that left after the one before came back, that show
/// that nothing is accepted.
const CONFIRMING_ROUNDS: f64 = 3.0;

/// The seconds between probes. With each round they grow
const FIRST_SPACING: f64 = 0.035;
/// by this factor under failures, or while callers give up,
const SLOW_GROWTH: f64 = 1.125;
/// by this one under rejections,
const GROWTH: f64 = 1.75;
/// and by this one within a named wait,
const NAMED_GROWTH: f64 = 2.25;
/// up to this much. Rejections count against their client, so those probes are rarer.
const MAX_SPACING_WHILE_FAILING: f64 = 1.0;
const MAX_SPACING_WHILE_REJECTING: f64 = 15.0;
/// A probe that hangs is lost if it cannot go on elsewhere, so such probes are this far apart.
const COSTLY_PROBE_SPACING: f64 = 60.0;
/// Up to this share of strays, each bad answer in a row counts in full.
const ORDINARY_STRAYS: f64 = 0.25;
/// Outages set apart at one origin, and groups remembered in each.
const MAX_KEPT: usize = 32;

/// A breaker's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Thresholds {
    pub(crate) failures: u32,
    /// The seconds for which a circuit stays open at first, and at most.
    pub(crate) intervals: (f64, f64),
    /// If so, they also space the probes of callers who wait.
    pub(crate) are_intervals_given: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { failures: 10, intervals: (1.0, 15.0), are_intervals_given: false }
    }
}

/// Whether a circuit lets requests through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CircuitState {
    /// Requests go through.
    Closed,
    /// Requests are refused, or wait.
    Open,
    /// One request goes through as a probe.
    HalfOpen,
}

/// A request that was not accepted.
#[derive(Clone, Copy)]
pub(super) struct Setback {
    pub(super) traits: Traits,
    pub(super) sent_at: f64,
    pub(super) kind: SetbackKind,
    /// It was rejected, or told to wait, which is the throttle's to act on.
    pub(super) is_rejection: bool,
    pub(super) wait: Option<f64>,
    /// The share of such requests that are rejected at any pace.
    pub(super) strays: f64,
    /// Callers are giving up, so a late probe loses calls.
    pub(super) is_urgent: bool,
}

/// What it means to the breaker.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SetbackKind {
    /// The server is up.
    Answer,
    /// A server error, which may belong to the URL alone.
    Error,
    Broken,
    Silence,
    /// No connection, whatever the route.
    Unreachable,
}

#[derive(Clone, Copy, Default)]
struct Rounds {
    /// Each counts for less where rejections are common.
    count: f64,
    latest: f64,
}

struct Circuit {
    opened_at: f64,
    /// How long requests that do not wait are refused.
    interval: f64,
    _counted: OpenCircuit,
}

pub(super) struct Outage {
    pub(super) scope: Scope,
    pub(super) since: f64,
    /// The end of the longest wait that the server has named.
    pub(super) named_until: f64,
    /// The end of the shortest that is still running. Waits are rounded up, so it is the truest.
    first_end: f64,
    /// Of first attempts, and of all. Retries of a few broken requests keep no new one back.
    rounds: [Rounds; 2],
    latest: Option<Setback>,
    /// Failures in a row, and the factor by which earlier strays raise the threshold.
    failures: (u32, f64),
    circuit: Option<Circuit>,
    /// When the latest probe left, while it is unanswered.
    probe: Option<(f64, Traits)>,
    answer_time: f64,
    /// The groups that were turned away themselves. `None` if another process found the outage.
    tried: Option<Vec<Scope>>,
}

/// What an outage means for one request.
#[derive(Clone, Copy)]
pub(super) struct Restraint {
    /// When it may leave as a probe.
    pub(super) probe_at: f64,
    pub(super) scope: Scope,
    pub(super) since: f64,
    pub(super) is_circuit: bool,
    pub(super) is_confirmed: bool,
    /// Other requests have been accepted since it began, and its last answer named no wait.
    pub(super) is_set_apart: bool,
    /// The end of a named wait, if requests like this one have been turned away under it.
    pub(super) named_until: Option<f64>,
}

impl Outage {
    fn new(scope: Scope, leniency: f64, now: f64) -> Self {
        Self {
            scope,
            since: now,
            named_until: 0.0,
            first_end: 0.0,
            rounds: Default::default(),
            latest: None,
            failures: (0, leniency),
            circuit: None,
            probe: None,
            answer_time: 0.0,
            tried: Some(Vec::new()),
        }
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.rounds[0].count >= CONFIRMING_ROUNDS
    }

    pub(super) fn was_open(&self) -> bool {
        self.circuit.is_some()
    }

    #[cfg(feature = "redis")]
    pub(super) fn is_own(&self) -> bool {
        self.tried.is_some()
    }

    fn state(&self, now: f64) -> CircuitState {
        match &self.circuit {
            None => CircuitState::Closed,
            Some(it) if self.probe.is_none() && now < it.opened_at + it.interval => {
                CircuitState::Open
            }
            Some(_) => CircuitState::HalfOpen,
        }
    }

    fn restraint(&self, demand: &Demand, thresholds: &Thresholds, now: f64) -> Option<Restraint> {
        let rounds = self.rounds[usize::from(demand.traits.is_repeat())];
        let circuit = self.circuit.as_ref().filter(|_| demand.is_broken_off);
        let is_confirmed = circuit.is_some() || rounds.count >= CONFIRMING_ROUNDS;
        let is_named = self.named_until > now;
        let probe_at = match circuit {
            Some(circuit) if demand.outage_wait.0 == 0.0 || thresholds.are_intervals_given => {
                self.next_rare_probe(circuit, demand, thresholds)
            }
            Some(_) => self.next_probe(rounds, now),
            None => {
                let is_rejecting = self.latest.is_none_or(|latest| latest.is_rejection);
                let is_restrained =
                    demand.is_throttled && is_rejecting && (is_confirmed || is_named);
                self.next_scout(is_restrained.then_some(rounds)?, now)?
            }
        };
        let is_tried = |tried: &Vec<Scope>| tried.iter().any(|it| it.contains(demand.traits));
        let is_bound = is_named && is_confirmed && self.tried.as_ref().is_none_or(is_tried);
        Some(Restraint {
            probe_at,
            scope: self.scope.for_attempts_like(demand.traits),
            since: self.since,
            is_circuit: circuit.is_some(),
            is_set_apart: false,
            is_confirmed,
            named_until: is_bound.then_some(self.named_until),
        })
    }

    /// Rejections come back quickly, so a request that is out for longer was accepted.
    fn patience(&self) -> f64 {
        rejection_patience(self.answer_time)
    }

    /// Under rejections. `None` once a probe has been out for long enough to count as accepted.
    fn next_scout(&self, rounds: Rounds, now: f64) -> Option<f64> {
        match self.probe {
            Some((sent_at, _)) => {
                Some(sent_at + self.patience()).filter(|due| *due > now + ROUNDING)
            }
            None if rounds.count < CONFIRMING_ROUNDS => Some(0.0),
            None => Some(self.next_probe(rounds, now)),
        }
    }

    /// For callers who wait.
    fn next_probe(&self, rounds: Rounds, now: f64) -> f64 {
        let is_named = self.named_until > rounds.latest;
        let is_failing = self.latest.is_some_and(|it| it.kind != SetbackKind::Answer);
        let longest = if is_failing && !is_named {
            MAX_SPACING_WHILE_FAILING
        } else {
            MAX_SPACING_WHILE_REJECTING
        };
        let growth = match self.latest {
            Some(latest) if is_failing || latest.is_urgent => SLOW_GROWTH,
            _ if is_named => NAMED_GROWTH,
            _ => GROWTH,
        };
        let spacing = (FIRST_SPACING * growth.powf(rounds.count)).min(longest);
        let due = rounds.latest + spacing;
        let ends =
            [self.first_end, self.named_until].into_iter().filter(|end| *end > rounds.latest);
        let due = ends.fold(due, f64::min);
        let wait =
            if self.named_until > now { spacing } else { spacing.min(MAX_SPACING_WHILE_FAILING) };
        self.probe.map_or(due, |(sent_at, _)| due.max(sent_at + wait.max(self.patience())))
    }

    /// For callers who fail fast or go elsewhere, and whose probe is therefore a loss to them.
    fn next_rare_probe(&self, circuit: &Circuit, demand: &Demand, thresholds: &Thresholds) -> f64 {
        let (first, longest) = thresholds.intervals;
        let kind = self.latest.map(|latest| latest.kind);
        let is_other = |scope: Scope| !demand.has_alternative && !scope.contains(demand.traits);
        let is_costly = demand.has_alternative && !demand.survives_timeout;
        // What has failed or hangs may be broken by itself, so something else need not wait long.
        match (self.probe, self.latest) {
            (Some((sent_at, traits)), _) if is_other(Scope::group(traits)) => sent_at + first,
            (Some((sent_at, _)), _) if is_costly => sent_at + COSTLY_PROBE_SPACING,
            (Some((sent_at, _)), _) => sent_at + longest.min(COSTLY_PROBE_SPACING),
            (_, Some(it))
                if kind == Some(SetbackKind::Error) && is_other(Scope::same(it.traits)) =>
            {
                circuit.opened_at + first
            }
            _ if kind == Some(SetbackKind::Silence) && is_costly => {
                circuit.opened_at + circuit.interval.max(COSTLY_PROBE_SPACING)
            }
            _ => circuit.opened_at + circuit.interval,
        }
    }

    fn add(&mut self, setback: Setback, thresholds: Option<&Thresholds>, now: f64) -> Effect {
        let Setback { traits, sent_at, kind, .. } = setback;
        let mut effect = Effect { scope: self.scope, ..Effect::default() };
        for rounds in &mut self.rounds[usize::from(traits.is_repeat())..] {
            if sent_at >= rounds.latest || rounds.count == 0.0 {
                (rounds.count, rounds.latest) = (rounds.count + surprise(setback.strays), now);
                effect.is_new_round = true;
            }
        }
        let was_probe = self.probe.take_if(|(probe, _)| *probe <= sent_at).is_some();
        (self.latest, self.answer_time) = (Some(setback), now - sent_at);
        let end = now + setback.wait.unwrap_or(f64::MIN);
        self.named_until = self.named_until.max(end);
        if self.first_end <= now || now < end && end < self.first_end {
            self.first_end = end;
        }
        if let Some(tried) = self.tried.as_mut().filter(|tried| tried.len() < MAX_KEPT)
            && !tried.contains(&Scope::group(traits))
        {
            tried.push(Scope::group(traits));
        }
        effect.is_waited_out = setback.is_rejection
            && kind == SetbackKind::Answer
            && self.rounds[1].count >= CONFIRMING_ROUNDS;

        let Some(Thresholds { failures, intervals: (first, longest), .. }) = thresholds else {
            return effect;
        };
        // Retries of one broken URL say nothing new.
        let counts = kind != SetbackKind::Error || !traits.is_own_repeat();
        self.failures.0 = self.failures.0.saturating_add(counts.into());
        let interval = match &self.circuit {
            _ if kind == SetbackKind::Answer => {
                self.failures.0 = 0;
                effect.has_closed = self.circuit.take().is_some();
                None
            }
            None => (f64::from(self.failures.0) >= f64::from(*failures) * self.failures.1)
                .then_some(*first),
            Some(circuit) => was_probe.then(|| (2.0 * circuit.interval).min(*longest)),
        };
        effect.is_waited_out |= self.circuit.is_some();
        if let Some(interval) = interval {
            effect.opened_for = self.circuit.is_none().then_some(interval);
            self.circuit = Some(Circuit { opened_at: now, interval, _counted: OpenCircuit::new() });
        }
        effect
    }
}

/// What one more bad answer in a row is worth, from 0 to 1, at this share of strays.
fn surprise(share: f64) -> f64 {
    (share.min(0.9).ln() / ORDINARY_STRAYS.ln()).min(1.0)
}

pub(super) fn rejection_patience(rejection_time: f64) -> f64 {
    (2.0 * rejection_time + 0.005).min(MAX_SPACING_WHILE_FAILING)
}

/// What a setback has changed.
#[derive(Default)]
pub(super) struct Effect {
    pub(super) scope: Scope,
    pub(super) is_new_round: bool,
    /// The request met an outage that was known.
    pub(super) is_waited_out: bool,
    pub(super) opened_for: Option<f64>,
    pub(super) has_closed: bool,
}
