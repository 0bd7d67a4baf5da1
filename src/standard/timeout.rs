//! The timeouts of one attempt, as a service. Unlike tower's, each can be off without changing the type.

use super::ResponseBody;
use super::limits::Limits;
use super::timed_response::TimedResponse;
use crate::body::{Carried, Resend, method_gets_body};
use crate::error::Error;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

#[derive(Clone, Debug)]
pub(super) struct Timeouts<S> {
    pub(super) inner: S,
    pub(super) limits: Limits,
}

impl<S, ReqBody, B> Service<Request<Carried<ReqBody>>> for Timeouts<S>
where
    S: Service<Request<ReqBody>, Response = Response<B>, Error: Into<BoxError>>,
    B: Body<Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<B>>;
    type Error = Error;
    type Future = TimeoutFuture<S::Future, B>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<Carried<ReqBody>>) -> Self::Future {
        let limits = self.limits.for_request(request.extensions());
        let (gets_body, upload) = (method_gets_body(request.method()), request.body().progress());
        let response =
            TimedResponse::new(self.inner.call(request.map(|carried| carried.body)), upload);
        TimeoutFuture { response, gets_body, limits }
    }
}

pin_project! {
    pub(super) struct TimeoutFuture<F, B> {
        #[pin]
        response: TimedResponse<F, B>,
        gets_body: bool,
        limits: Limits,
    }
}

impl<F, B, E> Future for TimeoutFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResponseBody<B>>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.response.poll(cx, this.limits, *this.gets_body)
    }
}
