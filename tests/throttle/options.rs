//! A known rate, a concurrency limit, a cautious start and keys.

use crate::support::{script::Script, secs};
use crate::{API, send, start};
use futures_util::future::join_all;
use std::time::Duration;
use tokio::time::sleep;
use tower::{Layer, ServiceExt};
use tower_http_retry::{BreakerLayer, ThrottleLayer};

#[tokio::test(start_paused = true)]
async fn a_known_rate_spaces_requests_evenly_and_saves_nothing_up() {
    let script = Script::new(&["200"]);
    let client = ThrottleLayer::new().rate(120, secs(60.0)).unwrap().layer(script.clone());
    send(&client, API).await.unwrap();
    sleep(secs(60.0)).await;
    join_all((0..5).map(|_| send(&client, API))).await;
    assert_eq!(script.gaps(), [60.0, 0.5, 0.5, 0.5, 0.5].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_lull_earns_a_burst_and_no_more_and_the_mean_stays_within_the_rate() {
    let script = Script::new(&["200"]);
    let throttle = ThrottleLayer::new().rate(2, secs(1.0)).unwrap().burst(3).unwrap();
    let client = throttle.layer(script.clone());
    for lull in [0.0, 60.0, 1.0] {
        sleep(secs(lull)).await;
        join_all((0..4).map(|_| send(&client, API))).await;
    }
    let gaps = [0.0, 0.0, 0.5, 60.0, 0.0, 0.0, 0.5, 1.0, 0.0, 0.5, 0.5];
    assert_eq!(script.gaps(), gaps.map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_rate_above_the_timers_resolution_is_reached() {
    let script = Script::new(&["200"]);
    let client = ThrottleLayer::new().rate(5000, secs(1.0)).unwrap().layer(script.clone());
    let tasks: Vec<_> =
        (0..5001).map(|_| tokio::spawn(client.clone().oneshot(crate::support::get(API)))).collect();
    join_all(tasks).await;
    assert_eq!(script.gaps().iter().sum::<Duration>(), secs(1.0));
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_limited_for_each_origin_and_a_dropped_request_frees_its_slot() {
    let (throttle, script) =
        (ThrottleLayer::new().max_concurrency(2).unwrap(), Script::new(&["hang"]));
    let client = throttle.layer(script.clone());
    let tasks = [start(&client, API).await, start(&client, API).await, start(&client, API).await];
    let _other = start(&client, "https://other.test/").await;
    let state = throttle.state(API).unwrap();
    assert_eq!((state.in_flight(), state.queued(), script.count()), (2, 1, 3));
    tasks[0].abort();
    sleep(secs(1.0)).await;
    assert_eq!(script.count(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_cautious_start_opens_gradually() {
    let script = Script::new(&["200"]);
    let client = ThrottleLayer::new().cautious_start(true).layer(script.clone());
    join_all((0..100).map(|_| send(&client, API))).await;
    let gaps = script.gaps();
    assert_eq!(gaps[0], secs(0.125));
    assert!(gaps[98] < secs(0.01), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cautious_start_believes_the_first_rejection() {
    let throttle = ThrottleLayer::new().cautious_start(true);
    let client = throttle.layer(Script::new(&[vec!["200"; 30], vec!["429", "200"]].concat()));
    let rate = || throttle.state(API).unwrap().rate().unwrap();
    join_all((0..30).map(|_| send(&client, API))).await;
    let before = rate();
    join_all((0..2).map(|_| send(&client, API))).await;
    assert!(rate() < before, "{} after {before}", rate());
}

#[tokio::test(start_paused = true)]
async fn a_cautious_start_takes_no_rate_from_a_spent_window_or_an_outage() {
    let spent = vec!["429 retry-after: 90"];
    let outage = [vec!["200"; 20], vec!["503"; 12]].concat();
    for trouble in [spent, outage] {
        let throttle = ThrottleLayer::new().cautious_start(true);
        let client = throttle.layer(Script::new(&[trouble.clone(), vec!["200"]].concat()));
        for _ in 0..trouble.len() + 200 {
            send(&client, API).await.unwrap();
        }
        let rate = throttle.state(API).unwrap().rate().unwrap();
        assert!(rate > 100.0, "{rate} after {trouble:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn state_can_be_kept_under_a_key_that_is_never_shown() {
    let throttle = ThrottleLayer::new().key(|request| request.uri.query().map(str::to_owned));
    let script = Script::new(&["429 retry-after: 5", "200"]);
    let client = throttle.layer(script.clone());
    for url in [
        "https://a.test/?secret",
        "https://a.test/?other",
        "https://a.test/",
        "https://b.test/?secret",
    ] {
        send(&client, url).await.unwrap();
    }
    assert_eq!(script.gaps(), [0.0, 0.0, 5.0].map(secs));
    assert!(throttle.state("secret").is_some());
    assert!(!format!("{throttle:?}").contains("secret"));
}

#[test]
fn bad_settings_are_refused_by_name() {
    let refusals = [
        ThrottleLayer::new().rate(0, secs(1.0)).unwrap_err(),
        ThrottleLayer::new().rate(1, Duration::ZERO).unwrap_err(),
        ThrottleLayer::new().burst(0).unwrap_err(),
        ThrottleLayer::new().max_concurrency(0).unwrap_err(),
        ThrottleLayer::new().max_origins(0).unwrap_err(),
        BreakerLayer::new().failure_threshold(0).unwrap_err(),
        BreakerLayer::new().open_intervals(secs(2.0), secs(1.0)).unwrap_err(),
    ];
    let names = [
        "rate",
        "rate",
        "burst",
        "max_concurrency",
        "max_origins",
        "failure_threshold",
        "open_intervals",
    ];
    assert_eq!(refusals.map(|error| error.setting()), names);
}
