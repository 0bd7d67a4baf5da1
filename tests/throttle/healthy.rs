//! Requests to a healthy origin take no lock, and must be counted all the same.

use crate::support::{get, script::Script, secs};
use crate::{API, send, server, start};
use futures_util::future::join_all;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tokio::time::sleep;
use tower::{Layer, Service, ServiceExt};
use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer};

fn standard(throttle: &ThrottleLayer) -> StandardLayer {
    StandardLayer::new().retry(RetryLayer::new().max_retries(0)).throttle(throttle.clone())
}

#[tokio::test(start_paused = true)]
async fn they_are_in_flight_until_they_are_answered_or_dropped() {
    let throttle = ThrottleLayer::new();
    let mut client = standard(&throttle).layer(Script::new(&["200", "200", "404", "200"]));
    let in_flight = || throttle.state(API).unwrap().in_flight();
    let mut calls: Vec<_> = (0..6).map(|_| client.call(get(API))).collect();
    calls.remove(0).await.unwrap();
    assert_eq!(in_flight(), 5);
    calls.truncate(4);
    assert_eq!(in_flight(), 4);
    join_all(calls).await;
    assert_eq!(in_flight(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_first_rejection_finds_the_rate_that_a_throttle_alone_would() {
    for (count, gap) in [(20, 0.0), (75, 0.02), (330, 0.01), (40, 0.07)] {
        let script = || {
            let seen = Arc::new(AtomicU32::new(1));
            server(move |_| (if seen.fetch_add(1, Relaxed) < count { 200 } else { 429 }, "".into()))
        };
        let (alone, within) = (ThrottleLayer::new(), ThrottleLayer::new());
        let clients = (alone.layer(script()), standard(&within).layer(script()));
        join_all((0..count).map(async |number| {
            sleep(secs(gap) * number).await;
            tokio::try_join!(send(&clients.0, API), send(&clients.1, API)).unwrap();
        }))
        .await;
        let [alone, within] = [alone, within].map(|it| it.state(API).unwrap().rate().unwrap());
        assert!(alone > 10.0);
        assert_eq!(alone, within, "{count} requests, {gap} s apart");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_stops_the_very_next_one() {
    let script = Script::new(&["200", "200", "429 retry-after: 7", "200"]);
    let client = standard(&ThrottleLayer::new()).layer(script.clone());
    for _ in 0..4 {
        send(&client, API).await.unwrap();
    }
    assert_eq!(script.gaps(), [0.0, 0.0, 7.0].map(secs));
}

#[tokio::test(start_paused = true)]
async fn throttles_that_take_turns_on_a_thread_keep_their_own_state() {
    let throttles: Vec<_> = (0..30).map(|_| ThrottleLayer::new()).collect();
    for _ in 0..2 {
        for throttle in &throttles {
            start(&standard(throttle).layer(Script::new(&["hang"])), API).await;
        }
    }
    assert!(throttles.iter().all(|throttle| throttle.state(API).unwrap().in_flight() == 2));
}

#[test]
fn threads_lose_no_count_while_the_state_is_read() {
    let throttle = ThrottleLayer::new();
    let client = standard(&throttle).layer(server(|_| (200, String::new())));
    let sender = || {
        crate::support::paused_runtime().block_on(async {
            for _ in 0..500 {
                join_all((0..4).map(|_| client.clone().oneshot(get(API)))).await;
                assert!(throttle.state(API).unwrap().in_flight() <= 3 * 4);
            }
        })
    };
    std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(sender))));
    assert_eq!(throttle.state(API).unwrap().in_flight(), 0);
}
