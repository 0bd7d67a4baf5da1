//! Quotas that refill, that belong to one resource, or that count a declared cost.

use crate::support::{get, script::Script, secs};
use crate::{API, send, server};
use futures_util::{StreamExt, stream};
use std::cell::Cell;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::{ThrottleLayer, throttle::Cost};

#[tokio::test(start_paused = true)]
async fn a_bucket_is_used_as_it_refills() {
    const FULL: f64 = 6000.0;
    const PER_SECOND: f64 = 100.0;
    // Unequal costs can only be known if they are declared. A request that takes nothing fails,
    // and must not make the others look cheaper.
    for (costs, is_declared) in [([50, 50, 50], false), ([10, 20, 900], true), ([50, 50, 0], false)]
    {
        let (start, level) = (Instant::now(), Cell::new((FULL, 0.0)));
        let client = ThrottleLayer::new().layer(server(|request| {
            let cost: f64 = request.uri().query().unwrap().parse().unwrap();
            let (now, (left, counted_at)) = (start.elapsed().as_secs_f64(), level.get());
            let had = (left + (now - counted_at) * PER_SECOND).min(FULL);
            let left = if had >= cost { had - cost } else { had };
            level.set((left, now));
            let headers = format!(
                "x-ratelimit-limit-tokens: {FULL} | x-ratelimit-remaining-tokens: {} | x-ratelimit-reset-tokens: {:.3}s",
                left.floor(),
                (FULL - left) / PER_SECOND
            );
            let status = if cost == 0.0 { 400 } else { 200 };
            (if had >= cost { status } else { 429 }, headers)
        }));
        let calls = stream::iter(costs).cycle().take(300).map(|cost| {
            let mut request = get(&format!("{API}?{cost}"));
            if is_declared {
                request.extensions_mut().insert(Cost::new(cost));
            }
            client.clone().oneshot(request)
        });
        let responses: Vec<_> = calls.buffer_unordered(8).collect().await;
        let rejected = responses.iter().filter(|it| it.as_ref().unwrap().status() == 429).count();
        let ideal = (f64::from(costs.iter().sum::<u32>()) * 100.0 - FULL) / PER_SECOND;
        assert!(
            rejected <= 3 && start.elapsed() < secs(1.2 * ideal),
            "{rejected} in {:?}",
            start.elapsed()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_resource_holds_only_the_routes_that_draw_on_it() {
    for header in ["x-ratelimit-resource", "x-ratelimit-bucket"] {
        let client = ThrottleLayer::new().layer(server(move |request| {
            let name = &request.uri().path()[1..];
            let left = if name == "search" { 0 } else { 4000 };
            (
                200,
                format!(
                    "{header}: {name} | x-ratelimit-remaining: {left} | x-ratelimit-reset: 3000"
                ),
            )
        }));
        for path in ["core", "search", "core", "core"] {
            assert_eq!(send(&client, &format!("{API}{path}")).await.unwrap(), 200);
        }
        assert!(send(&client, "https://api.test/search").await.unwrap_err().is_throttled());
    }
}

fn tokens(left: u32, reset: u32) -> String {
    format!(
        "x-ratelimit-limit-tokens: 100 | x-ratelimit-remaining-tokens: {left} | x-ratelimit-reset-tokens: {reset}s"
    )
}

#[tokio::test(start_paused = true)]
async fn neither_a_stated_wait_nor_a_window_is_cut_short_as_if_it_refilled() {
    let bucket = [(99, 1), (98, 2), (80, 20)].map(|(left, reset)| tokens(left, reset));
    let window = [(99, 1), (98, 60), (80, 58)].map(|(left, reset)| tokens(left, reset));
    for (reports, last) in [(bucket, "429 retry-after: 58 |"), (window, "200")] {
        let mut steps: Vec<_> = reports.iter().map(|report| format!("200 {report}")).collect();
        steps.extend([format!("{last} {}", tokens(0, 58)), "200".into()]);
        let script = Script::new(&steps.iter().map(String::as_str).collect::<Vec<_>>());
        let client = ThrottleLayer::new().layer(script.clone());
        for _ in &steps {
            send(&client, API).await.unwrap();
        }
        assert_eq!(script.gaps()[3], secs(58.0), "{last}");
    }
}

#[tokio::test(start_paused = true)]
async fn cheap_requests_do_not_overtake_a_costly_one() {
    let script = Script::new(&[&format!("200 {}", tokens(50, 10)), "200"]);
    let client = ThrottleLayer::new().layer(script.clone());
    send(&client, API).await.unwrap();
    for cost in [90, 1] {
        let mut request = get(&format!("{API}{cost}"));
        request.extensions_mut().insert(Cost::new(cost));
        tokio::spawn(client.clone().oneshot(request));
        sleep(secs(1.0)).await;
    }
    sleep(secs(20.0)).await;
    let order: Vec<_> = script.requests().iter().map(|head| head.uri.path().to_owned()).collect();
    assert_eq!(order, ["/", "/90", "/1"]);
}

#[tokio::test(start_paused = true)]
async fn no_quota_keeps_a_request_back_for_more_than_a_day() {
    let client = ThrottleLayer::new().layer(Script::new(&[&format!("200 {}", tokens(5, 300_000))]));
    send(&client, API).await.unwrap();
    let mut request = get(API);
    request.extensions_mut().insert(Cost::new(10));
    assert_eq!(client.oneshot(request).await.unwrap_err().retry_after(), Some(secs(86_400.0)));
}
