//! A response body whose type names no client.

use crate::error::Error;
use crate::util::lock;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use tower::BoxError;

/// The response body of a [`BoxClient`](super::BoxClient). It is `Send`, `Sync` and `Unpin`.
// The mutex makes it `Sync` when the body within is not, as axum's.
#[derive(Debug, Default)]
pub struct BoxBody(Mutex<UnsyncBoxBody<Bytes, Error>>);

impl BoxBody {
    pub(super) fn new<B>(body: B) -> Self
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        Self(Mutex::new(body.map_err(Error::of_body).boxed_unsync()))
    }
}

impl Body for BoxBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(&mut *lock(&self.0)).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        lock(&self.0).is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        lock(&self.0).size_hint()
    }
}
