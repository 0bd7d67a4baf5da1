//! The service that `GrpcLayer` makes.

use super::call::Call;
use super::future::ResponseFuture;
use super::plan::Plan;
use super::policy::{Limits, ServiceConfig};
use super::request_body::Messages;
use super::status::to_status;
use super::timeout;
use super::tokens::Tokens;
use crate::attempt::{Deadline, Resent, RetryOverride, Stop};
use crate::util::clock;
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tonic::{Status, body::Body};
use tower::{BoxError, Service};

/// A channel that follows a service config. Made by [`GrpcLayer`](super::GrpcLayer). Clones share
/// their tokens for retry throttling.
#[derive(Clone, Debug)]
pub struct Grpc<S> {
    pub(super) inner: S,
    pub(super) config: Arc<ServiceConfig>,
    pub(super) limits: Limits,
    pub(super) tokens: Tokens,
}

impl<S> Grpc<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Grpc<S>
where
    S: Service<Request<Body>, Response = Response<ResBody>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + 'static,
    ReqBody: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    ResBody: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Status;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Status>> {
        self.inner.poll_ready(cx).map_err(to_status)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (head, body) = request.into_parts();
        let method = self.config.method(head.uri.path());
        let own = head.extensions.get::<RetryOverride>();
        let mut limits = self.limits;
        if let Some(retries) = own.and_then(|own| own.max_retries) {
            limits.max_attempts = limits.max_attempts.min(retries.saturating_add(1));
        }
        limits.max_retry_after =
            own.and_then(|own| own.max_retry_after).unwrap_or(limits.max_retry_after);
        let mut plan = Plan::new(method.policy, &limits, self.tokens.clone());
        // An outer layer's retry is sent once, or the two layers' attempts would multiply.
        if head.extensions.get::<Resent>().is_some() {
            plan.end_all(Stop::NotRetryable);
        } else if own.is_some_and(|own| own.off) {
            plan.end_all(Stop::Disabled);
        }
        let deadline = deadline(&head, [method.timeout, own.and_then(|own| own.deadline)]);
        let messages = Messages::new(Body::new(body), limits.replay_bytes);
        // The call takes the instance that was polled ready.
        let unready = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, unready);
        ResponseFuture(Box::pin(Call::start(ready, head, messages, plan, deadline).run()))
    }
}

/// The earliest of the caller's, an outer layer's and these.
fn deadline(head: &Parts, timeouts: [Option<Duration>; 2]) -> Option<Instant> {
    let timeout = timeouts.into_iter().flatten().chain(timeout::read(&head.headers)).min();
    let outer = head.extensions.get::<Deadline>().map(Deadline::at);
    timeout.map(|timeout| clock::after(Instant::now(), timeout)).into_iter().chain(outer).min()
}
