//! `StandardLayer` beside a peer with the same parts, at the kinds of origin that a client meets.

use crate::stacks::{BARE, HandWritten, Request, SHAPES, answer, request, tower_stack};
use crate::{medians, support};
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode, Uri};
use std::future::ready;
use std::time::{Duration, SystemTime};
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_http_retry::StandardLayer;
use tower_resilience_circuitbreaker::CircuitBreakerLayer;
use tower_resilience_ratelimiter::RateLimiterLayer;

const FAILING: &str = "failing.example.com";

pub fn compare() {
    let now = jiff::Timestamp::try_from(SystemTime::now()).unwrap();
    let quota = format!(
        "x-ratelimit-limit: 5000 | x-ratelimit-remaining: 4321 | x-ratelimit-reset: {}",
        now.as_second() + 1800
    );
    let dated = format!("{quota} | date: {}", now.strftime("%a, %d %b %Y %T GMT"));
    println!("\n{}: nanoseconds added by StandardLayer and by the peer, and the ratio", SHAPES[2]);
    for (origin, headers, is_another_failing) in [
        ("plain", "", false),
        ("another is failing", "", true),
        ("states a quota", &quota, false),
        ("a quota and a date", &dated, false),
    ] {
        let [ours, peers] = added(support::headers(headers), is_another_failing);
        println!("  {origin:24} {ours:5.0} {peers:5.0} {:5.2}", ours / peers);
    }
}

fn added(headers: HeaderMap, is_another_failing: bool) -> [f64; 2] {
    // Leaked, so that a clone of the service costs nothing, as in the other comparisons.
    let headers = &*Box::leak(Box::new(headers));
    let server = service_fn(move |request: Request| {
        let is_failing = request.uri().authority().is_some_and(|it| it.as_str() == FAILING);
        ready(answer(request).into_inner().map(|mut response| {
            response.headers_mut().extend(headers.iter().map(|it| (it.0.clone(), it.1.clone())));
            if is_failing {
                *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
            }
            response
        }))
    });

    let layer = StandardLayer::new();
    let ours = layer.layer(server);
    let fail = |_| {
        let mut request = request(SHAPES[2]);
        *request.uri_mut() = Uri::try_from(format!("https://{FAILING}/")).unwrap();
        let mut response = Box::pin(ours.clone().oneshot(request));
        assert!(response.as_mut().now_or_never().is_none());
        response
    };
    let _waiting: Vec<_> = (0..if is_another_failing { 20 } else { 0 }).map(fail).collect();
    assert_eq!(layer.snapshot().iter().any(|origin| origin.queued() > 0), is_another_failing);

    // Its breaker knows no origins, so it is spared the failures. Its limit is never reached.
    let peer = ServiceBuilder::new()
        .retry(HandWritten(4))
        .layer(CircuitBreakerLayer::builder().build().unwrap())
        .layer(RateLimiterLayer::per_second(1_000_000_000).build().unwrap())
        .timeout(Duration::from_secs(30))
        .service(server);

    let mut stacks =
        [tower_stack(BARE, server), tower_stack("ours", ours), tower_stack("peer", peer)];
    let times = medians(&mut stacks, SHAPES[2]);
    [times[1] - times[0], times[2] - times[0]]
}
