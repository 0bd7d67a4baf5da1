//! A response body with an idle timeout.

use crate::body::{RemainingBytes, Stall, status_has_body};
use crate::buffer::BufferedBody;
use crate::error::Error;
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
    }
}

pin_project! {
    #[project = Projection]
    #[derive(Debug)]
    enum Source<B> {
        Unread { #[pin] body: B, remaining: RemainingBytes },
        ReadAhead { body: Box<BufferedBody<B>> },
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
            Self { source: Source::Unread { body, remaining }, stall: Stall::new(idle) }
        })
    }

    pub(super) fn read_ahead(body: BufferedBody<B>, idle: Option<Duration>) -> Self {
        Self { source: Source::ReadAhead { body: Box::new(body) }, stall: Stall::new(idle) }
    }

    /// The body within, which has no timeout.
    ///
    /// It lacks what the layer has read of a 403, a 429 or an LLM's event stream, and a warning is
    /// logged then. A program that calls this should turn [`read_rejections`](super::StandardLayer::read_rejections) off.
    pub fn into_inner(self) -> B
    where
        B: Unpin,
    {
        match self.source {
            Source::Unread { body, .. } => body,
            Source::ReadAhead { body } => {
                tracing::warn!(
                    target: "tower_http_retry::standard",
                    "`into_inner` drops what was read of a 403 or 429; set `read_rejections(false)`"
                );
                *Pin::into_inner(body.into_source().expect("a reading keeps its source"))
            }
        }
    }
}

impl<B: Default> Default for ResponseBody<B> {
    fn default() -> Self {
        let source = Source::Unread { body: B::default(), remaining: RemainingBytes::default() };
        Self { source, stall: Stall::new(None) }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = Error;

    #[inline]
    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.project();
        let polled = match this.source.project() {
            Projection::Unread { body, remaining } => {
                remaining.poll_frame(body, cx).map(Result::transpose)
            }
            Projection::ReadAhead { body } => Pin::new(&mut **body).poll_frame(cx),
        };
        Poll::Ready(ready!(this.stall.watch(cx, polled))?)
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Unread { body, remaining } => body.is_end_stream() && remaining.is_zero(),
            Source::ReadAhead { body } => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Unread { body, .. } => body.size_hint(),
            Source::ReadAhead { body } => body.size_hint(),
        }
    }
}
