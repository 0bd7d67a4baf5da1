//! The counts of requests that wait and that are in flight.

use crate::support::{get, paused_runtime, script::Script, secs};
use crate::{API, server, start};
use futures_util::future::join_all;
use tokio::time::sleep;
use tower::{Layer, ServiceExt};
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::{StandardLayer, ThrottleLayer};

/// Those that wait, and those in flight.
fn counts(layer: &StandardLayer) -> (usize, usize) {
    let [origin] = &layer.snapshot()[..] else { panic!("{:?}", layer.snapshot()) };
    (origin.queued(), origin.in_flight())
}

#[tokio::test(start_paused = true)]
async fn a_request_is_in_flight_until_it_is_answered_or_dropped() {
    let layer = StandardLayer::new();
    let client = layer.layer(Script::new(&["hang", "404 x-takes: 1", "200 x-takes: 3"]));
    let tasks = [start(&client, API).await, start(&client, API).await, start(&client, API).await];
    assert_eq!(counts(&layer), (0, 3));
    tasks[0].abort();
    sleep(secs(2.0)).await;
    assert_eq!(counts(&layer), (0, 1));
    join_all(tasks).await;
    assert_eq!(counts(&layer), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn callers_who_wait_out_an_outage_or_a_hold_are_counted_until_they_leave() {
    for (trouble, is_outage) in [("refused", true), ("503", true), ("429 retry-after: 100", false)]
    {
        let layer = StandardLayer::new();
        let client = layer.layer(Script::new(&[trouble]));
        let mut tasks = Vec::new();
        // The one that is told to wait sleeps in the retry layer.
        for _ in 0..40 + usize::from(!is_outage) {
            tasks.push(start(&client, API).await);
        }
        sleep(secs(30.0)).await;
        // The latest probes may be asleep in the retry layer.
        assert!(matches!(counts(&layer), (37..=40, 0)), "{trouble}: {:?}", counts(&layer));
        assert_eq!(layer.snapshot()[0].circuit() != CircuitState::Closed, is_outage, "{trouble}");
        tasks.drain(10..25).for_each(|task| task.abort());
        sleep(secs(1.0)).await;
        assert!(matches!(counts(&layer), (22..=25, 0)), "{trouble}: {:?}", counts(&layer));
        join_all(tasks).await;
        assert_eq!(counts(&layer), (0, 0), "{trouble}");
    }
}

#[test]
fn threads_lose_no_count_while_the_state_is_read() {
    let throttle = ThrottleLayer::new();
    let layer = StandardLayer::new().throttle(throttle.clone());
    let client = layer.layer(server(|_| (200, String::new())));
    let sender = || {
        paused_runtime().block_on(async {
            for _ in 0..500 {
                join_all((0..4).map(|_| client.clone().oneshot(get(API)))).await;
                assert!(throttle.state(API).unwrap().in_flight() <= 3 * 4);
            }
        })
    };
    std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(sender))));
    assert_eq!(counts(&layer), (0, 0));
}
