//! The readers of a recorded request body: one at a time for retries, several for gRPC's hedges.

use super::frames::FrameResult;
use super::replay_buffer::{PIECE, ReplayBuffer};
use super::{Progress, RemakeBody, Resend};
use crate::attempt::Stop;
use crate::util::lock;
use bytes::Bytes;
use http::Extensions;
use http_body::{Body, Frame, SizeHint};
use smallvec::SmallVec;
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
    id: ReaderId,
    position: u64,
    has_had_trailers: bool,
    /// The rest of a large frame, which goes out in pieces so that its progress shows.
    unsent: Bytes,
    /// Of the whole body.
    size: SizeHint,
}

pub(crate) type ReaderId = u64;

struct Shared<B> {
    buffer: ReplayBuffer<B>,
    /// Those that may go on. Any other has been abandoned.
    readers: SmallVec<[Reader; 1]>,
    last_id: ReaderId,
    /// Woken when the record is lost.
    owner: Option<Waker>,
    progress: Progress,
}

#[derive(Default)]
struct Reader {
    id: ReaderId,
    /// Set while it waits for the source.
    waker: Option<Waker>,
    was_polled: bool,
}

impl<B> Shared<B> {
    fn new(buffer: ReplayBuffer<B>, readers: SmallVec<[Reader; 1]>) -> Arc<Mutex<Self>> {
        let progress = Progress::default();
        Arc::new(Mutex::new(Self { buffer, readers, last_id: 0, owner: None, progress }))
    }

    fn add_reader(&mut self) -> ReaderId {
        self.last_id += 1;
        self.readers.push(Reader { id: self.last_id, ..Reader::default() });
        self.last_id
    }

    fn reader(&mut self, id: ReaderId) -> Option<&mut Reader> {
        self.readers.iter_mut().find(|reader| reader.id == id)
    }

    /// The source keeps the waker of only one reader, so all are told of any change.
    fn wake_readers(&mut self) {
        self.readers.iter_mut().filter_map(|reader| reader.waker.take()).for_each(Waker::wake);
    }

    /// Abandons the other readers.
    fn keep(&mut self, is_kept: impl Fn(ReaderId) -> bool) {
        self.wake_readers();
        self.readers.retain(|reader| is_kept(reader.id));
    }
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
        shared.progress.restart();
        shared.keep(|_| false);
        Ok(self.reader(shared.add_reader()))
    }

    /// Each copy can be rewound without ending the other, so it needs a whole record of its own.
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
        let bytes = super::collect(self.reader(self.id));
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
    fn new(shared: Option<Arc<Mutex<Shared<B>>>>, id: ReaderId, size: SizeHint) -> Self {
        Self { shared, id, position: 0, has_had_trailers: false, unsent: Bytes::new(), size }
    }

    fn reading(buffer: ReplayBuffer<B>, size: SizeHint) -> Self {
        Self::new(Some(Shared::new(buffer, [Reader::default()].into())), 0, size)
    }

    fn reader(&self, id: ReaderId) -> Self {
        Self::new(self.shared.clone(), id, self.size)
    }

    fn lock(&self) -> Option<MutexGuard<'_, Shared<B>>> {
        self.shared.as_deref().map(lock)
    }
}

/// An empty body.
impl<B> Default for ReplayBody<B> {
    fn default() -> Self {
        Self::new(None, 0, SizeHint::with_exact(0))
    }
}

/// The source may hold this reader's waker, while others wait for it.
impl<B> Drop for ReplayBody<B> {
    fn drop(&mut self) {
        self.lock().iter_mut().for_each(|shared| shared.wake_readers());
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ReplayBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<FrameResult> {
        let Self { shared, id, position, has_had_trailers, unsent, .. } = self.get_mut();
        let Some(handle) = shared else {
            return Poll::Ready(None);
        };
        let mut shared = lock(handle);
        let Some(reader) = shared.reader(*id) else {
            return Poll::Ready(Some(Err("this attempt was abandoned for another".into())));
        };
        (reader.was_polled, reader.waker) = (true, None);
        if Arc::strong_count(handle) == 1 {
            shared.buffer.stop_recording(*position);
        }
        let polled = if unsent.is_empty() {
            shared.buffer.poll_frame(*position, has_had_trailers, cx)
        } else {
            Poll::Ready(Some(Ok(Frame::data(std::mem::take(unsent)))))
        };
        if shared.buffer.loss().is_some() {
            // No other reader can get what this one has just had.
            shared.keep(|other| other == *id);
            shared.owner.take().into_iter().for_each(Waker::wake);
        }
        if polled.is_ready() {
            shared.wake_readers();
        } else if let Some(reader) = shared.reader(*id) {
            reader.waker = Some(cx.waker().clone());
        }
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
        self.lock().is_none_or(|mut shared| {
            // Unless it was known to be empty, a body that was never polled has not been sent.
            shared.reader(self.id).is_some_and(|it| it.was_polled || self.size.exact() == Some(0))
                && shared.buffer.is_end(self.position, self.has_had_trailers)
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

/// A body that several attempts may read at once. It is recorded for as long as this is kept.
#[cfg(feature = "grpc")]
pub(crate) struct Recording<B>(Arc<Mutex<Shared<B>>>, SizeHint);

#[cfg(feature = "grpc")]
impl<B: Body + Send + 'static> Recording<B> {
    pub(crate) fn new(body: B, limit: usize) -> Self {
        let size = body.size_hint();
        Self(Shared::new(ReplayBuffer::new(body, limit, None), SmallVec::new()), size)
    }

    /// Abandons all other readers, and returns a way to abandon this one that does not keep
    /// the body. `None` if it has been abandoned itself.
    pub(crate) fn commit(&self, id: ReaderId) -> Option<Box<dyn Fn() + Send>> {
        let (mut shared, weak) = (lock(&self.0), Arc::downgrade(&self.0));
        shared.reader(id)?;
        shared.keep(|other| other == id);
        shared.owner = None;
        Some(Box::new(move || weak.upgrade().iter().for_each(|it| lock(it).keep(|_| false))))
    }
}

#[cfg(feature = "grpc")]
impl<B> Recording<B> {
    /// A body that starts at the first byte. Once the record is lost, it fails.
    pub(crate) fn reader(&self) -> (ReaderId, ReplayBody<B>) {
        let mut shared = lock(&self.0);
        let id = if shared.buffer.loss().is_none() { shared.add_reader() } else { ReaderId::MAX };
        (id, ReplayBody::new(Some(self.0.clone()), id, self.1))
    }

    /// Makes a reader fail, so that no server takes a part for the whole. Says whether it was
    /// ever polled, or `None` if it had been abandoned already.
    pub(crate) fn abandon(&self, id: ReaderId) -> Option<bool> {
        let mut shared = lock(&self.0);
        let was_polled = shared.reader(id)?.was_polled;
        shared.keep(|other| other != id);
        Some(was_polled)
    }

    /// Why there can be no further reader, and the one that goes on. `waker` is woken when it
    /// comes to that.
    pub(crate) fn loss(&self, waker: Option<&Waker>) -> Option<(Stop, Option<ReaderId>)> {
        let mut shared = lock(&self.0);
        if let Some(waker) = waker {
            shared.owner = Some(waker.clone());
        }
        Some((shared.buffer.loss()?, shared.readers.first().map(|reader| reader.id)))
    }
}
