//! Ourselves and the peers, each around a service that answers at once.

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Extensions, HeaderName, HeaderValue, Response, Uri};
use http_body_util::{Empty, Full};
use reqwest_middleware::{ClientBuilder, Next};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use stats_alloc::StatsAlloc;
use std::alloc::System;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Waker};
use tower::retry::{Policy, Retry};
use tower::{Layer, Service, service_fn};
use tower_http_retry::{BreakerLayer, RetryLayer, StandardLayer, ThrottleLayer};

pub type Request = http::Request<Full<Bytes>>;

pub const SHAPES: [&str; 3] = ["no headers", "8 static headers", "8 run-time headers"];

const HEADERS: [(&str, &str); 8] = [
    ("accept", "application/json"),
    ("accept-encoding", "gzip, br"),
    ("accept-language", "en-GB,en;q=0.9"),
    ("authorization", "Bearer 0123456789abcdef0123456789abcdef"),
    ("content-type", "application/json"),
    ("user-agent", "orders-client/1.4.2"),
    ("x-request-id", "6f1c1f0e-3b0a-4c57-9d38-1f2a7c9e5b44"),
    ("x-api-version", "2026-01-01"),
];

pub fn request(shape: &str) -> Request {
    let mut request = Request::default();
    *request.uri_mut() = Uri::from_static("https://api.example.com/v1/orders?page=2");
    for (name, value) in HEADERS.into_iter().filter(|_| shape != SHAPES[0]) {
        let value = if shape == SHAPES[1] {
            HeaderValue::from_static(value)
        } else {
            value.parse().unwrap()
        };
        request.headers_mut().insert(HeaderName::from_static(name), value);
    }
    request
}

/// Gives the part to be measured a batch of requests that it has prepared beforehand.
pub type Batch = Box<dyn FnMut(Vec<Request>, &mut dyn FnMut(&mut dyn FnMut()))>;

pub struct Stack {
    pub name: &'static str,
    /// The stack whose cost is subtracted.
    pub baseline: &'static str,
    pub run: Batch,
}

impl Stack {
    /// What `count` requests allocate, once a first has made the origin's state.
    #[allow(dead_code, reason = "the timings count none")]
    pub fn allocations(&mut self, shape: &str, count: usize, heap: &StatsAlloc<System>) -> usize {
        (self.run)(vec![request(shape)], &mut |batch| batch());
        let mut allocations = 0;
        (self.run)((0..count).map(|_| request(shape)).collect(), &mut |batch| {
            let before = heap.stats();
            batch();
            let change = heap.stats() - before;
            allocations = change.allocations + change.reallocations;
        });
        allocations
    }
}

pub const BARE: &str = "bare service";
const BARE_REQWEST: &str = "bare reqwest-middleware";
pub const PEERS: [&str; 4] =
    ["hand-written Policy", "backon", "tower-resilience-retry", "reqwest-retry"];

pub fn all() -> Vec<Stack> {
    let bare = service_fn(answer);
    let resilience = tower_resilience_retry::RetryLayer::builder().max_attempts(5).build();
    let backon =
        |request: Request| finish((|| answer(request.clone())).retry(ExponentialBuilder::new()));
    let client = reqwest::Client::new();
    let policy = RetryTransientMiddleware::new_with_policy(
        ExponentialBackoff::builder().build_with_max_retries(4),
    );
    vec![
        tower_stack(BARE, bare),
        tower_stack("RetryLayer", RetryLayer::new().layer(bare)),
        tower_stack("RetryLayer as a Policy", Retry::new(RetryLayer::new(), bare)),
        tower_stack(
            "throttle and breaker",
            (BreakerLayer::new(), ThrottleLayer::new()).layer(bare),
        ),
        tower_stack("StandardLayer", StandardLayer::new().layer(bare)),
        tower_stack(PEERS[0], Retry::new(HandWritten(4), bare)),
        stack(PEERS[1], BARE, |request| request, backon),
        tower_stack(PEERS[2], resilience.layer(bare)),
        reqwest_stack(BARE_REQWEST, ClientBuilder::new(client.clone())),
        reqwest_stack(PEERS[3], ClientBuilder::new(client).with(policy)),
    ]
}

pub fn answer(request: Request) -> Ready<Result<Response<Empty<Bytes>>, Infallible>> {
    // Echoing the headers gives the layers a response to look through, at no cost.
    let mut response = Response::default();
    *response.headers_mut() = black_box(request).into_parts().0.headers;
    ready(Ok(black_box(response)))
}

fn finish<T, E>(future: impl Future<Output = Result<T, E>>) {
    let result = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(black_box(&result), std::task::Poll::Ready(Ok(_))));
}

fn stack<T: 'static>(
    name: &'static str,
    baseline: &'static str,
    prepare: fn(Request) -> T,
    mut send: impl FnMut(T) + 'static,
) -> Stack {
    let run: Batch = Box::new(move |requests, measure| {
        let mut requests: Vec<T> = requests.into_iter().map(prepare).collect();
        measure(&mut || requests.drain(..).for_each(&mut send));
    });
    Stack { name, baseline, run }
}

pub fn tower_stack(name: &'static str, mut service: impl Service<Request> + 'static) -> Stack {
    let send = move |request| {
        finish(std::future::poll_fn(|cx| service.poll_ready(cx)));
        finish(service.call(request));
    };
    stack(name, BARE, |request| request, send)
}

fn reqwest_stack(name: &'static str, builder: ClientBuilder) -> Stack {
    fn answer<'a>(
        request: reqwest::Request,
        _: &'a mut Extensions,
        _: Next<'a>,
    ) -> BoxFuture<'a, reqwest_middleware::Result<reqwest::Response>> {
        drop(black_box(request));
        Box::pin(ready(Ok(Response::new("").into())))
    }
    let client = builder.with(answer).build();
    let prepare = |request: Request| {
        let mut prepared = reqwest::Request::new(
            request.method().clone(),
            request.uri().to_string().parse().unwrap(),
        );
        *prepared.headers_mut() = request.into_parts().0.headers;
        prepared
    };
    stack(name, BARE_REQWEST, prepare, move |request| finish(client.execute(request)))
}

/// The least that a policy can do. Holds the retries that are left.
#[derive(Clone)]
pub struct HandWritten(pub u32);

impl<B, E> Policy<Request, Response<B>, E> for HandWritten {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        _: &mut Request,
        result: &mut Result<Response<B>, E>,
    ) -> Option<Self::Future> {
        if result.as_ref().is_ok_and(|response| !response.status().is_server_error()) {
            return None;
        }
        self.0 = self.0.checked_sub(1)?;
        Some(tokio::time::sleep(std::time::Duration::from_secs(1)))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}
