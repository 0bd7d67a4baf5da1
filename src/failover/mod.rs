//! Sends each request to the first of several endpoints that will take it.
//!
//! ```
//! use http::{HeaderValue, header::AUTHORIZATION};
//! use tower_http_retry::StandardLayer;
//! use tower_http_retry::failover::{Endpoint, FailoverLayer};
//!
//! let layer = StandardLayer::new().failover(FailoverLayer::new([
//!     Endpoint::new("https://eu.example.com")?,
//!     Endpoint::new("https://us.example.com")?
//!         .credential(AUTHORIZATION, HeaderValue::from_static("Bearer us-token")),
//! ])?);
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! The layer takes requests that name one of its endpoints, or only a path. Others pass untouched.
//!
//! A request goes to the first endpoint that can take it soon, so traffic returns there when it is
//! back. It moves on, with no backoff, from one that is held, down, failing or overloaded. A write
//! moves on only if it is idempotent or was not processed. A wait applies to the endpoint that
//! named it. If all are busy, the request waits for the one that can serve it first.
//!
//! In a stack of your own, put the layer inside the retry layer and outside the breaker and the
//! throttle. Without a breaker, each request tries a dead endpoint again.

mod endpoint;
mod layer;
mod walk;

pub use endpoint::Endpoint;
pub use layer::FailoverLayer;

use crate::body::Resend;
use crate::error::{Answer, Error};
use crate::util::take_ready;
use http::{Request, Response};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Layer, Service};
use walk::Walk;

impl<S> Layer<S> for FailoverLayer {
    type Service = Failover<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Failover { inner, settings: Some(Arc::new(self.clone())) }
    }
}

/// A service that sends each request to the first endpoint that will take it. Made by
/// [`FailoverLayer`].
#[derive(Clone, Debug)]
pub struct Failover<S> {
    pub(crate) inner: S,
    /// `None` in a `StandardLayer` that has no endpoints.
    pub(crate) settings: Option<Arc<FailoverLayer>>,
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

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let settings = self.settings.as_ref();
        let Some((settings, named)) =
            settings.and_then(|it| Some((it.clone(), it.named_by(request.uri())?)))
        else {
            return ResponseFuture { response: Some(self.inner.call(request)), walk: None };
        };
        let walk = Walk::new(settings, named, request);
        ResponseFuture { response: None, walk: Some(Box::new((take_ready(&mut self.inner), walk))) }
    }
}

pin_project! {
    /// The response future of [`Failover`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        response: Option<F>,
        // `None` for a request to some other server.
        walk: Option<Box<(S, Walk<ReqBody, ResBody>)>>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<ResBody>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let Some((service, walk)) = this.walk.as_deref_mut() else {
            let response =
                this.response.as_pin_mut().expect("a request that passes is sent at once");
            return response.poll(cx).map_err(Error::wrap);
        };
        loop {
            let result = match this.response.as_mut().as_pin_mut() {
                Some(response) => ready!(response.poll(cx)).map_err(Error::wrap),
                None => {
                    ready!(service.poll_ready(cx)).map_err(Error::wrap)?;
                    match walk.next_request() {
                        Ok(request) => {
                            this.response.set(Some(service.call(request)));
                            continue;
                        }
                        Err(refusal) => Err(refusal),
                    }
                }
            };
            this.response.set(None);
            if let Some(result) = walk.conclude(result) {
                return Poll::Ready(result);
            }
        }
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, ReqBody, ResBody>);
