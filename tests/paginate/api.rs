//! A stand-in API, and ways to read a list from it.

use crate::support::server::{Server, reply};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{Request, Response, Uri, request::Parts};
use http_body_util::Full;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tower_http_retry::paginate::{Endpoint, Error, ErrorKind, Next, Paginator};

pub const URL: &str = "https://api.test/v1/orders";

pub type Reply = Response<Full<Bytes>>;

/// A service that answers by a function of the request's number, from 1, and its head.
#[derive(Clone)]
pub struct Api {
    answer: Arc<Answer>,
    requests: Arc<Mutex<Vec<Parts>>>,
}

type Answer = dyn Fn(usize, &Parts) -> Reply + Send + Sync;

impl Api {
    pub fn new(answer: impl Fn(usize, &Parts) -> Reply + Send + Sync + 'static) -> Self {
        Self { answer: Arc::new(answer), requests: Arc::default() }
    }

    /// Answers with these bodies in turn. The last repeats.
    pub fn bodies(bodies: &[&str]) -> Self {
        let bodies: Vec<_> = bodies.iter().map(ToString::to_string).collect();
        Self::new(move |number, _| ok(&bodies[number.min(bodies.len()) - 1]))
    }

    /// The items 1 to 13 in pages of 5, by `cursor` or `offset`.
    pub fn thirteen() -> Self {
        Self::new(|_, request| ok(page_of(13, 5, &request.uri)))
    }

    pub fn requests(&self) -> Vec<Parts> {
        self.requests.lock().unwrap().clone()
    }

    pub fn urls(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.uri.to_string()).collect()
    }

    pub fn queries(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.uri.query().unwrap_or("").into()).collect()
    }

    pub fn sent_bodies(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| request.extensions.get::<String>().unwrap().clone())
            .collect()
    }

    pub fn list(&self, next: Next) -> Paginator {
        self.list_at(endpoint(), next)
    }

    pub fn list_at(&self, endpoint: Endpoint, next: Next) -> Paginator {
        Paginator::new(self.clone(), endpoint, next).items_at("/items").unwrap()
    }

    /// The same API on a socket.
    pub async fn serve(&self) -> Server {
        let api = self.clone();
        Server::http(move |_, request| {
            let (api, (mut head, body)) = (api.clone(), request.into_parts());
            async move {
                head.extensions.insert(crate::support::text(body).await);
                api.answer(head)
            }
        })
        .await
    }

    fn answer(&self, request: Parts) -> Reply {
        let mut requests = self.requests.lock().unwrap();
        let response = (self.answer)(requests.len() + 1, &request);
        requests.push(request);
        response
    }
}

impl tower::Service<Request<String>> for Api {
    type Response = Reply;
    type Error = Infallible;
    type Future = Ready<Result<Reply, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<String>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        head.extensions.insert(body);
        ready(Ok(self.answer(head)))
    }
}

pub fn ok(body: impl ToString) -> Reply {
    reply(200, "content-type:application/json", body.to_string())
}

pub fn param(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The page of the items 1 to `total` that a `cursor` or an `offset` asks for.
pub fn page_of(total: u64, size: u64, uri: &Uri) -> serde_json::Value {
    let start = param(uri, "cursor").or(param(uri, "offset")).map_or(0, |n| n.parse().unwrap());
    let end = total.min(start + size);
    let next = (end < total).then_some(end);
    let url = next.map(|next| format!("?cursor={next}"));
    let items: Vec<_> = (start + 1..=end).collect();
    serde_json::json!({ "items": items, "next": next, "url": url, "total": total })
}

pub fn endpoint() -> Endpoint {
    Endpoint::new(URL).unwrap()
}

pub fn cursor() -> Next {
    Next::cursor("/next", "cursor").unwrap()
}

pub fn up_to(last: u64) -> Vec<u64> {
    (1..=last).collect()
}

/// The items and the error, if any. Nothing may follow an error.
pub async fn read(paginator: Paginator) -> (Vec<u64>, Option<Error>) {
    let mut results: Vec<_> = paginator.items().collect().await;
    let error = results.pop_if(|last| last.is_err()).and_then(Result::err);
    (results.into_iter().map(Result::unwrap).collect(), error)
}

pub async fn all(paginator: Paginator) -> Vec<u64> {
    let (items, error) = read(paginator).await;
    assert!(error.is_none(), "{error:?}");
    items
}

/// The error that must come, of this kind, after exactly these items.
pub async fn fails(paginator: Paginator, items: &[u64], kind: ErrorKind) -> Error {
    let (received, error) = read(paginator).await;
    let error = error.unwrap_or_else(|| panic!("no error after {received:?}"));
    assert_eq!((&received[..], error.kind()), (items, kind), "{error}");
    error
}
