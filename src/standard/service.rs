//! The service that `StandardLayer` makes.

use super::ResponseBody;
use super::send::{self, Sender, Sending};
use crate::body::{BodyMode, Carried, CloneBodies};
use crate::breaker::BreakerLayer;
use crate::error::{Answer, Error};
use crate::failover::{self, Failover, FailoverLayer};
use crate::hedge::{self, Hedge, HedgeLayer};
use crate::origin::Channel;
use crate::prepare::{self, Prepare, PrepareLayer};
use crate::retry::{self, Driver};
use crate::throttle::ThrottleLayer;
use crate::util::lock;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// The settings of each layer in the stack.
#[derive(Clone, Debug)]
pub(super) struct Parts {
    pub(super) retry: Arc<retry::Settings>,
    pub(super) hedge: Option<Arc<HedgeLayer>>,
    pub(super) failover: Option<Arc<FailoverLayer>>,
    pub(super) prepare: Option<Arc<PrepareLayer>>,
    pub(super) send: Arc<send::Shared>,
}

type Build = dyn Fn(Channel) -> Parts + Send + Sync;

/// The settings that have replaced those that the services were made with.
#[derive(Default)]
pub(super) struct Replacement {
    /// Counts the replacements, so that a request need take no lock to see that there is none.
    version: AtomicU64,
    build: Mutex<Option<Arc<Build>>>,
    /// The layers whose state the latest service has.
    state: Mutex<Option<(ThrottleLayer, BreakerLayer)>>,
}

impl Replacement {
    pub(super) fn remember(&self, throttle: &ThrottleLayer, breaker: &BreakerLayer) {
        *lock(&self.state) = Some((throttle.clone(), breaker.clone()));
    }

    pub(super) fn state(&self) -> Option<(ThrottleLayer, BreakerLayer)> {
        lock(&self.state).clone()
    }

    pub(super) fn set(&self, build: Arc<Build>) {
        *lock(&self.build) = Some(build);
        self.version.fetch_add(1, SeqCst);
    }
}

crate::util::opaque_debug!(Replacement);

type Stack<S> = Hedge<Failover<Prepare<Sender<S>>>>;

/// A service with retries, a circuit breaker, a throttle and timeouts. Made by
/// [`StandardLayer`](super::StandardLayer).
#[derive(Clone, Debug)]
#[rustfmt::skip] // rustc quotes the next line when a method call fails in the wrong body mode.
pub struct Standard<S, M = CloneBodies> { // A body that is not `Clone` needs `replay_bodies(limit)`.
    stack: Stack<S>,
    retry: Arc<retry::Settings>,
    mode: M,
    /// With the version that this service has.
    replacement: (Arc<Replacement>, u64),
}

impl<S, M> Standard<S, M> {
    crate::util::inner_accessors!(stack.inner.inner.inner.client);

    pub(super) fn new(client: S, parts: Parts, mode: M, replacement: Arc<Replacement>) -> Self {
        let prepare =
            Prepare { inner: Sender { client, shared: parts.send }, steps: parts.prepare };
        let failover = Failover { inner: prepare, settings: parts.failover };
        let version = replacement.version.load(SeqCst);
        let stack = Hedge { inner: failover, settings: parts.hedge };
        Self { stack, retry: parts.retry, mode, replacement: (replacement, version) }
    }

    #[cold]
    fn take_replacement(&mut self) {
        let (replacement, version) = &mut self.replacement;
        *version = replacement.version.load(SeqCst);
        let Some(build) = lock(&replacement.build).clone() else { return };
        let Hedge {
            inner: Failover { inner: Prepare { inner: sender, steps }, settings: failover },
            settings: hedge,
        } = &mut self.stack;
        let parts = build(sender.shared.gate.channel);
        (self.retry, *hedge, *failover, *steps, sender.shared) =
            (parts.retry, parts.hedge, parts.failover, parts.prepare, parts.send);
    }
}

impl<S, M, ReqBody, ResBody> Service<Request<ReqBody>> for Standard<S, M>
where
    M: BodyMode<ReqBody>,
    S: Service<Request<M::Body>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, M::Body, ResBody>;

    /// Each of the layers is ready when its inner service is.
    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.get_mut().poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        if self.replacement.0.version.load(SeqCst) != self.replacement.1 {
            self.take_replacement();
        }
        let request = self.mode.convert(request);
        ResponseFuture { driver: Driver::start(&mut self.stack, &self.retry, request) }
    }
}

type Prepared<S, F, B, R> = prepare::ResponseFuture<Sender<S>, Sending<S, F, B, R>, Carried<B>>;
type Routed<S, F, B, R> =
    failover::ResponseFuture<Prepare<Sender<S>>, Prepared<S, F, B, R>, Carried<B>, ResponseBody<R>>;
type Attempt<S, F, B, R> = hedge::ResponseFuture<
    Failover<Prepare<Sender<S>>>,
    Routed<S, F, B, R>,
    Carried<B>,
    ResponseBody<R>,
>;

pin_project! {
    /// The response future of [`Standard`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        driver: Driver<Stack<S>, Attempt<S, F, ReqBody, ResBody>, ReqBody, ResponseBody<ResBody>>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Output = Answer<ResponseBody<ResBody>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().driver.poll(cx)
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, ReqBody, ResBody>);
