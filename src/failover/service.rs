//! The service that `FailoverLayer` makes.

use super::ResponseFuture;
use super::pool::Pool;
use super::walk::Walk;
use crate::attempt::Idempotence;
use crate::body::Resend;
use crate::error::Error;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that sends each request to the first endpoint that will take it. Made by
/// [`FailoverLayer`](super::FailoverLayer).
#[derive(Clone, Debug)]
pub struct Failover<S> {
    pub(super) inner: S,
    pub(super) pool: Arc<Pool>,
    pub(super) idempotence: Idempotence,
}

impl<S> Failover<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Failover<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ReqBody: Resend,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        if !self.pool.serves(request.uri()) {
            return ResponseFuture {
                response: Some(Box::pin(self.inner.call(request))),
                walk: None,
            };
        }
        let walk = Walk::new(self.pool.clone(), self.idempotence.clone(), request);
        // The instance that is ready goes along, with whatever it has reserved.
        let clone = self.inner.clone();
        let service = std::mem::replace(&mut self.inner, clone);
        ResponseFuture { response: None, walk: Some(Box::new((service, walk))) }
    }
}
