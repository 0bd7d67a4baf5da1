//! One request's progress through its attempts: the decision, and all that follows from it.

use super::RetryEvent;
use super::counts::{MaxRetries, RetryCounts};
use super::decide::{Facts, decide};
use super::effects::{answers_a_repeat, is_effect_unknown};
use super::settings::Settings;
use crate::attempt::{Attempt, AttemptResult, Ending, ErrorKind, History, Outcome, Paced};
use crate::attempt::{Redirected, Resent, RetriedOutside, RetryOverride, Stop};
use crate::backoff::Backoff;
use crate::error::Error;
use crate::telemetry;
use http::{Extensions, Method, StatusCode, Uri};
use tokio::time::Instant;

/// Bounds the history when retries are unlimited.
const MAX_KEPT_ATTEMPTS: usize = 64;

/// The request that is being retried.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) method: &'a Method,
    pub(super) uri: &'a Uri,
    pub(super) extensions: &'a Extensions,
    pub(super) has_key: bool,
    /// The request has content, and the clones of its body share one stream.
    pub(super) is_body_shared: bool,
    pub(super) deadline: Option<Instant>,
}

pub(super) enum Step<B> {
    /// Send this body after the wait.
    Retry(Backoff, B),
    /// Return the result, as it is.
    Pass,
    /// Return the result with this history, and with its outcome for the outer layers.
    Finish(History, Outcome),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    attempts: Vec<Attempt>,
    counts: RetryCounts,
    /// An attempt so far may have been carried out, although it failed.
    is_effect_unknown: bool,
}

impl Run {
    pub(super) fn is_fresh(&self) -> bool {
        self.attempts.is_empty()
    }

    /// For a copy of the request that an inner layer has sent, and of which nothing is known.
    pub(super) fn note_unknown_effect(&mut self) {
        self.is_effect_unknown = true;
    }

    /// Decides what follows an attempt. `rewind` runs last, because it cannot be undone.
    pub(super) fn step<B>(
        &mut self,
        settings: &Settings,
        request: Subject<'_>,
        result: AttemptResult<'_>,
        rewind: impl FnOnce() -> Result<B, Stop>,
    ) -> Step<B> {
        let inner_gave_up = inner_history(result).is_some_and(|history| history.stop.gave_up());
        if inner_gave_up || self.is_fresh() && is_retried_outside(request.extensions) {
            return Step::Pass;
        }
        let outcome = self.outcome(settings, request, result);
        if self.is_fresh() && outcome.is_success && !outcome.verdict.retry {
            return Step::Pass;
        }

        let mut attempt = self.next_attempt(ending(result));
        attempt.retry_after = outcome.least_wait().filter(|_| !outcome.is_success);
        let own = request.extensions.get::<RetryOverride>();
        let limits = settings.limits(own);
        let max_retries = MaxRetries {
            of_layer: settings.max_retries,
            of_request: own.and_then(|own| own.max_retries),
            outage_wait: limits.max_retry_after,
        };
        let is_refusal = attempt.error_kind().is_some_and(ErrorKind::is_refusal);
        let facts = Facts {
            is_idempotent: (own.and_then(|own| own.idempotent))
                .unwrap_or_else(|| request.has_key || (settings.methods)(request.method)),
            attempt: attempt.number - self.counts.waited_out,
            has_retry_left: self.counts.count(&outcome, is_refusal, max_retries),
            is_paced: outcome.least_wait() == outcome.retry_after
                && result.response().is_some_and(|it| it.extensions().get::<Paced>().is_some()),
            is_refusal,
            previous_wait: self.attempts.last().and_then(Attempt::wait),
            until_deadline: request
                .deadline
                .map(|deadline| deadline.saturating_duration_since(Instant::now())),
            draw: limits.schedule.draw(),
        };
        let retry = decide(&limits, &outcome, &facts).and_then(|wait| match &settings.budget {
            _ if request.is_body_shared && !is_body_unread(&attempt) => Err(Stop::BodyShared),
            Some(budget) if !wait.is_invited && !budget.withdraw() => Err(Stop::Budget),
            _ => Ok((wait.duration, rewind()?)),
        });

        match retry {
            Ok((wait, body)) => {
                self.is_effect_unknown |= is_effect_unknown(result, &outcome);
                attempt.wait = Some(wait);
                announce(settings, request, &attempt);
                self.record(attempt);
                Step::Retry(Backoff::lasting(wait), body)
            }
            // An inner layer's longer account of the same end says more than ours would.
            Err(Stop::NotRetryable) if self.is_fresh() && inner_history(result).is_some() => {
                Step::Pass
            }
            Err(stop) => Step::Finish(self.finish(request, attempt, stop), outcome),
        }
    }

    /// The shared outcome, and what only this request's own past and settings can add to it.
    fn outcome(
        &self,
        settings: &Settings,
        request: Subject<'_>,
        result: AttemptResult<'_>,
    ) -> Outcome {
        let mut outcome = settings.outcome(result);
        let Some(response) = result.response() else { return outcome };
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS if settings.writes_on_429 => {
                outcome.verdict.unprocessed |= response.extensions().get::<Redirected>().is_none();
            }
            // The server is still at work on the earlier attempt with this key.
            StatusCode::CONFLICT if request.has_key && self.is_effect_unknown => {
                outcome.verdict.retry |= !outcome.is_explicit && !request.method.is_safe();
            }
            _ => {}
        }
        outcome
    }

    /// Ends the run with an error that no attempt returned, such as the deadline's.
    pub(super) fn abort(&mut self, request: Subject<'_>, mut error: Error, stop: Stop) -> Error {
        let attempt = self.next_attempt(Ending::Error(error.kind(), error.class()));
        error.set_history(self.finish(request, attempt, stop));
        error
    }

    fn next_attempt(&self, ending: Ending) -> Attempt {
        let number = self.attempts.last().map_or(1, |last| last.number.saturating_add(1));
        Attempt { number, ending, retry_after: None, wait: None }
    }

    fn finish(&mut self, request: Subject<'_>, last: Attempt, stop: Stop) -> History {
        telemetry::stopped(request.method, request.uri, &last, stop);
        let write_may_have_succeeded = self.is_effect_unknown
            && last.status().is_some_and(|status| answers_a_repeat(request.method, status));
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

fn ending(result: AttemptResult<'_>) -> Ending {
    match (result.error().map(Error::like), result.response()) {
        (Some(error), _) => Ending::Error(error.kind(), error.class()),
        (None, response) => Ending::Response(response.expect("no error, so a response").status()),
    }
}

fn is_retried_outside(extensions: &Extensions) -> bool {
    extensions.get::<Resent>().is_some() || extensions.get::<RetriedOutside>().is_some()
}

/// The history that a retry layer further in has left on the result.
fn inner_history(result: AttemptResult<'_>) -> Option<&History> {
    match result.error() {
        Some(error) => Error::find(error)?.history(),
        None => result.response()?.extensions().get(),
    }
}

/// A client reads no body before it has a connection.
fn is_body_unread(attempt: &Attempt) -> bool {
    use ErrorKind::{CircuitOpen, Connect, ConnectTimeout, ConnectionRefused, Throttled};
    matches!(
        attempt.error_kind(),
        Some(ConnectionRefused | Connect | ConnectTimeout | Throttled | CircuitOpen)
    )
}

fn announce(settings: &Settings, request: Subject<'_>, attempt: &Attempt) {
    let Subject { method, uri, extensions, .. } = request;
    telemetry::retrying(method, uri, attempt);
    for hook in &settings.hooks {
        hook(RetryEvent { method, uri, extensions, attempt });
    }
}
