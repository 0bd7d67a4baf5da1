//! One attempt's view of a recorded request body.

use super::frames::FrameResult;
use super::replay_buffer::{PIECE, ReplayBuffer};
use super::{Progress, RemakeBody, Resend};
use crate::attempt::Stop;
use crate::util::lock;
use bytes::Bytes;
use http::Extensions;
use http_body::{Body, Frame, SizeHint};
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use tower::BoxError;

/// The request body that the inner service receives under
/// [`replay_bodies`](crate::RetryLayer::replay_bodies).
///
/// It yields what earlier attempts sent and then goes on with the original body. Once a retry
/// has been decided, the body of the abandoned attempt yields an error, so that no server takes
/// a part for the whole.
pub struct ReplayBody<B> {
    /// `None` for an empty body.
    shared: Option<Arc<Mutex<Shared<B>>>>,
    attempt: u64,
    position: u64,
    /// The rest of a large frame, which goes out in pieces so that its progress shows.
    unsent: Bytes,
    /// Of the whole body.
    size: SizeHint,
}

struct Shared<B> {
    buffer: ReplayBuffer<B>,
    /// The only attempt that may read.
    attempt: u64,
    /// Set while that attempt waits for the source.
    reader: Option<Waker>,
    progress: Progress,
}

impl<B: Body> ReplayBody<B> {
    /// The first attempt's body.
    pub(crate) fn recording(body: B, limit: usize, request: &Extensions) -> Self {
        if body.is_end_stream() {
            return Self::default();
        }
        let (size, remake) = (body.size_hint(), request.get::<RemakeBody>().cloned());
        Self::reading(ReplayBuffer::new(body, limit, remake), size)
    }
}

impl<B: Body<Error: Into<BoxError>>> Resend for ReplayBody<B> {
    fn spare(&mut self, _: &Extensions) -> Self {
        self.reader(0)
    }

    fn rewind(&self) -> Result<Self, Stop> {
        let Some(mut shared) = self.lock() else {
            return Ok(Self::default());
        };
        shared.buffer.rewind()?;
        shared.attempt += 1;
        shared.progress.restart();
        let (attempt, abandoned) = (shared.attempt, shared.reader.take());
        drop(shared);
        if let Some(abandoned) = abandoned {
            abandoned.wake();
        }
        Ok(self.reader(attempt))
    }

    /// The source allows one reader, so only a body that has been recorded whole has a second.
    fn fork(&self) -> Option<Self> {
        match self.lock() {
            Some(shared) => Some(Self::reading(shared.buffer.copy_if_whole()?, self.size)),
            None => Some(Self::default()),
        }
    }

    fn size(&self) -> Option<u64> {
        self.size.exact()
    }

    fn peek(&mut self, _: &Extensions) -> Result<Option<Bytes>, Stop> {
        let fits = |size| self.lock().is_none_or(|shared| shared.buffer.has_room_for(size));
        if !self.size.exact().is_some_and(fits) {
            return Ok(None);
        }
        let bytes = super::collect(self.reader(self.attempt));
        *self = self.rewind()?;
        Ok(bytes)
    }

    fn replaced_by(&self, bytes: Bytes) -> Option<Self> {
        let size = SizeHint::with_exact(bytes.len() as u64);
        Some(Self::reading(ReplayBuffer::holding(bytes.into()), size))
    }

    fn progress(&self) -> Option<Progress> {
        self.lock().map(|shared| shared.progress.clone())
    }
}

impl<B> ReplayBody<B> {
    fn reading(buffer: ReplayBuffer<B>, size: SizeHint) -> Self {
        let shared = Shared { buffer, attempt: 0, reader: None, progress: Progress::default() };
        Self { shared: Some(Arc::new(Mutex::new(shared))), size, ..Self::default() }
    }

    fn reader(&self, attempt: u64) -> Self {
        Self { shared: self.shared.clone(), attempt, size: self.size, ..Self::default() }
    }

    fn lock(&self) -> Option<MutexGuard<'_, Shared<B>>> {
        self.shared.as_deref().map(lock)
    }
}

/// An empty body.
impl<B> Default for ReplayBody<B> {
    fn default() -> Self {
        Self {
            shared: None,
            attempt: 0,
            position: 0,
            unsent: Bytes::new(),
            size: SizeHint::with_exact(0),
        }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ReplayBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<FrameResult> {
        let Self { shared, attempt, position, unsent, .. } = self.get_mut();
        let Some(handle) = shared else {
            return Poll::Ready(None);
        };
        let mut shared = lock(handle);
        if shared.attempt != *attempt {
            return Poll::Ready(Some(Err("this attempt was abandoned for a retry".into())));
        }
        if Arc::strong_count(handle) == 1 {
            shared.buffer.stop_recording(*position);
        }
        let polled = if unsent.is_empty() {
            shared.buffer.poll_frame(*position, cx)
        } else {
            Poll::Ready(Some(Ok(Frame::data(std::mem::take(unsent)))))
        };
        shared.reader = polled.is_pending().then(|| cx.waker().clone());
        shared.progress.note_poll(polled.is_ready());
        polled.map_ok(|frame| {
            frame.map_data(|mut data| {
                if data.len() > PIECE {
                    *unsent = data.split_off(PIECE);
                }
                *position += data.len() as u64;
                data
            })
        })
    }

    fn is_end_stream(&self) -> bool {
        self.lock().is_none_or(|shared| {
            shared.attempt == self.attempt && shared.buffer.is_end(self.position)
        })
    }

    fn size_hint(&self) -> SizeHint {
        let mut rest = SizeHint::new();
        rest.set_lower(self.size.lower().saturating_sub(self.position));
        if let Some(upper) = self.size.upper() {
            rest.set_upper(upper.saturating_sub(self.position));
        }
        rest
    }
}

impl<B> fmt::Debug for ReplayBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayBody").field("position", &self.position).finish_non_exhaustive()
    }
}
