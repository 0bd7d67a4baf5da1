//! The circuit breaker.

use crate::support::{post, script::Script, secs};
use crate::{API, send, server, start};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::breaker::CircuitState::{Closed, HalfOpen, Open};
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::retry::Stop;
use tower_http_retry::{BreakerLayer, HedgeLayer, RetryLayer, StandardLayer};

fn hair_trigger() -> BreakerLayer {
    BreakerLayer::new().failure_threshold(1).unwrap()
}

#[tokio::test(start_paused = true)]
async fn ten_failures_in_a_row_open_one_origins_circuit() {
    let failures = ["500", "502", "503", "504", "refused", "reset", "503", "503", "503"];
    let script = Script::new(&[&failures[..], &["200"], &failures, &["503"]].concat());
    let breaker = BreakerLayer::new();
    let client = breaker.layer(script.clone());
    for _ in 0..20 {
        assert_eq!(breaker.state(API), Closed);
        let _ = send(&client, API).await;
    }
    let error = send(&client, API).await.unwrap_err();
    assert!(error.is_circuit_open());
    assert_eq!(
        (error.class(), error.retry_after(), script.count()),
        (ErrorClass::NeverSent, Some(secs(1.0)), 20)
    );
    assert_eq!(breaker.state("https://API.test:443/x"), Open);
    assert_eq!(send(&client, "https://other.test/").await.unwrap(), 503);
}

#[tokio::test(start_paused = true)]
async fn ten_failures_open_a_routes_circuit_while_another_route_works() {
    for status in [500, 503] {
        let client = BreakerLayer::new().layer(server(move |request| {
            (if request.uri().path().starts_with("/bad") { status } else { 200 }, String::new())
        }));
        for number in 0..10 {
            assert_eq!(send(&client, &format!("{API}good/{number}")).await.unwrap(), 200);
            assert_eq!(send(&client, &format!("{API}bad/{number}")).await.unwrap(), status);
        }
        assert!(send(&client, &format!("{API}bad/10")).await.unwrap_err().is_circuit_open());
        assert_eq!(send(&client, &format!("{API}good/10")).await.unwrap(), 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_429_or_the_requests_own_fault_is_no_outage() {
    for step in ["429", "429 retry-after: 1", "404", "501", "unknown"] {
        let breaker = hair_trigger();
        let _ = send(&breaker.layer(Script::new(&[step])), API).await;
        assert_eq!(breaker.state(API), Closed, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn intervals_double_up_to_fifteen_seconds_and_a_good_probe_closes() {
    let breaker = hair_trigger();
    let client = breaker.layer(Script::new(&[vec!["503"; 6], vec!["200", "503"]].concat()));
    for interval in [1.0, 2.0, 4.0, 8.0, 15.0, 15.0] {
        assert_eq!(send(&client, API).await.unwrap(), 503);
        assert_eq!(send(&client, API).await.unwrap_err().retry_after(), Some(secs(interval)));
        sleep(secs(interval)).await;
        assert_eq!(breaker.state(API), HalfOpen);
    }
    assert_eq!((send(&client, API).await.unwrap(), breaker.state(API)), (200, Closed));
    send(&client, API).await.unwrap();
    assert_eq!(send(&client, API).await.unwrap_err().retry_after(), Some(secs(1.0)));
}

#[tokio::test(start_paused = true)]
async fn one_probe_goes_at_a_time_and_a_lost_one_is_replaced() {
    let client = hair_trigger().layer(Script::new(&["503", "hang", "hang", "200"]));
    send(&client, API).await.unwrap();
    sleep(secs(1.0)).await;
    let dropped = start(&client, API).await;
    assert!(send(&client, API).await.unwrap_err().is_circuit_open());
    dropped.abort();
    assert!(dropped.await.is_err());

    let _hung = start(&client, API).await;
    assert!(send(&client, API).await.unwrap_err().is_circuit_open());
    sleep(secs(60.0)).await;
    assert_eq!(send(&client, API).await.unwrap(), 200);
}

#[tokio::test(start_paused = true)]
async fn retry_waits_for_a_refusal_even_with_a_post_or_gives_up_clearly() {
    for (interval, outcome) in [(10.0, Ok(200)), (200.0, Err(Stop::RetryAfterTooLong))] {
        let breaker = hair_trigger().open_intervals(secs(interval), secs(300.0)).unwrap();
        let script = Script::new(&["refused", "200"]);
        send(&breaker.layer(script.clone()), API).await.unwrap_err();
        let client =
            ServiceBuilder::new().layer(RetryLayer::new()).layer(breaker).service(script.clone());
        let result = client.oneshot(post(API)).await;
        assert_eq!(
            result
                .map(|response| response.status().as_u16())
                .map_err(|error| error.history().unwrap().stop()),
            outcome
        );
        assert!(script.gaps().iter().all(|gap| *gap >= secs(interval)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_not_amplified() {
    for step in ["503", "refused", "hang"] {
        for rate in [1, 20] {
            let script = Script::new(&[step]);
            let client = StandardLayer::new().layer(script.clone());
            let mut tasks = Vec::new();
            for _ in 0..60 * rate {
                tasks.push(start(&client, API).await);
                sleep(secs(1.0) / rate).await;
            }
            // The probes alone are up to two a second: a first attempt, and a retry.
            assert!(
                script.count() as f64 <= (1.1 * tasks.len() as f64).max(135.0),
                "{step}: {} of {}",
                script.count(),
                tasks.len()
            );
            assert!(join_all(tasks).await.into_iter().all(|task| task.is_ok()));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn broken_urls_fail_nothing_else() {
    let same = vec![format!("{API}items/broken-0"); 30];
    let distinct = (0..30).map(|id| format!("{API}items/broken-{id}")).collect();
    for broken in [same, distinct] {
        let client = StandardLayer::new().layer(server(|request| {
            (if request.uri().path().contains("broken") { 500 } else { 200 }, String::new())
        }));
        for url in &broken {
            assert!(!matches!(send(&client, url).await, Ok(200)));
        }
        let begun = Instant::now();
        for id in 0..30 {
            assert_eq!(send(&client, &format!("{API}items/{id}")).await.unwrap(), 200);
        }
        assert!(begun.elapsed() < secs(5.0));
    }
}

#[tokio::test(start_paused = true)]
async fn the_origin_is_used_within_twenty_seconds_of_its_return() {
    // The jitter is random, so the outages end at many points between two probes.
    for outage in (5..400).step_by(7).chain([3600]).map(|length| secs(length.into())) {
        let start = Instant::now();
        let origin =
            server(move |_| (if start.elapsed() < outage { 503 } else { 200 }, String::new()));
        let client = StandardLayer::new().layer(origin);
        while !matches!(send(&client, API).await, Ok(200)) {
            sleep(secs(0.5)).await;
        }
        assert!(start.elapsed() < outage + secs(20.0), "{outage:?}: {:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_keeps_no_other_route_out() {
    let breaker = hair_trigger();
    let client = breaker.layer(Script::new(&["refused", "hang", "200"]));
    send(&client, API).await.unwrap_err();
    sleep(secs(1.0)).await;
    let _probe = start(&client, "https://api.test/slow").await;
    sleep(secs(1.0)).await;
    assert_eq!((send(&client, API).await.unwrap(), breaker.state(API)), (200, Closed));
}

#[tokio::test(start_paused = true)]
async fn circuits_can_be_kept_under_a_key() {
    let breaker = hair_trigger().key(|request| request.uri.query().map(str::to_owned));
    let client = breaker.layer(Script::new(&["refused", "200"]));
    send(&client, "https://a.test/?secret").await.unwrap_err();
    assert!(send(&client, "https://b.test/x?secret").await.unwrap_err().is_circuit_open());
    assert_eq!(send(&client, "https://a.test/?other").await.unwrap(), 200);
    assert_eq!(breaker.state("secret"), Open);
    assert!(!format!("{breaker:?}").contains("secret"));
}

#[tokio::test(start_paused = true)]
async fn refusals_use_up_none_of_the_attempts() {
    let script = Script::new(&["refused", "refused", "refused", "refused", "200"]);
    let retry =
        RetryLayer::new().schedule(tower_http_retry::backoff::Schedule::constant(secs(0.1)));
    let breaker = hair_trigger().open_intervals(secs(1.0), secs(15.0)).unwrap();
    assert_eq!(send(&retry.layer(breaker.layer(script.clone())), API).await.unwrap(), 200);
    assert_eq!(script.gaps(), [1.0, 2.0, 4.0, 8.0].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_answered_with_a_failure_does_not_count_with_or_without_optional_parts() {
    for has_hedging in [false, true] {
        let breaker = hair_trigger();
        let retry = RetryLayer::new().max_retries(1);
        let mut layer = StandardLayer::new().retry(retry).breaker(breaker.clone());
        if has_hedging {
            layer = layer.hedge(HedgeLayer::new());
        }
        assert_eq!(send(&layer.layer(Script::new(&["408", "500"])), API).await.unwrap(), 500);
        assert_eq!(breaker.state(API), Closed, "{has_hedging}");
    }
}
