//! The service that `BufferResponseLayer` makes.

use super::settings::Settings;
use super::{BufferedBody, ResponseFuture};
use crate::attempt::RetryOverride;
use crate::body::method_gets_body;
use crate::error::Error;
use http::{Request, Response};
use http_body::Body;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// A service that reads small responses whole. Made by
/// [`BufferResponseLayer`](super::BufferResponseLayer).
#[derive(Clone, Debug)]
pub struct BufferResponse<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S> BufferResponse<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for BufferResponse<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<BufferedBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let settings = method_gets_body(request.method()).then(|| {
            match request.extensions().get::<RetryOverride>().and_then(|own| own.idle_timeout) {
                Some(idle_timeout) => Arc::new(Settings { idle_timeout, ..*self.settings }),
                None => self.settings.clone(),
            }
        });
        let resumer = request.extensions().get().copied();
        ResponseFuture::new(self.inner.call(request), settings, resumer)
    }
}
