//! The future that reports a request's result to its circuit.

use super::circuits::Pass;
use crate::attempt::{ErrorClass, ErrorKind, Health, Outcome};
use crate::classify::health_of;
use crate::error::Error;
use http::{Response, StatusCode};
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
                let mut result = ready!(response.poll(cx)).map_err(Error::wrap);
                let (health, was_probe) = (health_of((&result).into()), pass.is_probe());
                pass.settle(health, result.as_ref().is_err_and(Error::is_connect));
                if was_probe && matches!(health, Health::Failing | Health::Down) {
                    spare_attempt(&mut result);
                }
                Poll::Ready(result)
            }
            Projection::Refused { wait } => {
                let message = format!(
                    "the origin keeps failing, so its circuit is open for another {wait:.0?}"
                );
                let error = Error::new(ErrorKind::CircuitOpen, ErrorClass::NeverSent);
                let mut result = Err(error.with_retry_after(*wait).with_message(message));
                spare_attempt(&mut result);
                Poll::Ready(result)
            }
        }
    }
}

/// Tells a retry layer to wait this out by time. A 500 comes from an application that is running,
/// so it uses an attempt as usual.
fn spare_attempt<B>(result: &mut Result<Response<B>, Error>) {
    let outcome = Outcome { is_waited_out: true, ..Outcome::of(&*result) };
    match result {
        Ok(response) if response.status() == StatusCode::INTERNAL_SERVER_ERROR => {}
        Ok(response) => outcome.attach_to(response),
        Err(error) => error.attach(outcome),
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
