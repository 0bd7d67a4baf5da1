//! The one reading of an attempt that all layers act on.

use super::{ResponseView, Verdict};
use http::{Response, StatusCode};
use std::time::Duration;

/// What an attempt means, to each layer that acts on it.
///
/// [`Outcome::of`] reads one from a result, and a [classifier](crate::classify::Classify) changes
/// it. Each `with_` method changes one part, but for [`with_verdict`](Self::with_verdict).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Outcome {
    pub(crate) is_success: bool,
    pub(crate) verdict: Verdict,
    pub(crate) health: Health,
    pub(crate) load: Load,
    pub(crate) retry_after: Option<Duration>,
    /// The server or a rule gave the verdict, so no list of statuses may change it.
    pub(crate) is_explicit: bool,
    /// For a block page: a limit of retries that takes the place of the retry layer's.
    pub(crate) block_retries: Option<u32>,
    /// The attempt was a probe while nothing was accepted, so time limits its retry, not a count.
    pub(crate) is_waited_out: bool,
    /// A throttle keeps the named wait and spaces out what follows, so a retry needs no jitter.
    pub(crate) is_paced: bool,
    /// The rejection was one of a wave, so the retry's fate says something new about the limit.
    pub(crate) is_in_wave: bool,
    /// A gate refused the request only because it was told not to wait.
    pub(crate) can_queue: bool,
    /// A hedge or a failover sent another copy, which may have been carried out.
    pub(crate) copy_may_have_run: bool,
    /// The token that the attempt carried has heard that it was refused.
    pub(crate) is_known_to_token: bool,
    /// The place of the one endpoint that knows the request's idempotency key.
    pub(crate) bound_to: Option<u16>,
}

/// What an attempt says about the origin's health. The circuit breaker reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Health {
    /// The origin is serving requests, even if it refused this one.
    Up,
    /// The origin answered with a server error, which may belong to this URL alone.
    Failing,
    /// The origin did not answer.
    Down,
    /// The attempt says nothing of the origin.
    Unknown,
}

/// What an attempt says about the pace of requests. The throttle reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Load {
    /// The server's limiter let the request through.
    Accepted,
    /// The server wants fewer requests, as with a 429.
    Rejected,
    /// A limit or an outage, as with a 503. It is a limit if other requests are accepted.
    Unavailable,
    /// The attempt says nothing of the pace.
    Unknown,
}

/// Response extension. A layer in between may change the status, which makes the outcome stale.
#[derive(Clone, Copy)]
struct Attached(StatusCode, Outcome);

impl Outcome {
    pub(crate) const SUCCESS: Self = Self {
        is_success: true,
        verdict: Verdict::stop(),
        health: Health::Up,
        load: Load::Accepted,
        retry_after: None,
        is_explicit: false,
        block_retries: None,
        is_waited_out: false,
        is_paced: false,
        is_in_wave: false,
        can_queue: false,
        copy_may_have_run: false,
        is_known_to_token: false,
        bound_to: None,
    };

    /// Whether the caller got what it asked for. A 200 can fail, as a challenge page does.
    pub fn is_success(&self) -> bool {
        self.is_success
    }

    /// Whether to try again.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// What the attempt says about the origin.
    pub fn health(&self) -> Health {
        self.health
    }

    /// What the attempt says about the pace.
    pub fn load(&self) -> Load {
        self.load
    }

    /// The wait that the server named. It holds the retry, and in a throttle other requests too.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Sets whether the attempt succeeded.
    pub fn with_success(self, is_success: bool) -> Self {
        Self { is_success, ..self }
    }

    /// Sets the verdict. One that retries or sends the request elsewhere also ends a success. For
    /// a failure, a wait given with [`Verdict::after`] counts as named by the server. On a success
    /// that wait delays this request alone; call `with_success(false)` first to hold others too.
    pub fn with_verdict(mut self, verdict: Verdict) -> Self {
        if !self.is_success {
            self.retry_after = self.retry_after.max(verdict.least_wait());
        }
        let is_success = self.is_success && !verdict.retry && !verdict.is_for_elsewhere;
        Self { is_success, verdict, is_explicit: true, ..self }
    }

    /// Sets what the breaker learns.
    pub fn with_health(self, health: Health) -> Self {
        Self { health, ..self }
    }

    /// Sets what the throttle learns.
    pub fn with_load(self, load: Load) -> Self {
        Self { load, ..self }
    }

    /// Replaces the wait that the server named.
    pub fn with_retry_after(self, wait: impl Into<Option<Duration>>) -> Self {
        Self { retry_after: wait.into(), ..self }
    }

    /// Whether the server or a rule has said that no retry will help.
    pub(crate) fn is_vetoed(&self) -> bool {
        self.is_explicit && !self.verdict.retry && !self.is_success
    }

    /// Why a named wait holds others, for logs.
    pub(crate) fn hold_reason(&self) -> &'static str {
        match self.load {
            _ if self.is_success => "quota_spent",
            Load::Rejected => "rate_limited",
            Load::Unavailable => "unavailable",
            Load::Accepted | Load::Unknown => "retry_after",
        }
    }

    /// The least that this request's retry has to wait.
    pub(crate) fn least_wait(&self) -> Option<Duration> {
        self.retry_after.max(self.verdict.least_wait())
    }

    #[inline]
    pub(crate) fn attached_to(response: ResponseView<'_>) -> Option<Self> {
        let Attached(status, outcome) = response.extensions().get()?;
        (*status == response.status()).then_some(*outcome)
    }

    pub(crate) fn attach_to<B>(self, response: &mut Response<B>) {
        let attached = Attached(response.status(), self);
        response.extensions_mut().insert(attached);
    }
}
