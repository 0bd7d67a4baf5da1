//! When one call's next attempt is due. Nothing here reads a clock or sends a request.

use super::failure::{Failure, Reach};
use super::policy::{Codes, Limits, Policy, Spacing};
use super::status::Pushback;
use super::tokens::Tokens;
use crate::attempt::Stop;
use crate::util::clock;
use std::time::Duration;
use tokio::time::Instant;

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
