//! Reads one body as far as the settings allow, and decides what the caller gets.

use super::BufferedBody;
use super::body::Rest;
use super::settings::Settings;
use crate::attempt::{Buffered, Resumer};
use crate::backoff::Backoff;
use crate::body::Stall;
use crate::body::{RemainingBytes, append_within};
use crate::classify::cut_short;
use crate::error::Error;
use bytes::Bytes;
use http::{Response, response::Parts};
use http_body::{Body, Frame};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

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
                let will_resume =
                    !prefix.is_empty() && resumer.is_some_and(|it| (it.accepts)(&head));
                if head.status.is_success() && !will_resume {
                    return Err(cut_short(error, &head));
                }
                (None, Rest::Failed(Some(error)))
            }
        };
        Ok(Response::from_parts(head, BufferedBody { prefix, next, source: Some(body), rest }))
    }
}
