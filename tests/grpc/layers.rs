//! With the breaker, the throttle and `StandardLayer`.

use crate::client::*;
use crate::server::Scripted;
use crate::support::secs;
use crate::support::server::refusing;
use http::Request;
use serde_json::{Value, json};
use std::error::Error as _;
use tokio::time::Instant;
use tonic::body::Body;
use tonic::transport::Channel;
use tonic::{Code, Status};
use tower::ServiceBuilder;
use tower_http_retry::body::{ReplayBodies, ReplayBody};
use tower_http_retry::classify::{ClassifyLayer, ErrorClass};
use tower_http_retry::grpc::{GrpcClassifier, to_status};
use tower_http_retry::retry::{RetryOverride, Stop};
use tower_http_retry::{
    BreakerLayer, Error, ErrorKind, History, RetryLayer, StandardLayer, ThrottleLayer,
};

pub fn standard(retry: RetryLayer) -> StandardLayer<ReplayBodies> {
    StandardLayer::new().retry(retry.replay_bodies(1024)).classify(GrpcClassifier::new())
}

pub fn around(
    config: &Value,
    standard: &StandardLayer<ReplayBodies>,
    channel: &Channel,
) -> impl Client + use<> {
    ServiceBuilder::new()
        .layer(layer(config))
        .layer(standard)
        .map_request(|request: Request<ReplayBody<Body>>| request.map(Body::new))
        .service(channel.clone())
}

fn within(
    config: &Value,
    standard: &StandardLayer<ReplayBodies>,
    channel: &Channel,
) -> impl Client + use<> {
    ServiceBuilder::new()
        .map_err(to_status)
        .layer(standard)
        .layer(layer(config))
        .service(channel.clone())
}

fn cause(status: &Status) -> &Error {
    status.source().unwrap().downcast_ref().unwrap()
}

/// The breaker and the throttle both learn of an outage, and either may be the first to refuse.
fn is_refusal(status: &Status) -> bool {
    status.code() == Code::Unavailable
        && matches!(cause(status).kind(), ErrorKind::CircuitOpen | ErrorKind::Throttled)
}

/// A call that the retry layer would repeat too.
async fn idempotent(client: &impl Client) -> Status {
    let mut request = ping(None);
    request.extensions_mut().insert(RetryOverride::new().idempotent(true));
    unary(client, ECHO, request).await.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn attempts_do_not_multiply_in_either_order() {
    for (config, attempts) in [(retrying(3), 3), (hedging(3), 3), (json!({}), 5)] {
        let [outer, inner] = [(); 2].map(|()| Scripted::new(&["14"]));
        let standard = || standard(RetryLayer::new());
        idempotent(&around(&config, &standard(), &outer.channel)).await;
        idempotent(&within(&config, &standard(), &inner.channel)).await;
        assert_eq!((outer.count(), inner.count()), (attempts, attempts), "{config}");
    }
}

#[tokio::test]
async fn attempts_to_connect_do_not_multiply_either() {
    let (dead, _socket) = refusing();
    let standard = || standard(crate::support::no_wait());
    for (config, attempts) in [(retrying(2), 2), (json!({}), 5)] {
        for status in [
            idempotent(&around(&config, &standard(), &channel(dead.clone()))).await,
            idempotent(&within(&config, &standard(), &channel(dead.clone()))).await,
        ] {
            let made = cause(&status).history().unwrap().attempt_count();
            assert_eq!((status.code(), made), (Code::Unavailable, attempts), "{config}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_policy_a_call_that_was_answered_is_not_repeated() {
    let server = Scripted::new(&["14", "0"]);
    let client = around(&json!({}), &standard(RetryLayer::new()), &server.channel);
    assert_eq!((call(&client).await, server.count()), (Code::Unavailable, 1));
}

fn guarded(breaker: &BreakerLayer, server: &Scripted) -> impl Client + use<> {
    ServiceBuilder::new()
        .layer(layer(&retrying(3)))
        .layer(breaker)
        .layer(ClassifyLayer::new(GrpcClassifier::new()))
        .service(server.channel.clone())
}

/// The status of the last of 20 calls.
async fn twentieth(client: &impl Client) -> Status {
    for _ in 0..19 {
        call(client).await;
    }
    unary(client, ECHO, ping(None)).await.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn unavailable_opens_the_breaker_and_other_codes_do_not() {
    let server = Scripted::new(&["14"]);
    let status = twentieth(&guarded(&BreakerLayer::new(), &server)).await;
    assert_eq!((status.code(), cause(&status).kind()), (Code::Unavailable, ErrorKind::CircuitOpen));
    // Without the breaker there would be 60.
    assert!(server.count() <= 40, "{}", server.count());

    let server = Scripted::new(&["5"]);
    let status = twentieth(&guarded(&BreakerLayer::new(), &server)).await;
    assert_eq!((status.code(), server.count()), (Code::NotFound, 20));
}

#[tokio::test(start_paused = true)]
async fn the_refusal_of_an_outer_layer_is_unavailable_too() {
    let server = Scripted::new(&["14"]);
    let at_once = RetryLayer::new().max_retries(0).max_outage_wait(secs(0.0));
    let client = within(&json!({}), &standard(at_once), &server.channel);
    let status = twentieth(&client).await;
    assert!(is_refusal(&status), "{status:?}");
}

#[tokio::test(start_paused = true)]
async fn resource_exhausted_holds_other_calls_for_its_pushback() {
    for (step, is_held) in
        [("8 pushback:3000", true), ("8 info:3000", true), ("10 pushback:3000", false)]
    {
        let server = Scripted::new(&[step, "0"]);
        let client = ServiceBuilder::new()
            .layer(layer(&json!({})))
            .layer(ThrottleLayer::new().hold_whole_origin(true))
            .layer(ClassifyLayer::new(GrpcClassifier::new()))
            .service(server.channel.clone());
        assert_ne!(call(&client).await, Code::Ok);
        assert_eq!(call(&client).await, Code::Ok);
        assert_eq!(server.gaps()[0] >= 3000, is_held, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn resource_exhausted_without_a_pushback_slows_the_calls() {
    for (step, is_slowed) in [("8", true), ("8 pushback:-1", false)] {
        let (server, start) = (Scripted::new(&[step]), Instant::now());
        twentieth(&around(&json!({}), &standard(RetryLayer::new()), &server.channel)).await;
        assert_eq!(start.elapsed() > secs(1.0), is_slowed, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_too_large_slows_no_call() {
    for message in [
        "grpc:_received_message_larger_than_max_(5000000_vs._4194304)",
        "gRPC_message_exceeds_maximum_size_4194304:_5000000",
        "Received_message_exceeds_the_maximum_configured_message_size.",
        "Request_Too_Large",
    ] {
        let step = format!("8 says:{message}");
        let server = Scripted::new(&[vec![&*step; 30], vec!["0"]].concat());
        let client = around(&json!({}), &standard(RetryLayer::new()), &server.channel);
        let start = Instant::now();
        for number in 0..60 {
            let expected = if number < 30 { Code::ResourceExhausted } else { Code::Ok };
            assert_eq!(call(&client).await, expected);
        }
        assert_eq!(start.elapsed(), secs(0.0), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_calls_deadline_replaces_the_default_attempt_timeout_but_not_one_that_was_set() {
    let plain = || standard(RetryLayer::new());
    for (standard, step, expected) in [
        (plain(), "0 after:45000", (Code::Ok, secs(45.0))),
        (plain(), "0 after:500000", (Code::DeadlineExceeded, secs(120.0))),
        (
            plain().attempt_timeout(secs(30.0)),
            "0 after:45000",
            (Code::DeadlineExceeded, secs(30.0)),
        ),
    ] {
        let (server, start) = (Scripted::new(&[step]), Instant::now());
        let code =
            call_within(&around(&retrying(3), &standard, &server.channel), Some(120_000)).await;
        assert_eq!((code, start.elapsed()), expected, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeouts_of_other_layers_are_deadline_exceeded() {
    let plain = standard(RetryLayer::new());
    let hurried = standard(RetryLayer::new().deadline(secs(2.0)));
    for (standard, step, took) in [
        (&plain, "0 after:99000", 30.0),
        (&plain, "0 stall", 30.0),
        (&hurried, "0 after:99000", 2.0),
    ] {
        let (server, start) = (Scripted::new(&[step]), Instant::now());
        let code = call(&around(&retrying(3), standard, &server.channel)).await;
        assert_eq!((code, start.elapsed()), (Code::DeadlineExceeded, secs(took)), "{step}");
    }
    let server = Scripted::new(&["0 after:99000"]);
    assert_eq!(
        call(&within(&retrying(3), &hurried, &server.channel)).await,
        Code::DeadlineExceeded
    );
    assert_eq!(server.header("grpc-timeout"), ["2000000u"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_through_the_whole_stack_can_be_spawned() {
    let server = Scripted::on_loopback(&["14 pushback:0", "0"]);
    let client = ServiceBuilder::new()
        .layer(layer(&retrying(3)))
        .layer(standard(RetryLayer::new()))
        .map_request(|request: Request<ReplayBody<Body>>| request.map(Body::new))
        .service(server.channel.clone());
    let task = tokio::spawn(async move {
        let mut grpc = tonic::client::Grpc::new(client);
        grpc.ready().await.unwrap();
        grpc.unary(ping(None), ECHO.parse().unwrap(), crate::codec::Raw).await
    });
    assert_eq!(task.await.unwrap().unwrap().into_inner(), "ping");
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_learned_through_the_whole_stack_under_a_policy() {
    let server = Scripted::new(&["14"]);
    let status =
        twentieth(&around(&retrying(3), &standard(RetryLayer::new()), &server.channel)).await;
    assert!(is_refusal(&status), "{status:?}");
}

#[tokio::test(start_paused = true)]
async fn two_channels_under_one_layer_share_no_breaker_and_no_hold() {
    for step in ["14", "8 pushback:3600000"] {
        let standard = standard(RetryLayer::new().max_retries(0));
        let (failing, healthy) = (Scripted::new(&[step]), Scripted::new(&["0"]));
        let [one, other] =
            [&failing, &healthy].map(|it| around(&json!({}), &standard, &it.channel));
        assert!(is_refusal(&twentieth(&one).await));
        let start = Instant::now();
        assert_eq!((call(&other).await, start.elapsed()), (Code::Ok, secs(0.0)), "{step}");
        assert!(is_refusal(&unary(&one, ECHO, ping(None)).await.unwrap_err()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_closed_stack_ends_a_call_which_says_whether_it_was_ever_sent() {
    for config in [retrying(5), hedging(5)] {
        let (server, standard) = (Scripted::new(&["14 after:100"]), standard(RetryLayer::new()));
        let client = around(&config, &standard, &server.channel);
        let (begun, ()) = tokio::join!(unary(&client, ECHO, ping(None)), async {
            tokio::time::sleep(secs(0.05)).await;
            standard.close();
        });
        let start = Instant::now();
        let late = unary(&client, ECHO, ping(None)).await;
        assert_eq!((start.elapsed(), server.count()), (secs(0.0), 1), "{config}");
        for (result, class) in [(begun, ErrorClass::MaybeProcessed), (late, ErrorClass::NeverSent)]
        {
            let status = result.unwrap_err();
            let error = cause(&status);
            let found = (error.kind(), error.class(), error.history().unwrap().stop());
            assert_eq!(found, (ErrorKind::ShutDown, class, Stop::ShutDown), "{config}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_history_of_a_retried_call_says_where_its_time_went() {
    async fn check(client: &impl Client) {
        let start = Instant::now();
        let response = unary(client, ECHO, ping(None)).await.unwrap();
        let it = response.extensions().get::<History>().unwrap();
        assert_eq!((it.attempt_count(), it.time_on_wire()), (2, secs(3.0)));
        // The timer rounds the backoff up to a millisecond.
        let whole = it.time_on_wire() + it.time_in_backoff() + it.time_queued();
        assert!(start.elapsed() == secs(7.0) && whole > secs(6.998), "{it:?}");
    }
    let throttle = || ThrottleLayer::new().rate(1, secs(5.0)).unwrap();
    let [first, second] = [(); 2].map(|()| Scripted::new(&["14 after:1000", "0 after:2000"]));
    let standard = standard(RetryLayer::new()).throttle(throttle());
    check(&around(&retrying(2), &standard, &first.channel)).await;
    let layers = ServiceBuilder::new().layer(layer(&retrying(2))).layer(throttle());
    check(&layers.service(second.channel.clone())).await;
}
