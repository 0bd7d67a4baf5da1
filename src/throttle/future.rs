//! The future that waits for a request's turn and reports its result.

use super::permit::Permit;
use super::waiter::Waiter;
use crate::attempt::Deadline;
use crate::error::Error;
use http::{Request, Response};
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Service};

pin_project! {
    /// The response future of [`Throttle`](super::Throttle). Dropping it frees its place.
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, B> {
        #[pin]
        state: State<S, F, B>,
    }
}

pin_project! {
    #[project = Projection]
    enum State<S, F, B> {
        Sent { #[pin] response: F, permit: Permit },
        // Boxed, so that a request that leaves at once does not carry room for all this.
        Queued { queued: Option<Box<Queued<S, B>>> },
        Refused { error: Option<Error> },
    }
}

struct Queued<S, B> {
    waiter: Waiter,
    service: S,
    /// Whether `service` was polled for readiness. A fresh clone gives up what that reserved.
    is_reserving: bool,
    request: Request<B>,
}

impl<S, F, B> ResponseFuture<S, F, B> {
    #[inline]
    pub(super) fn sent(response: F, permit: Permit) -> Self {
        Self { state: State::Sent { response, permit } }
    }

    pub(super) fn queued(waiter: Waiter, service: S, request: Request<B>) -> Self {
        Self {
            state: State::Queued {
                queued: Some(Box::new(Queued { waiter, service, is_reserving: false, request })),
            },
        }
    }

    pub(super) fn refused(error: Error) -> Self {
        Self { state: State::Refused { error: Some(error) } }
    }
}

const POLLED_AGAIN: &str = "`ResponseFuture` polled after completion";

impl<S, F, E, B, ResBody> Future for ResponseFuture<S, F, B>
where
    S: Service<Request<B>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResBody>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().state;
        loop {
            match state.as_mut().project() {
                Projection::Sent { response, permit } => {
                    let mut result = ready!(response.poll(cx)).map_err(Error::wrap);
                    permit.settle(&mut result);
                    return Poll::Ready(result);
                }
                Projection::Queued { queued } => {
                    let permit = ready!(queued.as_mut().expect(POLLED_AGAIN).poll_permit(cx));
                    let Queued { mut service, request, .. } = *queued.take().expect(POLLED_AGAIN);
                    let permit = permit?;
                    request.extensions().get().inspect(|deadline| Deadline::mark_sent(deadline));
                    state.set(State::Sent { response: service.call(request), permit });
                }
                Projection::Refused { error } => {
                    return Poll::Ready(Err(error.take().expect(POLLED_AGAIN)));
                }
            }
        }
    }
}

impl<S: Service<Request<B>, Error: Into<BoxError>> + Clone, B> Queued<S, B> {
    /// Readiness is asked for last: it may reserve capacity that other origins could use.
    fn poll_permit(&mut self, cx: &mut Context<'_>) -> Poll<Result<Permit, Error>> {
        loop {
            if !self.is_reserving {
                ready!(self.waiter.poll_turn(cx))?;
                self.is_reserving = true;
            }
            let Poll::Ready(readiness) = self.service.poll_ready(cx) else {
                self.waiter.step_aside();
                return Poll::Pending;
            };
            readiness.map_err(Error::wrap)?;
            if let Some(permit) = self.waiter.depart() {
                return Poll::Ready(Ok(permit));
            }
            (self.service, self.is_reserving) = (self.service.clone(), false);
        }
    }
}

impl<S, F, B> fmt::Debug for ResponseFuture<S, F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
