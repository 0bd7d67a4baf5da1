//! The parts of the standard stack, working together.

use crate::support::{get, script::Script, secs};
use crate::{API, send, start};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::Response;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use std::convert::Infallible;
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer};

#[tokio::test(start_paused = true)]
async fn an_attempt_times_out_after_thirty_seconds_unless_that_is_off() {
    let script = Script::new(&["hang", "200"]);
    assert_eq!(send(&StandardLayer::new().layer(script.clone()), API).await.unwrap(), 200);
    assert!((secs(30.25)..=secs(30.5)).contains(&script.gaps()[0]));

    let patient = StandardLayer::new().attempt_timeout(None).layer(Script::new(&["hang"]));
    assert!(timeout(secs(9999.0), send(&patient, API)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_idle_body_times_out_but_a_slow_one_or_a_slow_reader_does_not() {
    let server = service_fn(|_| async {
        let trickle = stream::iter(0..3).then(|_| sleep(secs(29.0))).chain(stream::pending());
        let frames = trickle.map(|()| Ok::<_, Infallible>(Frame::data(Bytes::from("x"))));
        Ok::<_, Infallible>(Response::new(StreamBody::new(Box::pin(frames))))
    });
    let mut body = StandardLayer::new().layer(server).oneshot(get(API)).await.unwrap().into_body();
    for _ in 0..3 {
        body.frame().await.unwrap().unwrap();
        sleep(secs(100.0)).await;
    }
    let start = Instant::now();
    let error = body.frame().await.unwrap().unwrap_err();
    assert!(error.is_timeout() && error.is_body());
    assert_eq!(start.elapsed(), secs(30.0));
}

#[tokio::test(start_paused = true)]
async fn time_in_the_queue_uses_no_attempt_and_no_timeout_and_a_hopeless_request_is_refused_at_once()
 {
    let script = Script::new(&["429 retry-after: 100", "200"]);
    let layer = StandardLayer::new().retry(RetryLayer::new().max_retries(0));
    let hurried = layer.clone().retry(RetryLayer::new().deadline(secs(5.0))).layer(script.clone());
    let client = layer.layer(script.clone());
    assert_eq!(send(&client, API).await.unwrap(), 429);
    let (queued, begun) = (start(&client, API).await, Instant::now());
    let error = send(&hurried, API).await.unwrap_err();
    assert!(
        error.is_throttled() && error.is_timeout() && error.retry_after() >= Some(secs(100.0)),
        "{error:?}"
    );
    assert_eq!((error.class(), begun.elapsed()), (ErrorClass::NeverSent, secs(0.0)));
    assert_eq!(queued.await.unwrap().unwrap(), 200);
    assert_eq!(script.gaps(), [secs(100.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_behind_the_throttle_adds_no_jitter_to_the_servers_wait() {
    let (throttle, script) = (ThrottleLayer::new(), Script::new(&["429 retry-after: 60", "200"]));
    let client = StandardLayer::new().throttle(throttle.clone()).layer(script.clone());
    assert_eq!(send(&client, API).await.unwrap(), 200);
    assert_eq!(script.gaps(), [secs(60.0)]);
    assert!(throttle.state(API).is_some());
}

#[tokio::test(start_paused = true)]
async fn clamping_does_not_sleep_for_a_retry_that_the_throttle_would_refuse() {
    let layer = StandardLayer::new().retry(RetryLayer::new().clamp_retry_after(true));
    let (client, begun) = (layer.layer(Script::new(&["429 retry-after: 3600"])), Instant::now());
    assert_eq!(send(&client, API).await.unwrap(), 429);
    assert!(send(&client, API).await.unwrap_err().is_throttled());
    assert_eq!(begun.elapsed(), secs(0.0));
}

#[test]
fn threads_that_share_a_healthy_origin_never_queue_behind_each_other() {
    let server =
        service_fn(|_| std::future::ready(Ok::<_, Infallible>(Response::new(String::new()))));
    let (standard, alone) =
        (StandardLayer::new().layer(server), ThrottleLayer::new().layer(server));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..10_000 {
                    assert_eq!(send(&standard, API).now_or_never().unwrap().unwrap(), 200);
                    assert_eq!(send(&alone, API).now_or_never().unwrap().unwrap(), 200);
                }
            });
        }
    });
}
