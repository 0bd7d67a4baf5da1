//! Reads the start of a body, so that rules see it in one piece and run once.

use super::ResponseBody;
use crate::error::Error;
use bytes::{BufMut, Bytes, BytesMut};
use http::HeaderMap;
use http_body::Body;
use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// A body that is always ready must not keep timeouts and other tasks from running.
const FRAMES_PER_POLL: usize = 256;

pub(super) struct Scan<B> {
    limit: usize,
    /// At most one frame more than `limit`.
    start: BytesMut,
    trailers: Option<HeaderMap>,
    /// `None` once the body has ended.
    rest: Option<Pin<Box<B>>>,
}

impl<B: Body<Error: Into<BoxError>>> Scan<B> {
    pub(super) fn new(body: B, limit: usize) -> Self {
        Self { limit, start: BytesMut::new(), trailers: None, rest: Some(Box::pin(body)) }
    }

    /// Ready at the limit or at the end of the body.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        for _ in 0..FRAMES_PER_POLL {
            let Some(rest) = self.rest.as_mut().filter(|_| self.start.len() < self.limit) else {
                return Poll::Ready(Ok(()));
            };
            match ready!(rest.as_mut().poll_frame(cx)).transpose().map_err(Error::of_body)? {
                None => self.rest = None,
                Some(frame) => match frame.into_data() {
                    Ok(data) => self.start.put(data),
                    Err(frame) => (self.trailers, self.rest) = (frame.into_trailers().ok(), None),
                },
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.start[..self.start.len().min(self.limit)])
    }

    /// The body, if all of it was read.
    pub(super) fn into_whole(self) -> Option<Bytes> {
        self.rest.is_none_or(|rest| rest.is_end_stream()).then(|| self.start.freeze())
    }

    pub(super) fn into_body(self) -> ResponseBody<B> {
        ResponseBody::scanned(self.start.freeze(), self.rest, self.trailers)
    }
}
