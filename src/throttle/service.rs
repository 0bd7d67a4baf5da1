//! The service that `ThrottleLayer` makes.

use super::ResponseFuture;
use super::gate::Turn;
use super::origins::Origins;
use super::permit::Permit;
use super::waiter::{Waiter, refusal};
use crate::attempt::{Deadline, NoQueue};
use crate::error::Error;
use crate::util::lock;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::time::Instant;
use tower::{BoxError, Service};

/// A service that paces the requests of the service within. Made by
/// [`ThrottleLayer`](super::ThrottleLayer).
///
/// A request waits in its future, because `poll_ready` cannot see where it is going.
#[derive(Clone, Debug)]
pub struct Throttle<S> {
    pub(super) inner: S,
    pub(super) origins: Arc<Origins>,
}

impl<S> Throttle<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Throttle<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (settings, instant) = (&self.origins.settings, Instant::now());
        let (head, body) = request.into_parts();
        let origin = self.origins.of(&head, instant);
        let request = Request::from_parts(head, body);
        let ticket = origin.as_ref().and_then(|origin| {
            let (mut gate, now) = (lock(&origin.gate), origin.time(instant));
            let may_leave = !gate.queue.has_line() && matches!(gate.turn(settings, now), Turn::Now);
            may_leave.then(|| gate.depart(settings, now, false))
        });
        if let Some(deadline) = request.extensions().get::<Deadline>() {
            if ticket.is_some() { deadline.mark_sent() } else { deadline.mark_queued() }
        }
        let future = match (origin, ticket) {
            (Some(origin), Some(ticket)) => {
                let permit = Permit::new(origin, ticket);
                return ResponseFuture::sent(self.inner.call(request), permit);
            }
            (Some(origin), None) if request.extensions().get::<NoQueue>().is_some() => {
                let hold = lock(&origin.gate).hold(origin.time(instant));
                ResponseFuture::refused(refusal("the request would have to wait".into(), hold))
            }
            (Some(origin), None) => ResponseFuture::queued(
                Waiter::new(self.origins.clone(), origin),
                self.inner.clone(),
                request,
            ),
            (None, _) => {
                let message = format!(
                    "the throttle's table is full: {} origins are busy or on hold",
                    settings.max_origins
                );
                ResponseFuture::refused(refusal(message, None))
            }
        };
        // Give up what `poll_ready` reserved, or a waiting origin would starve the others.
        self.inner = self.inner.clone();
        future
    }
}
