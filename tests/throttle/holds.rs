//! What happens when a response asks for a wait.

use crate::support::{get, script::Script, secs};
use crate::{API, send, start};
use futures_util::{StreamExt, future::join_all, stream};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::ThrottleLayer;
use tower_http_retry::classify::ErrorClass;

#[tokio::test(start_paused = true)]
async fn an_origin_that_never_pushed_back_is_not_delayed() {
    let script = Script::new(&["200", "404", "500", "403", "202 retry-after: 60", "reset", "200"]);
    let client = ThrottleLayer::new().layer(script.clone());
    join_all((0..1000).map(|_| send(&client, API))).await;
    assert_eq!(script.gaps(), [Duration::ZERO; 999]);
}

#[tokio::test(start_paused = true)]
async fn a_hold_stops_every_clone_and_then_releases_in_order_at_a_pace() {
    for asks in [
        "429 retry-after: 5",
        "503 retry-after: 5",
        "403 retry-after: 5",
        "200 ratelimit: \"a\";r=0;t=5",
    ] {
        let throttle = ThrottleLayer::new().hold_whole_origin(true);
        let script = Script::new(&[asks, "200"]);
        send(&throttle.layer(script.clone()), API).await.unwrap();
        let mut tasks = Vec::new();
        for number in 0..20 {
            tasks.push(
                start(&throttle.clone().layer(script.clone()), &format!("{API}{number}")).await,
            );
        }
        assert_eq!(throttle.state(API).unwrap().queued(), 20);
        join_all(tasks).await;

        let gaps = script.gaps();
        assert_eq!(gaps[0], secs(5.0), "{asks}");
        assert!(gaps[1..].iter().all(|gap| *gap >= secs(0.01)), "{asks}: {gaps:?}");
        let order: Vec<usize> = script.requests()[1..]
            .iter()
            .map(|head| head.uri.path()[1..].parse().unwrap())
            .collect();
        assert!(order.is_sorted(), "{asks}: {order:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_release_is_paced_however_far_the_rate_once_grew() {
    let script = Script::new(
        &[vec!["503 retry-after: 1"], vec!["200"; 2000], vec!["503 retry-after: 5", "200"]]
            .concat(),
    );
    let client = ThrottleLayer::new().layer(script.clone());
    join_all((0..2001).map(|_| send(&client, API))).await;
    sleep(secs(600.0)).await;
    join_all((0..11).map(|_| send(&client, API))).await;
    assert!(script.gaps()[2001..].iter().all(|gap| *gap >= secs(0.01)));
}

#[tokio::test(start_paused = true)]
async fn a_whole_origin_is_held_in_any_spelling_and_no_other() {
    for (url, is_held) in [
        ("https://API.test:443/other?page=2", true),
        ("https://user:secret@api.test./", true),
        ("http://api.test/", false),
        ("https://api.test:8443/", false),
        ("https://www.api.test/", false),
        ("https://[::1]:443/", false),
    ] {
        let script = Script::new(&["429 retry-after: 5", "200"]);
        let client = ThrottleLayer::new().hold_whole_origin(true).layer(script.clone());
        send(&client, API).await.unwrap();
        send(&client, url).await.unwrap();
        assert_eq!(script.gaps(), [secs(if is_held { 5.0 } else { 0.0 })], "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_stands_covers_the_whole_origin_once_that_is_set() {
    let (throttle, script) = (ThrottleLayer::new(), Script::new(&["429 retry-after: 5", "200"]));
    send(&throttle.layer(script.clone()), API).await.unwrap();
    let client = throttle.hold_whole_origin(true).layer(script.clone());
    send(&client, "https://api.test/other").await.unwrap();
    assert_eq!(script.gaps(), [secs(5.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_queued_request_holds_no_capacity_that_another_origin_needs() {
    let script = Script::new(&["429 retry-after: 5", "200"]);
    let client = ServiceBuilder::new()
        .layer(ThrottleLayer::new())
        .concurrency_limit(1)
        .service(script.clone());
    send(&client, API).await.unwrap();
    let held = start(&client, API).await;
    send(&client, "https://other.test/").await.unwrap();
    held.await.unwrap().unwrap();
    assert_eq!(script.gaps(), [secs(0.0), secs(5.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_begins_while_the_inner_service_is_busy_still_counts() {
    let script = Script::new(&["429 retry-after: 1", "429 retry-after: 20", "200"]);
    let slow = tower::util::Then::new(script.clone(), |result| async {
        sleep(secs(3.0)).await;
        result
    });
    let client =
        ServiceBuilder::new().layer(ThrottleLayer::new()).concurrency_limit(1).service(slow);
    send(&client, API).await.unwrap();
    join_all([start(&client, API).await, start(&client, API).await]).await;
    assert_eq!(script.gaps(), [secs(4.0), secs(23.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_over_the_maximum_fails_queued_and_new_requests_with_the_time() {
    let script = Script::new(&["429 retry-after: 1", "429 retry-after: 3600", "200"]);
    let client = ThrottleLayer::new().layer(script.clone());
    let begun = Instant::now();
    let mut results = join_all((0..5).map(|_| send(&client, API))).await;
    results.push(send(&client, API).await);
    assert_eq!((script.count(), begun.elapsed()), (2, secs(1.0)));
    for error in results.drain(2..).map(Result::unwrap_err) {
        assert!(error.is_throttled());
        assert_eq!(
            (error.class(), error.retry_after()),
            (ErrorClass::NeverSent, Some(secs(3600.0)))
        );
        assert_eq!(error.to_string(), "the server asked for no requests for another 3600s");
    }
    sleep(secs(3500.0)).await;
    assert_eq!(send(&client, API).await.unwrap(), 200);
    assert_eq!(script.gaps()[1], secs(3600.0));
}

#[tokio::test(start_paused = true)]
async fn no_hold_outlasts_a_day() {
    for asks in [
        "429 retry-after: 88888888888888888888888",
        "200 x-ratelimit-remaining: 0 | x-ratelimit-reset: 99999999999",
    ] {
        let throttle = ThrottleLayer::new();
        let client = throttle.layer(Script::new(&[asks, "200"]));
        send(&client, API).await.unwrap();
        assert_eq!(throttle.state(API).unwrap().hold(), Some(secs(86_400.0)));
        sleep(secs(86_400.0)).await;
        assert_eq!(send(&client, API).await.unwrap(), 200);
    }
}

#[tokio::test(start_paused = true)]
async fn clearing_an_origin_releases_its_queue() {
    let (throttle, script) = (ThrottleLayer::new(), Script::new(&["429 retry-after: 100", "200"]));
    let client = throttle.layer(script.clone());
    send(&client, API).await.unwrap();
    let queued = start(&client, API).await;
    assert!(throttle.state("https://API.test/any").unwrap().hold().is_some());
    throttle.clear(API);
    queued.await.unwrap().unwrap();
    let state = throttle.state(API).unwrap();
    assert_eq!((state.hold(), state.rate(), state.in_flight()), (None, None, 0));
    assert_eq!(script.gaps(), [Duration::ZERO]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_waiter_frees_its_place() {
    let (throttle, script) =
        (ThrottleLayer::new().max_queue(2), Script::new(&["429 retry-after: 5", "200"]));
    let client = throttle.layer(script.clone());
    send(&client, API).await.unwrap();
    let (front, behind) = (start(&client, API).await, start(&client, API).await);
    let refused = client.clone().oneshot(get(API)).await.unwrap_err();
    assert!(
        refused.is_throttled() && refused.to_string().contains("queue for this origin is full")
    );

    front.abort();
    assert!(front.await.is_err());
    assert_eq!(throttle.state(API).unwrap().queued(), 1);
    behind.await.unwrap().unwrap();
    assert_eq!(script.gaps(), [secs(5.0)]);
}

#[tokio::test(start_paused = true)]
async fn eviction_never_forgets_a_live_hold() {
    let throttle = ThrottleLayer::new().max_origins(4).unwrap();
    let (limited, healthy) = (
        throttle.layer(Script::new(&["429 retry-after: 60"])),
        throttle.layer(Script::new(&["200"])),
    );
    send(&limited, API).await.unwrap();
    for number in 0..1000 {
        send(&healthy, &format!("https://{number}.test/")).await.unwrap();
    }
    assert_eq!(throttle.state(API).unwrap().hold(), Some(secs(60.0)));
    assert!(
        (0..1000).filter_map(|number| throttle.state(&format!("https://{number}.test/"))).count()
            <= 3
    );
}

#[tokio::test(start_paused = true)]
async fn more_origins_on_hold_than_the_table_has_room_for_keep_no_healthy_one_out() {
    let throttle = ThrottleLayer::new().max_origins(500).unwrap();
    let limited = throttle.layer(Script::new(&["429 retry-after: 7200"]));
    let url = |number| format!("https://{number}.test/");
    for number in 0..2000 {
        assert_eq!(send(&limited, &url(number)).await.unwrap(), 429);
    }
    let healthy = throttle.layer(Script::new(&["200"]));
    assert_eq!(send(&healthy, API).await.unwrap(), 200);
    for number in 0..2000 {
        assert!(send(&healthy, &url(number)).await.unwrap_err().is_throttled());
    }
}

#[tokio::test(start_paused = true)]
async fn the_order_holds_as_waiters_leave_from_anywhere_and_others_join() {
    let script = Script::new(&["429 retry-after: 5", "200"]);
    let client = ThrottleLayer::new().hold_whole_origin(true).layer(script.clone());
    send(&client, API).await.unwrap();
    let mut tasks = Vec::new();
    for number in 0..10 {
        tasks.push(start(&client, &format!("{API}{number}")).await);
        if number == 5 {
            [0, 2, 3, 5].into_iter().for_each(|number| tasks[number].abort());
        }
    }
    join_all(tasks).await;
    let order: String = script.requests()[1..].iter().map(|head| &head.uri.path()[1..]).collect();
    assert_eq!(order, "146789");
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_nobody_polls_does_not_block_the_queue() {
    for throttle in [ThrottleLayer::new(), ThrottleLayer::new().max_concurrency(1).unwrap()] {
        let client = throttle.layer(Script::new(&["429 retry-after: 1", "200"]));
        // While the loop's body runs, the stream's other requests are set aside in the queue.
        let mut pages = stream::iter(0..8).map(|_| send(&client, API)).buffer_unordered(4);
        let job = async {
            while let Some(page) = pages.next().await {
                page.unwrap();
                send(&client, API).await.unwrap();
            }
        };
        assert!(tokio::time::timeout(secs(30.0), job).await.is_ok());
    }
}
