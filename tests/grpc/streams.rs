//! Requests of many messages, and the limit on what is kept of them.

use crate::client::*;
use crate::server::Scripted;
use crate::support::secs;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::time::sleep;
use tonic::Code;
use tower::Layer;

/// Ten different messages of 100 bytes, one every 200 ms.
fn trickle() -> impl Stream<Item = Bytes> + Send + 'static {
    stream::iter(0..10).then(|byte| async move {
        sleep(secs(0.2)).await;
        vec![byte; 100].into()
    })
}

fn whole() -> Bytes {
    (0..10).flat_map(|byte| [byte; 100]).collect()
}

#[tokio::test(start_paused = true)]
async fn a_retry_replays_what_was_sent_and_goes_on_with_the_rest() {
    let (client, server) = connect(&retrying(5), &["14 early after:700", "14", "0"]);
    assert_eq!(upload(&client, trickle()).await.unwrap(), whole());
    assert_eq!(server.count(), 3);
}

#[tokio::test(start_paused = true)]
async fn every_hedge_gets_every_message() {
    let (client, server) =
        connect(&hedging(4), &["0 after:50", "14 early after:250", "0 after:10"]);
    assert_eq!(upload(&client, trickle()).await.unwrap(), whole());
    let messages: Vec<_> = server.seen().into_iter().map(|seen| seen.messages).collect();
    assert_eq!(messages, [Some(whole()), None, Some(whole()), Some(whole())]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outgrows_the_limit_is_not_retried() {
    // Each message has five bytes of framing.
    for (limit, attempts) in [(1049, 1), (1050, 5)] {
        let server = Scripted::new(&["14"]);
        let client = layer(&retrying(5)).replay_limit(limit).layer(server.channel.clone());
        assert_eq!(upload(&client, trickle()).await.unwrap_err().code(), Code::Unavailable);
        assert_eq!(server.count(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_does_not_use_up_the_limit_during_the_wait() {
    let server = Scripted::new(&["14 early after:300 pushback:5000", "0"]);
    let client = layer(&retrying(5)).replay_limit(300).layer(server.channel.clone());
    assert_eq!(upload(&client, trickle()).await.unwrap(), whole());
}

#[tokio::test(start_paused = true)]
async fn a_hedged_call_that_outgrows_the_limit_goes_on_with_one_attempt() {
    let server = Scripted::new(&["0"]);
    let client = layer(&hedging(5)).replay_limit(600).layer(server.channel.clone());
    assert_eq!(upload(&client, trickle()).await.unwrap(), whole());
    let seen = server.seen();
    assert_eq!(seen.len(), 3);
    assert!(seen.iter().all(|seen| seen.has_ended));
    assert_eq!(seen.iter().filter(|seen| seen.messages == Some(whole())).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_messages_stay_whole_when_hedges_race_on_real_sockets() {
    let server = Scripted::on_loopback(&["0"]);
    let config = for_all(serde_json::json!({"hedgingPolicy": {"maxAttempts": 4}}));
    let client = layer(&config).layer(server.channel.clone());
    // Within the limit, and beyond it.
    for count in [5, 12].repeat(10) {
        let messages: Vec<Bytes> = (0..count).map(|byte| vec![byte; 40_000].into()).collect();
        let echo = upload(&client, stream::iter(messages.clone())).await.unwrap();
        assert!(echo == messages.concat(), "{} bytes of {count} messages", echo.len());
    }
}
