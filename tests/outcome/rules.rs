//! Within `StandardLayer`, the rules of the retry layer reach the breaker and the throttle.

use crate::feed::Feed;
use crate::origin::{Origin, answer};
use crate::support::{get, no_wait, script::Script, secs, text};
use crate::{API, SCHEDULED, is_about, standard, steady, stop, touchy_breaker};
use futures_util::future::join_all;
use http::HeaderMap;
use std::time::Duration;
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http_retry::breaker::CircuitState::{Closed, Open};
use tower_http_retry::classify::{ResponseView, Verdict};
use tower_http_retry::retry::Stop;
use tower_http_retry::{History, RetryLayer};

fn body_text(response: ResponseView<'_>) -> Option<&str> {
    str::from_utf8(response.body()?).ok()
}

fn cooldown(headers: &HeaderMap) -> Option<Duration> {
    Some(Duration::from_secs(headers.get("x-cooldown")?.to_str().ok()?.trim().parse().ok()?))
}

#[tokio::test(start_paused = true)]
async fn the_breaker_counts_what_the_rules_retry() {
    for (result, retry, state) in [
        ("unknown", no_wait(), Closed),
        ("unknown", no_wait().classify_error(|_| Some(Verdict::retry())), Open),
        ("501", no_wait(), Closed),
        ("501", no_wait().statuses(|status| status == 501), Open),
        ("501", no_wait().classify_response(|_| Some(Verdict::retry())), Open),
        ("409", no_wait().classify_response(|_| Some(Verdict::retry())), Closed),
        ("500", no_wait(), Open),
        ("500", no_wait().classify_response(|_| Some(Verdict::stop())), Closed),
    ] {
        let (script, breaker) = (Script::new(&[result]), touchy_breaker());
        let client = standard(retry.max_retries(0)).breaker(breaker.clone()).layer(script.clone());
        let _ = client.clone().oneshot(get(API)).await;
        assert_eq!(breaker.state(API), state, "{result}");
        let is_refused = client.oneshot(get(API)).await.is_err_and(|it| it.is_circuit_open());
        assert_eq!(is_refused, state == Open, "{result}");
    }
}

/// The seconds from a 429 with this head and body, which is not retried, to the next request.
async fn hold(retry: RetryLayer, lines: &str, body: &'static str) -> f64 {
    let origin = Origin::with([answer(429, lines, Feed::of(body)), answer(200, "", Feed::of(""))]);
    let client = standard(retry.max_retries(0)).layer(origin.clone());
    assert_eq!(client.clone().oneshot(get(API)).await.unwrap().status(), 429);
    assert_eq!(client.oneshot(get(API)).await.unwrap().status(), 200);
    origin.gaps()[0]
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_a_rule_reads_from_a_body_holds_other_requests() {
    let retry = no_wait().classify_response(|response| {
        let body: serde_json::Value = serde_json::from_slice(response.body()?).ok()?;
        Some(Verdict::retry().after(secs(body["pause"].as_f64()?)))
    });
    let held = hold(retry, "", r#"{"pause":40}"#).await;
    assert!(is_about(held, 40.0), "{held}");
    assert!(hold(no_wait(), "", r#"{"pause":40}"#).await < 20.0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_from_the_built_in_reading_of_a_body_or_an_own_header_holds_them_too() {
    let held = hold(no_wait(), "", r#"{"retry_after":40}"#).await;
    assert!(is_about(held, 40.0), "{held}");
    let held = hold(no_wait().retry_after_from(cooldown), "x-cooldown: 40", "").await;
    assert!(is_about(held, 40.0), "{held}");
}

#[tokio::test(start_paused = true)]
async fn an_exact_wait_holds_no_other_request() {
    let exact =
        |it: ResponseView<'_>| (it.status() == 429).then(|| Verdict::retry().exactly(secs(40.0)));
    assert!(hold(no_wait().classify_response(exact), "", "").await < 20.0);
}

#[tokio::test(start_paused = true)]
async fn calls_fail_at_once_on_a_429_that_a_rule_calls_final() {
    const SPENT: &str = r#"{"error":{"code":"insufficient_quota"}}"#;
    let origin = Origin::new(|_| Ok(answer(429, "", Feed::of(SPENT))));
    let retry = RetryLayer::new().classify_response(|response| {
        body_text(response)?.contains("insufficient_quota").then(Verdict::stop)
    });
    let (client, start) = (standard(retry).layer(origin.clone()), Instant::now());
    for _ in 0..10 {
        for response in join_all((0..10).map(|_| client.clone().oneshot(get(API)))).await {
            let response = response.unwrap();
            assert_eq!(stop(&response), Stop::Vetoed);
            assert_eq!(text(response).await, SPENT);
        }
    }
    assert_eq!((origin.count(), start.elapsed()), (100, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn an_own_wait_header_counts_on_a_failure_and_the_longest_wait_wins() {
    for (first, gaps) in [
        ("503 x-cooldown: 30", &[30.0][..]),
        ("503 x-cooldown: 30 | retry-after: 50", &[50.0]),
        ("503 x-cooldown: 30 | retry-after: 2", &[30.0]),
        ("503 x-cooldown: 30 | x-second: 1", &[45.0]),
        ("503 x-cooldown: soon", &[SCHEDULED]),
        ("503 x-cooldown: 0", &[SCHEDULED]),
        ("403 x-cooldown: 30", &[30.0]),
        ("403 x-cooldown: 30 | x-should-retry: false", &[]),
        ("404 x-cooldown: 30", &[]),
        ("200 x-cooldown: 30", &[]),
    ] {
        let script = Script::new(&[first, "200"]);
        let retry = steady()
            .retry_after_from(cooldown)
            .retry_after_from(|headers| headers.contains_key("x-second").then(|| secs(45.0)));
        retry.layer(script.clone()).oneshot(get(API)).await.unwrap();
        assert_eq!(script.gaps(), gaps.iter().copied().map(secs).collect::<Vec<_>>(), "{first}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_own_wait_over_the_maximum_ends_the_call_with_the_time() {
    for seconds in [500, u64::MAX] {
        let script = Script::new(&[&format!("429 x-cooldown: {seconds}")]);
        let client = standard(steady().retry_after_from(cooldown)).layer(script.clone());
        let response = client.oneshot(get(API)).await.unwrap();
        assert_eq!((stop(&response), script.count()), (Stop::RetryAfterTooLong, 1));
        let wait = History::of(&response).unwrap().retry_after();
        assert_eq!(wait, Some(Duration::from_secs(seconds)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_sees_the_request() {
    let retry = steady().classify_response(|response| {
        let request = response.request()?;
        let is_poll = request.method == "GET" && request.uri.path() == "/job";
        (is_poll && request.headers.contains_key("x-new") && response.status() == 404)
            .then(Verdict::retry)
    });
    for (path, attempts) in [("job", 2), ("other", 1)] {
        let mut request = get(&format!("{API}{path}"));
        request.headers_mut().insert("x-new", 1.into());
        let scripts = [(); 3].map(|()| Script::new(&["404", "200"]));
        let policy = tower::retry::Retry::new(retry.clone(), scripts[0].clone());
        policy.oneshot(request.clone()).await.unwrap();
        retry.layer(scripts[1].clone()).oneshot(request.clone()).await.unwrap();
        standard(retry.clone()).layer(scripts[2].clone()).oneshot(request).await.unwrap();
        assert_eq!(scripts.map(|script| script.count()), [attempts; 3]);
    }
}
