//! One request's progress through its attempts: the decision, and all that follows from it.

use super::RetryEvent;
use super::decide::{Facts, Limits, RetryCounts, decide};
use super::settings::Settings;
use crate::attempt::{Activity, Attempt, AttemptResult, Ending, ErrorClass, ErrorKind, History};
use crate::attempt::{Journey, Log, NamedWaits, Outcome, Previous, Repeatable, Stop};
use crate::attempt::{answers_a_repeat, has_idempotency_key, is_effect_unknown};
use crate::backoff::Backoff;
use crate::error::Error;
use crate::telemetry;
use http::{Extensions, StatusCode, request::Parts};
use std::time::Duration;
use tokio::time::Instant;

/// A gateway that says "timeout" sooner has not waited for a server that is slow.
const SHORTEST_GATEWAY_TIMEOUT: Duration = Duration::from_secs(1);

/// Bounds the history when retries are unlimited.
const MAX_KEPT_ATTEMPTS: usize = 64;

/// An attempt that is over.
pub(super) struct Ended<'a> {
    pub(super) result: AttemptResult<'a>,
    /// `None` if it took no time.
    pub(super) began: Option<Instant>,
    /// The log that it was sent with.
    pub(super) log: Option<Log>,
}

pub(super) enum Next<B> {
    /// Send this body after the wait.
    Retry(Backoff, B),
    /// Return the result, as it is.
    Pass,
    /// Return the result with this history, and with its outcome for the outer layers.
    Finish(History, Outcome),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    pub(super) deadline: Option<Instant>,
    attempts: Vec<Attempt>,
    counts: RetryCounts,
    last_outcome: Option<Outcome>,
    /// When the request first met an outage.
    outage_since: Option<Instant>,
    /// An attempt so far may have been carried out, although it failed.
    is_effect_unknown: bool,
    /// An attempt so far reached a server.
    has_left: bool,
    /// An outer layer has the policy.
    is_retried_outside: bool,
    named_waits: NamedWaits,
}

impl Run {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        Self { deadline, ..Self::default() }
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.attempts.is_empty()
    }

    pub(super) fn next_number(&self) -> u32 {
        self.attempts.last().map_or(1, |last| last.number.saturating_add(1))
    }

    /// Decides what follows an attempt. `rewind` runs last, because it cannot be undone. It is
    /// told whether the attempt has left the body unread.
    pub(super) fn step<B>(
        &mut self,
        settings: &Settings,
        request: &Parts,
        ended: Ended<'_>,
        rewind: impl FnOnce(bool) -> Result<B, Stop>,
    ) -> Next<B> {
        let result = ended.result.to_request(request);
        let inner_gave_up = inner_history(result).is_some_and(|history| history.stop.gave_up());
        if self.is_fresh() {
            self.is_retried_outside =
                Journey::of(&request.extensions).is_some_and(|journey| journey.is_retried_outside);
        }
        // The outer layer's policy may know nothing of tokens, as gRPC's does not.
        let is_renewal = || self.is_fresh() && Outcome::of(result).verdict.renews_token;
        if inner_gave_up || self.is_retried_outside && !is_renewal() {
            return Next::Pass;
        }
        let outcome = self.outcome(settings, request, result);
        let is_quiet = result.log().is_none() || inner_history(result).is_some();
        if self.is_fresh() && outcome.is_success && !outcome.verdict.retry && is_quiet {
            return Next::Pass;
        }

        let (now, began) = (Instant::now(), ended.began);
        let mut attempt = self.describe(ended);
        attempt.retry_after = outcome.least_wait().filter(|_| !outcome.is_success);
        if outcome.is_waited_out {
            self.outage_since.get_or_insert(began.unwrap_or(now));
        }
        let time_in_outage = self.outage_since.map_or(Duration::ZERO, |since| now - since);
        let (limits, error) = (settings.limits(request.extensions.get()), attempt.error_kind());
        let facts = Facts {
            is_idempotent: settings.idempotence.of(request) != Repeatable::No,
            attempt: attempt.number - self.counts.waited_out,
            has_retry_left: self.counts.count(&outcome, error, time_in_outage, &limits),
            is_paced: outcome.is_paced && outcome.least_wait() == outcome.retry_after,
            is_refusal: error.is_some_and(ErrorKind::is_refusal),
            previous_wait: self.attempts.last().and_then(Attempt::wait),
            until_deadline: self.deadline.map(|deadline| deadline.saturating_duration_since(now)),
            draw: limits.schedule.draw(),
        };
        let is_unread =
            error.is_some_and(ErrorKind::leaves_body_unread) && !outcome.copy_may_have_run;
        let retry = decide(&limits, &outcome, &facts).and_then(|wait| match &settings.budget {
            Some(budget) if !wait.is_invited && !budget.withdraw() => Err(Stop::Budget),
            _ => Ok((wait.duration, rewind(is_unread)?)),
        });

        self.is_effect_unknown |= outcome.copy_may_have_run;
        match retry {
            Ok((wait, body)) => {
                self.is_effect_unknown |= is_effect_unknown(result, &outcome);
                self.has_left |= attempt.error_class() != Some(ErrorClass::NeverSent);
                (attempt.wait, self.last_outcome) = (Some(wait), Some(outcome));
                announce(settings, request, &attempt);
                self.record(attempt);
                Next::Retry(Backoff::lasting(wait), body)
            }
            // An inner layer's longer account of the same end says more than ours would.
            Err(Stop::NotRetryable) if self.is_fresh() && inner_history(result).is_some() => {
                Next::Pass
            }
            Err(stop) => {
                let stop = if error == Some(ErrorKind::ShutDown) { Stop::ShutDown } else { stop };
                Next::Finish(self.finish(settings, request, attempt, stop), outcome)
            }
        }
    }

    /// Tells the inner layers of a retry what came before it.
    pub(super) fn brief(&self, settings: &Settings, retry: &mut Extensions) {
        let Limits { max_outage_wait, max_retry_after, .. } = settings.limits(retry.get());
        let journey = Journey::edit(retry);
        journey.previous = self.attempts.last().zip(self.last_outcome).map(|(last, outcome)| {
            let took = last.time_in(|activity| activity == Activity::Wire);
            let is_gateways =
                last.status().is_some_and(|status| matches!(status.as_u16(), 504 | 524));
            let timed_out = last.error_kind() == Some(ErrorKind::Timeout)
                || is_gateways && took >= SHORTEST_GATEWAY_TIMEOUT;
            let timed_out_after = timed_out.then_some(took);
            Previous { number: last.number, outcome, timed_out_after }
        });
        (journey.is_retried_outside, journey.max_retry_after) = (true, Some(max_retry_after));
        journey.outage_wait = Some((max_outage_wait, self.outage_since));
        journey.log = Log::after(self.named_waits.clone());
    }

    /// Gives the final error its history, and the worst class of all the attempts.
    pub(super) fn explain(&self, error: &mut Error, history: History) {
        if self.is_effect_unknown || self.has_left && error.kind() == ErrorKind::ShutDown {
            error.doubt();
        }
        error.set_history(history);
    }

    /// Ends the run with an error that no attempt returned, such as the deadline's.
    pub(super) fn abort(
        &mut self,
        settings: &Settings,
        request: &Parts,
        ended: Ended<'_>,
        stop: Stop,
    ) -> History {
        let attempt = self.describe(ended);
        self.finish(settings, request, attempt, stop)
    }

    /// The shared outcome, and what only this request's own past and settings can add to it.
    fn outcome(&self, settings: &Settings, request: &Parts, result: AttemptResult<'_>) -> Outcome {
        let mut outcome = settings.outcome(result);
        outcome.verdict.unprocessed = settings.idempotence.is_unprocessed(result, &outcome);
        let is_conflict = result.response().is_some_and(|it| it.status() == StatusCode::CONFLICT);
        // The server is still at work on the earlier attempt with this key.
        if is_conflict && self.is_effect_unknown && has_idempotency_key(&request.headers) {
            outcome.verdict.retry |= !outcome.is_explicit && !request.method.is_safe();
        }
        outcome
    }

    fn describe(&mut self, Ended { result, began, log }: Ended<'_>) -> Attempt {
        let ending = match (result.error().map(Error::like), result.response()) {
            (Some(error), _) => Ending::Error(error.kind(), error.class()),
            (None, response) => Ending::Response(response.expect("no error, so one").status()),
        };
        let log = result.log().cloned().or(log).unwrap_or_default();
        let on_wire = log.unrecorded(began.map_or(Duration::ZERO, |began| began.elapsed()));
        let is_unsent = matches!(ending, Ending::Error(_, ErrorClass::NeverSent));
        if !is_unsent || !on_wire.is_zero() || log.endpoint().is_some() {
            log.record(Activity::Wire, on_wire);
        }
        self.named_waits.extend(log.named_waits());
        Attempt { steps: log.take_steps(), ..Attempt::new(self.next_number(), ending) }
    }

    fn finish(
        &mut self,
        settings: &Settings,
        request: &Parts,
        last: Attempt,
        stop: Stop,
    ) -> History {
        telemetry::stopped(settings.name, &request.method, &request.uri, &last, stop);
        let write_may_have_succeeded = self.is_effect_unknown
            && last.status().is_some_and(|status| answers_a_repeat(&request.method, status));
        self.record(last);
        History { attempts: std::mem::take(&mut self.attempts), stop, write_may_have_succeeded }
    }

    fn record(&mut self, attempt: Attempt) {
        if self.attempts.len() == MAX_KEPT_ATTEMPTS {
            self.attempts.remove(MAX_KEPT_ATTEMPTS / 2);
        }
        self.attempts.push(attempt);
    }
}

/// The history that a retry layer further in has left on the result.
fn inner_history(result: AttemptResult<'_>) -> Option<&History> {
    match result.error() {
        Some(error) => Error::find(error)?.history(),
        None => result.response()?.extensions().get(),
    }
}

fn announce(settings: &Settings, request: &Parts, attempt: &Attempt) {
    let Parts { method, uri, extensions, .. } = request;
    telemetry::retrying(settings.name, method, uri, attempt);
    for hook in &settings.hooks {
        hook(RetryEvent { method, uri, extensions, attempt });
    }
}
