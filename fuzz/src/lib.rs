//! What the fuzz targets share. No target opens a socket.

use arbitrary::Arbitrary;
use bytes::Bytes;
use futures_util::stream::{self, Iter, StreamExt};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{io, pin::pin, vec};
use tokio::time::Instant;
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::paginate::{Endpoint, Error, JsonBody, Next, Paginator};
use tower_http_retry::{StandardLayer, hint};

/// Runs a future on the paused clock.
pub fn run<F: Future>(future: F) -> F::Output {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(future)
}

/// The element that a fuzzed byte stands for.
pub fn pick<T: Copy>(list: &[T], index: u8) -> T {
    list[usize::from(index) % list.len()]
}

/// The wait that headers ask for, at a fixed time.
pub fn wait(headers: &HeaderMap) -> Option<Duration> {
    hint::retry_after(headers, SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000))
}

/// The headers that name a wait, and some that name a quota.
pub const WAIT_HEADERS: &[&str] = &[
    "retry-after",
    "retry-after-ms",
    "x-ms-retry-after-ms",
    "x-amz-retry-after",
    "date",
    "ratelimit",
    "ratelimit-remaining",
    "ratelimit-reset",
    "x-ratelimit-limit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-ratelimit-reset-after",
    "x-ratelimit-remaining-tokens",
    "x-ratelimit-reset-tokens",
    "anthropic-ratelimit-requests-remaining",
    "anthropic-ratelimit-requests-reset",
];

/// A header line whose name is picked from a list.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Line<'a> {
    pub name: u8,
    pub value: &'a [u8],
}

/// The lines that HTTP can carry.
pub fn headers<'a>(names: &[&'static str], lines: impl IntoIterator<Item = Line<'a>>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for Line { name, value } in lines {
        if let Ok(value) = HeaderValue::from_bytes(value) {
            headers.append(pick(names, name), value);
        }
    }
    headers
}

pub type Chunks = StreamBody<Iter<vec::IntoIter<io::Result<Frame<Bytes>>>>>;

/// A body in frames of `size` bytes, which ends in a reset if it `is_cut`.
pub fn chunks(data: &[u8], size: usize, is_cut: bool) -> Chunks {
    let frames = data.chunks(size.max(1)).map(|it| Ok(Frame::data(Bytes::copy_from_slice(it))));
    let end = is_cut.then(|| Err(io::ErrorKind::ConnectionReset.into()));
    StreamBody::new(stream::iter(frames.chain(end).collect::<Vec<_>>()))
}

/// What a body delivers, and whether it then ends cleanly.
pub async fn read(body: impl Body<Data = Bytes>) -> (Vec<u8>, bool) {
    let (mut body, mut data) = (pin!(body), Vec::new());
    while let Some(frame) = body.frame().await {
        let Ok(frame) = frame else { return (data, false) };
        data.extend(frame.into_data().unwrap_or_default());
    }
    (data, true)
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: Chunks) -> Response<Chunks> {
    let head = headers
        .iter()
        .fold(Response::builder(), |head, &(name, it)| head.header(name, it.as_bytes()));
    head.status(status).body(body).unwrap()
}

/// What came of one request.
#[derive(Debug, PartialEq)]
pub struct Exchange {
    /// When each attempt was sent, from the start.
    pub attempts: Vec<Duration>,
    /// As [`read`] gives it. `None` if the call failed.
    pub body: Option<(Vec<u8>, bool)>,
}

/// Sends a request through `layer`. Its attempts get the `replies`, and then the body `retried`.
pub fn exchange(layer: &StandardLayer, method: Method, replies: Vec<Response<Chunks>>) -> Exchange {
    run(async {
        let (start, server) = (Instant::now(), Mutex::new((replies.into_iter(), Vec::new())));
        let service = service_fn(|_| {
            let (replies, attempts) = &mut *server.lock().unwrap();
            attempts.push(start.elapsed());
            let last = || Response::new(chunks(b"retried", 7, false));
            std::future::ready(Ok::<_, Infallible>(replies.next().unwrap_or_else(last)))
        });
        let request = Request::builder().method(method).uri("http://api.test/").body(String::new());
        let body = match layer.layer(service).oneshot(request.unwrap()).await {
            Ok(response) => Some(read(response.into_body()).await),
            Err(_) => None,
        };
        Exchange { attempts: server.into_inner().unwrap().1, body }
    })
}

pub type Api = Arc<dyn Fn(Request<String>) -> Response<Chunks> + Send + Sync>;

/// A paginator over `api`, which POSTs if there is a `body`.
pub fn list(api: Api, endpoint: Endpoint, body: Option<JsonBody>, next: Next) -> Paginator {
    let service = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(api(request))));
    match body {
        Some(body) => Paginator::post(service, endpoint, body, next),
        None => Paginator::new(service, endpoint, next),
    }
}

/// The items, and the error that ended them. Nothing may follow an error.
pub fn items(list: Paginator) -> (Vec<serde_json::Value>, Option<Error>) {
    let mut results: Vec<_> = run(list.items().collect());
    let error = results.pop_if(|last| last.is_err()).and_then(Result::err);
    (results.into_iter().map(Result::unwrap).collect(), error)
}
