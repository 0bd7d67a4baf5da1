//! The layer, and its settings as builder methods.

use super::run::Run;
use super::settings::Settings;
use super::{Retry, RetryEvent};
use crate::attempt::{ResponseView, StatusSet, Verdict};
use crate::backoff::Schedule;
use crate::body::{CloneBodies, ReplayBodies};
use crate::telemetry::Name;
use http::{HeaderMap, Method, StatusCode};
use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;
use tower::retry::budget::Budget;

/// Retries HTTP requests. The [module](super) lists the defaults.
///
/// It is a [`Layer`], for `.layer(RetryLayer::new())`, and a [`Policy`](tower::retry::Policy), for
/// `.retry(RetryLayer::new())`. Both make the same decisions, but tower lets a policy do less:
///
/// - bodies must be `Clone`, and discarded responses are dropped, not drained;
/// - the [deadline](Self::deadline) cannot interrupt an attempt;
/// - no [idempotency key is generated](Self::generate_idempotency_keys);
/// - the error type stays the inner service's, so it carries a [`History`](super::History) only
///   if it is this crate's [`Error`](crate::Error) or a [`BoxError`](tower::BoxError), which then
///   holds an `Error`.
#[derive(Clone, Debug)]
#[must_use]
pub struct RetryLayer<M = CloneBodies> {
    pub(crate) settings: Arc<Settings>,
    pub(crate) mode: M,
    /// The state of one request, in the clone of the policy that tower makes for it.
    pub(super) run: Run,
    pub(super) body_size: Option<u64>,
}

impl RetryLayer {
    /// A layer with the default settings, for request bodies that are `Clone`.
    pub fn new() -> Self {
        Self {
            settings: Arc::default(),
            mode: CloneBodies::new(),
            run: Run::default(),
            body_size: None,
        }
    }

    /// Accepts any request body, and keeps up to `limit` bytes of it as it streams out, to send
    /// again. The inner service receives a [`ReplayBody`](crate::body::ReplayBody).
    ///
    /// A larger body is still sent whole, once. To retry one of any size, see
    /// [`RemakeBody`](crate::body::RemakeBody).
    pub fn replay_bodies(self, limit: usize) -> RetryLayer<ReplayBodies> {
        RetryLayer {
            settings: self.settings,
            mode: ReplayBodies::new(limit),
            run: self.run,
            body_size: None,
        }
    }
}

impl<M> RetryLayer<M> {
    /// How many attempts may follow the first. The default is 4; `u32::MAX` is unlimited.
    ///
    /// An outage is [waited out by time](Self::max_outage_wait) instead, unless this is zero, and
    /// a throttle's refusals are counted apart.
    pub fn max_retries(self, retries: u32) -> Self {
        self.with(|settings| settings.max_retries = retries)
    }

    /// Retries for as long as it takes, or until the [deadline](Self::deadline).
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// The delays to use when the server names none, and the jitter.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.with(|settings| settings.schedule = schedule)
    }

    /// The longest wait that a server may ask for; 120 s by default. A response that asks for
    /// more is returned at once, and its [`History`](super::History) has the time.
    pub fn max_retry_after(self, maximum: Duration) -> Self {
        self.with(|settings| settings.max_retry_after = maximum)
    }

    /// How long a request waits out an outage; 120 s by default. Zero fails fast.
    ///
    /// An outage is a time in which an inner breaker or throttle has found that nothing is
    /// accepted. Meanwhile a request waits, or is sent as a probe, and neither uses up a retry.
    pub fn max_outage_wait(self, maximum: Duration) -> Self {
        self.with(|settings| settings.max_outage_wait = maximum)
    }

    /// When a server asks for more than the maximum, waits the maximum and retries. This returns
    /// earlier than the server asked, so it is off by default. It has no effect outside a throttle,
    /// which lets nothing leave early.
    pub fn clamp_retry_after(self, clamp: bool) -> Self {
        self.with(|settings| settings.clamp_retry_after = clamp)
    }

    /// Limits the time from the call to the final response's head, over all attempts and waits.
    ///
    /// An attempt in progress is interrupted with a timeout error. A wait that could not end in
    /// time is not begun, and the last result is returned.
    pub fn deadline(self, deadline: Duration) -> Self {
        self.optional_deadline(Some(deadline))
    }

    pub(crate) fn optional_deadline(self, deadline: Option<Duration>) -> Self {
        self.with(|settings| settings.deadline = deadline)
    }

    /// Limits retries across requests. Each request deposits once and each retry withdraws,
    /// except one whose time the server chose.
    pub fn budget(self, budget: Arc<dyn Budget + Send + Sync>) -> Self {
        self.with(|settings| settings.budget = Some(budget))
    }

    /// Replaces the statuses that are retried. A 403 that shows a rate limit goes with 429.
    ///
    /// ```
    /// # use tower_http_retry::RetryLayer;
    /// let layer = RetryLayer::new().statuses(|status| status.is_server_error() || status == 429);
    /// ```
    pub fn statuses(self, is_retried: impl Fn(StatusCode) -> bool) -> Self {
        self.with(|settings| settings.rules.statuses = Some(StatusSet::matching(is_retried).into()))
    }

    /// Replaces the methods that may be sent twice. `|_| true` opts every write in.
    pub fn methods(self, is_idempotent: impl Fn(&Method) -> bool + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.idempotence.methods = Arc::new(is_idempotent))
    }

    /// Retries any method after a 429, for an API that rejects before it acts, as LLM APIs do.
    pub fn retry_writes_on_429(self, retry: bool) -> Self {
        self.with(|settings| settings.idempotence.writes_on_429 = retry)
    }

    /// Gives each write without an `Idempotency-Key` a random one, the same on every attempt,
    /// and so makes it retryable. Use it only with a server that honours the header. The response
    /// or the error then has the [`IdempotencyKey`](super::IdempotencyKey).
    ///
    /// A `Policy` cannot change the first attempt, so there this has no effect, and such writes
    /// are not retried.
    pub fn generate_idempotency_keys(self, generate: bool) -> Self {
        self.with(|settings| settings.generate_keys = generate)
    }

    /// Adds a rule for responses of any status. The first rule with a verdict wins, and the
    /// built-in ones come last. A block page's response is shown too.
    ///
    /// In a [`StandardLayer`](crate::StandardLayer) the breaker and the throttle follow: a failure
    /// that a rule calls final teaches them nothing, and a wait from [`Verdict::after`] holds other
    /// requests too.
    pub fn classify_response(
        self,
        rule: impl Fn(ResponseView<'_>) -> Option<Verdict> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.rules.response_rules.push(Arc::new(rule)))
    }

    /// Adds a rule for errors. It is shown each error in the chain of sources, outermost first,
    /// until it gives a verdict. In a [`StandardLayer`](crate::StandardLayer), an error that it
    /// makes retryable counts towards the breaker.
    ///
    /// ```
    /// # use tower_http_retry::{RetryLayer, classify::Verdict};
    /// # use tower::load_shed::error::Overloaded;
    /// let layer = RetryLayer::new()
    ///     .classify_error(|error| error.is::<Overloaded>().then(Verdict::retry_unprocessed));
    /// ```
    pub fn classify_error(
        self,
        rule: impl Fn(&(dyn StdError + 'static)) -> Option<Verdict> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.rules.error_rules.push(Arc::new(rule)))
    }

    /// Adds a reader for wait headers of your own. It is asked about responses that failed, and
    /// the longest wait wins.
    ///
    /// ```
    /// # use tower_http_retry::RetryLayer;
    /// let layer = RetryLayer::new().retry_after_from(|headers| {
    ///     let minutes = headers.get("x-cooldown-minutes")?.to_str().ok()?.parse::<u32>().ok()?;
    ///     Some(std::time::Duration::from_secs(60) * minutes)
    /// });
    /// ```
    pub fn retry_after_from(
        self,
        read: impl Fn(&HeaderMap) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.rules.wait_readers.push(Arc::new(read)))
    }

    /// Adds a hook that runs before each wait.
    pub fn on_retry(self, hook: impl Fn(RetryEvent<'_>) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.hooks.push(Arc::new(hook)))
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        self.with(|settings| settings.name = Name::new(name))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }
}

impl Default for RetryLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S, M: Clone> Layer<S> for RetryLayer<M> {
    type Service = Retry<S, M>;

    fn layer(&self, inner: S) -> Self::Service {
        Retry::new(inner, self.settings.clone(), self.mode.clone())
    }
}
