//! The wait for one attempt's response, under its timeout and with its body read ahead if need be.

use super::ResponseBody;
use super::attempt_timer::AttemptTimer;
use super::event_stream::{self, Opening};
use super::limits::Limits;
use super::rejection;
use crate::attempt::is_failure;
use crate::body::Progress;
use crate::buffer::{BufferedBody, End, Reading};
use crate::error::Error;
use http::Response;
use http_body::Body;
use pin_project_lite::pin_project;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

pin_project! {
    /// The caller passes the limits to each poll, so that a direct attempt carries no copy of them.
    pub(super) struct TimedResponse<F, B> {
        #[pin]
        response: F,
        #[pin]
        timer: AttemptTimer,
        reading: Option<Box<Held<B>>>,
    }
}

impl<F, B, E> TimedResponse<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    #[inline]
    pub(super) fn new(response: F, upload: Option<Progress>) -> Self {
        Self { response, timer: AttemptTimer::new(upload), reading: None }
    }

    #[inline]
    pub(super) fn poll(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        limits: &Limits,
        gets_body: bool,
    ) -> Poll<Result<Response<ResponseBody<B>>, Error>> {
        let this = self.project();
        let idle = limits.idle;
        if this.reading.is_none()
            && let Poll::Ready(result) = this.response.poll(cx)
        {
            let response = result.map_err(Error::wrap)?;
            let unread =
                |response| Poll::Ready(Ok(ResponseBody::unread(response, gets_body, idle)));
            // A closer look would borrow the response, which costs every success a copy of it.
            if !(gets_body && (limits.reads_first_event || is_failure(response.status()))) {
                return unread(response);
            }
            match Held::of(response, limits) {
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
        let Some(limit) = limits.attempt else { return Poll::Pending };
        this.timer.poll_expired(cx, limit, limits.waits_for_source).map(Err)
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
