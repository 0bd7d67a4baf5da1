//! One deadline spans all attempts and the response.

use crate::client::*;
use crate::codec::Raw;
use crate::support::secs;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tonic::Code;

#[tokio::test(start_paused = true)]
async fn each_attempt_is_told_the_time_that_is_left() {
    let (client, server) = connect(&retrying(5), &["14 pushback:400", "14 pushback:550", "0"]);
    assert_eq!(call_within(&client, Some(1000)).await, Code::Ok);
    assert_eq!(server.header("grpc-timeout"), ["1000000u", "600000u", "50000000n"]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_an_attempt_a_wait_or_a_set_of_hedges() {
    for (config, step, attempts) in [
        (json!({}), "0 after:5000", 1),
        (retrying(5), "14 after:700", 2),
        (retrying(5), "14 pushback:5000", 1),
        (hedging(5), "0 after:5000", 3),
    ] {
        let ((client, server), start) = (connect(&config, &[step]), Instant::now());
        assert_eq!(call_within(&client, Some(1200)).await, Code::DeadlineExceeded);
        assert_eq!((start.elapsed(), server.count()), (secs(1.2), attempts), "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_with_no_time_left_is_not_sent() {
    let (client, server) = connect(&retrying(5), &["0"]);
    assert_eq!(call_within(&client, Some(0)).await, Code::DeadlineExceeded);
    sleep(secs(1.0)).await;
    assert_eq!(server.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_shorter_of_the_configs_timeout_and_the_callers_applies() {
    for (own, took) in [(None, 2.0), (Some(500), 0.5), (Some(u64::from(u32::MAX)), 2.0)] {
        let (client, _server) = connect(&for_all(json!({"timeout": "2s"})), &["0 after:60000"]);
        let start = Instant::now();
        assert_eq!(
            (call_within(&client, own).await, start.elapsed()),
            (Code::DeadlineExceeded, secs(took))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_a_response_stream() {
    let ((client, server), start) = (connect(&retrying(5), &["0 stall"]), Instant::now());
    let mut grpc = ready(&client).await;
    let response = grpc.server_streaming(ping(Some(3000)), ECHO.parse().unwrap(), Raw).await;
    let mut messages = response.unwrap().into_inner();
    assert_eq!(messages.message().await.unwrap().unwrap(), "ping");
    let code = messages.message().await.unwrap_err().code();
    assert_eq!((code, start.elapsed()), (Code::DeadlineExceeded, secs(3.0)));
    sleep(secs(1.0)).await;
    assert!(server.seen()[0].has_ended);
}
