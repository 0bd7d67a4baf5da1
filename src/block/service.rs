//! The service that `BlockLayer` makes.

use super::future::Exchange;
use super::settings::Settings;
use super::{Lane, ResponseBody, ResponseFuture};
use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::Error;
use http::{Method, Request, Response};
use http_body::Body;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tower::{BoxError, Service};

/// A service that turns block pages into errors. Made by [`BlockLayer`](super::BlockLayer).
#[derive(Clone, Debug)]
pub struct Block<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S> Block<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Block<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let lane = request.extensions().get().unwrap_or(&self.settings.lane);
        let exchange = Exchange {
            settings: self.settings.clone(),
            uri: request.uri().clone(),
            lane: lane.clone(),
            is_head: request.method() == Method::HEAD,
        };
        match self.settings.counters.as_ref().and_then(|counters| counters.suspension(lane)) {
            Some(left) => ResponseFuture::refused(suspended(lane, left), exchange),
            None => ResponseFuture::new(self.inner.call(request), exchange),
        }
    }
}

fn suspended(lane: &Lane, left: Duration) -> Error {
    Error::new(ErrorKind::Throttled, ErrorClass::NeverSent).with_retry_after(left).with_message(
        format!(
            "the lane {:?} is suspended for {left:.0?} after too many block pages",
            lane.name()
        ),
    )
}
