//! A request body's source, and the record of what it has produced.

use super::frames::FrameResult;
use super::remake::Remade;
use super::{RemakeBody, append_within, into_bytes};
use crate::attempt::Stop;
use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// The largest frame that a reader yields. Copied out in such pieces, a replay never doubles the
/// record.
pub(super) const PIECE: usize = 64 * 1024;

enum Source<B> {
    Original(Pin<Box<B>>),
    Remade(Remade),
    Ended,
    Failed,
}

pub(super) struct ReplayBuffer<B> {
    source: Source<B>,
    remake: Option<RemakeBody>,
    /// The size that the original body promised.
    exact_size: Option<u64>,
    /// Data bytes taken from the source.
    taken: u64,
    /// All that was taken, or `None` once that is over the limit. It is one flat copy, because
    /// kept frames would cost more than their length if they are tiny or slices of something big.
    record: Option<Vec<u8>>,
    limit: usize,
    trailers: Option<HeaderMap>,
}

impl<B: Body> ReplayBuffer<B> {
    pub(super) fn new(body: B, limit: usize, remake: Option<RemakeBody>) -> Self {
        let exact_size = body.size_hint().exact();
        // A body that is known not to fit is recorded too: an attempt often fails near its start.
        let limit = if remake.is_some() { 0 } else { limit };
        Self {
            source: Source::Original(Box::pin(body)),
            remake,
            exact_size,
            taken: 0,
            record: Some(Vec::new()),
            limit,
            trailers: None,
        }
    }
}

impl<B> ReplayBuffer<B> {
    /// The record of a body that has ended.
    pub(super) fn holding(record: Vec<u8>) -> Self {
        let (limit, taken) = (record.len(), record.len() as u64);
        let (source, exact_size, record) = (Source::Ended, Some(taken), Some(record));
        Self { source, remake: None, exact_size, taken, record, limit, trailers: None }
    }

    /// Prepares for a reader that starts at the first byte.
    pub(super) fn rewind(&mut self) -> Result<(), Stop> {
        match (&self.source, &self.record, &self.remake) {
            (Source::Failed, ..) => return Err(Stop::BodyFailed),
            (_, Some(_), _) => {}
            (_, None, None) => return Err(Stop::BodyTooLarge),
            (_, None, Some(remake)) => {
                self.source = Source::Remade(Remade::new(remake.clone(), self.exact_size));
                (self.taken, self.record, self.trailers) = (0, Some(Vec::new()), None);
            }
        }
        Ok(())
    }

    /// Why the record is gone, if it is.
    pub(super) fn loss(&self) -> Option<Stop> {
        let has_failed = matches!(self.source, Source::Failed);
        self.record.is_none().then_some(if has_failed {
            Stop::BodyFailed
        } else {
            Stop::BodyTooLarge
        })
    }

    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        self.record.is_some() && bytes <= self.limit as u64
    }

    /// A buffer of its own with the same content, once the source has ended within the limit.
    pub(super) fn copy_if_whole(&self) -> Option<Self> {
        let record = self.record.as_ref().filter(|_| matches!(self.source, Source::Ended))?;
        Some(Self {
            source: Source::Ended,
            remake: None,
            record: Some(record.clone()),
            trailers: self.trailers.clone(),
            ..*self
        })
    }

    /// Frees the record, if the only reader has passed it and no other can follow.
    pub(super) fn stop_recording(&mut self, position: u64) {
        if position == self.taken {
            self.record = None;
        }
    }

    pub(super) fn is_end(&self, position: u64, has_had_trailers: bool) -> bool {
        matches!(self.source, Source::Ended)
            && position == self.taken
            && (self.trailers.is_none() || has_had_trailers)
    }

    fn keep(&mut self, data: &[u8]) {
        self.taken += data.len() as u64;
        self.record.take_if(|record| !append_within(record, data, self.limit));
    }

    fn fail(&mut self, error: BoxError) -> Poll<FrameResult> {
        (self.source, self.record) = (Source::Failed, None);
        Poll::Ready(Some(Err(error)))
    }
}

impl<B: Body<Error: Into<BoxError>>> ReplayBuffer<B> {
    /// The frame that starts at `position`: from the record if it is there, else from the source.
    pub(super) fn poll_frame(
        &mut self,
        position: u64,
        has_had_trailers: &mut bool,
        cx: &mut Context<'_>,
    ) -> Poll<FrameResult> {
        if let Some(record) = self.record.as_ref().filter(|_| position < self.taken) {
            let rest = &record[position as usize..];
            return Poll::Ready(Some(Ok(Frame::data(Bytes::copy_from_slice(
                &rest[..rest.len().min(PIECE)],
            )))));
        }
        let (frame, is_last) = match &mut self.source {
            Source::Original(body) => {
                let frame = ready!(body.as_mut().poll_frame(cx));
                (frame.map(|frame| frame.map(into_bytes).map_err(Into::into)), body.is_end_stream())
            }
            Source::Remade(body) => (ready!(body.poll_frame(cx)), false),
            Source::Ended => {
                let is_due = !std::mem::replace(has_had_trailers, true);
                return Poll::Ready(
                    self.trailers
                        .clone()
                        .filter(|_| is_due)
                        .map(|trailers| Ok(Frame::trailers(trailers))),
                );
            }
            Source::Failed => return self.fail("the request body has already failed".into()),
        };
        let frame = match frame.transpose() {
            Ok(frame) => frame,
            Err(error) => return self.fail(error),
        };

        let data = frame.as_ref().and_then(Frame::data_ref);
        if let Some(data) = data {
            self.keep(data);
        }
        let is_last = is_last || data.is_none();
        // A client would silently trim a body that has grown to the length that it announced.
        if let Some(size) =
            self.exact_size.filter(|size| self.taken > *size || is_last && self.taken < *size)
        {
            return self.fail(format!("the request body is no longer {size} bytes long").into());
        }
        if is_last {
            self.source = Source::Ended;
            self.trailers = frame.as_ref().and_then(Frame::trailers_ref).cloned();
            *has_had_trailers = true;
        }
        Poll::Ready(frame.map(Ok))
    }
}
