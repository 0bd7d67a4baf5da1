//! The layer, its service and its future.

use super::call::Call;
use super::config::{Limits, ServiceConfig, parse};
use super::plan::{Plan, Tokens};
use super::status::{read_timeout, to_status};
use crate::attempt::{Journey, RetryOverride, Stop};
use crate::body::Recording;
use crate::telemetry::Name;
use crate::util::{SettingError, clock};
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tonic::{Status, body::Body};
use tower::{BoxError, Layer, Service};

/// Retries or hedges gRPC calls as a service config says. See the [module](super).
#[derive(Clone, Debug)]
#[must_use]
pub struct GrpcLayer {
    config: Arc<ServiceConfig>,
    limits: Limits,
    name: Name,
}

impl GrpcLayer {
    /// A layer with no policy. It keeps deadlines, retries transparently, and turns errors into
    /// statuses.
    pub fn new() -> Self {
        let limits = Limits {
            max_attempts: 5,
            max_retry_after: crate::backoff::MAX_RETRY_AFTER,
            replay_bytes: 256 * 1024,
        };
        Self { config: Arc::default(), limits, name: Name::default() }
    }

    /// A layer that follows the JSON of a service config.
    ///
    /// # Errors
    ///
    /// If it is not JSON, or breaks a rule of gRFC A6. The message names the field.
    pub fn from_service_config(json: &str) -> Result<Self, SettingError> {
        Ok(Self { config: Arc::new(parse(json)?), ..Self::new() })
    }

    /// Caps every policy's `maxAttempts`; 5 by default. With 1, nothing is retried or hedged but
    /// transparently.
    ///
    /// # Errors
    ///
    /// If it is not from 1 to 50.
    pub fn max_attempts(mut self, attempts: u32) -> Result<Self, SettingError> {
        if !(1..=50).contains(&attempts) {
            return Err(SettingError::new(
                "max_attempts",
                format!("{attempts} is not from 1 to 50"),
            ));
        }
        self.limits.max_attempts = attempts;
        Ok(self)
    }

    /// The longest pushback that is waited for; 120 s by default. A longer one ends the retries.
    pub fn max_retry_after(mut self, maximum: Duration) -> Self {
        self.limits.max_retry_after = maximum;
        self
    }

    /// How many bytes of a call's messages are kept for further attempts; 256 KiB by default. A
    /// call that sends more is committed to the attempt that sent them.
    pub fn replay_limit(mut self, bytes: usize) -> Self {
        self.limits.replay_bytes = bytes;
        self
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }
}

impl Default for GrpcLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for GrpcLayer {
    type Service = Grpc<S>;

    fn layer(&self, inner: S) -> Self::Service {
        let tokens = Tokens::new(self.config.throttling);
        Grpc { inner, config: self.config.clone(), limits: self.limits, name: self.name, tokens }
    }
}

/// A channel that follows a service config. Made by [`GrpcLayer`]. Clones share
/// their tokens for retry throttling.
#[derive(Clone, Debug)]
pub struct Grpc<S> {
    inner: S,
    config: Arc<ServiceConfig>,
    limits: Limits,
    name: Name,
    tokens: Tokens,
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
        if Journey::of(&head.extensions).is_some_and(|journey| journey.is_retried_outside) {
            plan.end_all(Stop::NotRetryable);
        } else if own.is_some_and(|own| own.off) {
            plan.end_all(Stop::Disabled);
        }
        let deadline = deadline(&head, [method.timeout, own.and_then(|own| own.deadline)]);
        let messages = Recording::new(Body::new(body), limits.replay_bytes);
        // The call takes the instance that was polled ready.
        let unready = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, unready);
        ResponseFuture(Box::pin(
            Call::start(ready, head, messages, plan, deadline, self.name).run(),
        ))
    }
}

/// The earliest of the caller's, an outer layer's and these.
fn deadline(head: &Parts, timeouts: [Option<Duration>; 2]) -> Option<Instant> {
    let timeout = timeouts.into_iter().flatten().chain(read_timeout(&head.headers)).min();
    let outer = Journey::of(&head.extensions).and_then(|journey| journey.deadline);
    timeout.map(|timeout| clock::after(Instant::now(), timeout)).into_iter().chain(outer).min()
}

type Answer = Result<Response<Body>, Status>;

/// The response future of [`Grpc`]. Dropping it cancels the call's attempts.
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct ResponseFuture(Pin<Box<dyn Future<Output = Answer> + Send>>);

impl Future for ResponseFuture {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for ResponseFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
