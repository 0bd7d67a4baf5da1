//! Reads the start of a body, and then hands on all of it. Every layer that looks into a response
//! does so through this.

use crate::attempt::{Buffered, Resumer};
use crate::backoff::Backoff;
use crate::body::{RemainingBytes, Stall, append_within, ended_early, plus};
use crate::classify::cut_short;
use crate::error::Error;
use bytes::Bytes;
use http::{Response, response::Parts};
use http_body::{Body, Frame, SizeHint};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::BoxError;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) limit: usize,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) error_body_wait: Duration,
}

/// Empty frames never reach the limit, so a run of this many is handed over as if they had.
const MAX_EMPTY_FRAMES: u32 = 1024;

pub(crate) struct Reading<B> {
    head: Parts,
    body: Pin<Box<B>>,
    /// One flat copy: kept frames would cost more than their length if they are tiny.
    prefix: Vec<u8>,
    limit: usize,
    remaining: RemainingBytes,
    empty_frames: u32,
    stall: Stall,
    /// Set for a status that matters more than its body.
    time_limit: Option<Backoff>,
}

/// Why the reading ended.
pub(crate) enum End {
    /// With any trailers.
    Complete(Option<Frame<Bytes>>),
    /// With the frame that did not fit.
    Overflow(Frame<Bytes>),
    /// The reader has seen what it was looking for.
    Enough,
    OutOfTime,
    Cut(Error),
}

impl<B: Body<Error: Into<BoxError>>> Reading<B> {
    pub(crate) fn new(response: Response<B>, settings: &Settings) -> Self {
        let (head, body) = response.into_parts();
        Self {
            time_limit: (!head.status.is_success())
                .then(|| Backoff::lasting(settings.error_body_wait)),
            head,
            remaining: RemainingBytes::of(&body),
            body: Box::pin(body),
            prefix: Vec::new(),
            limit: settings.limit,
            empty_frames: 0,
            stall: Stall::new(settings.idle_timeout),
        }
    }

    /// Replaces the limit on the whole reading, whatever the status.
    #[cfg(feature = "block")]
    pub(crate) fn within(self, limit: Option<Duration>) -> Self {
        Self { time_limit: limit.map(Backoff::lasting), ..self }
    }

    /// The head, and the body as far as it was read, up to the limit.
    #[cfg(feature = "block")]
    pub(crate) fn seen(&self, end: &End) -> (&Parts, std::borrow::Cow<'_, [u8]>) {
        let mut start = std::borrow::Cow::from(&self.prefix[..]);
        if let End::Overflow(frame) = end
            && let Some(data) = frame.data_ref()
        {
            start
                .to_mut()
                .extend_from_slice(&data[..data.len().min(self.limit - self.prefix.len())]);
        }
        (&self.head, start)
    }

    pub(crate) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        self.poll_until(cx, |_| false)
    }

    /// Also ends once `is_enough`, which is shown each piece that is kept, says so.
    pub(crate) fn poll_until(
        &mut self,
        cx: &mut Context<'_>,
        mut is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Poll<End> {
        loop {
            let polled = self.remaining.poll_frame(self.body.as_mut(), cx);
            let frame = match self.stall.watch(cx, polled) {
                Poll::Ready(Ok(Ok(frame))) => frame,
                Poll::Ready(Ok(Err(error)) | Err(error)) => return Poll::Ready(End::Cut(error)),
                Poll::Pending => {
                    let Some(time_limit) = &mut self.time_limit else { return Poll::Pending };
                    ready!(Pin::new(time_limit).poll(cx));
                    return Poll::Ready(End::OutOfTime);
                }
            };
            match frame.map(Frame::into_data) {
                Some(Ok(data)) if self.keep(&data) => {
                    if is_enough(&data) {
                        return Poll::Ready(End::Enough);
                    }
                }
                Some(Ok(data)) => return Poll::Ready(End::Overflow(Frame::data(data))),
                last => return Poll::Ready(End::Complete(last.and_then(Result::err))),
            }
        }
    }

    fn keep(&mut self, data: &[u8]) -> bool {
        self.empty_frames = if data.is_empty() { self.empty_frames + 1 } else { 0 };
        self.empty_frames < MAX_EMPTY_FRAMES && append_within(&mut self.prefix, data, self.limit)
    }

    pub(crate) fn finish(
        self,
        end: End,
        resumer: Option<Resumer>,
    ) -> Result<Response<BufferedBody<B>>, Error> {
        let Self { mut head, body, prefix, remaining, stall, .. } = self;
        let prefix = Bytes::from(prefix);
        let (next, rest) = match end {
            End::Complete(trailers) => {
                head.extensions.insert(Buffered(prefix.clone()));
                (trailers, Rest::Nothing)
            }
            End::Overflow(frame) => (Some(frame), Rest::Live(remaining, Stall::new(None))),
            End::Enough => (None, Rest::Live(remaining, Stall::new(None))),
            End::OutOfTime => (None, Rest::Live(remaining, stall)),
            End::Cut(error) => {
                let will_resume = !prefix.is_empty() && resumer.is_some_and(|it| it(&head));
                if head.status.is_success() && !will_resume {
                    return Err(cut_short(error, &head));
                }
                (None, Rest::Failed(Some(error)))
            }
        };
        Ok(Response::from_parts(head, BufferedBody { prefix, next, source: Some(body), rest }))
    }
}

/// A response body whose start a layer has read: those bytes, and then the rest of the original.
pub struct BufferedBody<B> {
    prefix: Bytes,
    /// The trailers, or the frame that did not fit.
    next: Option<Frame<Bytes>>,
    /// The original body.
    source: Option<Pin<Box<B>>>,
    rest: Rest,
}

/// What `source` has yet to give.
enum Rest {
    Nothing,
    Live(RemainingBytes, Stall),
    /// With the error, until the caller has had it.
    Failed(Option<Error>),
}

impl<B> BufferedBody<B> {
    pub(crate) fn unread(body: B, remaining: RemainingBytes) -> Self {
        Self {
            source: Some(Box::pin(body)),
            rest: Rest::Live(remaining, Stall::new(None)),
            ..Self::default()
        }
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
