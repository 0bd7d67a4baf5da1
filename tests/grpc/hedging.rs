//! The hedging policy.

use crate::client::*;
use crate::support::secs;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tonic::Code;

const SLOW: &str = "0 after:60000";

/// The call's code, the milliseconds that it took, and the gaps. No attempt may be left running.
async fn hedge(config: &serde_json::Value, steps: &[&str]) -> (Code, u128, Vec<u128>) {
    let (client, server) = connect(config, steps);
    let start = Instant::now();
    let (code, took) = (call(&client).await, start.elapsed().as_millis());
    sleep(secs(10.0)).await;
    assert!(server.seen().iter().all(|seen| seen.has_ended));
    (code, took, server.gaps())
}

#[tokio::test(start_paused = true)]
async fn a_quick_answer_is_not_hedged() {
    assert_eq!(hedge(&hedging(4), &["0 after:499"]).await, (Code::Ok, 499, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_first_answer_wins_and_the_others_are_cancelled() {
    assert_eq!(
        hedge(&hedging(4), &[SLOW, SLOW, "0 after:10"]).await,
        (Code::Ok, 1010, vec![500; 2])
    );
    assert_eq!(hedge(&hedging(4), &["0 after:700", SLOW]).await, (Code::Ok, 700, vec![500]));
    assert_eq!(hedge(&hedging(9), &[SLOW]).await, (Code::Ok, 60000, vec![500; 4]));
}

#[tokio::test(start_paused = true)]
async fn without_a_delay_all_attempts_leave_at_once_with_the_whole_request() {
    let (client, server) =
        connect(&for_all(json!({"hedgingPolicy": {"maxAttempts": 3}})), &["0 after:10"]);
    assert_eq!((call(&client).await, server.gaps()), (Code::Ok, vec![0, 0]));
    assert_eq!(server.header("grpc-previous-rpc-attempts"), ["", "1", "2"]);
    assert!(server.seen().iter().all(|seen| seen.messages.as_deref() == Some(b"ping")));
}

#[tokio::test(start_paused = true)]
async fn a_non_fatal_code_brings_the_next_attempt_forward() {
    assert_eq!(
        hedge(&hedging(4), &["14 after:100", SLOW, "0"]).await,
        (Code::Ok, 600, vec![100, 500])
    );
    assert_eq!(hedge(&hedging(3), &["14"]).await, (Code::Unavailable, 0, vec![0, 0]));
    assert_eq!(hedge(&hedging(2), &["0 after:900", "14"]).await, (Code::Ok, 900, vec![500]));
}

#[tokio::test(start_paused = true)]
async fn a_fatal_code_or_response_headers_end_all_attempts() {
    assert_eq!(hedge(&hedging(4), &[SLOW, "3"]).await, (Code::InvalidArgument, 500, vec![500]));
    assert_eq!(
        hedge(&hedging(4), &[SLOW, "14 headers"]).await,
        (Code::Unavailable, 500, vec![500])
    );
}

#[tokio::test(start_paused = true)]
async fn a_pushback_moves_the_next_attempt_or_rules_it_out() {
    assert_eq!(
        hedge(&hedging(4), &["14 pushback:2000", SLOW, "0"]).await,
        (Code::Ok, 2500, vec![2000, 500])
    );
    assert_eq!(
        hedge(&hedging(4), &["0 after:3000", "14 pushback:-1"]).await,
        (Code::Ok, 3000, vec![500])
    );
    // Another attempt's failure does not cut the wait short.
    let steps = ["14 after:600", "14 pushback:2000", "0"];
    assert_eq!(hedge(&hedging(4), &steps).await, (Code::Ok, 2500, vec![500, 2000]));
}

#[tokio::test(start_paused = true)]
async fn throttling_stops_hedges_but_not_first_attempts() {
    let (client, server) = connect(&throttled(hedging(5), 4, 0.1), &["14", "14", "0 after:3000"]);
    assert_eq!((call(&client).await, server.count()), (Code::Unavailable, 2));
    assert_eq!((call(&client).await, server.count()), (Code::Ok, 3));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_cancels_every_attempt() {
    let (client, server) = connect(&hedging(5), &[SLOW]);
    tokio::time::timeout(secs(1.2), call(&client)).await.unwrap_err();
    sleep(secs(10.0)).await;
    assert_eq!(server.seen().iter().map(|seen| seen.has_ended).collect::<Vec<_>>(), [true; 3]);
}
