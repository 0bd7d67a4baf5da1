//! Layers with their types erased, ready for reqwest's requests.

use super::transport::{Answer, Route};
use super::{RequestBody, Transport, failure};
use crate::error::Error;
use http::{Extensions, Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use reqwest::RequestBuilder;
use std::fmt;
use std::sync::Arc;
use tower::{BoxError, Layer, Service, ServiceExt};

const DEFAULT_REPLAY_LIMIT: usize = 8 * 1024 * 1024;

/// Layers for reqwest's requests. See the [module](super).
///
/// Clones share the layers, and so their throttle and their breaker.
#[derive(Clone)]
#[must_use]
pub struct Stack {
    layers: Arc<dyn Fn(Request<RequestBody>) -> Answer + Send + Sync>,
    replay_limit: usize,
    extensions: Extensions,
}

impl Stack {
    /// Takes one layer, or several in a tuple or a `ServiceBuilder`, outermost first.
    ///
    /// Streaming bodies are replayed already, so leave
    /// [`replay_bodies`](crate::RetryLayer::replay_bodies) out.
    ///
    /// ```
    /// use tower_http_retry::{StandardLayer, reqwest::Stack, resume::ResumeLayer};
    ///
    /// let downloads = Stack::new((ResumeLayer::new(), StandardLayer::new()));
    /// ```
    pub fn new<L, S, B>(layer: L) -> Self
    where
        L: Layer<Transport, Service = S>,
        S: Service<Request<RequestBody>, Response = Response<B>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send,
        B: Body<Data = bytes::Bytes, Error: Into<BoxError>> + Send + Sync + 'static,
    {
        let service = layer.layer(Transport(()));
        let layers = Arc::new(move |request| -> Answer {
            let response = service.clone().oneshot(request);
            Box::pin(async {
                let response = response.await.map_err(Error::wrap)?;
                Ok(response.map(|body| reqwest::Body::wrap(body.map_err(failure::of_body))))
            })
        });
        Self { layers, replay_limit: DEFAULT_REPLAY_LIMIT, extensions: Extensions::new() }
    }

    /// How much of a streaming or multipart body is kept to send again; 8 MiB by default.
    ///
    /// A larger one is still sent whole, once. A body in memory is retried at any size.
    pub fn replay_limit(self, bytes: usize) -> Self {
        Self { replay_limit: bytes, ..self }
    }

    /// Shows the layers an extension on each request that has none of its type, for reqwest's
    /// builder cannot add one.
    ///
    /// ```
    /// # use tower_http_retry::{RetryLayer, reqwest::Stack, retry::RetryOverride};
    /// # let stack = Stack::new(RetryLayer::new());
    /// let searches = stack.clone().extension(RetryOverride::new().idempotent(true));
    /// ```
    pub fn extension<T: Clone + Send + Sync + 'static>(mut self, extension: T) -> Self {
        self.extensions.insert(extension);
        self
    }

    /// Sends the request through the layers, and then through the client that made it. Its
    /// [timeout](RequestBuilder::timeout) applies to each attempt.
    ///
    /// # Errors
    ///
    /// If the request is invalid, a layer refuses it, or the last attempt gets no response.
    pub async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response, Error> {
        let (client, request) = request.build_split();
        Ok(self.call(into_http(request)?, Route::Foreign(client)).await?.into())
    }

    pub(super) fn call(&self, request: Request<reqwest::Body>, route: Route) -> Answer {
        let mut request = request.map(|body| RequestBody::new(body, self.replay_limit));
        let own = std::mem::replace(request.extensions_mut(), self.extensions.clone());
        request.extensions_mut().extend(own);
        request.extensions_mut().insert(route);
        (self.layers)(request)
    }
}

/// The request's timeout is one of its extensions, and so survives.
pub(super) fn into_http(
    request: reqwest::Result<reqwest::Request>,
) -> Result<Request<reqwest::Body>, Error> {
    request.and_then(Request::try_from).map_err(failure::of_any_hop)
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack").field("replay_limit", &self.replay_limit).finish_non_exhaustive()
    }
}
