//! The layer, and its parts as builder methods.

use super::Standard;
use super::limits::Limits;
use super::sender::StandardSender;
use super::stack::Layers;
use crate::body::{CloneBodies, ReadBodies};
use crate::breaker::BreakerLayer;
use crate::classify::Classify;
use crate::failover::FailoverLayer;
use crate::hedge::HedgeLayer;
use crate::prepare::PrepareLayer;
use crate::retry::RetryLayer;
use crate::throttle::ThrottleLayer;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Retries, a circuit breaker, a throttle and timeouts, in one layer. See the [module](super).
///
/// `M` is the retry layer's [body mode](crate::body::BodyMode). `P` is `PrepareLayer` once
/// [`prepare`](Self::prepare) has been called.
#[derive(Clone)]
#[must_use]
pub struct StandardLayer<M = CloneBodies, P = ()> {
    retry: RetryLayer<M>,
    pub(crate) hedge: Option<HedgeLayer>,
    failover: Option<FailoverLayer>,
    pub(crate) breaker: BreakerLayer,
    pub(crate) throttle: ThrottleLayer,
    classifiers: Vec<Arc<dyn Classify>>,
    prepare: P,
    pub(super) limits: Limits,
}

impl StandardLayer {
    /// Every part at its defaults, for request bodies that are `Clone`.
    pub fn new() -> Self {
        let limit = Some(Duration::from_secs(30));
        Self {
            retry: RetryLayer::new(),
            hedge: None,
            failover: None,
            prepare: (),
            breaker: BreakerLayer::new(),
            throttle: ThrottleLayer::new(),
            classifiers: Vec::new(),
            limits: Limits {
                attempt: limit,
                idle: limit,
                reads_rejections: true,
                reads_first_event: false,
                waits_for_source: false,
            },
        }
    }
}

impl<M, P> StandardLayer<M, P> {
    /// Replaces the retry layer, for instance with one that
    /// [replays bodies](RetryLayer::replay_bodies). Its rules reach the breaker and the throttle too.
    ///
    /// Its `max_retry_after` limits the wait for a retry. The
    /// [throttle's](ThrottleLayer::max_retry_after) limits the wait of the requests that follow.
    pub fn retry<N>(self, retry: RetryLayer<N>) -> StandardLayer<N, P> {
        self.map_retry(|_| retry)
    }

    /// Changes the retry layer, and keeps what a preset or a configuration has set in it.
    ///
    /// ```
    /// # use tower_http_retry::StandardLayer;
    /// let layer = StandardLayer::new().map_retry(|retry| retry.replay_bodies(1024 * 1024));
    /// ```
    pub fn map_retry<N>(
        self,
        change: impl FnOnce(RetryLayer<M>) -> RetryLayer<N>,
    ) -> StandardLayer<N, P> {
        let Self { retry, hedge, failover, breaker, throttle, classifiers, prepare, limits } = self;
        let retry = change(retry);
        StandardLayer { retry, hedge, failover, breaker, throttle, classifiers, prepare, limits }
    }

    /// Turns [hedging](crate::hedge) on.
    pub fn hedge(self, hedge: HedgeLayer) -> Self {
        Self { hedge: Some(hedge), ..self }
    }

    /// Turns [failover](crate::failover) on. One attempt may then try every endpoint.
    pub fn failover(self, failover: FailoverLayer) -> Self {
        Self { failover: Some(failover), ..self }
    }

    /// Sets the [tokens and hooks](crate::prepare) of each attempt.
    pub fn prepare(self, prepare: PrepareLayer) -> StandardLayer<M, PrepareLayer> {
        let Self { retry, hedge, failover, breaker, throttle, classifiers, limits, .. } = self;
        StandardLayer { retry, hedge, failover, breaker, throttle, classifiers, prepare, limits }
    }

    /// Replaces the circuit breaker.
    pub fn breaker(self, breaker: BreakerLayer) -> Self {
        Self { breaker, ..self }
    }

    /// Replaces the throttle.
    pub fn throttle(self, throttle: ThrottleLayer) -> Self {
        Self { throttle, ..self }
    }

    /// Adds a classifier, which all the parts follow. It has the last word, after the retry layer's
    /// rules and earlier classifiers, but does not see the refusals of the breaker and the throttle.
    /// [`classify`](crate::classify) has an example.
    pub fn classify(mut self, classifier: impl Classify) -> Self {
        self.classifiers.push(Arc::new(classifier));
        self
    }

    /// Whether to read the JSON body of a 403 or a 429 before judging it; on by default. Some APIs
    /// name their rate limit only there. Rules see the body too, and the caller still gets all of it.
    ///
    /// At most 32 KiB are read, for at most a second, or 100 ms if the head names a wait.
    pub fn read_rejections(mut self, read: bool) -> Self {
        self.limits.reads_rejections = read;
        self
    }

    /// How long one attempt may take to get the head of its response; 30 s by default. `None` is
    /// no limit.
    ///
    /// Under [`replay_bodies`](RetryLayer::replay_bodies) the time starts again whenever the
    /// connection takes a piece of the body, so an upload that moves is never cut. A body that is
    /// cloned goes to the client as it is, unwatched, and its upload counts.
    pub fn attempt_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.limits.attempt = limit.into();
        self
    }

    /// Whether the attempt timeout stands still while the source of an upload has nothing to
    /// send, as standard input may; off by default, so that a source that hangs ends its request.
    pub fn wait_for_body_source(mut self, wait: bool) -> Self {
        self.limits.waits_for_source = wait;
        self
    }

    /// How long a response body may deliver nothing while it is being read; 30 s by default.
    /// `None` is no limit, as a quiet event stream needs.
    pub fn idle_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.limits.idle = limit.into();
        self
    }
}

impl Default for StandardLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S, M: Clone> Layer<S> for StandardLayer<M> {
    type Service = Standard<S, M>;

    fn layer(&self, inner: S) -> Self::Service {
        self.build(inner, self.retry.clone(), None)
    }
}

impl<S, M: Clone> Layer<S> for StandardLayer<M, PrepareLayer> {
    type Service = Standard<S, ReadBodies<M>>;

    fn layer(&self, inner: S) -> Self::Service {
        self.build(inner, self.retry.clone().map_mode(ReadBodies), Some(self.prepare.clone()))
    }
}

impl<M, P> StandardLayer<M, P> {
    fn build<S, N>(
        &self,
        inner: S,
        retry: RetryLayer<N>,
        prepare: Option<PrepareLayer>,
    ) -> Standard<S, N> {
        let (retry, classify) = retry.split_rules(&self.classifiers);
        let hedge = self.hedge.as_ref().map(|it| it.following(retry.idempotence()).layer(()));
        let failover = self.failover.as_ref().map(|it| it.following(retry.idempotence()));
        let (retry, mode) = retry.into_parts();
        let layers = Arc::new(Layers {
            retry,
            hedge,
            failover,
            breaker: self.breaker.layer(()),
            throttle: self.throttle.layer(()),
            classify,
            prepare,
            limits: self.limits,
        });
        Standard { sender: StandardSender { client: inner, layers }, mode }
    }
}

impl<M: fmt::Debug, P: fmt::Debug> fmt::Debug for StandardLayer<M, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StandardLayer")
            .field("retry", &self.retry)
            .field("hedge", &self.hedge)
            .field("failover", &self.failover)
            .field("breaker", &self.breaker)
            .field("throttle", &self.throttle)
            .field("prepare", &self.prepare)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
