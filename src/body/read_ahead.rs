//! Gets the bytes of a request body before it is sent.

use super::Resend;
use crate::attempt::Stop;
use bytes::Bytes;
use http::Extensions;
use http_body::Body;
use http_body_util::BodyExt;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// A body that is as good as unread, and its bytes if they could be had.
pub type Read<B> = Result<(B, Option<Bytes>), Stop>;

/// A body that a hook can be shown.
pub trait ReadAhead: Sized {
    /// Never waits, so a stream is not held up.
    fn read_ahead(self, request: &Extensions) -> Read<Self>;
}

impl<B: Body + Resend> ReadAhead for B {
    fn read_ahead(mut self, request: &Extensions) -> Read<Self> {
        if self.is_end_stream() {
            return Ok((self, Some(Bytes::new())));
        }
        if !self.size_hint().exact().is_some_and(|size| self.can_rewind_after(size)) {
            return Ok((self, None));
        }
        let spare = self.spare(request);
        let bytes = match pin!(self.collect()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(collected)) => Some(collected.to_bytes()),
            Poll::Ready(Err(_)) | Poll::Pending => None,
        };
        Ok((spare.rewind()?, bytes))
    }
}
