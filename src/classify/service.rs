//! The service that `ClassifyLayer` makes.

use super::{ResponseFuture, Rules};
use crate::error::Error;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service whose results carry their [`Outcome`](super::Outcome). Made by
/// [`ClassifyLayer`](super::ClassifyLayer).
#[derive(Clone, Debug)]
pub struct Classified<S> {
    pub(super) inner: S,
    /// `None` for the built-in reading, so that a request counts no reference.
    pub(super) rules: Option<Arc<Rules>>,
}

impl<S> Classified<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Classified<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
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
        ResponseFuture::new(self.inner.call(request), self.rules.clone())
    }
}
