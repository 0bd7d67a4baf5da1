//! The service that `BreakerLayer` makes.

use super::ResponseFuture;
use super::circuits::Circuits;
use crate::attempt::{Probe, Resent, Snapshot};
use crate::classify::health_of;
use crate::error::Error;
use crate::util::key::Channel;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that refuses requests to origins that are down. Made by
/// [`BreakerLayer`](super::BreakerLayer).
#[derive(Clone, Debug)]
pub struct Breaker<S> {
    pub(super) inner: S,
    pub(super) circuits: Arc<Circuits>,
    pub(super) channel: Channel,
}

impl<S> Breaker<S> {
    crate::util::inner_accessors!();

    /// The same breaker around another service.
    #[inline]
    pub(crate) fn around<T>(&self, inner: T) -> Breaker<T> {
        Breaker { inner, circuits: self.circuits.clone(), channel: self.channel }
    }

    /// Whether a request may go past unseen, and only [`report`](Self::report) its result.
    #[inline]
    pub(crate) fn allows_direct(&self) -> bool {
        self.circuits.settings.key.is_none() && !self.circuits.has_failures()
    }

    /// Takes in the result of a request that went past.
    #[inline]
    pub(crate) fn report<B>(
        &self,
        head: &Snapshot,
        is_retry: bool,
        result: &Result<Response<B>, Error>,
    ) {
        let health = health_of(result.into());
        if self.circuits.heeds(health) {
            let is_resent = is_retry || head.extensions.get::<Resent>().is_some();
            let is_unreachable = result.as_ref().is_err_and(Error::is_connect);
            self.circuits
                .pass_afterwards(head, self.channel, is_resent)
                .settle(health, is_unreachable);
        }
    }
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Breaker<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S::Future>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        match self.circuits.admit(&head, self.channel) {
            Ok(pass) => {
                if pass.is_probe() {
                    head.extensions.insert(Probe);
                }
                ResponseFuture::sent(self.inner.call(Request::from_parts(head, body)), pass)
            }
            Err(wait) => {
                // Give up what `poll_ready` reserved: the caller may now sleep for minutes.
                self.inner = self.inner.clone();
                ResponseFuture::refused(wait)
            }
        }
    }
}
