//! The layer that classifies for the layers around it.

use super::{Classify, Rules};
use crate::error::{Answer, Error};
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Layer, Service};

/// Classifies each attempt, and leaves the [`Outcome`](super::Outcome) for the outer layers.
///
/// ```
/// use tower::ServiceBuilder;
/// use tower_http_retry::classify::{AttemptResult, ClassifyLayer, Health, Outcome};
/// use tower_http_retry::{BreakerLayer, RetryLayer};
///
/// fn maintenance(result: AttemptResult<'_>, default: Outcome) -> Outcome {
///     let is_down = result.response().is_some_and(|it| it.headers().contains_key("x-maintenance"));
///     if is_down { default.with_success(false).with_health(Health::Down) } else { default }
/// }
///
/// let layers = ServiceBuilder::new()
///     .layer(RetryLayer::new())
///     .layer(BreakerLayer::new())
///     .layer(ClassifyLayer::new(maintenance));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ClassifyLayer {
    rules: Arc<Rules>,
}

impl ClassifyLayer {
    /// A layer that asks `classifier` about every attempt.
    pub fn new(classifier: impl Classify) -> Self {
        Self {
            rules: Arc::new(Rules { classifiers: vec![Arc::new(classifier)], ..Rules::default() }),
        }
    }
}

impl<S> Layer<S> for ClassifyLayer {
    type Service = Classified<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Classified { inner, rules: self.rules.clone() }
    }
}

/// A service whose results carry their [`Outcome`](super::Outcome). Made by [`ClassifyLayer`].
#[derive(Clone, Debug)]
pub struct Classified<S> {
    inner: S,
    rules: Arc<Rules>,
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

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (head, body) = request.into_parts();
        let response = self.inner.call(Request::from_parts(head.clone(), body));
        ResponseFuture { response, head, rules: self.rules.clone() }
    }
}

pin_project! {
    /// The response future of [`Classified`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F> {
        #[pin]
        response: F,
        head: Parts,
        rules: Arc<Rules>,
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<B>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut result = ready!(this.response.poll(cx)).map_err(Error::wrap);
        this.rules.classify(Some(this.head), &mut result);
        Poll::Ready(result)
    }
}

crate::util::opaque_debug!(ResponseFuture<F>);
