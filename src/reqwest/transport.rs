//! The bottom of a stack, where a request goes back to reqwest.

use super::{RequestBody, failure, redirects};
use crate::attempt::Redirected;
use crate::error::Error;
use http::{Request, Response};
use reqwest::{Body, ResponseBuilderExt};
use std::pin::Pin;
use std::task::{Context, Poll};
use tower::Service;

pub(super) type Answer = Pin<Box<dyn Future<Output = Result<Response<Body>, Error>> + Send>>;

/// Request extension: what sends this request. It lets one stack serve any number of clients.
#[derive(Clone)]
pub(super) enum Route {
    Foreign(reqwest::Client),
    /// A client whose redirect policy reports to us.
    Watched(reqwest::Client),
    #[cfg(feature = "reqwest-middleware")]
    Middleware(super::relay::Relay),
}

/// The service that the layers of a [`Stack`](super::Stack) wrap. It hands each attempt to reqwest.
#[derive(Clone, Debug)]
pub struct Transport(pub(super) ());

impl Service<Request<RequestBody>> for Transport {
    type Response = Response<Body>;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<RequestBody>) -> Answer {
        Box::pin(send(request))
    }
}

async fn send(mut request: Request<RequestBody>) -> Result<Response<Body>, Error> {
    let route = request.extensions_mut().remove().ok_or_else(|| {
        failure::unsendable("a layer dropped the request's extensions, which name its client")
    })?;
    let mut request = reqwest::Request::try_from(request.map(RequestBody::into_reqwest))
        .map_err(failure::of_any_hop)?;
    // The round trip gives every request a body, which middleware further in would notice.
    request.body_mut().take_if(|body| body.as_bytes().is_some_and(<[u8]>::is_empty));
    let write_url = (!request.method().is_safe()).then(|| request.url().clone());
    let response = match route {
        Route::Foreign(client) => client.execute(request).await.map_err(failure::of_any_hop),
        Route::Watched(client) => redirects::execute(&client, request).await,
        #[cfg(feature = "reqwest-middleware")]
        Route::Middleware(relay) => relay.send(request).await,
    };
    let mut response = response?;
    if write_url.is_some_and(|url| url != *response.url()) {
        response.extensions_mut().insert(Redirected);
    }
    Ok(into_http(response))
}

/// Keeps the URL in the extension from which reqwest restores it. Only a builder can make that.
fn into_http(response: reqwest::Response) -> Response<Body> {
    let mut carrier = Response::builder().url(response.url().clone());
    let mut response = Response::from(response);
    response
        .extensions_mut()
        .extend(carrier.extensions_mut().map(std::mem::take).unwrap_or_default());
    response
}
