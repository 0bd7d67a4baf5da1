//! The timeouts of one attempt. Unlike tower's, each can be off without changing the type.

use super::ResponseBody;
use super::rejection;
use crate::attempt::{ErrorClass, ErrorKind};
use crate::body::method_gets_body;
use crate::buffer::Reading;
use crate::error::Error;
use crate::util::clock;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};
use tower::{BoxError, Service};

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) attempt: Option<Duration>,
    pub(super) idle: Option<Duration>,
    pub(super) reads_rejections: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Timeouts<S> {
    pub(super) inner: S,
    pub(super) limits: Limits,
}

impl<S, ReqBody, B> Service<Request<ReqBody>> for Timeouts<S>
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
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let gets_body = method_gets_body(request.method());
        TimeoutFuture {
            response: self.inner.call(request),
            timer: None,
            reading: None,
            gets_body,
            limits: self.limits,
        }
    }
}

pin_project! {
    pub(super) struct TimeoutFuture<F, B> {
        #[pin]
        response: F,
        #[pin]
        timer: Option<Sleep>,
        reading: Option<Box<Reading<B>>>,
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
        let mut this = self.project();
        let (idle, gets_body) = (this.limits.idle, *this.gets_body);
        if this.reading.is_none()
            && let Poll::Ready(result) = this.response.poll(cx)
        {
            let response = result.map_err(Error::wrap)?;
            if !(this.limits.reads_rejections
                && gets_body
                && rejection::is_worth_reading(&response))
            {
                return Poll::Ready(Ok(ResponseBody::unread(response, gets_body, idle)));
            }
            *this.reading = Some(Box::new(rejection::read(response)));
        }
        // The reading has a time limit of its own. A timeout now would hide the status.
        if let Some(reading) = this.reading {
            let end = ready!(reading.poll_end(cx));
            let response = this.reading.take().expect("it was just polled").finish(end, None)?;
            return Poll::Ready(Ok(response.map(|body| ResponseBody::read_ahead(body, idle))));
        }
        if let (Some(limit), true) = (this.limits.attempt, this.timer.is_none()) {
            this.timer.set(Some(sleep_until(clock::after(Instant::now(), limit))));
        }
        ready!(this.timer.as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx)));
        Poll::Ready(Err(Error::new(ErrorKind::Timeout, ErrorClass::MaybeProcessed)))
    }
}
