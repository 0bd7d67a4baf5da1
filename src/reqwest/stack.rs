//! Layers with their types erased, and the client that sends through them.

use super::redirects::OwnClient;
use super::transport::{Answer, Route, of_any_hop};
use super::{RequestBody, Transport};
use crate::attempt::RetryOverride;
use crate::error::Error;
use http::{Extensions, Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use reqwest::{ClientBuilder, RequestBuilder, redirect};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};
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
                Ok(response.map(|body| reqwest::Body::wrap(body.map_err(of_body))))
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
        let mut added = Extensions::new();
        added.insert(extension);
        combine(&mut self.extensions, added);
        self
    }

    /// Builds the reqwest client that sends through these layers. `redirects` replaces the
    /// builder's policy, and reqwest's own retries are turned off.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build the client.
    pub fn client(
        self,
        builder: ClientBuilder,
        redirects: redirect::Policy,
    ) -> reqwest::Result<Client> {
        Ok(Client { stack: self, own: Arc::new(OwnClient::new(builder, redirects)?) })
    }

    /// Sends the request through the layers, and then through the client that made it. This is for
    /// a client that you cannot build yourself, since it [does less](super#a-client-built-elsewhere)
    /// than one from [`client`](Self::client).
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
        combine(request.extensions_mut(), own);
        request.extensions_mut().insert(route);
        (self.layers)(request)
    }
}

/// Adds extensions in the place of those of the same type, but overrides combine.
fn combine(extensions: &mut Extensions, mut added: Extensions) {
    if let (Some(wider), Some(own)) = (extensions.get(), added.get_mut::<RetryOverride>()) {
        *own = own.clone().or(wider);
    }
    extensions.extend(added);
}

/// The request's timeout is one of its extensions, and so survives.
pub(super) fn into_http(
    request: reqwest::Result<reqwest::Request>,
) -> Result<Request<reqwest::Body>, Error> {
    request.and_then(Request::try_from).map_err(of_any_hop)
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack").field("replay_limit", &self.replay_limit).finish_non_exhaustive()
    }
}

/// For a response body on its way to the user, where `reqwest::Error::is_timeout` should see a stall.
fn of_body(error: impl Into<BoxError>) -> BoxError {
    match Error::of_body(error) {
        error if error.is_timeout() => io::Error::new(io::ErrorKind::TimedOut, error).into(),
        error => error.into(),
    }
}

/// A reqwest client within a [`Stack`], made by [`Stack::client`]. Clones share both.
///
/// It is a [`Service`] of reqwest's requests, and also of `http`'s, as the paginator needs. It is
/// always ready: each request waits for the layers in its own future.
#[derive(Clone)]
#[must_use]
pub struct Client {
    stack: Stack,
    own: Arc<OwnClient>,
}

impl Client {
    /// As [`Stack::extension`].
    pub fn extension<T: Clone + Send + Sync + 'static>(self, extension: T) -> Self {
        Self { stack: self.stack.extension(extension), ..self }
    }

    /// Sends the request that `build` makes with the reqwest client within. Its
    /// [timeout](RequestBuilder::timeout) applies to each attempt.
    ///
    /// # Errors
    ///
    /// If the request is invalid, a layer refuses it, or the last attempt gets no response.
    pub async fn send(
        &self,
        build: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<reqwest::Response, Error> {
        self.execute(build(&self.own.inner).build().map_err(of_any_hop)?).await
    }

    /// Sends a request that is built already, as [`reqwest::Client::execute`] does.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub async fn execute(&self, request: reqwest::Request) -> Result<reqwest::Response, Error> {
        Ok(self.answer(into_http(Ok(request))?).await?.into())
    }

    fn answer(&self, request: Request<reqwest::Body>) -> Answer {
        self.stack.call(request, Route::Own(self.own.clone()))
    }
}

impl Service<reqwest::Request> for Client {
    type Response = reqwest::Response;
    type Error = Error;
    type Future = Answer<reqwest::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: reqwest::Request) -> Self::Future {
        let client = self.clone();
        Box::pin(async move { client.execute(request).await })
    }
}

impl Service<Request<reqwest::Body>> for Client {
    type Response = Response<reqwest::Body>;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<reqwest::Body>) -> Answer {
        self.answer(request)
    }
}

/// reqwest's own output would show the default headers.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("stack", &self.stack).finish_non_exhaustive()
    }
}
