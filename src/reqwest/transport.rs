//! The bottom of a stack, where a request goes back to reqwest and its result becomes ours.

use super::RequestBody;
use super::redirects::{self, OwnClient, Trip};
use crate::attempt::{ErrorClass, ErrorKind, Health, Journey, Load, Outcome, Redirected};
use crate::error::{Error, chain, is_unsent_but_for_head};
use crate::util::credential::CredentialsRemoved;
use http::header::{ACCEPT_ENCODING, HeaderValue};
use http::{Request, Response};
use http_body::Body as _;
use reqwest::{Body, ResponseBuilderExt};
use std::error::Error as _;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::Service;

pub(super) type Answer<T = Response<Body>> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

/// An attempt that is handed back to the middleware, and the way for its result.
#[cfg(feature = "reqwest-middleware")]
pub(super) type Relayed =
    (reqwest::Request, tokio::sync::oneshot::Sender<Trip<Result<reqwest::Response, Error>>>);

/// Request extension: what sends this request. It lets one stack serve any number of clients.
#[derive(Clone)]
pub(super) enum Route {
    Own(Arc<OwnClient>),
    Foreign(reqwest::Client),
    #[cfg(feature = "reqwest-middleware")]
    Middleware(tokio::sync::mpsc::UnboundedSender<Relayed>),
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
    let route: Route = request.extensions_mut().remove().ok_or_else(|| {
        unsendable("a layer dropped the request's extensions, which name its client")
    })?;
    if request.extensions().get::<CredentialsRemoved>().is_some() {
        redirects::blank(request.headers_mut(), &route.default_secrets()?);
    }
    if Journey::of(request.extensions()).is_some_and(|journey| journey.resumer.is_some()) {
        // reqwest would decode the body unseen, and ranges count the encoded bytes.
        let identity = HeaderValue::from_static("identity");
        request.headers_mut().entry(ACCEPT_ENCODING).or_insert(identity);
    }
    let mut request =
        reqwest::Request::try_from(request.map(RequestBody::into_reqwest)).map_err(of_any_hop)?;
    // The round trip gives every request a body, which middleware further in would notice.
    request.body_mut().take_if(|body| body.as_bytes().is_some_and(<[u8]>::is_empty));
    let url = request.url().clone();
    let (result, is_redirected) = match route.execute(request).await {
        Trip::Direct(result) => (result, false),
        Trip::Redirected(result) => (result, true),
        Trip::Halted => {
            return Err(unsendable(
                "a redirect was not followed, since reqwest would take a secret header to any \
                 origin; send through `Stack::client`, which keeps it",
            ));
        }
    };
    // Whatever fails after a redirect, the origin that was asked has answered.
    let excuse = |outcome: Outcome| outcome.with_health(Health::Up).with_load(Load::Unknown);
    let response = result.map_err(|mut error| {
        if is_redirected {
            error.attach(excuse(Outcome::of(&error)));
        }
        error
    })?;
    let is_redirected = is_redirected || url != *response.url();
    let is_abroad = is_redirected && url.origin() != response.url().origin();
    let mut response = into_http(response);
    if is_redirected {
        response.extensions_mut().insert(Redirected);
    }
    if is_abroad && response.status().is_server_error() {
        excuse(Outcome::of(&response)).attach_to(&mut response);
    }
    Ok(response)
}

impl Route {
    fn default_secrets(&self) -> Result<Vec<http::HeaderName>, Error> {
        match self {
            Self::Own(client) => Ok(client.default_secrets.clone()),
            Self::Foreign(client) => Ok(redirects::default_secrets(client)),
            #[cfg(feature = "reqwest-middleware")]
            Self::Middleware(_) => Err(unsendable(
                "a middleware cannot keep its client's default headers from an endpoint that has \
                 other credentials; send through `Stack::client`, which can",
            )),
        }
    }

    async fn execute(
        self,
        mut request: reqwest::Request,
    ) -> Trip<Result<reqwest::Response, Error>> {
        if request.body().is_none() && !request.method().is_safe() && !matches!(self, Self::Own(_))
        {
            // After a GOAWAY reqwest sends again what it can copy, though the head may have left.
            *request.body_mut() = Some(Body::wrap(String::new()));
        }
        let has_body = request.body().and_then(|body| body.size_hint().exact()) > Some(0);
        match self {
            Self::Own(client) => match client.execute(request).await {
                Trip::Direct(result) => {
                    Trip::Direct(result.map_err(|it| of_first_hop(it, has_body)))
                }
                Trip::Redirected(result) => Trip::Redirected(result.map_err(of_any_hop)),
                Trip::Halted => Trip::Halted,
            },
            Self::Foreign(client) => {
                let has_secret = redirects::has_loose_secret(request.headers());
                let attempt = async { client.execute(request).await.map_err(of_any_hop) };
                redirects::watch(attempt, has_secret).await
            }
            #[cfg(feature = "reqwest-middleware")]
            Self::Middleware(relay) => {
                let (reply, trip) = tokio::sync::oneshot::channel();
                let _ = relay.send((request, reply));
                trip.await.unwrap_or_else(|_| {
                    let message = "a middleware cannot send once its response has been returned";
                    Trip::Direct(Err(unsendable(message)))
                })
            }
        }
    }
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

/// For a request that may have been redirected before it failed.
pub(super) fn of_any_hop(error: reqwest::Error) -> Error {
    with_source(Error::like(&error), error)
}

/// For a request that is known to have followed no redirect.
fn of_first_hop(error: reqwest::Error, has_body: bool) -> Error {
    let mut ours = Error::like(&error);
    // The classifier doubts whatever passed through reqwest, so ask it about the rest of the chain.
    let is_unsent = |source| {
        Error::like(source).class() == ErrorClass::NeverSent
            || has_body && is_unsent_but_for_head(source)
    };
    if ours.class() == ErrorClass::MaybeProcessed && error.source().is_some_and(is_unsent) {
        ours = ours.with_class(ErrorClass::NeverSent);
    }
    with_source(ours, error)
}

/// A URL may hold a token. One further down the chain cannot be removed, so that chain is left out.
fn with_source(error: Error, source: reqwest::Error) -> Error {
    let source = source.without_url();
    let holds_url =
        chain(&source).any(|link| link.downcast_ref().and_then(reqwest::Error::url).is_some());
    if holds_url { error.with_message(source.to_string()) } else { error.with_source(source) }
}

fn unsendable(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidRequest, ErrorClass::Permanent).with_message(message)
}
