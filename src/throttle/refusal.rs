//! The limits on waiting, and the errors for a request that would pass one.

use super::cost::Demand;
use super::origin::{Inner, seconds};
use super::settings::Settings;
use crate::attempt::{ErrorClass, ErrorKind, Outcome, Verdict};
use crate::error::Error;
use crate::util::scope::Scope;
use std::time::Duration;

/// Seconds that a request waits while nothing is accepted, unless `max_retry_after` is longer.
const MIN_OUTAGE_WAIT: f64 = 120.0;

/// Seconds that a breaker's probe waits for the pace.
const MAX_PROBE_WAIT: f64 = 1.0;

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub(super) demand: Demand,
    pub(super) since: f64,
    pub(super) deadline: Option<f64>,
}

pub(super) fn refusal(message: impl Into<String>, retry_after: Option<Duration>) -> Error {
    Error::new(ErrorKind::Throttled, ErrorClass::NeverSent)
        .with_retry_after(retry_after)
        .with_message(message)
}

/// A breaker's probe does not queue for a server's wait. Its caller waits, as for the open circuit.
pub(super) fn refuse_probe(wait: f64) -> Option<Error> {
    (wait > MAX_PROBE_WAIT && wait.is_finite()).then(|| {
        let wait = seconds(wait);
        let mut error = refusal(format!("the next request may leave in {wait:.0?}"), Some(wait));
        error.attach(Outcome { is_waited_out: true, ..Outcome::of(&error) });
        error
    })
}

/// Refuses a request that cannot wait any longer, and otherwise says when it can expect to leave.
/// One that `is_joining` has the whole queue before it.
pub(super) fn check(
    settings: &Settings,
    inner: &Inner,
    request: &Waiting,
    is_joining: bool,
    now: f64,
) -> Result<f64, Error> {
    let Inner { gate, queue, .. } = inner;
    let held_until = gate.held_until(request.demand, now);
    let hold = held_until.map(|until| seconds(until - now));
    if let Some(hold) = hold.filter(|hold| *hold > settings.max_retry_after) {
        return Err(refusal(
            format!("the server asked for no requests for another {hold:.0?}"),
            Some(hold),
        ));
    }
    if is_joining && queue.len() >= settings.max_queue {
        let limit = settings.max_queue;
        return Err(refusal(
            format!("the throttle's queue for this origin is full, at {limit} requests"),
            hold,
        ));
    }
    if now >= outage_limit(settings, inner, request) {
        let wait = seconds(outage_wait(settings));
        let time = if wait.as_secs() == 120 { "two minutes".into() } else { format!("{wait:.0?}") };
        // A retry would only queue again.
        return Err(with_verdict(
            refusal(format!("the server has rejected every request for {time}"), hold),
            Verdict::stop(),
        ));
    }

    let pacer = gate.pacer_for(request.demand.group);
    let is_rival = |other: Demand| {
        gate.pacer_for(other.group).scope == pacer.scope
            && gate.held_until(other, now) <= held_until
    };
    let ahead = if is_joining { queue.len_within(is_rival) as f64 } else { 0.0 };
    // During a search, the rate is about to be far higher.
    let is_steady = pacer.reach(request.demand.group).is_some()
        && pacer.controller.as_ref().is_some_and(|it| it.estimate().requests_until_probe.is_some());
    let interval = settings.limits.interval.max(if is_steady { 1.0 / pacer.rate() } else { 0.0 });
    let turn =
        held_until.unwrap_or(now).max(gate.earliest_slot(request.demand.group)) + ahead * interval;
    match request.deadline {
        Some(deadline)
            if turn + gate.latency >= deadline && (turn > now || request.since < now) =>
        {
            let error = refusal(
                "the request's turn would come too late for its deadline",
                (turn > now).then(|| seconds(turn - now)),
            );
            Err(with_verdict(error, Verdict::retry_unprocessed().exactly(seconds(deadline - now))))
        }
        _ => Ok(turn),
    }
}

/// When `check` will refuse the request, if nothing changes.
pub(super) fn next_check(settings: &Settings, inner: &Inner, request: &Waiting) -> f64 {
    let too_late = request.deadline.map_or(f64::INFINITY, |deadline| deadline - inner.gate.latency);
    too_late.min(outage_limit(settings, inner, request))
}

fn outage_limit(settings: &Settings, inner: &Inner, request: &Waiting) -> f64 {
    let pacer = inner.gate.pacer_for(request.demand.group);
    let outage = pacer
        .outage
        .as_ref()
        .filter(|it| it.is_repeat() && it.scope.contains(request.demand.group) && !it.is_probing());
    // Where the rest of the origin works, a task has better things to do than to wait afresh.
    let since = if pacer.scope == Scope::ORIGIN { request.since } else { 0.0 };
    outage.map_or(f64::INFINITY, |outage| outage.since.max(since) + outage_wait(settings))
}

fn outage_wait(settings: &Settings) -> f64 {
    settings.max_retry_after.as_secs_f64().max(MIN_OUTAGE_WAIT)
}

fn with_verdict(mut error: Error, verdict: Verdict) -> Error {
    error.attach(Outcome::of(&error).with_verdict(verdict));
    error
}
