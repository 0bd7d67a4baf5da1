//! The future of the gRPC service.

use http::Response;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use tonic::{Status, body::Body};

type Answer = Result<Response<Body>, Status>;

/// The response future of [`Grpc`](super::Grpc). Dropping it cancels the call's attempts.
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct ResponseFuture(pub(super) Pin<Box<dyn Future<Output = Answer> + Send>>);

impl Future for ResponseFuture {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for ResponseFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
