//! The handler: one request to the upstream, and its answer or our failure back.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::{CONNECTION, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use http_retry::stderr;
use tower_http_retry::{BoxClient, Error};

/// RFC 9110, section 7.6.1, and the credentials that are meant for a proxy.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone)]
pub struct Proxy {
    pub client: BoxClient<Body>,
    /// The first. The client fails over from there.
    pub upstream: Uri,
}

pub async fn forward(State(proxy): State<Proxy>, request: Request) -> Response {
    let Some(request) = outbound(request, proxy.upstream) else {
        return (StatusCode::BAD_REQUEST, "the request has no path\n").into_response();
    };
    match proxy.client.send(request).await {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            drop_hop_by_hop(&mut head.headers);
            (head.status, head.headers, Body::new(body)).into_response()
        }
        Err(error) => failure(&error),
    }
}

/// Only the path and query are the caller's, so no request can choose another host.
fn outbound(request: Request, upstream: Uri) -> Option<Request> {
    let (mut head, body) = request.into_parts();
    let mut target = upstream.into_parts();
    target.path_and_query = Some(head.uri.into_parts().path_and_query?);
    drop_hop_by_hop(&mut head.headers);
    head.headers.remove(HOST);
    if body.size_hint().exact().is_none() && !body.is_end_stream() {
        // Unless told, hyper takes a GET of unknown length to have no body.
        head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    let mut request = Request::new(body);
    *request.method_mut() = head.method;
    *request.uri_mut() = Uri::from_parts(target).ok()?;
    *request.headers_mut() = head.headers;
    Some(request)
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let lists: Vec<HeaderValue> = headers.get_all(CONNECTION).iter().cloned().collect();
    let named = lists.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
    for name in named.map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn failure(error: &Error) -> Response {
    stderr::report("proxy", error);
    let status = if error.is_throttled() || error.is_circuit_open() {
        StatusCode::SERVICE_UNAVAILABLE
    } else if error.is_timeout() {
        StatusCode::GATEWAY_TIMEOUT
    } else {
        StatusCode::BAD_GATEWAY
    };
    // Rounded up, so that nobody returns early.
    let retry_after =
        error.retry_after().map(|wait| [(RETRY_AFTER, wait.as_secs_f64().ceil().to_string())]);
    (status, retry_after, format!("{error}\n")).into_response()
}
