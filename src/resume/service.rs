//! The service that `ResumeLayer` makes.

use super::download::Source;
use super::progress::Progress;
use super::settings::Settings;
use super::{ResponseFuture, ResumeBody};
use crate::attempt::Resumer;
use crate::attempt::RetryOverride;
use crate::body::method_gets_body;
use crate::error::Error;
use http::{Method, Request, Response};
use http_body::Body;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::util::BoxService;
use tower::{BoxError, Service, ServiceExt};

/// A service whose downloads survive cuts. Made by [`ResumeLayer`](super::ResumeLayer).
#[derive(Clone, Debug)]
pub struct Resume<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S> Resume<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Resume<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone + Send + 'static,
    S::Error: Into<BoxError> + 'static,
    S::Future: Send + 'static,
    ReqBody: Body + Default + 'static,
    ResBody: Body<Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResumeBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let expects_body = method_gets_body(&head.method);
        let is_download = head.method == Method::GET && body.is_end_stream();
        let is_off = head.extensions.get::<RetryOverride>().is_some_and(|own| own.off);
        let source = (is_download && !is_off && self.settings.max_retries > 0).then(|| {
            head.extensions.insert(Resumer { accepts: |head| Progress::start(head).is_ok() });
            let client = (self.inner.clone())
                .map_request(|request: Request<()>| request.map(|()| ReqBody::default()))
                .map_err(Error::wrap);
            Box::new(Source {
                client: BoxService::new(client),
                request: Request::from_parts(head.clone(), ()),
                settings: self.settings.clone(),
            })
        });
        ResponseFuture::new(self.inner.call(Request::from_parts(head, body)), source, expects_body)
    }
}
