//! Totals, the window, the interrupt and lanes, in memory.

use crate::site::{A, B, counts, flag, succeed, through, uri};
use crate::support::{get, script::Script, secs, server::reply};
use futures_util::FutureExt;
use http::StatusCode;
use std::time::Duration;
use tokio::time::advance;
use tower::{Layer, ServiceExt};
use tower_http_retry::block::{BlockLayer, Counters, Lane};

#[tokio::test]
async fn totals_are_by_status_and_lane_per_origin_and_overall() {
    let counters = Counters::new();
    let layer = BlockLayer::new().counters(counters.clone()).lane(Lane::new("direct"));
    let client = layer.layer(Script::new(&["429", "429", "403", "200"]));
    for (url, lane) in
        [("https://u:pw@A.test:443/?q", None), (A, Some("browser")), (B, None), (B, None)]
    {
        let mut request = get(url);
        if let Some(lane) = lane {
            request.extensions_mut().insert(Lane::new(lane));
        }
        let _ = client.clone().oneshot(request).await;
    }
    let snapshot = counters.snapshot();
    let (overall, limited) = (snapshot.overall(), StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(
        (overall.total(), overall.with_status(limited), overall.in_lane(&Lane::new("direct"))),
        (3, 2, 2)
    );
    assert_eq!(snapshot.origins().map(|(name, _)| name).collect::<Vec<_>>(), [A, B]);
    let of_a: Vec<_> = snapshot.origin(&uri(A)).unwrap().totals().collect();
    assert_eq!(of_a, [(limited, "browser", 1), (limited, "direct", 1)]);
}

#[tokio::test(start_paused = true)]
async fn each_flag_is_recent_for_300_seconds_or_for_its_retry_after() {
    let counters = Counters::new();
    let layer = BlockLayer::new().counters(counters.clone());
    for wait in ["", "0", "10", "400", "99999999999999999999999"] {
        through(&layer, reply(429, &format!("retry-after: {wait}"), "")).await.unwrap_err();
    }
    for (seconds, recent) in [(9, 5), (1, 4), (289, 4), (1, 2), (100, 1), (86_000, 0)] {
        advance(Duration::from_secs(seconds)).await;
        assert_eq!(counts(&counters), (5, recent));
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_clears_its_own_origin_and_the_overall_count() {
    let counters = Counters::new();
    [A, A, B].into_iter().for_each(|origin| flag(&counters, origin));
    succeed(&counters, B);
    let recent = |origin| counters.snapshot().origin(&uri(origin)).unwrap().recent();
    assert_eq!((recent(A), recent(B), counts(&counters)), (2, 0, (3, 0)));
}

#[tokio::test]
async fn redirects_and_errors_are_no_success() {
    let counters = Counters::new();
    let layer = BlockLayer::new().counters(counters.clone());
    for (status, recent) in [(429, 1), (302, 1), (404, 1), (500, 1), (200, 0), (429, 1), (304, 0)] {
        let _ = through(&layer, reply(status, "", "")).await;
        assert_eq!(counts(&counters).1, recent, "after {status}");
    }
}

#[tokio::test(start_paused = true)]
async fn there_is_no_interrupt_by_default() {
    let counters = Counters::new();
    (0..1000).for_each(|_| flag(&counters, A));
    assert_eq!(counters.interrupted().now_or_never(), None);
}

#[tokio::test(start_paused = true)]
async fn the_overall_threshold_wakes_a_waiting_task_and_stands() {
    let counters = Counters::builder().window(secs(60.0)).unwrap();
    let counters = counters.interrupt_overall(2).unwrap().build();
    let waiting = counters.clone();
    let waiting = tokio::spawn(async move { waiting.interrupted().await });
    flag(&counters, A);
    advance(secs(60.0)).await;
    flag(&counters, A);
    succeed(&counters, B);
    flag(&counters, A);
    advance(secs(1.0)).await;
    assert!(!waiting.is_finished());

    flag(&counters, B);
    succeed(&counters, B);
    let interrupt = waiting.await.unwrap();
    assert_eq!((interrupt.origin(), interrupt.count()), (None, 2));
    assert_eq!(counters.interrupted().now_or_never(), Some(interrupt));
}

#[tokio::test(start_paused = true)]
async fn each_origin_raises_its_own_interrupt() {
    let counters = Counters::builder().interrupt_per_origin(2).unwrap().build();
    [A, B].into_iter().for_each(|origin| flag(&counters, origin));
    succeed(&counters, "https://c.test");
    assert_eq!(counters.interrupted().now_or_never(), None);

    [B, B, A].into_iter().for_each(|origin| flag(&counters, origin));
    for origin in [B, A] {
        let interrupt = counters.interrupted().now_or_never().unwrap();
        assert_eq!(interrupt.origin(), Some(origin));
        counters.dismiss(&interrupt);
    }
    assert_eq!(counters.interrupted().now_or_never(), None);
}

#[tokio::test(start_paused = true)]
async fn a_lane_is_suspended_alone_until_the_window_ends() {
    let (direct, browser) = (Lane::new("direct"), Lane::new("browser"));
    let counters = Counters::builder().suspend_lane(&direct, 2).unwrap().build();
    let site = Script::new(&["429", "200", "429", "200"]);
    let fetch = |lane: &Lane| {
        let layer = BlockLayer::new().counters(counters.clone()).lane(lane.clone());
        layer.layer(site.clone()).oneshot(get(A))
    };
    assert!(fetch(&direct).await.unwrap_err().is_blocked());
    fetch(&browser).await.unwrap();
    assert!(fetch(&direct).await.unwrap_err().is_blocked());

    advance(secs(100.0)).await;
    let error = fetch(&direct).await.unwrap_err();
    assert_eq!((error.is_throttled(), error.retry_after()), (true, Some(secs(200.0))));
    assert_eq!(site.count(), 3);
    fetch(&browser).await.unwrap();
    assert_eq!(counters.interrupted().now_or_never(), None);

    advance(secs(200.0)).await;
    fetch(&direct).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn origins_and_lanes_are_bounded_and_nothing_goes_uncounted() {
    let counters = Counters::builder().interrupt_per_origin(2).unwrap().build();
    for n in 0..20_100 {
        let (site, lane) = (uri(&format!("http://{n}.test")), Lane::new(&format!("lane {n}")));
        counters.record_flagged(&site, &lane, StatusCode::FORBIDDEN, None);
        if n >= 4_200 {
            counters.record_success(&site, &lane);
        }
    }
    let snapshot = counters.snapshot();
    assert_eq!((snapshot.overall().total(), snapshot.overall().totals().count()), (20_100, 65));
    assert_eq!(snapshot.origins().count(), 20_001);
    assert_eq!(
        snapshot.origins().last().map(|(name, all)| (name, all.total())),
        Some(("other", 100))
    );
    assert!(snapshot.origins().filter(|(_, tally)| tally.recent() > 0).count() <= 4_096);

    [A, A].into_iter().for_each(|origin| flag(&counters, origin));
    assert_eq!(counters.interrupted().now_or_never().unwrap().origin(), Some(A));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let builder = Counters::builder;
    assert_eq!(builder().window(Duration::ZERO).unwrap_err().setting(), "window");
    assert_eq!(builder().window(Duration::MAX).unwrap_err().setting(), "window");
    assert_eq!(builder().interrupt_overall(0).unwrap_err().setting(), "threshold");
    assert!(builder().interrupt_per_origin(1001).unwrap_err().to_string().contains("1 to 1000"));
}

#[tokio::test(start_paused = true)]
async fn beyond_4096_origins_the_window_that_ends_first_makes_room() {
    let counters = Counters::new();
    let origin = |number: u32| format!("https://{number}.test");
    let flag_for = |number, seconds: u32| {
        let (uri, wait) = (uri(&origin(number)), Some(secs(seconds.into())));
        counters.record_flagged(&uri, &Lane::default(), StatusCode::FORBIDDEN, wait);
    };
    (0..4096).for_each(|number| flag_for(number, 100 + number));
    flag_for(0, 9000);
    succeed(&counters, &origin(1));
    (4096..4099).for_each(|number| flag_for(number, 9000));
    let snapshot = counters.snapshot();
    let recent = |number| snapshot.origin(&uri(&origin(number))).unwrap().recent();
    assert_eq!([0, 1, 2, 3, 4, 4096, 4098].map(recent), [2, 0, 0, 0, 1, 1, 1]);
}
