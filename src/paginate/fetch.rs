//! Gets one JSON document through the user's service.

use super::page::Document;
use super::secrets::{self, Secrets};
use super::{Endpoint, Error, ErrorKind};
use crate::attempt::RetryOverride;
use crate::backoff::MAX_RETRY_AFTER;
use crate::redirect::{MAX_REDIRECTS, Redirect};
use crate::util::headers::ContentRange;
use bytes::{Buf, BufMut, Bytes};
use http::header::{CONTENT_RANGE, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use serde::de::DeserializeOwned;
use std::pin::Pin;
use std::time::Duration;
use tower::{BoxError, Service, ServiceExt, util::BoxService};
use url::Url;

/// A bad status is reported without its excerpt rather than wait longer than this for it.
const EXCERPT_WAIT: Duration = Duration::from_secs(1);

type AnyBody = UnsyncBoxBody<Bytes, crate::error::Error>;

/// GETs a URL with `query` added and encoded, and decodes the JSON that comes back. To send
/// headers or change a limit, pass an [`Endpoint`] in place of the URL.
///
/// ```
/// # use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use tower_http_retry::paginate::get_json;
///
/// # async fn run() -> Result<(), tower::BoxError> {
/// # let client = Client::builder(TokioExecutor::new()).build_http::<String>();
/// let names: Vec<String> =
///     get_json(client, "http://localhost:3000/search", &[("q", "salt & pepper")]).await?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// If the URL is invalid, the service fails, the status is not a success, or the body is too
/// large, not JSON or not a `T`.
// The future is boxed so that it does not borrow the URL, and can be spawned.
pub fn get_json<T, S, B, R>(
    service: S,
    url: impl TryInto<Endpoint, Error: Into<BoxError>>,
    query: &[(&str, &str)],
) -> Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>
where
    T: DeserializeOwned,
    S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
    S::Future: Send + 'static,
    B: Default + 'static,
    R: Body<Error: Into<BoxError>> + Send + 'static,
{
    let endpoint = (url.try_into())
        .map(|endpoint| query.iter().fold(endpoint, |it, &(name, value)| it.query(name, value)))
        .map_err(|error| Error::new(ErrorKind::Setting, error.into().to_string()));
    let mut client = Client::new(service);
    Box::pin(async move {
        let endpoint = endpoint?;
        let document = client.fetch(&endpoint, PageRequest::get(endpoint.url.clone())).await?;
        document.require_content()?;
        document.decode(document.text(), "")
    })
}

/// What one request has, beyond what its endpoint gives to all.
pub(super) struct PageRequest {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    /// JSON, which makes it a POST.
    pub(super) body: Option<String>,
    /// Those that are not the endpoint's.
    pub(super) credentials: Vec<String>,
    /// `None` leaves it to the method.
    pub(super) is_idempotent: Option<bool>,
}

impl PageRequest {
    pub(super) fn get(url: Url) -> Self {
        let headers = HeaderMap::new();
        Self { url, headers, body: None, credentials: Vec::new(), is_idempotent: None }
    }

    fn build(&self, endpoint: &Endpoint) -> Result<Request<String>, Error> {
        let mut request = endpoint.request(&self.url)?.map(|()| String::new());
        let is_trusted = endpoint.origins.trusts(&self.url);
        if is_trusted {
            request.headers_mut().extend(self.headers.clone());
        }
        if let Some(body) = &self.body {
            if !is_trusted {
                let message = "the body may hold credentials, so it goes to trusted origins only";
                return Err(Error::new(ErrorKind::OtherOrigin, message));
            }
            (*request.method_mut(), *request.body_mut()) = (Method::POST, body.clone());
            let json = HeaderValue::from_static("application/json");
            request.headers_mut().entry(CONTENT_TYPE).or_insert(json);
        }
        if self.is_idempotent.is_some() {
            request.extensions_mut().get_or_insert_default::<RetryOverride>().idempotent =
                self.is_idempotent;
        }
        Ok(request)
    }
}

/// The service with its type erased, so that a stream is named by its item type alone.
pub(super) struct Client(BoxService<Request<String>, Response<AnyBody>, crate::error::Error>);

impl Client {
    /// A client for GETs.
    pub(super) fn new<S, B, R>(service: S) -> Self
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: Default + 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        Self::with_bodies(service, |_| B::default())
    }

    pub(super) fn with_bodies<S, B, R>(service: S, make_body: fn(String) -> B) -> Self
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let erase = |body: R| {
            body.map_frame(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining())))
                .map_err(crate::error::Error::of_body)
                .boxed_unsync()
        };
        let service = service
            .map_request(move |request: Request<String>| request.map(make_body))
            .map_response(move |response: Response<R>| response.map(erase))
            .map_err(crate::error::Error::wrap);
        Self(BoxService::new(service))
    }

    pub(super) async fn fetch(
        &mut self,
        endpoint: &Endpoint,
        mut request: PageRequest,
    ) -> Result<Document, Error> {
        let secrets = endpoint.secrets(&request.credentials);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request.build(endpoint)?).await.map_err(|error| {
                Error::new(ErrorKind::Transport, error.to_string()).with_source(error)
            })?;
            if let Some(redirect) = Redirect::of(&response) {
                let status = response.status();
                // No connection is kept during a wait.
                drop(response);
                request.url =
                    endpoint.origins.admit("a redirect", &request.url, redirect.location())?;
                // After any other redirect a GET would lose the cursor.
                if status == StatusCode::SEE_OTHER {
                    request.body = None;
                }
                let Some(wait) = redirect.wait() else { continue };
                let own = endpoint.extensions.get::<RetryOverride>();
                if wait > own.and_then(|own| own.max_retry_after).unwrap_or(MAX_RETRY_AFTER) {
                    let message = format!(
                        "a redirect asks for a wait of {wait:.0?}, which is over the maximum"
                    );
                    return Err(Error::new(ErrorKind::Status, message).with_status(status));
                }
                tokio::time::sleep(wait).await;
            } else if is_part(&response) {
                let message = "the server sent only a part of the page (206 Partial Content)";
                return Err(
                    Error::new(ErrorKind::Incomplete, message).with_status(response.status())
                );
            } else if response.status().is_success() {
                let (head, body) = response.into_parts();
                let body = read(body, endpoint.max_body_size).await?;
                return Document::new(request.url, head, body, secrets);
            } else {
                return Err(bad_status(response, &secrets).await);
            }
        }
        Err(Error::new(ErrorKind::Repeat, format!("more than {MAX_REDIRECTS} redirects in a row")))
    }

    async fn send(
        &mut self,
        request: Request<String>,
    ) -> Result<Response<AnyBody>, crate::error::Error> {
        std::future::poll_fn(|cx| self.0.poll_ready(cx)).await?;
        self.0.call(request).await
    }
}

/// Some APIs answer 206 with a whole page, and count items in `Content-Range`.
fn is_part(response: &Response<AnyBody>) -> bool {
    let range = response.headers().get(CONTENT_RANGE);
    response.status() == StatusCode::PARTIAL_CONTENT
        && range.and_then(|range| ContentRange::parse(range.as_bytes())?.items()).is_none()
}

async fn read(mut body: AnyBody, limit: usize) -> Result<Vec<u8>, Error> {
    let too_large = || {
        Error::new(ErrorKind::TooLarge, format!("the body is over the size limit of {limit} bytes"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| {
            let message = format!("the body broke off after {} bytes: {error}", bytes.len());
            Error::new(ErrorKind::Transport, message).with_source(error)
        })?;
        let data = frame.into_data().unwrap_or_default();
        if data.len() > limit - bytes.len() {
            return Err(too_large());
        }
        bytes.put(data);
    }
    Ok(bytes)
}

async fn bad_status(response: Response<AnyBody>, secrets: &Secrets) -> Error {
    let (mut head, mut body) = response.into_parts();
    let mut start = Vec::new();
    let read_start = async {
        while start.len() < secrets::WINDOW
            && let Some(Ok(frame)) = body.frame().await
        {
            start.put(frame.into_data().unwrap_or_default().take(secrets::WINDOW));
        }
    };
    // The status explains the failure, so a partial body will do.
    let _ = tokio::time::timeout(EXCERPT_WAIT, read_start).await;
    let excerpt = secrets.excerpt(start);
    let colon = if excerpt.is_empty() { "" } else { ": " };
    Error::new(ErrorKind::Status, format!("the server answered {}{colon}{excerpt}", head.status))
        .with_status(head.status)
        .with_history(head.extensions.remove())
}
