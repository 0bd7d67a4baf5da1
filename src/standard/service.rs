//! The service that `StandardLayer` makes. It hides the stack's type, so that it can be named.

use super::ResponseBody;
use super::stack::{AttemptFuture, Attempts, timeouts};
use crate::body::{BodyMode, Carried, Carrying, CloneBodies};
use crate::error::Error;
use crate::retry::{self, Retry};
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service with retries, a circuit breaker, a throttle and timeouts. Made by
/// [`StandardLayer`](super::StandardLayer).
#[derive(Clone, Debug)]
#[rustfmt::skip] // rustc quotes the next line when a method call fails in the wrong body mode.
pub struct Standard<S, M = CloneBodies> { // A body that is not `Clone` needs `replay_bodies(limit)`.
    pub(super) stack: Retry<Attempts<S>, Carrying<M>>,
}

impl<S, M> Standard<S, M> {
    /// The service within.
    pub fn get_ref(&self) -> &S {
        &timeouts!(self.stack, get_ref).inner
    }

    /// The service within, mutably.
    pub fn get_mut(&mut self) -> &mut S {
        &mut timeouts!(self.stack, get_mut).inner
    }

    /// Removes this middleware and returns the service within.
    pub fn into_inner(self) -> S {
        timeouts!(self.stack, into_inner).inner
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

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Service::<Request<ReqBody>>::poll_ready(&mut self.stack, cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        ResponseFuture { inner: self.stack.call(request) }
    }
}

pin_project! {
    /// The response future of [`Standard`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        inner: retry::ResponseFuture<Attempts<S>, AttemptFuture<S, F, ReqBody, ResBody>, Carried<ReqBody>, ResponseBody<ResBody>>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Output = Result<Response<ResponseBody<ResBody>>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().inner.poll(cx)
    }
}

impl<S, F, ReqBody, ResBody> fmt::Debug for ResponseFuture<S, F, ReqBody, ResBody> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
