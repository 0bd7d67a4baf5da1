//! The service that `RetryLayer` makes.

use super::ResponseFuture;
use super::driver::Driver;
use super::sender::{Sender, ServiceSender};
use crate::body::{BodyMode, CloneBodies};
use crate::error::Error;
use http::{Request, Response};
use http_body::Body;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that retries the requests of the service within. Made by
/// [`RetryLayer`](super::RetryLayer).
#[derive(Clone, Debug)]
#[rustfmt::skip] // rustc quotes the next line when a method call fails in the wrong body mode.
pub struct Retry<S, M = CloneBodies> { // A body that is not `Clone` needs `replay_bodies(limit)`.
    pub(super) sender: ServiceSender<S>,
    pub(super) mode: M,
}

impl<S, M> Retry<S, M> {
    crate::util::inner_accessors!(sender.inner);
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
        self.sender.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        ResponseFuture { driver: Driver::start(&mut self.sender, &self.mode, request) }
    }
}
