//! A response body with an idle timeout.

use super::event_stream::Events;
use crate::body::{RemainingBytes, Stall, ended_early, status_has_body};
use crate::buffer::BufferedBody;
use crate::error::Error;
use crate::origin::BodyWatch;
use bytes::Bytes;
use http::Response;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::BoxError;

pin_project! {
    /// The response body of [`Standard`](super::Standard): the inner service's, with the
    /// [idle timeout](super::StandardLayer::idle_timeout). It fails if it ends short of its length.
    #[derive(Debug)]
    pub struct ResponseBody<B> {
        #[pin]
        source: Source<B>,
        stall: Stall,
        watch: Option<BodyWatch>,
    }
}

pin_project! {
    #[project = Projection]
    #[derive(Debug)]
    enum Source<B> {
        Unread { #[pin] body: B, remaining: RemainingBytes },
        // With the events, if it is a stream that must not end within one.
        ReadAhead { body: Box<BufferedBody<B>>, events: Option<Box<Events>> },
    }
}

impl<B> ResponseBody<B> {
    #[inline]
    pub(super) fn unread(
        response: Response<B>,
        gets_body: bool,
        idle: Option<Duration>,
    ) -> Response<Self>
    where
        B: Body,
    {
        let has_body = gets_body && status_has_body(response.status());
        response.map(|body| {
            let remaining =
                if has_body { RemainingBytes::of(&body) } else { RemainingBytes::default() };
            Self {
                source: Source::Unread { body, remaining },
                stall: Stall::new(idle),
                watch: None,
            }
        })
    }

    pub(super) fn read_ahead(
        body: BufferedBody<B>,
        events: Option<Events>,
        idle: Option<Duration>,
    ) -> Self {
        Self {
            source: Source::ReadAhead { body: Box::new(body), events: events.map(Box::new) },
            stall: Stall::new(idle),
            watch: None,
        }
    }

    /// Has the origin's record told how the body ends.
    pub(super) fn report_to(&mut self, watch: BodyWatch)
    where
        B: Body<Error: Into<BoxError>>,
    {
        if self.is_end_stream() { watch.end(true) } else { self.watch = Some(watch) }
    }
}

type Next = Option<Result<Frame<Bytes>, Error>>;

/// Turns an end within an event into an error.
fn follow(events: &mut Option<Box<Events>>, frame: Next) -> Next {
    match frame.as_ref().map(|frame| frame.as_ref().map(Frame::data_ref)) {
        Some(Ok(Some(data))) => _ = events.as_mut().map(|it| it.feed(data, |_| false)),
        Some(Err(_)) => *events = None,
        _ if events.take().is_some_and(|events| events.is_within_event()) => {
            return Some(Err(ended_early().with_message("the stream ended within an event")));
        }
        _ => {}
    }
    frame
}

impl<B: Default> Default for ResponseBody<B> {
    fn default() -> Self {
        let source = Source::Unread { body: B::default(), remaining: RemainingBytes::default() };
        Self { source, stall: Stall::new(None), watch: None }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = Error;

    #[inline]
    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.as_mut().project();
        let polled = match this.source.project() {
            Projection::Unread { body, remaining } => {
                remaining.poll_frame(body, cx).map(Result::transpose)
            }
            Projection::ReadAhead { body, events } => {
                Pin::new(&mut **body).poll_frame(cx).map(|frame| follow(events, frame))
            }
        };
        let frame =
            ready!(this.stall.watch(cx, polled)).unwrap_or_else(|stalled| Some(Err(stalled)));
        if self.watch.is_some() && (!matches!(frame, Some(Ok(_))) || self.is_end_stream()) {
            let is_whole = !matches!(frame, Some(Err(_)));
            self.project().watch.take().into_iter().for_each(|watch| watch.end(is_whole));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Unread { body, remaining } => body.is_end_stream() && remaining.is_zero(),
            Source::ReadAhead { body, events } => {
                body.is_end_stream() && !events.as_ref().is_some_and(|it| it.is_within_event())
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Unread { body, .. } => body.size_hint(),
            Source::ReadAhead { body, .. } => body.size_hint(),
        }
    }
}
