//! Everything that a retry layer can be told, behind one `Arc`.

use super::decide::Limits;
use crate::attempt::{
    Attempt, AttemptResult, IDEMPOTENCY_KEY, Idempotence, IdempotencyKey, Outcome,
};
use crate::attempt::{Log, ResponseView, RetryOverride, has_idempotency_key, is_failure};
use crate::backoff::{MAX_RETRY_AFTER, Schedule};
use crate::classify::Rules;
use crate::error::Error;
use crate::telemetry::Name;
use crate::util::{Closing, clock};
use http::{Extensions, Method, Request, Uri};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tower::retry::budget::Budget;

type Hook = dyn Fn(RetryEvent<'_>) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) rules: Rules,
    /// An inner layer applies `rules` to each attempt, as in `StandardLayer`.
    pub(crate) has_inner_classifier: bool,
    pub(crate) idempotence: Idempotence,
    pub(super) generate_keys: bool,
    pub(crate) max_retries: u32,
    pub(crate) max_outage_wait: Duration,
    pub(super) schedule: Schedule,
    pub(super) max_retry_after: Duration,
    pub(super) clamp_retry_after: bool,
    pub(super) deadline: Option<Duration>,
    pub(super) budget: Option<Arc<dyn Budget + Send + Sync>>,
    pub(super) hooks: Vec<Arc<Hook>>,
    pub(crate) closing: Option<Closing>,
    pub(crate) name: Name,
}

impl Settings {
    /// Opens the accounts of one logical request, and returns its deadline.
    #[inline]
    pub(super) fn begin(&self, request: &Extensions) -> Option<Instant> {
        if let Some(budget) = &self.budget {
            budget.deposit();
        }
        let own = request.get::<RetryOverride>().and_then(|own| own.deadline);
        own.or(self.deadline).map(|deadline| clock::after(Instant::now(), deadline))
    }

    /// Gives a write that has no idempotency key a new one.
    pub(super) fn add_key<B>(&self, request: &mut Request<B>) -> Option<IdempotencyKey> {
        if (self.idempotence.methods)(request.method()) || has_idempotency_key(request.headers()) {
            return None;
        }
        let key = IdempotencyKey::generate();
        request.headers_mut().insert(IDEMPOTENCY_KEY, key.to_header());
        Some(key)
    }

    /// Whether a first response can go to the caller with no closer look.
    #[inline]
    pub(super) fn is_plain_success(&self, response: ResponseView<'_>) -> bool {
        let status = response.status();
        let passes =
            if self.has_inner_classifier { !is_failure(status) } else { self.rules.pass(status) };
        let notes = response.extensions();
        passes
            && (notes.is_empty()
                || Outcome::attached_to(response).is_none() && notes.get::<Log>().is_none())
    }

    /// Each rule sees each attempt once.
    pub(super) fn outcome(&self, result: AttemptResult<'_>) -> Outcome {
        // A refusal or a failed hook never passed the inner classifier.
        let is_unread = |error| {
            let error = Error::like(error);
            error.kind().is_refusal()
                || error.kind() == crate::attempt::ErrorKind::Prepare
                || error.attached_outcome().is_none()
        };
        if self.has_inner_classifier && !result.error().is_some_and(is_unread) {
            return Outcome::of(result);
        }
        self.rules.apply(result)
    }

    pub(super) fn limits<'a>(&'a self, own: Option<&'a RetryOverride>) -> Limits<'a> {
        Limits {
            off: own.is_some_and(|own| own.off),
            schedule: own.and_then(|own| own.schedule.as_ref()).unwrap_or(&self.schedule),
            max_retries: own.and_then(|own| own.max_retries).unwrap_or(self.max_retries),
            own_max_retries: own.and_then(|own| own.max_retries),
            max_outage_wait: own
                .and_then(|own| own.max_outage_wait)
                .unwrap_or(self.max_outage_wait),
            max_retry_after: own
                .and_then(|own| own.max_retry_after)
                .unwrap_or(self.max_retry_after),
            clamp_retry_after: self.clamp_retry_after,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: Rules::default(),
            has_inner_classifier: false,
            idempotence: Idempotence::default(),
            generate_keys: false,
            max_retries: 4,
            max_outage_wait: MAX_RETRY_AFTER,
            schedule: Schedule::new(),
            max_retry_after: MAX_RETRY_AFTER,
            clamp_retry_after: false,
            deadline: None,
            budget: None,
            hooks: Vec::new(),
            closing: None,
            name: Name::default(),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("rules", &self.rules)
            .field("max_retries", &self.max_retries)
            .field("schedule", &self.schedule)
            .field("max_retry_after", &self.max_retry_after)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}

/// A failed attempt that is about to be retried. See [`on_retry`](super::RetryLayer::on_retry).
#[derive(Clone, Copy)]
pub struct RetryEvent<'a> {
    pub(super) method: &'a Method,
    pub(super) uri: &'a Uri,
    pub(super) extensions: &'a Extensions,
    pub(super) attempt: &'a Attempt,
}

impl<'a> RetryEvent<'a> {
    /// The request's method.
    pub fn method(&self) -> &'a Method {
        self.method
    }

    /// The request's URI. Its query may hold secrets.
    pub fn uri(&self) -> &'a Uri {
        self.uri
    }

    /// The request's extensions.
    pub fn extensions(&self) -> &'a Extensions {
        self.extensions
    }

    /// The attempt that failed, with the wait that now begins.
    pub fn attempt(&self) -> &'a Attempt {
        self.attempt
    }
}

impl fmt::Debug for RetryEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryEvent")
            .field("method", self.method)
            .field("host", &self.uri.host())
            .field("attempt", self.attempt)
            .finish_non_exhaustive()
    }
}
