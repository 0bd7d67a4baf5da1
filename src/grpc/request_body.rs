//! A call's messages, which several attempts may read at once. `ReplayBody` allows only one.

use crate::attempt::Stop;
use crate::body::append_within;
use crate::util::lock;
use bytes::Bytes;
use http_body::{Body as _, Frame};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use tonic::{Status, body::Body};

/// A replay is copied out in pieces of this size, so that it never doubles the record.
const REPLAY_FRAME: usize = 64 * 1024;

pub(super) type ReaderId = u32;

/// Clones share the messages.
#[derive(Clone)]
pub(super) struct Messages(Arc<Mutex<State>>);

struct State {
    /// `None` after its end.
    source: Option<Body>,
    /// What the source has produced, until the call is committed.
    record: Vec<u8>,
    limit: usize,
    /// The readers that may go on, each with its waker while it waits for the source.
    readers: Vec<(ReaderId, Option<Waker>)>,
    next_id: ReaderId,
    polled: Vec<ReaderId>,
    /// The only reader that can get all of the messages, and why.
    committed: Option<(ReaderId, Stop)>,
    /// The call, which has to learn that it is committed.
    call: Option<Waker>,
}

impl Messages {
    pub(super) fn new(source: Body, limit: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            source: Some(source),
            record: Vec::new(),
            limit,
            readers: Vec::new(),
            next_id: 0,
            polled: Vec::new(),
            committed: None,
            call: None,
        })))
    }

    /// A body that starts at the first message. If the call is committed, it fails.
    pub(super) fn reader(&self) -> (ReaderId, Body) {
        let mut state = lock(&self.0);
        let id = state.next_id;
        state.next_id = id.wrapping_add(1);
        if state.committed.is_none() {
            state.readers.push((id, None));
        }
        drop(state);
        (id, Body::new(Reader { messages: self.clone(), id, position: 0 }))
    }

    /// Makes a reader fail, so that no server takes a part for the whole. Says whether it was polled.
    pub(super) fn abandon(&self, id: ReaderId) -> bool {
        let mut state = lock(&self.0);
        // The source may hold this reader's waker and no other.
        state.wake_readers();
        state.readers.retain(|(reader, _)| *reader != id);
        if state.committed.is_some() && state.readers.is_empty() {
            (state.record, state.source) = (Vec::new(), None);
        }
        state.polled.contains(&id)
    }

    /// Abandons all other readers. `false` if the call is already committed to one of those.
    pub(super) fn commit(&self, id: ReaderId) -> bool {
        let mut state = lock(&self.0);
        state.commit(id, Stop::Succeeded);
        state.committed.is_some_and(|(only, _)| only == id)
    }

    /// The reader that the call is committed to. `waker` is woken when there comes to be one.
    pub(super) fn committed(&self, waker: Option<&Waker>) -> Option<(ReaderId, Stop)> {
        let mut state = lock(&self.0);
        if let Some(waker) = waker {
            state.call = Some(waker.clone());
        }
        state.committed
    }
}

impl State {
    fn wake_readers(&mut self) {
        self.readers.iter_mut().filter_map(|(_, waker)| waker.take()).for_each(Waker::wake);
    }

    fn commit(&mut self, id: ReaderId, reason: Stop) {
        if self.committed.is_some() {
            return;
        }
        self.committed = Some((id, reason));
        self.wake_readers();
        self.readers.retain(|(reader, _)| *reader == id);
        if self.readers.is_empty() {
            (self.record, self.source) = (Vec::new(), None);
        }
        if let Some(call) = self.call.take().filter(|_| reason != Stop::Succeeded) {
            call.wake();
        }
    }

    /// The source's next data, for a reader that has passed the record.
    fn poll_source(
        &mut self,
        id: ReaderId,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Status>>> {
        if self.committed.is_some() {
            self.record = Vec::new();
        }
        let Some(source) = &mut self.source else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(source).poll_frame(cx));
        // A gRPC request has no trailers.
        let data = frame.and_then(|frame| frame.map(|frame| frame.into_data().ok()).transpose());
        match &data {
            None => self.source = None,
            Some(Err(_)) => self.commit(id, Stop::BodyFailed),
            Some(Ok(data)) => {
                if self.committed.is_none() && !append_within(&mut self.record, data, self.limit) {
                    self.commit(id, Stop::BodyTooLarge);
                }
            }
        }
        self.wake_readers();
        Poll::Ready(data)
    }
}

struct Reader {
    messages: Messages,
    id: ReaderId,
    position: usize,
}

impl http_body::Body for Reader {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let mut state = lock(&this.messages.0);
        let Some(index) = state.readers.iter().position(|(id, _)| *id == this.id) else {
            return Poll::Ready(Some(Err(Status::cancelled("this attempt was abandoned"))));
        };
        if !state.polled.contains(&this.id) {
            state.polled.push(this.id);
        }
        let recorded =
            state.record.get(this.position..).and_then(|rest| rest.chunks(REPLAY_FRAME).next());
        let data = match recorded {
            Some(piece) => Some(Ok(Bytes::copy_from_slice(piece))),
            None => match state.poll_source(this.id, cx) {
                Poll::Ready(data) => data,
                Poll::Pending => {
                    state.readers[index].1 = Some(cx.waker().clone());
                    return Poll::Pending;
                }
            },
        };
        if let Some(Ok(data)) = &data {
            this.position = this.position.saturating_add(data.len());
        }
        Poll::Ready(data.map(|data| data.map(Frame::data)))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.messages.abandon(self.id);
    }
}
