//! One attempt's view of a recorded request body.

use super::RemakeBody;
use super::frames::FrameResult;
use super::replay_buffer::ReplayBuffer;
use crate::attempt::Stop;
use crate::util::lock;
use bytes::Bytes;
use http_body::{Body, SizeHint};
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
    /// Of the whole body.
    size: SizeHint,
}

struct Shared<B> {
    buffer: ReplayBuffer<B>,
    /// The only attempt that may read.
    attempt: u64,
    /// Set while that attempt waits for the source.
    reader: Option<Waker>,
}

impl<B: Body> ReplayBody<B> {
    /// The first attempt's body, and a spare that is only ever rewound.
    pub(super) fn pair(body: B, limit: usize, remake: Option<&RemakeBody>) -> (Self, Self) {
        let first = if body.is_end_stream() {
            Self::default()
        } else {
            let size = body.size_hint();
            let shared = Shared {
                buffer: ReplayBuffer::new(body, limit, remake.cloned()),
                attempt: 0,
                reader: None,
            };
            Self { shared: Some(Arc::new(Mutex::new(shared))), attempt: 0, position: 0, size }
        };
        let spare = first.reader(0);
        (first, spare)
    }
}

impl<B> ReplayBody<B> {
    pub(super) fn rewind(&self) -> Result<Self, Stop> {
        let Some(mut shared) = self.lock() else {
            return Ok(Self::default());
        };
        shared.buffer.rewind()?;
        shared.attempt += 1;
        let (attempt, abandoned) = (shared.attempt, shared.reader.take());
        drop(shared);
        if let Some(abandoned) = abandoned {
            abandoned.wake();
        }
        Ok(self.reader(attempt))
    }

    fn reader(&self, attempt: u64) -> Self {
        Self { shared: self.shared.clone(), attempt, position: 0, size: self.size }
    }

    fn lock(&self) -> Option<MutexGuard<'_, Shared<B>>> {
        self.shared.as_deref().map(lock)
    }
}

/// An empty body.
impl<B> Default for ReplayBody<B> {
    fn default() -> Self {
        Self { shared: None, attempt: 0, position: 0, size: SizeHint::with_exact(0) }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ReplayBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<FrameResult> {
        let Some(mut shared) = self.lock() else {
            return Poll::Ready(None);
        };
        if shared.attempt != self.attempt {
            return Poll::Ready(Some(Err("this attempt was abandoned for a retry".into())));
        }
        if self.shared.as_ref().is_some_and(|shared| Arc::strong_count(shared) == 1) {
            shared.buffer.stop_recording(self.position);
        }
        let polled = shared.buffer.poll_frame(self.position, cx);
        shared.reader = polled.is_pending().then(|| cx.waker().clone());
        drop(shared);
        if let Poll::Ready(Some(Ok(frame))) = &polled {
            self.position += frame.data_ref().map_or(0, |data| data.len() as u64);
        }
        polled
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
