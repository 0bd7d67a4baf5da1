//! The service that `RetryLayer` makes.

use super::driver::Driver;
use super::settings::Settings;
use crate::body::{BodyMode, Carried, CloneBodies};
use crate::error::{Answer, Error};
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that retries the requests of the service within. Made by
/// [`RetryLayer`](super::RetryLayer).
#[derive(Clone, Debug)]
#[rustfmt::skip] // rustc quotes the next line when a method call fails in the wrong body mode.
pub struct Retry<S, M = CloneBodies> { // A body that is not `Clone` needs `replay_bodies(limit)`.
    inner: Unpack<S>,
    settings: Arc<Settings>,
    mode: M,
}

impl<S, M> Retry<S, M> {
    crate::util::inner_accessors!(inner.client);

    pub(super) fn new(client: S, settings: Arc<Settings>, mode: M) -> Self {
        Self { inner: Unpack { client }, settings, mode }
    }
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
        self.inner.client.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let request = self.mode.convert(request);
        ResponseFuture { driver: Driver::start(&mut self.inner, &self.settings, request) }
    }
}

/// Hands a client the body that a [`Carried`] holds.
#[derive(Clone, Debug)]
struct Unpack<S> {
    client: S,
}

impl<S: Service<Request<B>>, B> Service<Request<Carried<B>>> for Unpack<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.client.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<Carried<B>>) -> S::Future {
        self.client.call(request.map(|carried| carried.body))
    }
}

pin_project! {
    /// The response future of [`Retry`]. Dropping it cancels the attempt or wait in progress.
    // The type parameters have no bounds, and `F` is not spelled `S::Future`: either would make
    // spawned callers fail to compile with "not general enough".
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        driver: Driver<Unpack<S>, F, ReqBody, ResBody>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body,
{
    type Output = Answer<ResBody>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().driver.poll(cx)
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, ReqBody, ResBody>);
