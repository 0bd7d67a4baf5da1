//! Rejections and quota headers that must not be taken at face value.

use crate::support::{script::Script, secs};
use crate::{API, send};
use bytes::Bytes;
use futures_util::{StreamExt, future::join_all, stream};
use http::{Request, Response};
use http_body_util::Full;
use std::cell::Cell;
use std::convert::Infallible;
use tokio::time::{Instant, sleep};
use tower::{Layer, Service};
use tower_http_retry::{Error, StandardLayer, ThrottleLayer};

/// Answers after 50 ms with the status that `status` gives for the path.
fn server(
    status: impl Fn(&str) -> u16 + Copy,
) -> impl Service<Request<Full<Bytes>>, Response = Response<Full<Bytes>>, Error = Infallible> + Clone
{
    crate::server(move |request| (status(request.uri().path()), String::new()))
}

/// The seconds that 32 tasks take, and how many of the requests succeed.
async fn batch<S, B>(client: &S, urls: impl Iterator<Item = &'static str>) -> (f64, usize)
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Error = Error> + Clone,
{
    let start = Instant::now();
    let results: Vec<_> =
        stream::iter(urls).map(|url| send(client, url)).buffer_unordered(32).collect().await;
    (
        start.elapsed().as_secs_f64(),
        results.iter().filter(|result| matches!(result, Ok(200))).count(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_may_have_some_left_blocks_nothing_by_itself() {
    let tokens =
        |left| format!("200 x-ratelimit-remaining-tokens: {left} | x-ratelimit-reset-tokens: 6h");
    for steps in [
        &[
            "200 x-ratelimit-remaining: 3 | x-ratelimit-reset: 3600",
            "refused",
            "refused",
            "refused",
            "200",
        ][..],
        &["200 x-ratelimit-remaining: 2 | x-ratelimit-reset: 86400", "200"],
        &["429 retry-after: 1 | x-ratelimit-remaining: 0 | x-ratelimit-reset: 3600", "200"],
        &[&tokens(99_000), &tokens(45_000), "200"],
    ] {
        let (client, start) = (ThrottleLayer::new().layer(Script::new(steps)), Instant::now());
        for _ in 0..6 {
            let _ = send(&client, API).await;
        }
        assert!(start.elapsed() < secs(3.0), "{steps:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn stray_rejections_in_light_traffic_do_not_slow_the_next_batch() {
    let count = Cell::new(0);
    let client = StandardLayer::new().layer(server(|_| {
        if [20, 70, 110].contains(&count.replace(count.get() + 1)) { 429 } else { 200 }
    }));
    for _ in 0..120 {
        send(&client, API).await.unwrap();
        sleep(secs(5.0)).await;
    }
    let (seconds, _) = batch(&client, std::iter::repeat_n(API, 200)).await;
    assert!(seconds < 5.0, "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn one_route_that_always_rejects_does_not_stop_the_origin() {
    for every in [10, 20, 100] {
        let retry = tower_http_retry::RetryLayer::new()
            .schedule(tower_http_retry::backoff::Schedule::new().seed(1));
        let client = StandardLayer::new()
            .retry(retry)
            .layer(server(|path| if path == "/bad" { 429 } else { 200 }));
        let urls =
            (0..1000).map(|number| if number % every == 5 { "https://api.test/bad" } else { API });
        let (seconds, succeeded) = batch(&client, urls).await;
        assert!(
            seconds < 300.0 && succeeded == 1000 - 1000 / every,
            "1 in {every}: {succeeded} in {seconds} s"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn callers_hear_of_an_origin_that_rejects_everything_within_minutes() {
    let (client, start) = (StandardLayer::new().layer(Script::new(&["429"])), Instant::now());
    let results = join_all((0..500).map(|_| send(&client, API))).await;
    assert!(start.elapsed() < secs(660.0));
    let error = results.into_iter().find_map(Result::err).unwrap();
    assert!(
        error.is_throttled()
            && error.to_string().starts_with("the server keeps rejecting every request")
    );
}

#[tokio::test(start_paused = true)]
async fn a_rejection_of_the_very_first_request_does_not_hide_the_limit() {
    let (start, bucket, rejected) = (Instant::now(), Cell::new((0.0f64, 0.0)), Cell::new(0));
    let limiter = server(|_| {
        let (now, (tokens, counted_at)) = (start.elapsed().as_secs_f64(), bucket.get());
        let tokens = (tokens + (now - counted_at) * 50.0).min(10.0);
        bucket.set((if tokens >= 1.0 { tokens - 1.0 } else { tokens }, now));
        rejected.set(rejected.get() + usize::from(tokens < 1.0));
        if tokens >= 1.0 { 200 } else { 503 }
    });
    let layer = StandardLayer::new();
    let (seconds, succeeded) = batch(&layer.layer(limiter), std::iter::repeat_n(API, 2000)).await;
    assert!(
        seconds < 50.0 && succeeded == 2000 && rejected.get() < 200,
        "{succeeded} in {seconds} s, {rejected:?} rejected"
    );
}
