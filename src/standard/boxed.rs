//! A client whose type names neither its layers nor its connector.

use crate::error::Error;
use crate::util::lock;
use bytes::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::fmt;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

type Answer = Result<Response<BoxBody>, Error>;

/// Any client for request bodies of type `B`, in a type that fits a struct's field and a spawned
/// task. Clones share the layers' state.
///
/// ```
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use tower::Layer;
/// use tower_http_retry::{BoxClient, StandardLayer};
///
/// struct Shop {
///     http: BoxClient<String>,
/// }
///
/// # async fn run() -> Result<(), tower::BoxError> {
/// let hyper = Client::builder(TokioExecutor::new()).build_http();
/// let shop = Shop { http: BoxClient::new(StandardLayer::new().layer(hyper)) };
/// let request = http::Request::get("http://localhost:3000/").body(String::new())?;
/// let response = tokio::spawn(shop.http.send(request)).await??;
/// # Ok(())
/// # }
/// ```
pub struct BoxClient<B>(BoxCloneSyncService<Request<B>, Response<BoxBody>, Error>);

impl<B: Send + 'static> BoxClient<B> {
    /// Boxes a service, with whatever layers it has.
    pub fn new<S, ResBody>(service: S) -> Self
    where
        S: Service<Request<B>, Response = Response<ResBody>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send,
        ResBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = service.map_err(Error::wrap).map_response(|it| it.map(BoxBody::new));
        Self(BoxCloneSyncService::new(service))
    }

    /// Waits until the client is ready, and sends. The future borrows nothing.
    pub fn send(&self, request: Request<B>) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
        Box::pin(self.0.clone().oneshot(request))
    }
}

impl<B> Service<Request<B>> for BoxClient<B> {
    type Response = Response<BoxBody>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Answer> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.0.call(request)
    }
}

impl<B> Clone for BoxClient<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<B> fmt::Debug for BoxClient<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxClient").finish_non_exhaustive()
    }
}

/// The response body of a [`BoxClient`]. It is `Send`, `Sync` and `Unpin`.
// The mutex makes it `Sync` when the body within is not, as axum's.
#[derive(Debug, Default)]
pub struct BoxBody(Mutex<UnsyncBoxBody<Bytes, Error>>);

impl BoxBody {
    fn new<B>(body: B) -> Self
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        Self(Mutex::new(body.map_err(Error::of_body).boxed_unsync()))
    }
}

impl Body for BoxBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(&mut *lock(&self.0)).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        lock(&self.0).is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        lock(&self.0).size_hint()
    }
}
