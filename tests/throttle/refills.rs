//! Quotas that refill, that belong to one resource, or that count a declared cost.

use crate::support::{get, secs};
use crate::{API, send, server};
use futures_util::{StreamExt, stream};
use std::cell::Cell;
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http_retry::{ThrottleLayer, throttle::Cost};

#[tokio::test(start_paused = true)]
async fn a_bucket_is_used_as_it_refills() {
    const FULL: f64 = 6000.0;
    const PER_SECOND: f64 = 100.0;
    // Unequal costs can only be known if they are declared.
    for (costs, is_declared) in [([50, 50, 50], false), ([10, 20, 900], true)] {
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
            (if had >= cost { 200 } else { 429 }, headers)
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
