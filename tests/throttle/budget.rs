//! The budget for retries of timeouts.

use crate::support::{script::Script, secs, server::reply};
use crate::{API, send, start};
use bytes::Bytes;
use futures_util::{StreamExt, future::join_all, stream};
use http::Request;
use http_body_util::Full;
use std::convert::Infallible;
use tokio::time::{Instant, sleep};
use tower::{Layer, service_fn};
use tower_http_retry::StandardLayer;

#[tokio::test(start_paused = true)]
async fn a_server_that_is_slow_from_load_gets_few_retries() {
    // Most answers just beat the gateway's timeout.
    let script = Script::new(&["200 x-takes: 4", "200 x-takes: 4", "504 x-takes: 5"].repeat(2000));
    let (client, mut calls) = (StandardLayer::new().layer(script.clone()), Vec::new());
    for number in 0..3000 {
        calls.push(start(&client, &format!("{API}{number}")).await);
        sleep(secs(0.02)).await;
    }
    // Plain retries would have made over 1,000.
    let retries = script.count() - calls.len();
    assert!((100..250).contains(&retries), "{retries}");
    join_all(calls).await;
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_not_held_up_by_timeouts_that_a_retry_cures() {
    // The quick 504 is a gateway's that has not waited at all.
    for timeout in ["504 x-takes: 1", "504 x-takes: 0.1"] {
        let script = Script::new(&["200 x-takes: 0.1", "200 x-takes: 0.1", timeout].repeat(2000));
        let (client, begun) = (&StandardLayer::new().layer(script), Instant::now());
        let call = |number| async move { send(client, &format!("{API}{number}")).await.unwrap() };
        let statuses: Vec<_> = stream::iter(0..2000).map(call).buffer_unordered(64).collect().await;
        // One request in 243 times out five times. At one retry a second, the batch would take 1,000 s.
        let failed = statuses.iter().filter(|status| **status != 200).count();
        assert!(
            failed < 20 && begun.elapsed() < secs(60.0),
            "{timeout}: {failed}, {:?}",
            begun.elapsed()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn other_retries_do_not_wait_behind_those_that_need_the_budget() {
    let begun = Instant::now();
    let client =
        StandardLayer::new().layer(service_fn(move |request: Request<Full<Bytes>>| async move {
            let (takes, status) = match begun.elapsed().as_secs() {
                0..5 if request.uri().query() == Some("slow") => (5.0, 504),
                0..5 => (4.0, 200),
                5..12 => (0.05, 429),
                _ => (4.0, 200),
            };
            sleep(secs(takes)).await;
            Ok::<_, Infallible>(reply(status, "", ""))
        }));
    for number in 0..600 {
        start(&client, &format!("{API}{number}?{}", ["slow", "other"][number % 2])).await;
    }
    let mut calls = Vec::new();
    sleep(secs(5.0)).await;
    for number in 0..40 {
        calls.push(start(&client, &format!("{API}{number}")).await);
        sleep(secs(0.1)).await;
    }
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap(), 200);
    }
    // The 300 that timed out take over four minutes.
    assert!(begun.elapsed() < secs(120.0), "{:?}", begun.elapsed());
}
