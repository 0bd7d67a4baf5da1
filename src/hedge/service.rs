//! The service that `HedgeLayer` makes.

use super::ResponseFuture;
use super::future::{Plan, Race};
use super::origins::{Origin, Origins};
use crate::attempt::{EndpointInUse, Idempotence};
use crate::backoff::Backoff;
use crate::body::{Resend, has_content};
use crate::error::Error;
use crate::util::key::Channel;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::time::Instant;
use tower::{BoxError, Service};

/// A service that hedges slow requests. Made by [`HedgeLayer`](super::HedgeLayer).
#[derive(Clone, Debug)]
pub struct Hedge<S> {
    pub(super) inner: S,
    pub(super) origins: Arc<Origins>,
    pub(super) channel: Channel,
    pub(super) idempotence: Idempotence,
}

impl<S> Hedge<S> {
    crate::util::inner_accessors!();

    /// The same hedging around another service.
    pub(crate) fn around<T>(&self, inner: T) -> Hedge<T> {
        let (origins, idempotence) = (self.origins.clone(), self.idempotence.clone());
        Hedge { inner, origins, channel: self.channel, idempotence }
    }
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Hedge<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ReqBody: Resend,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut head, mut body) = request.into_parts();
        let may_copy = self.idempotence.allows_copy(&head)
            && !(body.is_shared() && has_content(&head.method, &head.headers));
        let origin = self.origins.of(&head.uri, self.channel);
        let mut plan = None;
        if let Some(delay) = origin.as_ref().filter(|_| may_copy).and_then(Origin::begin) {
            let spare = body.spare(&head.extensions);
            head.extensions.insert(EndpointInUse::default());
            let (delay, service) = (Backoff::lasting(delay), self.inner.clone());
            plan = Some(Plan { delay, service, head: head.clone(), spare, fork: Resend::fork });
        }
        ResponseFuture(Box::new(Race {
            origin,
            start: may_copy.then(Instant::now),
            is_read: head.method.is_safe(),
            first: Some(Box::pin(self.inner.call(Request::from_parts(head, body)))),
            plan,
            hedge: None,
            failure: None,
        }))
    }
}
