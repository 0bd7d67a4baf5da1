//! The timeouts of one attempt. Unlike tower's, each can be off without changing the type.

use super::ResponseBody;
use super::attempt_timer::AttemptTimer;
use super::event_stream::{self, Opening};
use super::rejection;
use crate::attempt::{RetryOverride, is_failure};
use crate::body::{Carried, Progress, Resend, method_gets_body};
use crate::buffer::{BufferedBody, End, Reading};
use crate::error::Error;
use http::{Extensions, Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::{BoxError, Service};

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) attempt: Option<Duration>,
    pub(super) idle: Option<Duration>,
    pub(super) reads_rejections: bool,
    pub(super) reads_first_event: bool,
    pub(super) waits_for_source: bool,
}

impl Limits {
    /// With the request's own timeouts, if it has any.
    #[inline]
    pub(super) fn for_request(mut self, request: &Extensions) -> Self {
        if let Some(own) = request.get::<RetryOverride>() {
            self.attempt = own.attempt_timeout.unwrap_or(self.attempt);
            self.idle = own.idle_timeout.unwrap_or(self.idle);
        }
        self
    }

    /// Puts a response future under these limits.
    #[inline]
    pub(super) fn around<F, B>(
        self,
        response: F,
        gets_body: bool,
        upload: Option<Progress>,
    ) -> TimeoutFuture<F, B> {
        let timer = AttemptTimer::new(upload);
        TimeoutFuture { response, timer, reading: None, gets_body, limits: self }
    }
}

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
        limits.around(self.inner.call(request.map(|carried| carried.body)), gets_body, upload)
    }
}

/// A response that is kept back while the start of its body is read.
enum Held<B> {
    Rejection(Reading<B>),
    EventStream(Opening<B>),
}

impl<B: Body<Error: Into<BoxError>>> Held<B> {
    /// Gives the response back if none of its body is to be read.
    #[inline(never)]
    fn of(response: Response<B>, limits: &Limits) -> ControlFlow<Response<B>, Box<Self>> {
        let held = if limits.reads_rejections && rejection::is_worth_reading(&response) {
            Self::Rejection(rejection::read(response))
        } else if limits.reads_first_event && event_stream::is_readable(&response) {
            Self::EventStream(Opening::new(response, limits.idle))
        } else {
            return ControlFlow::Break(response);
        };
        ControlFlow::Continue(Box::new(held))
    }

    fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        match self {
            Self::Rejection(reading) => reading.poll_end(cx),
            Self::EventStream(opening) => opening.poll_end(cx),
        }
    }

    fn finish(self, end: End) -> Result<Response<BufferedBody<B>>, Error> {
        match self {
            Self::Rejection(reading) => reading.finish(end, None),
            Self::EventStream(opening) => opening.finish(end),
        }
    }
}

pin_project! {
    pub(super) struct TimeoutFuture<F, B> {
        #[pin]
        response: F,
        #[pin]
        timer: AttemptTimer,
        reading: Option<Box<Held<B>>>,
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
        let (idle, gets_body) = (this.limits.idle, *this.gets_body);
        if this.reading.is_none()
            && let Poll::Ready(result) = this.response.poll(cx)
        {
            let response = result.map_err(Error::wrap)?;
            let unread =
                |response| Poll::Ready(Ok(ResponseBody::unread(response, gets_body, idle)));
            // A closer look would borrow the response, which costs every success a copy of it.
            if !(gets_body && (this.limits.reads_first_event || is_failure(response.status()))) {
                return unread(response);
            }
            match Held::of(response, this.limits) {
                ControlFlow::Continue(held) => *this.reading = Some(held),
                ControlFlow::Break(response) => return unread(response),
            }
        }
        // The reading has a time limit of its own. A timeout now would hide the status.
        if let Some(reading) = this.reading {
            let end = ready!(reading.poll_end(cx));
            let response = this.reading.take().expect("it was just polled").finish(end)?;
            return Poll::Ready(Ok(response.map(|body| ResponseBody::read_ahead(body, idle))));
        }
        let Some(limit) = this.limits.attempt else { return Poll::Pending };
        this.timer.poll_expired(cx, limit, this.limits.waits_for_source).map(Err)
    }
}
