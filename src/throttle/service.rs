//! The service that `ThrottleLayer` makes.

use super::ResponseFuture;
use super::origin::{Inner, Origin, seconds};
use super::origins::Origins;
use super::peers::Peers;
use super::permit::Permit;
use super::refusal::{Waiting, refusal, refuse_probe};
use super::waiter::Waiter;
use crate::attempt::{Deadline, NoQueue, Probe};
use crate::error::Error;
use crate::util::key::Channel;
use crate::util::scope::Group;
use http::request::Parts;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that paces the requests of the service within. Made by
/// [`ThrottleLayer`](super::ThrottleLayer).
///
/// A request waits in its future, because `poll_ready` cannot see where it is going.
#[derive(Clone, Debug)]
pub struct Throttle<S> {
    pub(super) inner: S,
    pub(super) origins: Arc<Origins>,
    pub(super) peers: Peers,
    pub(super) channel: Channel,
}

impl<S> Throttle<S> {
    crate::util::inner_accessors!();

    /// The same throttle around another service.
    #[inline]
    pub(crate) fn around<T>(&self, inner: T) -> Throttle<T> {
        let (origins, peers) = (self.origins.clone(), self.peers.clone());
        Throttle { inner, origins, peers, channel: self.channel }
    }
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
        self.peers.listen();
        let (head, body) = request.into_parts();
        let admission = match self.origins.of(&head, self.channel) {
            Some(origin) => admit(origin, self.peers.clone(), &head),
            None => {
                let limit = self.origins.settings.max_origins;
                let message =
                    format!("the throttle's table is full: {limit} origins are busy or on hold");
                Admission::Refused(refusal(message, None))
            }
        };
        let request = Request::from_parts(head, body);
        let future = match admission {
            Admission::Now(permit) => {
                return ResponseFuture::sent(self.inner.call(request), permit);
            }
            Admission::Later(waiter) => ResponseFuture::queued(waiter, self.inner.clone(), request),
            Admission::Refused(error) => ResponseFuture::refused(error),
        };
        // Give up what `poll_ready` reserved, or a waiting origin would starve the others.
        self.inner = self.inner.clone();
        future
    }
}

enum Admission {
    Now(Permit),
    Later(Waiter),
    Refused(Error),
}

#[inline]
fn admit(origin: Arc<Origin>, peers: Peers, request: &Parts) -> Admission {
    let extensions = &request.extensions;
    let demand = origin.demand(extensions, || Group::of(request));
    let (deadline, is_probe) = (extensions.get::<Deadline>(), extensions.get::<Probe>().is_some());

    let (mut inner, now) = origin.lock_with_time();
    let (Inner { gate, queue, .. }, limits) = (&mut *inner, &origin.settings.limits);
    let is_free = |demand| gate.delay(limits, demand, now).is_none();
    let is_next = || !queue.firsts().any(is_free) && queue.costlier_line(demand).is_none();
    if is_free(demand) && (is_probe || is_next()) {
        let ticket = gate.on_send(limits, demand, now, now);
        drop(inner);
        deadline.inspect(|deadline| deadline.mark_sent());
        return Admission::Now(Permit::new(origin, peers, ticket));
    }
    if is_probe
        && let Some(delay) = gate.delay(limits, demand, now)
        && let Some(error) = refuse_probe(delay.until - now)
    {
        return Admission::Refused(error);
    }
    if extensions.get::<NoQueue>().is_some() {
        let hold = gate.held_until(demand, now).map(|until| seconds(until - now));
        return Admission::Refused(refusal("the request would have to wait", hold));
    }
    drop(inner);
    let deadline =
        deadline.inspect(|it| it.mark_queued()).map(|deadline| origin.time(deadline.at()));
    Admission::Later(Waiter::new(origin, peers, Waiting { demand, since: now, deadline }, is_probe))
}
