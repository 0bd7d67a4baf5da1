//! When one call's next attempt is due, given how the last one failed. Nothing here reads a clock
//! or sends a request.

use super::config::{Codes, Limits, Policy, Spacing, Throttling};
use super::status::{GrpcClassifier, Pushback, code_of_error, pushback, retry_info, to_status};
use crate::attempt::{Ending, ErrorClass, ErrorKind, History, Outcome, Stop};
use crate::classify::Classify;
use crate::error::{Error, is_unsent_but_for_head};
use crate::util::clock;
use http::Response;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;
use tonic::{Code, Status, body::Body};

/// gRFC A6 sets no limit for these, but a call with no deadline needs one.
const MAX_UNWRITTEN_RETRIES: u32 = 5;

/// What follows a failure.
pub(super) enum Step {
    /// Send the attempt again now, outside all counts.
    Repeat,
    /// Go on with the attempts in flight, and with the one that is due, if any.
    Continue,
    /// Return this failure.
    Finish(Stop),
}

pub(super) struct Plan {
    policy: Option<Policy>,
    max_attempts: u32,
    max_retry_after: Duration,
    pub(super) tokens: Tokens,
    /// Attempts begun, without transparent retries.
    begun: u32,
    /// Backoffs since the last pushback.
    backoffs: i32,
    /// The transparent retries that are left.
    unwritten_left: u32,
    turned_away_left: u32,
    /// The end of the longest wait that the server has named.
    held_until: Option<Instant>,
    /// A failure has made the next attempt due, and not the hedging delay.
    follows_failure: bool,
    /// When the next attempt is due, or why there will be none. `Ok(None)` awaits a failure.
    next: Result<Option<Instant>, Stop>,
}

impl Plan {
    pub(super) fn new(policy: Option<Policy>, limits: &Limits, tokens: Tokens) -> Self {
        Self {
            policy,
            max_attempts: policy.map_or(1, |policy| policy.max_attempts.min(limits.max_attempts)),
            max_retry_after: limits.max_retry_after,
            tokens,
            begun: 0,
            backoffs: 0,
            unwritten_left: MAX_UNWRITTEN_RETRIES,
            turned_away_left: 1,
            held_until: None,
            follows_failure: false,
            next: Ok(None),
        }
    }

    pub(super) fn has_policy(&self) -> bool {
        self.policy.is_some()
    }

    pub(super) fn codes(&self) -> Codes {
        self.policy.map(|policy| policy.codes).unwrap_or_default()
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.next.ok().flatten()
    }

    /// The hedging delay, if that is what makes the next attempt due.
    pub(super) fn hedging_delay(&self) -> Option<Duration> {
        match self.policy?.spacing {
            Spacing::Hedge { delay } if !self.follows_failure => Some(delay),
            _ => None,
        }
    }

    /// Why no attempt will follow, if that is settled.
    pub(super) fn stop(&self) -> Option<Stop> {
        self.next.err()
    }

    /// Rules out all further attempts. The first reason stands.
    pub(super) fn end(&mut self, stop: Stop) {
        self.next = self.next.and(Err(stop));
    }

    /// Rules out transparent retries too.
    pub(super) fn end_all(&mut self, stop: Stop) {
        (self.unwritten_left, self.turned_away_left) = (0, 0);
        self.end(stop);
    }

    /// Counts an attempt and gives the number of those before it, unless throttling forbids it.
    pub(super) fn begin(&mut self, now: Instant) -> Option<u32> {
        self.follows_failure = false;
        let delay = self.hedging_delay();
        // A retry was allowed when it was planned.
        if self.begun > 0 && delay.is_some() && !self.tokens.allow_retry() {
            self.end(Stop::Budget);
            return None;
        }
        self.begun += 1;
        self.next = self.next.map(|_| delay.map(|delay| clock::after(now, delay)));
        if self.begun >= self.max_attempts {
            self.end(Stop::Exhausted);
        }
        Some(self.begun - 1)
    }

    /// `draw` is a random number from 0 to 1.
    pub(super) fn after(&mut self, failure: &Failure, now: Instant, draw: f64) -> Step {
        if matches!(failure.ending(), Ending::Error(ErrorKind::ShutDown, _)) {
            self.end_all(Stop::ShutDown);
        }
        let is_held = self.held_until.is_some_and(|until| now < until);
        let left = match failure.reach {
            Reach::Unwritten => &mut self.unwritten_left,
            Reach::TurnedAway => &mut self.turned_away_left,
            // As when gRPC's load balancer drops a call. It says nothing of the server.
            Reach::Refused => return Step::Continue,
            Reach::Tried => &mut 0,
        };
        if *left > 0 && !is_held {
            *left -= 1;
            return Step::Repeat;
        }
        self.tokens.record(failure.code, failure.pushback, self.codes());
        let Some(policy) = self.policy.filter(|policy| policy.codes.contains(failure.code)) else {
            // An outer retry layer goes on after `NotRetryable`, as if this were the first attempt.
            return Step::Finish(if self.begun > 1 { Stop::Vetoed } else { Stop::NotRetryable });
        };
        let named = failure.named_wait();
        if failure.pushback == Some(Pushback::Stop) {
            self.end_all(Stop::Vetoed);
        } else if named.is_some_and(|wait| wait > self.max_retry_after) {
            self.end_all(Stop::RetryAfterTooLong);
        } else if !self.tokens.allow_retry() {
            self.end(Stop::Budget);
        }
        self.held_until = self.held_until.max(named.map(|wait| clock::after(now, wait)));
        let own = clock::after(now, self.backoff(policy.spacing, failure.pushback.is_some(), draw));
        self.next = self.next.map(|_| self.held_until.max(Some(own)));
        self.follows_failure = true;
        Step::Continue
    }

    fn backoff(&mut self, spacing: Spacing, has_pushback: bool, draw: f64) -> Duration {
        match spacing {
            Spacing::Retry { initial, multiplier, max } if !has_pushback => {
                let delay = clock::scale(initial, multiplier.powi(self.backoffs)).min(max);
                self.backoffs = self.backoffs.saturating_add(1);
                clock::scale(delay, 0.8 + 0.4 * draw)
            }
            _ => {
                self.backoffs = 0;
                Duration::ZERO
            }
        }
    }
}

/// How far an attempt got.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// A breaker, a throttle or a closed stack kept it back.
    Refused,
    /// Its connection closed before it was written.
    Unwritten,
    /// The server's HTTP/2 layer turned it away.
    TurnedAway,
    /// It found no connection, or may have reached the application.
    Tried,
}

pub(super) struct Failure {
    pub(super) code: Code,
    pub(super) pushback: Option<Pushback>,
    /// A wait that was named in another way, such as `RetryInfo` or a proxy's `Retry-After`.
    pub(super) retry_after: Option<Duration>,
    pub(super) reach: Reach,
    /// A response's body is dropped: there is none, or it is a proxy's page.
    pub(super) result: Result<Response<()>, Error>,
}

impl Failure {
    pub(super) fn of_response(code: Code, mut response: Response<()>) -> Self {
        let mut outcome = Outcome::of(&response);
        // Unless an inner classifier has read it already.
        if outcome.is_success() {
            outcome = GrpcClassifier.classify((&response).into(), outcome);
            outcome.attach_to(&mut response);
        }
        Self {
            code,
            pushback: pushback(response.headers()),
            retry_after: outcome.retry_after().max(retry_info(response.headers())),
            reach: Reach::Tried,
            result: Ok(response),
        }
    }

    pub(super) fn of_error(error: Error) -> Self {
        let reach = match (error.class(), error.kind()) {
            (_, kind) if kind.is_refusal() || kind == ErrorKind::ShutDown => Reach::Refused,
            (ErrorClass::NeverSent, ErrorKind::Closed) => Reach::Unwritten,
            (ErrorClass::NeverSent, ErrorKind::StreamRefused) => Reach::TurnedAway,
            _ => Reach::Tried,
        };
        let (code, retry_after) = (code_of_error(&error), error.retry_after());
        Self { code, pushback: None, retry_after, reach, result: Err(error) }
    }

    /// Clients word a closing connection in many ways. If it never asked for the messages, and now
    /// cannot get them, the server has nothing to carry out.
    pub(super) fn of_attempt(error: Error, was_body_polled: bool) -> Self {
        let is_lost =
            matches!(error.kind(), ErrorKind::Closed | ErrorKind::Reset | ErrorKind::StreamRefused);
        let is_excluded = is_unsent_but_for_head(&error);
        let mut failure = Self::of_error(error);
        if is_lost && !was_body_polled {
            failure.reach = Reach::Unwritten;
        } else if is_excluded {
            failure.reach = Reach::TurnedAway;
        }
        failure
    }

    pub(super) fn named_wait(&self) -> Option<Duration> {
        match self.pushback {
            Some(Pushback::After(wait)) => self.retry_after.max(Some(wait)),
            _ => self.retry_after,
        }
    }

    pub(super) fn outcome(&self) -> Outcome {
        Outcome::of(&self.result)
    }

    pub(super) fn ending(&self) -> Ending {
        match &self.result {
            Ok(response) => Ending::Response(response.status()),
            Err(error) => Ending::Error(error.kind(), error.class()),
        }
    }

    /// That of a retry layer further in.
    pub(super) fn history(&self) -> Option<&History> {
        self.result.as_ref().map_or_else(Error::history, History::of)
    }

    /// Whether a retry layer further in has already made all the attempts that it allows.
    pub(super) fn is_given_up(&self) -> bool {
        self.history().map(History::stop).is_some_and(|stop| match stop {
            // It did not know that the call was never written.
            Stop::NotIdempotent => self.reach == Reach::Tried,
            stop => stop.gave_up(),
        })
    }

    pub(super) fn may_have_run(&self) -> bool {
        self.reach == Reach::Tried
            && !matches!(self.ending(), Ending::Error(_, ErrorClass::NeverSent))
    }

    /// For a call of which another attempt may have been carried out.
    pub(super) fn doubt(&mut self) {
        if let Err(error) = &mut self.result {
            error.doubt();
        }
    }

    pub(super) fn set_history(&mut self, history: History) {
        match &mut self.result {
            Ok(response) => drop(response.extensions_mut().insert(history)),
            Err(error) => error.set_history(history),
        }
    }

    pub(super) fn into_result(self) -> Result<Response<Body>, Status> {
        self.result.map(|response| response.map(|()| Body::empty())).map_err(to_status)
    }
}

/// Clones share their count. Without throttling there is none, and every retry is allowed.
#[derive(Clone, Debug, Default)]
pub(super) struct Tokens(Option<Arc<(Throttling, AtomicU32)>>);

impl Tokens {
    pub(super) fn new(throttling: Option<Throttling>) -> Self {
        Self(throttling.map(|settings| Arc::new((settings, settings.max_tokens.into()))))
    }

    /// Counts the end of an attempt. `failures` are the codes that its policy goes on after.
    pub(super) fn record(&self, code: Code, pushback: Option<Pushback>, failures: Codes) {
        let Some((settings, count)) = self.0.as_deref() else { return };
        let is_failure = failures.contains(code) || pushback == Some(Pushback::Stop);
        let _ = count.fetch_update(Relaxed, Relaxed, |count| match code {
            Code::Ok => Some(count.saturating_add(settings.token_ratio).min(settings.max_tokens)),
            _ => is_failure.then(|| count.saturating_sub(1000)),
        });
    }

    pub(super) fn allow_retry(&self) -> bool {
        self.0
            .as_deref()
            .is_none_or(|(settings, count)| count.load(Relaxed) > settings.max_tokens / 2)
    }
}
