//! The service that `RetryLayer` makes.

use super::ResponseFuture;
use super::future::State;
use super::settings::Settings;
use super::snapshot::Snapshot;
use crate::attempt::{Deadline, IDEMPOTENCY_KEY, IdempotencyKey, has_idempotency_key};
use crate::body::{BodyMode, CloneBodies, Resend};
use crate::error::Error;
use crate::telemetry;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that retries the requests of the service within. Made by
/// [`RetryLayer`](super::RetryLayer).
#[derive(Clone, Debug)]
#[rustfmt::skip] // rustc quotes the next line when a method call fails in the wrong body mode.
pub struct Retry<S, M = CloneBodies> { // A body that is not `Clone` needs `replay_bodies(limit)`.
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
    pub(super) mode: M,
}

impl<S, M> Retry<S, M> {
    crate::util::inner_accessors!();
}

impl<S, M, ReqBody, ResBody> Service<Request<ReqBody>> for Retry<S, M>
where
    M: BodyMode<ReqBody>,
    S: Service<Request<M::Body>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ResBody: Body,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, M::Body, ResBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut parts, body) = request.into_parts();
        let key =
            self.settings.generate_keys.then(|| add_key(&self.settings, &mut parts)).flatten();
        let deadline = self.settings.begin(&parts.extensions).map(Deadline::new);
        let head = Snapshot::of(&parts);
        if let Some(deadline) = &deadline {
            parts.extensions.insert(deadline.clone());
        }
        let (body, spare_body) = self.mode.split(body, &parts.extensions);
        telemetry::attempt_begun();
        // `self.inner` is the instance that was polled ready; its clone serves the retries.
        let attempt = self.inner.call(Request::from_parts(parts, body));
        let (service, settings) = (self.inner.clone(), self.settings.clone());
        ResponseFuture::new(
            attempt,
            State {
                service,
                settings,
                head,
                spare_body,
                rewind: Resend::rewind,
                is_shared: Resend::is_shared,
                deadline,
                key,
                retrying: None,
            },
        )
    }
}

fn add_key(settings: &Settings, request: &mut Parts) -> Option<IdempotencyKey> {
    if (settings.methods)(&request.method) || has_idempotency_key(&request.headers) {
        return None;
    }
    let key = IdempotencyKey::generate();
    request.headers.insert(IDEMPOTENCY_KEY, key.to_header());
    Some(key)
}
