//! The layer, and its parts as builder methods.

use super::send::{self, Limits};
use super::service::{Parts, Replacement};
use super::{Standard, llm};
use crate::attempt::StatusSet;
use crate::body::CloneBodies;
use crate::breaker::BreakerLayer;
use crate::classify::Classify;
use crate::failover::FailoverLayer;
use crate::hedge::HedgeLayer;
use crate::origin::{Channel, Gate, OriginSnapshot};
use crate::prepare::PrepareLayer;
use crate::retry::{RetryLayer, Settings};
use crate::telemetry::Name;
use crate::throttle::ThrottleLayer;
use crate::util::Closing;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Retries, a circuit breaker, a throttle and timeouts, in one layer. See the [module](super).
///
/// `M` is the retry layer's [body mode](crate::body::BodyMode). Clones of the layer and all the
/// services that they make share what they learn, so keep a clone to [read](Self::snapshot) that,
/// to [change the settings](Self::reconfigure) or to [close](Self::close) them.
#[derive(Clone)]
#[must_use]
pub struct StandardLayer<M = CloneBodies> {
    retry: RetryLayer<M>,
    pub(crate) hedge: Option<HedgeLayer>,
    pub(crate) failover: Option<FailoverLayer>,
    pub(crate) breaker: BreakerLayer,
    pub(crate) throttle: ThrottleLayer,
    classifiers: Vec<Arc<dyn Classify>>,
    prepare: Option<PrepareLayer>,
    pub(super) limits: Limits,
    replacement: Arc<Replacement>,
    closing: Closing,
    name: Name,
}

impl StandardLayer {
    /// Every part at its defaults, for request bodies that are `Clone`.
    pub fn new() -> Self {
        let limit = Some(Duration::from_secs(30));
        Self {
            retry: RetryLayer::new(),
            hedge: None,
            failover: None,
            prepare: None,
            replacement: Arc::default(),
            closing: Closing::default(),
            name: Name::default(),
            breaker: BreakerLayer::new(),
            throttle: ThrottleLayer::new(),
            classifiers: Vec::new(),
            limits: Limits {
                attempt: limit,
                is_attempt_default: true,
                idle: limit,
                reads_rejections: true,
                is_llm: false,
                waits_for_source: false,
            },
        }
    }

    /// The layer for LLM APIs, where every call is a slow POST. The
    /// [manual](crate::_documentation::llm) has the details.
    ///
    /// - Any method is retried after a 408, a 429, a 5xx or `x-should-retry: true`.
    /// - A POST that timed out, here or at a gateway, or that lost its connection is not sent
    ///   again: it may have been billed.
    /// - A spent account is not retried, and goes to another endpoint if there is one.
    /// - Each model has its own holds, quotas and circuits.
    /// - An answer may take 10 minutes, and a stream may pause for 5.
    /// - An event stream is returned at its first output. If it is cut or reports a failure before
    ///   that, it is retried, and never afterwards.
    ///
    /// ```
    /// # use tower_http_retry::{RetryLayer, StandardLayer};
    /// let layer = StandardLayer::llm().retry(RetryLayer::new().max_retries(2));
    /// ```
    pub fn llm() -> Self {
        Self::new().with_llm_preset()
    }
}

impl<M> StandardLayer<M> {
    /// Replaces the retry layer, for instance with one that
    /// [replays bodies](RetryLayer::replay_bodies). Its rules reach the breaker and the throttle too.
    ///
    /// Its `max_retry_after` limits the wait for a retry. The
    /// [throttle's](ThrottleLayer::max_retry_after) limits the wait of the requests that follow.
    pub fn retry<N>(self, retry: RetryLayer<N>) -> StandardLayer<N> {
        self.map_retry(|_| retry)
    }

    /// Changes the retry layer, and keeps what a configuration has set in it.
    ///
    /// ```
    /// # use tower_http_retry::StandardLayer;
    /// let layer = StandardLayer::new().map_retry(|retry| retry.replay_bodies(1024 * 1024));
    /// ```
    pub fn map_retry<N>(
        self,
        change: impl FnOnce(RetryLayer<M>) -> RetryLayer<N>,
    ) -> StandardLayer<N> {
        StandardLayer {
            retry: change(self.retry),
            hedge: self.hedge,
            failover: self.failover,
            breaker: self.breaker,
            throttle: self.throttle,
            classifiers: self.classifiers,
            prepare: self.prepare,
            limits: self.limits,
            replacement: self.replacement,
            closing: self.closing,
            name: self.name,
        }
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
    pub fn prepare(self, prepare: PrepareLayer) -> Self {
        Self { prepare: Some(prepare), ..self }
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

    /// Whether to read the JSON body of a 400, 402, 403 or 429 before judging it; on by default.
    /// Some APIs name their rate limit only there. Rules see the body too, and the caller still gets all of it.
    ///
    /// At most 32 KiB are read, for at most a second, or 100 ms if the head names a wait.
    pub fn read_rejections(mut self, read: bool) -> Self {
        self.limits.reads_rejections = read;
        self
    }

    /// How long one attempt may take to get the head of its response; 30 s by default. `None` is
    /// no limit. Under `GrpcLayer`, a call's deadline takes the place of the default.
    ///
    /// Under [`replay_bodies`](RetryLayer::replay_bodies) the time starts again whenever the
    /// connection takes a piece of the body, so an upload that moves is never cut. A body that is
    /// cloned goes to the client unwatched, and is given a second more for each 64 KiB.
    pub fn attempt_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        (self.limits.attempt, self.limits.is_attempt_default) = (limit.into(), false);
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

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    /// A part that has a name of its own keeps that.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// Every origin that the stack knows, sorted by name. It covers all the services that this
    /// layer and its clones have made.
    pub fn snapshot(&self) -> Vec<OriginSnapshot> {
        let mut all = self.throttle.snapshot();
        let apart =
            self.breaker.table.get().filter(|table| !Arc::ptr_eq(table, &self.throttle.table));
        for circuit in apart.into_iter().flat_map(|table| table.snapshot()) {
            match all.binary_search_by(|known| known.origin().cmp(circuit.origin())) {
                Ok(place) => {
                    (all[place].circuit, all[place].queued) =
                        (circuit.circuit, all[place].queued + circuit.queued)
                }
                Err(place) => all.insert(place, circuit),
            }
        }
        all
    }

    /// Gives this layer's settings to all the services that it and its clones have made. They keep
    /// their holds, their queues and what they have learned.
    ///
    /// The throttle's and the breaker's settings apply at once, also to requests that are waiting.
    /// The others apply to the requests that begin from now on. A body mode cannot change.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tower_http_retry::{StandardLayer, ThrottleLayer};
    /// let layer = StandardLayer::new();
    /// // Make services with `layer`, and later:
    /// let slower = ThrottleLayer::new().rate(5, Duration::from_secs(1))?;
    /// let layer = layer.throttle(slower).reconfigure();
    /// # Ok::<(), tower_http_retry::SettingError>(())
    /// ```
    pub fn reconfigure(mut self) -> Self {
        if let Some((throttle, breaker)) = self.replacement.state() {
            (self.throttle.table, self.breaker.table) = (throttle.table, breaker.table);
        }
        self.replacement.set(self.parts());
        self
    }

    /// Closes all the services that this layer and its clones have made, for a shutdown.
    ///
    /// Requests that are queued or between attempts end at once with
    /// [`ErrorKind::ShutDown`](crate::ErrorKind::ShutDown), and so do new ones. The error's
    /// [`class`](crate::Error::class) says whether the request was ever sent. An attempt that is in
    /// flight goes on, but is not retried.
    pub fn close(&self) {
        self.closing.close();
    }

    pub(crate) fn with_llm_preset(mut self) -> Self {
        self.limits.is_llm = true;
        self.attempt_timeout(Duration::from_secs(600)).idle_timeout(Duration::from_secs(300))
    }

    /// Puts the throttle's and the breaker's settings in force, and returns what makes the others.
    fn parts(&self) -> Arc<dyn Fn(Channel) -> Parts + Send + Sync> {
        let mut retry = Settings::clone(&self.retry.settings);
        (retry.has_inner_classifier, retry.closing) = (true, Some(self.closing.clone()));
        if self.limits.is_llm {
            retry.rules.statuses.get_or_insert_with(|| StatusSet::matching(llm::is_retried).into());
        }
        let mut rules = retry.rules.clone();
        rules.classifiers.extend_from_slice(&self.classifiers);
        let (mut breaker, mut throttle) = (self.breaker.clone(), self.throttle.clone());
        let (mut hedge, mut failover, mut prepare) =
            (self.hedge.clone(), self.failover.clone(), self.prepare.clone());
        let names = [&mut retry.name, &mut breaker.name, &mut throttle.name].into_iter();
        let names = (names.chain(hedge.as_mut().map(|it| &mut it.name)))
            .chain(failover.as_mut().map(|it| &mut it.name))
            .chain(prepare.as_mut().map(|it| &mut it.name));
        names.for_each(|own| *own = own.or(self.name));
        let desks = breaker.desks(Some(throttle.desk()));
        let (retry, table, limits) = (Arc::new(retry), self.throttle.table.clone(), self.limits);
        let failover =
            failover.map(|it| Arc::new(it.within(table.clone(), retry.idempotence.clone())));
        let prepare = prepare.map(Arc::new);
        Arc::new(move |channel| {
            let gate = Gate {
                desks: desks.clone(),
                channel,
                outage_wait: retry.max_outage_wait,
                has_retries: retry.max_retries > 0,
                closing: retry.closing.clone(),
            };
            Parts {
                hedge: hedge.as_ref().map(|it| {
                    Arc::new(it.within(table.clone(), channel, retry.idempotence.clone()))
                }),
                send: Arc::new(send::Shared { gate, rules: rules.clone(), limits }),
                retry: retry.clone(),
                failover: failover.clone(),
                prepare: prepare.clone(),
            }
        })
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
        self.replacement.remember(&self.throttle, &self.breaker);
        let parts = self.parts()(Channel::new());
        Standard::new(inner, parts, self.retry.mode.clone(), self.replacement.clone())
    }
}

impl<M: fmt::Debug> fmt::Debug for StandardLayer<M> {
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
