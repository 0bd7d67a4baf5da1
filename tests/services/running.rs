//! A stack that is in use: new settings, a shutdown, and streams that are open.

use crate::hosts::{A, Hosts, both, is_ok, paced};
use crate::support::{get, post, script::Script, secs};
use futures_util::future::join_all;
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::ErrorClass::{MaybeProcessed, NeverSent};
use tower_http_retry::retry::{RetryOverride, Stop};
use tower_http_retry::{BreakerLayer, ErrorKind, RetryLayer, StandardLayer, ThrottleLayer};

fn rate(requests: u32) -> ThrottleLayer {
    ThrottleLayer::new().rate(requests, secs(1.0)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_applies_to_the_backlog_and_to_new_requests_together() {
    for (new, expected) in [(5, 49..=51), (20, 199..=201)] {
        let (layer, script) = (StandardLayer::new().throttle(rate(10)), Script::new(&["200"]));
        let old = layer.layer(script.clone());
        let backlog = tokio::spawn(join_all((0..300).map(|_| old.clone().oneshot(get(A)))));
        sleep(secs(2.0)).await;
        let anew = layer.throttle(rate(new)).reconfigure().layer(script.clone());
        let (more, before) = ((0..50).map(|_| anew.clone().oneshot(get(A))), script.count());
        let more = tokio::spawn(join_all(more));
        sleep(secs(10.0)).await;
        assert!(expected.contains(&(script.count() - before)), "{}", script.count() - before);
        assert!(backlog.await.unwrap().iter().chain(&more.await.unwrap()).all(is_ok));
    }
}

#[tokio::test(start_paused = true)]
async fn a_setter_keeps_a_clone_with_its_state() {
    let (throttle, script) = (rate(10), Script::new(&["429 retry-after: 60", "200"]));
    throttle.layer(script.clone()).oneshot(get(A)).await.unwrap();
    let changed = throttle.clone().max_queue(5).layer(script.clone());
    changed.oneshot(get(A)).await.unwrap();
    assert!(script.gaps()[0] >= secs(60.0));
}

#[tokio::test(start_paused = true)]
async fn new_settings_reach_a_running_service_which_keeps_what_it_knows() {
    let hosts = Hosts::new(&["429 retry-after: 60"], &["503"]);
    let layer = StandardLayer::new().retry(RetryLayer::new().max_retries(0));
    let client = layer.layer(hosts.clone());
    client.clone().oneshot(get(A)).await.unwrap();

    let layer = layer.retry(RetryLayer::new().max_retries(1)).failover(both());
    let layer = layer.throttle(rate(100)).breaker(BreakerLayer::new()).reconfigure();
    assert_eq!(layer.snapshot()[0].hold(), Some(secs(60.0)));
    let start = Instant::now();
    let mut request = get(A);
    request.extensions_mut().insert(RetryOverride::new().deadline(secs(30.0)));
    assert_eq!(client.oneshot(request).await.unwrap().status(), 503);
    assert!(hosts.counts() == (1, 2) && start.elapsed() < secs(1.0), "{:?}", hosts.counts());
}

#[tokio::test(start_paused = true)]
async fn closing_ends_all_that_wait_and_says_whether_each_was_sent() {
    let layer = StandardLayer::new().throttle(ThrottleLayer::new().rate(1, secs(4.0)).unwrap());
    let script = Script::new(&["503 retry-after: 60", "200 x-takes: 5"]);
    let (client, start) = (layer.layer(script.clone()), Instant::now());
    let requests = [get(A), post(A), post(A)].map(|request| {
        let response = client.clone().oneshot(request);
        async move { (response.await, start.elapsed()) }
    });
    let all = tokio::spawn(join_all(requests));
    sleep(secs(6.0)).await;
    layer.close();

    let [sleeping, in_flight, queued] = all.await.unwrap().try_into().unwrap();
    assert!(is_ok(&in_flight.0) && in_flight.1 == secs(9.0));
    assert_eq!([sleeping.1, queued.1], [secs(6.0); 2]);
    let late = client.oneshot(get(A)).await;
    for (result, class) in [(sleeping.0, MaybeProcessed), (queued.0, NeverSent), (late, NeverSent)]
    {
        let error = result.unwrap_err();
        let found = (error.kind(), error.class(), error.history().unwrap().stop());
        assert_eq!(found, (ErrorKind::ShutDown, class, Stop::ShutDown));
    }
    assert_eq!(script.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn closing_ends_a_queue_under_failover_and_asks_no_other_endpoint() {
    let (layer, hosts) =
        (StandardLayer::new().throttle(rate(1)).failover(both()), Hosts::new(&["200"], &["200"]));
    let client = layer.layer(hosts.clone());
    let all = tokio::spawn(join_all((0..20).map(|_| client.clone().oneshot(post(A)))));
    sleep(secs(0.5)).await;
    layer.close();
    let errors = Vec::from_iter(all.await.unwrap().into_iter().filter_map(Result::err));
    assert!(errors.iter().all(|it| it.kind() == ErrorKind::ShutDown && it.class() == NeverSent));
    assert_eq!((errors.len(), hosts.counts()), (18, (1, 1)));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_may_not_be_retried_does_not_wait_for_a_circuit() {
    let layer = StandardLayer::new().breaker(BreakerLayer::new().failure_threshold(1).unwrap());
    let (client, start) = (layer.layer(Script::new(&["refused"])), Instant::now());
    for (own, kind) in [
        (RetryOverride::off(), ErrorKind::ConnectionRefused),
        (RetryOverride::off(), ErrorKind::CircuitOpen),
        (RetryOverride::new().max_retries(0), ErrorKind::CircuitOpen),
        (RetryOverride::new().max_outage_wait(secs(0.0)), ErrorKind::CircuitOpen),
    ] {
        let mut request = get(A);
        request.extensions_mut().insert(own);
        assert_eq!(client.clone().oneshot(request).await.unwrap_err().kind(), kind);
    }
    assert_eq!(start.elapsed(), secs(0.0));
}

#[tokio::test(start_paused = true)]
async fn a_stream_keeps_its_place_until_it_ends_or_is_dropped() {
    let script = Script::new(&["200 content-type: text/event-stream"]);
    let layer = StandardLayer::new().throttle(ThrottleLayer::new().max_concurrency(4).unwrap());
    let client = layer.layer(script.clone());
    let read = async |number| {
        let mut body = client.clone().oneshot(get(A)).await.unwrap().into_body();
        sleep(secs(10.0)).await;
        if number % 2 == 0 {
            return None;
        }
        while body.frame().await.is_some() {}
        Some(body)
    };
    let _kept = paced(100, 0.0, read).await;
    let times = script.times();
    assert!(times.windows(5).all(|five| five[4] - five[0] == secs(10.0)), "{:?}", script.gaps());
    assert_eq!(layer.snapshot()[0].in_flight(), 0);
}
