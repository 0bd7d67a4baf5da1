//! A request body that is cloned if it is in memory, and recorded if it streams.

use crate::attempt::Stop;
use crate::body::{Progress, ReplayBody, Resend};
use bytes::Bytes;
use http::Extensions;
use http_body::{Body, Frame, SizeHint};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower::BoxError;

/// The request body that the layers of a [`Stack`](super::Stack) see. A plain
/// [`RetryLayer::new`](crate::RetryLayer::new) can send it again, whether or not it streams.
// It must not be `Clone`: that is what lets it have a rewind that can refuse.
pub struct RequestBody(Kind);

enum Kind {
    /// Kept apart from streams, because reqwest follows a 307 only with bytes.
    Memory(Bytes),
    /// With the replay limit.
    Stream(reqwest::Body, usize),
    Recorded(ReplayBody<reqwest::Body>),
}

impl RequestBody {
    pub(super) fn new(mut body: reqwest::Body, replay_limit: usize) -> Self {
        if body.as_bytes().is_none() {
            return Self(Kind::Stream(body, replay_limit));
        }
        // The only way to take the bytes without a copy. They come as one frame, or none if empty.
        let mut cx = Context::from_waker(std::task::Waker::noop());
        match Pin::new(&mut body).poll_frame(&mut cx) {
            Poll::Ready(Some(Ok(frame))) => {
                Self(Kind::Memory(frame.into_data().unwrap_or_default()))
            }
            _ => Self::default(),
        }
    }

    pub(super) fn into_reqwest(self) -> reqwest::Body {
        match self.0 {
            Kind::Memory(bytes) => bytes.into(),
            Kind::Stream(body, _) => body,
            Kind::Recorded(body) => reqwest::Body::wrap(body),
        }
    }
}

impl Resend for RequestBody {
    fn spare(&mut self, request: &Extensions) -> Self {
        match &mut self.0 {
            Kind::Memory(bytes) => Self(Kind::Memory(bytes.clone())),
            Kind::Recorded(body) => Self(Kind::Recorded(body.spare(request))),
            Kind::Stream(body, limit) => {
                let body = ReplayBody::recording(std::mem::take(body), *limit, request);
                self.0 = Kind::Recorded(body);
                self.spare(request)
            }
        }
    }

    fn rewind(&self) -> Result<Self, Stop> {
        Ok(Self(match &self.0 {
            Kind::Memory(bytes) => Kind::Memory(bytes.clone()),
            Kind::Recorded(body) => Kind::Recorded(body.rewind()?),
            Kind::Stream(..) => unreachable!("`spare` records every stream"),
        }))
    }

    fn fork(&self) -> Option<Self> {
        match &self.0 {
            Kind::Recorded(body) => Some(Self(Kind::Recorded(body.fork()?))),
            Kind::Memory(bytes) => Some(Self(Kind::Memory(bytes.clone()))),
            Kind::Stream(..) => None,
        }
    }

    fn size(&self) -> Option<u64> {
        self.size_hint().exact()
    }

    fn peek(&mut self, request: &Extensions) -> Result<Option<Bytes>, Stop> {
        drop(self.spare(request));
        match &mut self.0 {
            Kind::Memory(bytes) => Ok(Some(bytes.clone())),
            Kind::Recorded(body) => body.peek(request),
            Kind::Stream(..) => unreachable!("`spare` records every stream"),
        }
    }

    fn replaced_by(&self, bytes: Bytes) -> Option<Self> {
        Some(Self(Kind::Memory(bytes)))
    }

    fn progress(&self) -> Option<Progress> {
        match &self.0 {
            Kind::Recorded(body) => body.progress(),
            Kind::Memory(_) | Kind::Stream(..) => None,
        }
    }
}

/// An empty body.
impl Default for RequestBody {
    fn default() -> Self {
        Self(Kind::Memory(Bytes::new()))
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match &mut self.0 {
            Kind::Memory(bytes) if bytes.is_empty() => Poll::Ready(None),
            Kind::Memory(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Kind::Stream(body, _) => Pin::new(body).poll_frame(cx).map_err(Into::into),
            Kind::Recorded(body) => Pin::new(body).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Kind::Memory(bytes) => bytes.is_empty(),
            Kind::Stream(body, _) => body.is_end_stream(),
            Kind::Recorded(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Kind::Memory(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Kind::Stream(body, _) => body.size_hint(),
            Kind::Recorded(body) => body.size_hint(),
        }
    }
}

impl fmt::Debug for RequestBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestBody").finish_non_exhaustive()
    }
}
