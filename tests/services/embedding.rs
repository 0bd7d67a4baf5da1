//! What a program needs to hold a client, to watch it, and to test its own code.

use crate::hosts::{A, B, Hosts, both};
use crate::support::{get, post, script::Script, secs, text};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::Full;
use serde_json::json;
use tokio::time::sleep;
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceExt};
use tower_http_retry::backoff::Schedule;
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::retry::{Attempt, IdempotencyKey, Stop};
use tower_http_retry::{BoxClient, BreakerLayer, Error, ErrorKind, HedgeLayer, History};
use tower_http_retry::{PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer};

#[tokio::test(start_paused = true)]
async fn a_generated_key_can_be_read_back_however_the_request_ends() {
    let retry = RetryLayer::new().generate_idempotency_keys(true).deadline(secs(60.0));
    for steps in [&["200"][..], &["503", "200"], &["400"], &["reset"], &["hang"]] {
        let script = Script::new(steps);
        let result = retry.layer(script.clone()).oneshot(post(A)).await;
        let key = result.as_ref().map_or_else(Error::idempotency_key, IdempotencyKey::of).unwrap();
        assert!(script.requests().iter().all(|it| it.headers["idempotency-key"] == key.as_str()));
    }
    let response = retry.layer(Script::new(&["200"])).oneshot(get(A)).await.unwrap();
    assert_eq!(IdempotencyKey::of(&response), None);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_a_test_builds_is_like_a_real_one() {
    let retry = RetryLayer::new().max_retries(1).schedule(Schedule::constant(secs(1.0)));
    let real = retry.layer(Script::new(&["503", "reset"])).oneshot(get(A)).await.unwrap_err();

    let (kind, class) = (ErrorKind::Reset, ErrorClass::MaybeProcessed);
    let first = Attempt::from_status(StatusCode::SERVICE_UNAVAILABLE).with_wait(secs(1.0));
    let history =
        History::new(first, Stop::Exhausted).followed_by(Attempt::from_error(kind, class));
    let built = Error::new(kind, class).with_history(history);
    let story = |error: &Error| {
        let attempts = error.history().unwrap().attempts().iter().map(ToString::to_string);
        (error.to_string(), attempts.collect::<Vec<_>>())
    };
    assert_eq!(story(&built), story(&real));
}

#[tokio::test(start_paused = true)]
async fn a_boxed_client_fits_a_field_and_a_spawned_task() {
    #[derive(Clone)]
    struct State {
        client: BoxClient<Full<Bytes>>,
    }
    // A type that names `BoxError` is what makes rustc reject `oneshot` in a task.
    let inner = BoxCloneSyncService::new(Script::new(&["503", "200"]));
    let layer = StandardLayer::new().hedge(HedgeLayer::new()).failover(both());
    let state = State { client: BoxClient::new(layer.prepare(PrepareLayer::new()).layer(inner)) };
    let task = tokio::spawn(async move {
        let first = state.client.send(get(A)).await.unwrap();
        let second = state.client.clone().oneshot(get(A)).await.unwrap();
        [text(first.into_body()).await, text(second.into_body()).await]
    });
    assert_eq!(task.await.unwrap(), ["reply 2", "reply 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_shows_each_origins_hold_rate_queue_and_circuit() {
    let layer = StandardLayer::new()
        .retry(RetryLayer::new().max_retries(0))
        .breaker(BreakerLayer::new().failure_threshold(1).unwrap())
        .throttle(ThrottleLayer::new().rate(2, secs(1.0)).unwrap());
    let client = layer.layer(Hosts::new(&["429 retry-after: 60"], &["refused"]));
    client.clone().oneshot(get(A)).await.unwrap();
    client.clone().oneshot(get(B)).await.unwrap_err();
    let _waiting = tokio::spawn(client.oneshot(get(A)));
    sleep(secs(0.5)).await;

    let [held, dead] = &layer.snapshot()[..] else { panic!("{:?}", layer.snapshot()) };
    assert_eq!((held.origin(), held.hold(), held.queued()), ("http://a.test", Some(secs(59.5)), 1));
    assert_eq!(
        json!(dead),
        json!({
            "origin": "http://b.test", "circuit": "open", "hold_seconds": null,
            "rate": 2.0, "queued": 0, "in_flight": 0,
        })
    );
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_keeps_keys_apart_that_show_the_same_name() {
    let layer =
        StandardLayer::new().throttle(ThrottleLayer::new().key(|it| Some(it.uri.to_string())));
    let client = layer.layer(Script::new(&["200"]));
    // Among so many, some share the four digits that are shown.
    for number in 0..2000 {
        client.clone().oneshot(get(&format!("{A}/{number}"))).await.unwrap();
    }
    assert_eq!(layer.snapshot().iter().filter(|it| it.origin().starts_with("key-")).count(), 2000);
}

#[tokio::test(start_paused = true)]
async fn a_channel_is_found_by_the_name_that_is_shown() {
    let (throttle, breaker) =
        (ThrottleLayer::new(), BreakerLayer::new().failure_threshold(1).unwrap());
    let layer = StandardLayer::new().retry(RetryLayer::new().max_retries(0));
    let layer = layer.throttle(throttle.clone()).breaker(breaker.clone());
    layer.layer(Script::new(&["503 retry-after: 60"])).oneshot(get("/")).await.unwrap();
    let state = layer.snapshot().remove(0);
    assert_eq!(breaker.state(state.origin()), CircuitState::Open);
    assert_eq!(throttle.state(state.origin()), Some(state));
}

#[tokio::test]
async fn a_boxed_client_takes_a_body_that_is_not_sync_and_gives_one_that_is() {
    let router = axum::Router::new().fallback(async || "hello");
    let response = BoxClient::new(StandardLayer::new().layer(router)).send(get(A)).await.unwrap();
    let _: &dyn Sync = &response;
    assert_eq!(text(response.into_body()).await, "hello");
}
