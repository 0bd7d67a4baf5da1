//! Small jobs that every body in this crate has.

use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::Error;
use crate::util::clock;
use bytes::{Buf, Bytes};
use http::{Method, StatusCode};
use http_body::{Body, Frame, SizeHint};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};
use tower::BoxError;

pub(super) type FrameResult = Option<Result<Frame<Bytes>, BoxError>>;

/// Free for a frame that already holds `Bytes`.
pub(crate) fn into_bytes(frame: Frame<impl Buf>) -> Frame<Bytes> {
    frame.map_data(|mut data| data.copy_to_bytes(data.remaining()))
}

/// Appends `data` if the whole stays within `limit`, and says whether it did.
pub(crate) fn append_within(kept: &mut Vec<u8>, data: &[u8], limit: usize) -> bool {
    let needed = kept.len() + data.len();
    if needed > limit {
        return false;
    }
    if needed > kept.capacity() {
        // `Vec` alone would double past the limit.
        kept.reserve_exact(kept.capacity().saturating_mul(2).clamp(needed, limit) - kept.len());
    }
    kept.extend_from_slice(data);
    true
}

/// The hint for a body with `more` bytes before it. The hint's own numbers may be a server's.
pub(crate) fn plus(hint: SizeHint, more: u64) -> SizeHint {
    let mut sum = SizeHint::new();
    sum.set_lower(hint.lower().saturating_add(more));
    if let Some(upper) = hint.upper() {
        sum.set_upper(upper.saturating_add(more));
    }
    sum
}

/// The error for a response body that ended too soon with no error of its own.
pub(crate) fn ended_early() -> Error {
    Error::of_body(io::Error::from(io::ErrorKind::UnexpectedEof))
}

/// The least that a response body has yet to send. It notices one that ends short with no error of
/// its own, as one does after an HTTP/2 reset with `NO_ERROR`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RemainingBytes(u64);

impl RemainingBytes {
    pub(crate) fn of(body: &impl Body) -> Self {
        Self(body.size_hint().lower())
    }

    pub(crate) fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn poll_frame(
        &mut self,
        body: Pin<&mut impl Body<Error: Into<BoxError>>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Frame<Bytes>>, Error>> {
        let frame =
            ready!(body.poll_frame(cx)).transpose().map_err(Error::of_body)?.map(into_bytes);
        match frame.as_ref().and_then(Frame::data_ref) {
            Some(data) => self.0 = self.0.saturating_sub(data.len() as u64),
            None if !self.is_zero() => return Poll::Ready(Err(ended_early())),
            None => {}
        }
        Poll::Ready(Ok(frame))
    }
}

/// If not, the response's length describes a body that is not sent.
pub(crate) fn method_gets_body(method: &Method) -> bool {
    !matches!(*method, Method::HEAD | Method::CONNECT)
}

/// If not, the response's length describes a body that is not sent.
pub(crate) fn status_has_body(status: StatusCode) -> bool {
    !matches!(status.as_u16(), 100..200 | 204 | 304)
}

/// Notices a body that has stopped arriving. It counts only the time spent waiting for the peer, so a slow reader is no stall.
#[derive(Debug)]
pub(crate) struct Stall {
    limit: Option<Duration>,
    /// Made at the first wait, and reused.
    timer: Option<Pin<Box<Sleep>>>,
    is_waiting: bool,
}

impl Stall {
    pub(crate) const fn new(limit: Option<Duration>) -> Self {
        Self { limit, timer: None, is_waiting: false }
    }

    /// Passes on the result of a poll, or an error once polls have been pending for too long.
    pub(crate) fn watch<T>(
        &mut self,
        cx: &mut Context<'_>,
        polled: Poll<T>,
    ) -> Poll<Result<T, Error>> {
        let (Poll::Pending, Some(limit)) = (&polled, self.limit) else {
            self.is_waiting = false;
            return polled.map(Ok);
        };
        let due = || clock::after(Instant::now(), limit);
        if let (false, Some(timer)) = (self.is_waiting, &mut self.timer) {
            timer.as_mut().reset(due());
        }
        self.is_waiting = true;
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due())));
        ready!(timer.as_mut().poll(cx));
        self.is_waiting = false;
        Poll::Ready(Err(Error::new(ErrorKind::Stalled, ErrorClass::MaybeProcessed)))
    }
}
