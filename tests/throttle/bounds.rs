//! Every wait ends.

use crate::support::{script::Script, secs};
use crate::{API, send, server, with_token};
use futures_util::{FutureExt, StreamExt, future::join_all, stream};
use tokio::time::{Instant, timeout};
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::{StandardLayer, ThrottleLayer};

#[tokio::test(start_paused = true)]
async fn a_loop_that_sets_its_streams_requests_aside_goes_on() {
    let quota = "x-ratelimit-limit: 2 | x-ratelimit-remaining: 1 | x-ratelimit-reset: 1";
    let known_rate = ThrottleLayer::new().rate(50, secs(1.0)).unwrap();
    for (throttle, headers, bound) in [(ThrottleLayer::new(), quota, 30.0), (known_rate, "", 3.0)] {
        let layer = StandardLayer::new().throttle(throttle);
        let client = layer.layer(server(move |_| (200, headers.into())));
        let mut pages = stream::iter(0..8).map(|_| send(&client, API)).buffered(3);
        let job = async {
            while let Some(page) = pages.next().await {
                page.unwrap();
                send(&client, API).await.unwrap();
            }
        };
        // Others' answers must not pass for signs of the requests that were set aside.
        let other_traffic = async {
            loop {
                client.clone().oneshot(with_token("other", "")).await.unwrap();
                tokio::time::sleep(secs(1.0)).await;
            }
        };
        tokio::select! {
            result = timeout(secs(bound), job) => assert!(result.is_ok(), "{headers}"),
            () = other_traffic => {}
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_left_unpolled_at_an_inner_limit_does_not_block_its_origin() {
    let throttle = ThrottleLayer::new().rate(100, secs(1.0)).unwrap();
    let client = ServiceBuilder::new()
        .layer(throttle)
        .concurrency_limit(2)
        .service(server(|_| (200, String::new())));
    let mut set_aside: Vec<_> = (0..3).map(|_| Box::pin(send(&client, API))).collect();
    for request in &mut set_aside {
        assert!(request.now_or_never().is_none());
        tokio::time::sleep(secs(0.01)).await;
    }
    // The third now waits at the limit, and keeps the slot that it is given.
    let _unpolled = set_aside.pop();
    join_all(set_aside).await;
    assert_eq!(timeout(secs(5.0), send(&client, API)).await.unwrap().unwrap(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_never_comes_leaves_the_runtime_idle() {
    let century = secs(100.0 * 365.0 * 86_400.0);
    let throttle = ThrottleLayer::new().rate(1, 2 * century).unwrap();
    let client = throttle.layer(server(|_| (200, String::new())));
    send(&client, API).await.unwrap();
    assert!(timeout(century, send(&client, API)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn callers_hear_within_minutes_of_an_origin_that_only_ever_asks_for_a_wait() {
    for step in ["503 retry-after: 30", "429 retry-after: 30", "503"] {
        let (client, start) = (StandardLayer::new().layer(Script::new(&[step])), Instant::now());
        let results = join_all((0..500).map(|_| send(&client, API))).await;
        assert!(results.iter().all(|result| !matches!(result, Ok(200))));
        assert!(start.elapsed() < secs(600.0), "{step}: {:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_window_that_names_no_wait_is_waited_out() {
    let (start, used) = (Instant::now(), std::cell::Cell::new((0, 0)));
    let client = StandardLayer::new().layer(server(|_| {
        let minute = start.elapsed().as_secs() / 60;
        used.set((minute, if used.get().0 == minute { used.get().1 + 1 } else { 1 }));
        (if used.get().1 > 40 { 429 } else { 200 }, String::new())
    }));
    for _ in 0..130 {
        assert_eq!(send(&client, API).await.unwrap(), 200);
    }
}
