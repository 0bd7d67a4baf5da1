//! The service that `BreakerLayer` makes.

use super::ResponseFuture;
use super::circuits::Circuits;
use crate::attempt::Resent;
use crate::error::Error;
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
}

impl<S> Breaker<S> {
    crate::util::inner_accessors!();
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
        match self.circuits.admit(request.uri(), request.extensions().get::<Resent>().is_some()) {
            Ok(pass) => ResponseFuture::sent(self.inner.call(request), pass),
            Err(wait) => {
                // Give up what `poll_ready` reserved: the caller may now sleep for minutes.
                self.inner = self.inner.clone();
                ResponseFuture::refused(wait)
            }
        }
    }
}
