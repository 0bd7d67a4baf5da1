//! When a hedge is sent, and which answer wins.

use crate::hosts::{A, B, Hosts, SharedStream, both, is_ok};
use crate::support::{get, post, request, secs, text};
use futures_util::future::join_all;
use http::Method;
use tokio::time::{Instant, sleep};
use tower::limit::ConcurrencyLimitLayer;
use tower::{Layer, ServiceExt};
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{HedgeLayer, PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer};

const SLOW: &str = "200 x-takes: 9";

fn after_a_second() -> HedgeLayer {
    HedgeLayer::new().delay(secs(1.0))
}

fn standard() -> StandardLayer {
    StandardLayer::new().hedge(after_a_second())
}

#[tokio::test(start_paused = true)]
async fn the_first_good_answer_wins_and_the_other_is_cancelled() {
    for (first, hedge, winner, time) in [
        (SLOW, "200", "reply 2", 1.0),
        ("200 x-takes: 2", "hang", "reply 1", 2.0),
        (SLOW, "503", "reply 1", 9.0),
        (SLOW, "reset", "reply 1", 9.0),
        (SLOW, "404", "reply 1", 9.0),
        ("503 x-takes: 2", "200 x-takes: 5", "reply 2", 6.0),
        ("404 x-takes: 2", "hang", "reply 1", 2.0),
        ("500 x-takes: 2", "503", "reply 1", 2.0),
        ("500 x-takes: 2", "429 retry-after: 7", "reply 2", 2.0),
    ] {
        let (hosts, start) = (Hosts::new(&[first, hedge], &[]), Instant::now());
        let mut race = after_a_second().layer(hosts.clone()).oneshot(get(A));
        let body = text((&mut race).await.unwrap().into_body()).await;
        assert_eq!((&*body, start.elapsed()), (winner, secs(time)), "{first}, {hedge}");
        assert_eq!((hosts.a.gaps(), hosts.open()), (vec![secs(1.0)], 0));
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_request_that_can_be_sent_twice_is_hedged() {
    let with = |mut request: http::Request<_>, own: RetryOverride| {
        request.extensions_mut().insert(own);
        request
    };
    for (retry, request, sends) in [
        (RetryLayer::new(), get(A), 2),
        (RetryLayer::new(), request(Method::PUT, A, "payload"), 1),
        (RetryLayer::new(), request(Method::DELETE, A, ""), 1),
        (RetryLayer::new(), post(A), 1),
        (RetryLayer::new(), with(post(A), RetryOverride::new().idempotent(true)), 2),
        (RetryLayer::new(), with(get(A), RetryOverride::off()), 1),
        (RetryLayer::new().methods(|_| false), get(A), 1),
    ] {
        let hosts = Hosts::new(&[SLOW], &[]);
        standard().retry(retry).layer(hosts.clone()).oneshot(request).await.unwrap();
        assert_eq!(hosts.a.count(), sends);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_hedged_only_from_a_whole_record() {
    let standard = || StandardLayer::new().hedge(after_a_second().writes(true));
    let hosts = Hosts::new(&[SLOW], &[]);
    standard().layer(hosts.clone()).oneshot(SharedStream::put(A)).await.unwrap();
    assert_eq!(hosts.bodies(), ["payload"]);
    for (limit, sends) in [(7, 2), (6, 1)] {
        let hosts = Hosts::new(&[SLOW], &[]);
        let client = standard().retry(RetryLayer::new().replay_bodies(limit)).layer(hosts.clone());
        client.oneshot(SharedStream::put(A)).await.unwrap();
        assert_eq!(hosts.bodies(), vec!["payload"; sends]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_enters_no_hold_and_no_queue() {
    let hosts = Hosts::new(&[SLOW, "429 retry-after: 3", "200"], &[]);
    let client = after_a_second().layer(hosts.clone());
    join_all([get(A), post(A)].map(|request| client.clone().oneshot(request))).await;
    assert_eq!(hosts.a.count(), 2);

    let hosts = Hosts::new(&[SLOW], &[]);
    let paced = standard().throttle(ThrottleLayer::new().rate(1, secs(3.0)).unwrap());
    paced.layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    let limited = (standard(), ConcurrencyLimitLayer::new(1));
    limited.layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    assert_eq!(hosts.a.count(), 2);

    // The hedge that was refused has not used the budget.
    paced.throttle(ThrottleLayer::new()).layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    assert_eq!(hosts.a.count(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_goes_to_another_endpoint_and_to_one_only() {
    for (a, b, expected) in [
        (&[SLOW][..], &["200"][..], (1, 1)),
        (&[SLOW], &["503"], (1, 1)),
        (&["503", "200"], &[SLOW], (2, 1)),
        (&["429 retry-after: 60"], &[SLOW, "200"], (1, 2)),
    ] {
        let hosts = Hosts::new(a, b);
        let response = standard().failover(both()).layer(hosts.clone()).oneshot(get(A)).await;
        assert_eq!((response.unwrap().status().as_u16(), hosts.counts()), (200, expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_slow_for_all_gets_five_percent_more_whatever_others_have_saved() {
    let hosts = Hosts::new(&[SLOW], &["200"]);
    let client = standard().layer(hosts.clone());
    for _ in 0..1000 {
        for result in join_all([A, B].map(|url| client.clone().oneshot(get(url)))).await {
            assert_eq!(result.unwrap().status(), 200);
        }
    }
    assert!((1050..=1051).contains(&hosts.a.count()), "{}", hosts.a.count());
}

#[tokio::test(start_paused = true)]
async fn the_delay_is_learned_and_follows_the_server() {
    let (quick, slower) = ("200 x-takes: 0.125", "200 x-takes: 0.5");
    let steps = [&[SLOW][..], &[quick; 99], &["hang"], &[slower; 1200], &["hang", "200"]].concat();
    let hosts = Hosts::new(&steps, &[]);
    let client = StandardLayer::new().hedge(HedgeLayer::new()).layer(hosts.clone());
    while hosts.a.count() < steps.len() {
        client.clone().oneshot(get(A)).await.unwrap();
        sleep(secs(1.0)).await;
    }
    let gaps = hosts.a.gaps();
    assert_eq!([gaps[0], gaps[100], gaps[steps.len() - 2]], [10.0, 0.125, 0.5].map(secs));
}

#[tokio::test(start_paused = true)]
async fn the_wait_that_a_hedge_met_binds_the_retry() {
    let hosts = Hosts::new(&["500 x-takes: 2", "429 retry-after: 30", "200"], &[]);
    let layer = StandardLayer::new().hedge(after_a_second().writes(true));
    layer.layer(hosts.clone()).oneshot(request(Method::PUT, A, "payload")).await.unwrap();
    assert!(hosts.a.gaps()[1] >= secs(30.0), "{:?}", hosts.a.gaps());
}

#[tokio::test(start_paused = true)]
async fn the_wait_that_a_hedge_met_at_another_endpoint_binds_only_there() {
    let hosts = || Hosts::new(&["500 x-takes: 2", "200"], &["429 retry-after: 3600"]);
    let (inside, alone) = (hosts(), hosts());
    assert!(is_ok(&standard().failover(both()).layer(inside.clone()).oneshot(get(A)).await));
    let own = (RetryLayer::new(), after_a_second(), both()).layer(alone.clone());
    assert!(is_ok(&own.oneshot(get(A)).await));
    assert_eq!([inside.counts(), alone.counts()], [(2, 1); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_has_not_left_is_not_late() {
    let slow_hook = PrepareLayer::new().hook(async |attempt| {
        sleep(secs(2.0)).await;
        Ok(attempt)
    });
    let hosts = Hosts::new(&[SLOW], &[]);
    standard().prepare(slow_hook).layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    assert_eq!(hosts.a.count(), 1);
}
