//! The future that reports a request's result to its circuit.

use super::circuits::Pass;
use crate::attempt::{ErrorClass, ErrorKind};
use crate::classify::health_of;
use crate::error::Error;
use http::Response;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::BoxError;

pin_project! {
    /// The response future of [`Breaker`](super::Breaker).
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F> {
        #[pin]
        state: State<F>,
    }
}

pin_project! {
    #[project = Projection]
    enum State<F> {
        Sent { #[pin] response: F, pass: Pass },
        Refused { wait: Duration },
    }
}

impl<F> ResponseFuture<F> {
    #[inline]
    pub(super) fn sent(response: F, pass: Pass) -> Self {
        Self { state: State::Sent { response, pass } }
    }

    pub(super) fn refused(wait: Duration) -> Self {
        Self { state: State::Refused { wait } }
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<B>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            Projection::Sent { response, pass } => {
                let result = ready!(response.poll(cx)).map_err(Error::wrap);
                pass.settle(health_of((&result).into()));
                Poll::Ready(result)
            }
            Projection::Refused { wait } => {
                let message = format!(
                    "the origin keeps failing, so its circuit is open for another {wait:.0?}"
                );
                Poll::Ready(Err(Error::new(ErrorKind::CircuitOpen, ErrorClass::NeverSent)
                    .with_retry_after(Some(*wait))
                    .with_message(message)))
            }
        }
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
