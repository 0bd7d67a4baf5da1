//! Everything that a retry layer can be told, behind one `Arc`.

use super::RetryEvent;
use super::decide::Limits;
use crate::attempt::{AttemptResult, IDEMPOTENCY_KEY, Idempotence, IdempotencyKey, Outcome};
use crate::attempt::{ResponseView, RetryOverride, has_idempotency_key, is_failure};
use crate::backoff::Schedule;
use crate::classify::Rules;
use crate::error::Error;
use crate::util::clock;
use http::{Extensions, Method, Request};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tower::retry::budget::Budget;

type Hook = dyn Fn(RetryEvent<'_>) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) rules: Rules,
    /// An inner layer applies `rules` to each attempt, as in `StandardLayer`.
    pub(super) has_inner_classifier: bool,
    pub(super) methods: Arc<dyn Fn(&Method) -> bool + Send + Sync>,
    pub(super) writes_on_429: bool,
    pub(super) generate_keys: bool,
    /// `None` for the default.
    pub(super) max_retries: Option<u32>,
    pub(super) schedule: Schedule,
    pub(super) max_retry_after: Duration,
    pub(super) clamp_retry_after: bool,
    pub(super) deadline: Option<Duration>,
    pub(super) budget: Option<Arc<dyn Budget + Send + Sync>>,
    pub(super) hooks: Vec<Arc<Hook>>,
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
        if (self.methods)(request.method()) || has_idempotency_key(request.headers()) {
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
        passes && Outcome::attached_to(response).is_none()
    }

    /// Each rule sees each attempt once.
    pub(super) fn outcome(&self, result: AttemptResult<'_>) -> Outcome {
        // A breaker's or a throttle's refusal never passed the inner classifier.
        let is_unread = |error| {
            let error = Error::like(error);
            error.kind().is_refusal() || error.attached_outcome().is_none()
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
            methods: Idempotence::default().methods,
            writes_on_429: false,
            generate_keys: false,
            max_retries: None,
            schedule: Schedule::new(),
            max_retry_after: Duration::from_secs(120),
            clamp_retry_after: false,
            deadline: None,
            budget: None,
            hooks: Vec::new(),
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
