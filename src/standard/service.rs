//! The service that `StandardLayer` makes.

use super::ResponseBody;
use super::sender::{Attempt, StandardSender};
use crate::body::{BodyMode, CloneBodies};
use crate::error::Error;
use crate::retry::{Driver, Sender};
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
    pub(super) sender: StandardSender<S>,
    pub(super) mode: M,
}

impl<S, M> Standard<S, M> {
    crate::util::inner_accessors!(sender.client);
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
        self.sender.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        ResponseFuture { driver: Driver::start(&mut self.sender, &self.mode, request) }
    }
}

pin_project! {
    /// The response future of [`Standard`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        driver: Driver<StandardSender<S>, Attempt<S, F, ReqBody, ResBody>, ReqBody, ResponseBody<ResBody>>,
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
        self.project().driver.poll(cx)
    }
}

impl<S, F, ReqBody, ResBody> fmt::Debug for ResponseFuture<S, F, ReqBody, ResBody> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
