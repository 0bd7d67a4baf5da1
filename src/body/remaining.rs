//! Notices a response body that ends before its announced size with no error of its own, as one
//! does after an HTTP/2 reset with `NO_ERROR`.

use super::{ended_early, into_bytes};
use crate::error::Error;
use bytes::Bytes;
use http::{Method, StatusCode};
use http_body::{Body, Frame};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// The least that a body has yet to send.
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
