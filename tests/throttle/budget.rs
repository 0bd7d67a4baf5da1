//! The budget for retries of timeouts.

use crate::support::{script::Script, secs};
use crate::{API, send, start};
use futures_util::{StreamExt, future::join_all, stream};
use tokio::time::{Instant, sleep};
use tower::Layer;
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
    let script =
        Script::new(&["200 x-takes: 0.1", "200 x-takes: 0.1", "504 x-takes: 1"].repeat(2000));
    let (client, begun) = (&StandardLayer::new().layer(script), Instant::now());
    let call = |number| async move { send(client, &format!("{API}{number}")).await.unwrap() };
    let statuses: Vec<_> = stream::iter(0..2000).map(call).buffer_unordered(64).collect().await;
    // One request in 243 times out five times. At one retry a second, the batch would take 1,000 s.
    let failed = statuses.iter().filter(|status| **status != 200).count();
    assert!(failed < 20 && begun.elapsed() < secs(60.0), "{failed}, {:?}", begun.elapsed());
}
