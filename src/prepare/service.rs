//! The service that `PrepareLayer` makes.

use super::steps::Steps;
use super::{Outgoing, ResponseFuture};
use crate::attempt::{ErrorClass, ErrorKind};
use crate::body::ReadAhead;
use crate::error::Error;
use http::{Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that prepares each request before it sends it. Made by
/// [`PrepareLayer`](super::PrepareLayer).
#[derive(Clone, Debug)]
pub struct Prepare<S> {
    pub(super) inner: S,
    pub(super) steps: Arc<Steps>,
}

impl<S> Prepare<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Prepare<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ReqBody: ReadAhead,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        // The instance that is ready goes along, so that no queue comes between hook and send.
        let clone = self.inner.clone();
        let service = std::mem::replace(&mut self.inner, clone);
        let (head, body) = request.into_parts();
        let needs_bytes = !self.steps.hooks.is_empty();
        match if needs_bytes { body.read_ahead(&head.extensions) } else { Ok((body, None)) } {
            Ok((body, bytes)) => {
                let work = self.steps.clone().run(Outgoing { head, body: bytes });
                ResponseFuture::new(Box::pin(work), Some((service, body)))
            }
            Err(stop) => {
                let error = Error::new(ErrorKind::InvalidRequest, ErrorClass::Permanent)
                    .with_message(stop.to_string());
                ResponseFuture::new(Box::pin(async { Err(error) }), None)
            }
        }
    }
}
