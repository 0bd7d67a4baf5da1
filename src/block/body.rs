//! The body of a response that was not flagged.

use crate::error::Error;
use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

pin_project! {
    /// The body of a response that was not flagged: the same bytes and trailers.
    pub struct ResponseBody<B> {
        // What the scan has read.
        start: Bytes,
        // At most one of these three is set.
        #[pin]
        unread: Option<B>,
        rest: Option<Pin<Box<B>>>,
        trailers: Option<HeaderMap>,
    }
}

impl<B> ResponseBody<B> {
    pub(super) fn unread(body: B) -> Self {
        Self { start: Bytes::new(), unread: Some(body), rest: None, trailers: None }
    }

    pub(super) fn scanned(
        start: Bytes,
        rest: Option<Pin<Box<B>>>,
        trailers: Option<HeaderMap>,
    ) -> Self {
        Self { start, unread: None, rest, trailers }
    }

    fn source(&self) -> Option<&B> {
        self.unread.as_ref().or(self.rest.as_deref())
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.project();
        if !this.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(this.start)))));
        }
        let Some(source) = this.unread.as_pin_mut().or(this.rest.as_mut().map(Pin::as_mut)) else {
            return Poll::Ready(this.trailers.take().map(Frame::trailers).map(Ok));
        };
        let to_bytes = |mut data: B::Data| data.copy_to_bytes(data.remaining());
        let frame = ready!(source.poll_frame(cx));
        Poll::Ready(
            frame.map(|frame| frame.map(|frame| frame.map_data(to_bytes)).map_err(Error::of_body)),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty()
            && self.trailers.is_none()
            && self.source().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.source().map_or(SizeHint::with_exact(0), B::size_hint);
        let held = self.start.len() as u64;
        let mut hint = SizeHint::new();
        hint.set_lower(rest.lower().saturating_add(held));
        if let Some(upper) = rest.upper() {
            hint.set_upper(upper.saturating_add(held));
        }
        hint
    }
}

impl<B> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
