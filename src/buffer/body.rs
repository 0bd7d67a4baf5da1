//! What was read ahead, and then whatever came after it.

use crate::body::Stall;
use crate::body::{RemainingBytes, ended_early, plus};
use crate::error::Error;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// The response body of [`BufferResponse`](super::BufferResponse): the bytes that it has read,
/// and then the rest of the original body.
pub struct BufferedBody<B> {
    pub(super) prefix: Bytes,
    /// The trailers, or the frame that did not fit.
    pub(super) next: Option<Frame<Bytes>>,
    /// The original body. It is kept after its end, for `into_source`.
    pub(super) source: Option<Pin<Box<B>>>,
    pub(super) rest: Rest,
}

/// What `source` has yet to give.
pub(super) enum Rest {
    Nothing,
    Live(RemainingBytes, Stall),
    /// With the error, until the caller has had it.
    Failed(Option<Error>),
}

impl<B> BufferedBody<B> {
    pub(super) fn unread(body: B, remaining: RemainingBytes) -> Self {
        Self {
            source: Some(Box::pin(body)),
            rest: Rest::Live(remaining, Stall::new(None)),
            ..Self::default()
        }
    }

    /// The original body, without what was read ahead.
    pub(crate) fn into_source(self) -> Option<Pin<Box<B>>> {
        self.source
    }
}

/// An empty body.
impl<B> Default for BufferedBody<B> {
    fn default() -> Self {
        Self { prefix: Bytes::new(), next: None, source: None, rest: Rest::Nothing }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for BufferedBody<B> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if !self.prefix.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.prefix)))));
        }
        if let Some(frame) = self.next.take() {
            return Poll::Ready(Some(Ok(frame)));
        }
        let Self { rest, source, .. } = &mut *self;
        Poll::Ready(match (rest, source) {
            (Rest::Nothing, _) | (_, None) => None,
            (Rest::Live(remaining, stall), Some(body)) => {
                let polled = remaining.poll_frame(body.as_mut(), cx);
                ready!(stall.watch(cx, polled))?.transpose()
            }
            (Rest::Failed(error), _) => Some(Err(error.take().unwrap_or_else(ended_early))),
        })
    }

    fn is_end_stream(&self) -> bool {
        let is_rest_over = match &self.rest {
            Rest::Nothing => true,
            Rest::Live(remaining, _) => {
                self.source.as_deref().is_none_or(B::is_end_stream) && remaining.is_zero()
            }
            Rest::Failed(_) => false,
        };
        self.prefix.is_empty() && self.next.is_none() && is_rest_over
    }

    fn size_hint(&self) -> SizeHint {
        let rest = match &self.rest {
            Rest::Live(..) => self.source.as_deref().map(B::size_hint).unwrap_or_default(),
            Rest::Nothing if self.next.is_none() => SizeHint::with_exact(0),
            // Told an exact size, a proxy would stop short of the trailers or the error.
            Rest::Nothing | Rest::Failed(_) => SizeHint::new(),
        };
        let next = self.next.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
        plus(rest, (self.prefix.len() + next) as u64)
    }
}

impl<B> fmt::Debug for BufferedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferedBody").field("buffered", &self.prefix.len()).finish_non_exhaustive()
    }
}
