//! A user's changes to the built-in reading, and the order in which they apply.

use crate::attempt::{AttemptResult, ErrorKind, Health, Load, Outcome, ResponseView, Verdict};
use crate::attempt::{StatusSet, is_failure, is_transient};
use crate::error::{Answer, Error, attach_outcome, chain};
use crate::hint;
use http::{HeaderMap, StatusCode, request::Parts};
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Changes what an attempt means to the layers. Closures implement it. The [module](super) has an
/// example.
pub trait Classify: Send + Sync + 'static {
    /// The outcome of `result`. Return `default` to leave it as it is.
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome;
}

impl<F> Classify for F
where
    F: Fn(AttemptResult<'_>, Outcome) -> Outcome + Send + Sync + 'static,
{
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome {
        self(result, default)
    }
}

type WaitReader = dyn Fn(&HeaderMap) -> Option<Duration> + Send + Sync;
type ResponseRule = dyn Fn(ResponseView<'_>) -> Option<Verdict> + Send + Sync;
type ErrorRule = dyn Fn(&(dyn StdError + 'static)) -> Option<Verdict> + Send + Sync;

/// The fields are in the order in which they apply, so a later one has the last word.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub(crate) wait_readers: Vec<Arc<WaitReader>>,
    /// The statuses to retry, in place of the transient ones.
    pub(crate) statuses: Option<Arc<StatusSet>>,
    pub(crate) response_rules: Vec<Arc<ResponseRule>>,
    pub(crate) error_rules: Vec<Arc<ErrorRule>>,
    pub(crate) classifiers: Vec<Arc<dyn Classify>>,
}

impl Rules {
    pub(crate) fn is_empty(&self) -> bool {
        self.wait_readers.is_empty()
            && self.statuses.is_none()
            && self.error_rules.is_empty()
            && !self.judge_successes()
    }

    /// Whether these rules leave every response of this status a success.
    #[inline]
    pub(crate) fn pass(&self, status: StatusCode) -> bool {
        !is_failure(status) && !self.judge_successes() && !self.lists(status)
    }

    /// Leaves the outcome on a result. `request` is `None` where there are no rules to see it.
    #[inline]
    pub(crate) fn classify<B>(&self, request: Option<&Parts>, result: &mut Answer<B>) {
        if !result.as_ref().is_ok_and(|response| self.pass(response.status())) {
            self.attach_outcome(request, result);
        }
    }

    #[inline(never)]
    fn attach_outcome<B>(&self, request: Option<&Parts>, result: &mut Answer<B>) {
        let view = AttemptResult::from(&*result);
        let outcome =
            request.map_or_else(|| Outcome::of(view), |head| self.apply(view.to_request(head)));
        // Attaching allocates, which a plain success must not.
        if !outcome.is_success || outcome != Outcome::of(view) {
            attach_outcome(result, outcome);
        }
    }

    pub(crate) fn apply(&self, result: AttemptResult<'_>) -> Outcome {
        let mut outcome = Outcome::of(result);
        // An error keeps its named wait in the verdict, which a classifier may replace.
        let errors_wait = result.error().and(outcome.verdict.least_wait());
        if let Some(response) = result.response() {
            outcome = self.apply_statuses(response.status(), self.apply_waits(response, outcome));
        }
        if let Some(verdict) = self.first_verdict(result) {
            outcome = overrule(result, outcome, verdict);
        }
        let mut outcome = (self.classifiers.iter())
            .fold(outcome, |outcome, classifier| classifier.classify(result, outcome));
        outcome.verdict = outcome.verdict.not_before(errors_wait);
        // On a 2xx or a 3xx, a wait is about this one resource, such as a job to poll.
        if let Some(response) = result.response().filter(|it| !is_failure(it.status()))
            && outcome.verdict.retry
        {
            let named = hint::retry_after(response.headers(), SystemTime::now());
            outcome.verdict = outcome.verdict.not_before(named.max(self.own_wait(response)));
        }
        outcome
    }

    #[inline]
    fn judge_successes(&self) -> bool {
        !self.response_rules.is_empty() || !self.classifiers.is_empty()
    }

    #[inline]
    fn lists(&self, status: StatusCode) -> bool {
        self.statuses.as_ref().map_or(is_transient(status), |listed| listed.contains(status))
    }

    fn own_wait(&self, response: ResponseView<'_>) -> Option<Duration> {
        self.wait_readers.iter().filter_map(|read| read(response.headers())).max()
    }

    fn apply_waits(&self, response: ResponseView<'_>, mut outcome: Outcome) -> Outcome {
        if !outcome.is_success
            && let Some(wait) = self.own_wait(response)
        {
            outcome.retry_after = outcome.retry_after.max(Some(wait));
            if response.status() == StatusCode::FORBIDDEN && !outcome.is_vetoed() {
                outcome.load = Load::Rejected;
            }
        }
        outcome
    }

    fn apply_statuses(&self, status: StatusCode, mut outcome: Outcome) -> Outcome {
        // The block layer has its own word on the statuses that only it makes retryable.
        if outcome.is_explicit || outcome.block_retries.is_some() && !is_transient(status) {
            return outcome;
        }
        let is_rate_limit = status.is_client_error() && outcome.load == Load::Rejected;
        outcome.verdict.retry =
            self.lists(status) || is_rate_limit && self.lists(StatusCode::TOO_MANY_REQUESTS);
        if outcome.verdict.retry && !is_transient(status) {
            outcome.is_success = false;
            if status.is_server_error() {
                outcome.health = Health::Failing;
            }
        }
        outcome
    }

    fn first_verdict(&self, result: AttemptResult<'_>) -> Option<Verdict> {
        let for_error = |error| {
            self.error_rules.iter().find_map(|rule| chain(error).find_map(|link| rule(link)))
        };
        let for_response = |response| self.response_rules.iter().find_map(|rule| rule(response));
        result.error().and_then(for_error).or_else(|| result.response().and_then(for_response))
    }
}

/// A rule gives only a verdict. This says what follows from it for the breaker and the throttle.
fn overrule(result: AttemptResult<'_>, default: Outcome, mut verdict: Verdict) -> Outcome {
    verdict.unprocessed |= default.verdict.unprocessed;
    let mut outcome = default.with_verdict(verdict);
    outcome.verdict = verdict.not_before(default.verdict.least_wait());
    if outcome.is_vetoed() {
        // A final answer, such as a spent budget's 429, is about this request alone.
        if outcome.load != Load::Accepted {
            outcome.load = Load::Unknown;
        }
        if outcome.health == Health::Failing {
            outcome.health = Health::Unknown;
        }
    } else if verdict.retry && !default.verdict.retry {
        match (result.error().map(|error| Error::like(error).kind()), result.response()) {
            (Some(ErrorKind::Throttled | ErrorKind::CircuitOpen | ErrorKind::Blocked), _) => {}
            (Some(_), _) => outcome.health = Health::Down,
            (None, Some(it)) if it.status().is_server_error() => outcome.health = Health::Failing,
            (None, _) => {}
        }
    }
    outcome
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules").field("statuses", &self.statuses).finish_non_exhaustive()
    }
}
