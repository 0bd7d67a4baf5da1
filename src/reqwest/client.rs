//! A reqwest client that we build, so that we know when it follows a redirect.

use super::Stack;
use super::stack::into_http;
use super::transport::{Answer, Route};
use crate::error::Error;
use http::{Request, Response};
use reqwest::{Body, ClientBuilder, RequestBuilder, redirect};
use std::fmt;
use std::task::{Context, Poll};
use tower::Service;

/// A [`Stack`] with a reqwest client of its own, made by [`Stack::client`]. It retries a write
/// whose connection was refused, unless a redirect came first.
///
/// It is also a [`Service`] for `http`'s requests, as the paginator needs.
///
/// ```
/// use reqwest::redirect::Policy;
/// use tower_http_retry::{StandardLayer, reqwest::Stack};
///
/// # async fn run() -> Result<(), tower::BoxError> {
/// let builder = reqwest::Client::builder().user_agent("shop/1.0");
/// let client = Stack::new(StandardLayer::new()).client(builder, Policy::default())?;
/// let response = client.send(|http| http.post("http://localhost:3000/orders").json(&[7])).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Client {
    stack: Stack,
    inner: reqwest::Client,
}

impl Stack {
    /// Builds a client that also retries writes that were never sent, and whose attempts reqwest
    /// does not multiply. `redirects` replaces the builder's policy, and its retries are turned off.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build the client.
    pub fn client(
        self,
        builder: ClientBuilder,
        redirects: redirect::Policy,
    ) -> reqwest::Result<Client> {
        let builder = builder.redirect(super::redirects::watched(redirects));
        Ok(Client { stack: self, inner: builder.retry(reqwest::retry::never()).build()? })
    }
}

impl Client {
    /// As [`Stack::extension`].
    pub fn extension<T: Clone + Send + Sync + 'static>(self, extension: T) -> Self {
        Self { stack: self.stack.extension(extension), ..self }
    }

    /// Sends the request that `build` makes with the reqwest client within.
    ///
    /// # Errors
    ///
    /// If the request is invalid, a layer refuses it, or the last attempt gets no response.
    pub async fn send(
        &self,
        build: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<reqwest::Response, Error> {
        Ok(self.answer(into_http(build(&self.inner).build())?).await?.into())
    }

    fn answer(&self, request: Request<Body>) -> Answer {
        self.stack.call(request, Route::Watched(self.inner.clone()))
    }
}

impl Service<Request<Body>> for Client {
    type Response = Response<Body>;
    type Error = Error;
    type Future = Answer;

    /// Always ready: each request waits for the layers in its own future.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Answer {
        self.answer(request)
    }
}

/// reqwest's own output would show the default headers.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("stack", &self.stack).finish_non_exhaustive()
    }
}
