//! Timeouts for one request, and uploads that outlast the attempt timeout.

use crate::support::{get, script::Script, secs};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::{BoxError, Layer, ServiceExt, service_fn};
use tower_http_retry::body::{ReplayBodies, ReplayBody};
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{BreakerLayer, BufferResponseLayer, Error, RetryLayer, StandardLayer};

const API: &str = "http://api.test/";

fn with(own: RetryOverride) -> Request<Full<Bytes>> {
    let mut request = get(API);
    request.extensions_mut().insert(own);
    request
}

/// Sends a byte after each pause, in seconds.
fn trickle(pauses: &'static [f64]) -> impl Body<Data = Bytes, Error = Infallible> {
    let pauses = stream::iter(pauses).then(|pause| sleep(secs(*pause)));
    StreamBody::new(pauses.map(|()| Ok(Frame::data(Bytes::from("x")))))
}

#[tokio::test(start_paused = true)]
async fn a_request_changes_or_lifts_the_attempt_timeout() {
    let client = StandardLayer::new().layer(Script::new(&["hang"]));
    let patient = RetryOverride::new().deadline(secs(600.0)).attempt_timeout(None);
    let hurried = RetryOverride::off().attempt_timeout(secs(2.0));
    for (own, expected) in [(patient, 600.0), (hurried, 2.0), (RetryOverride::off(), 30.0)] {
        let start = Instant::now();
        let error = client.clone().oneshot(with(own)).await.unwrap_err();
        assert!(error.is_timeout());
        assert_eq!(
            (start.elapsed(), error.history().unwrap().attempt_count()),
            (secs(expected), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_changes_or_lifts_the_idle_timeout_of_the_buffer_too() {
    let server = service_fn(|_| async { Ok::<_, Infallible>(Response::new(trickle(&[100.0]))) });
    let standard = StandardLayer::new().attempt_timeout(None);
    for (limit, is_whole) in [(None, true), (Some(secs(101.0)), true), (Some(secs(5.0)), false)] {
        let request = || with(RetryOverride::off().idle_timeout(limit));
        let response = standard.layer(server).oneshot(request()).await.unwrap();
        assert_eq!(response.into_body().collect().await.is_ok(), is_whole);
        let buffered = (&standard, BufferResponseLayer::new(100)).layer(server);
        assert_eq!(buffered.oneshot(request()).await.is_ok(), is_whole);
    }
}

/// POSTs to a server that reads at this speed, and answers after `think` seconds more.
async fn upload<B: Body<Error: Into<BoxError>>>(
    layer: &StandardLayer<ReplayBodies>,
    body: B,
    bytes_a_second: f64,
    think: f64,
) -> (Result<usize, Error>, Duration) {
    let server = service_fn(move |request: Request<ReplayBody<B>>| async move {
        let (mut body, mut total) = (pin!(request.into_body()), 0);
        while let Some(frame) = body.frame().await {
            let length = frame?.into_data().unwrap().len();
            total += length;
            sleep(secs((length as f64 / bytes_a_second).floor())).await;
        }
        sleep(secs(think)).await;
        Ok::<_, BoxError>(Response::builder().extension(total).body(String::new())?)
    });
    let start = Instant::now();
    let result = layer.layer(server).oneshot(Request::post(API).body(body).unwrap()).await;
    (result.map(|response| *response.extensions().get().unwrap()), start.elapsed())
}

fn replaying() -> StandardLayer<ReplayBodies> {
    StandardLayer::new().retry(RetryLayer::new().replay_bodies(1024))
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_moves_is_not_cut_be_it_one_large_frame() {
    let (total, time) = upload(&replaying(), trickle(&[20.0; 10]), 1e9, 29.0).await;
    assert_eq!((total.unwrap(), time), (10, secs(229.0)));
    let large = Full::new(Bytes::from(vec![0; 1 << 20]));
    let (total, time) = upload(&replaying(), large, 4096.0, 0.0).await;
    assert_eq!((total.unwrap(), time), (1 << 20, secs(256.0)));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_counts_from_the_last_piece_that_the_server_took() {
    for (speed, think, expected) in [(1e9, 999.0, 70.0), (0.001, 0.0, 50.0)] {
        let (result, time) = upload(&replaying(), trickle(&[20.0; 2]), speed, think).await;
        assert!(result.unwrap_err().is_timeout());
        assert_eq!(time, secs(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_pauses_is_not_held_against_the_server() {
    let breaker = BreakerLayer::new().failure_threshold(1).unwrap();
    let layer = replaying().breaker(breaker.clone());
    let (result, time) = upload(&layer, trickle(&[1.0, 500.0]), 1e9, 0.0).await;
    assert!(result.unwrap_err().to_string().contains("more of the request body"));
    assert_eq!((time, breaker.state(API)), (secs(31.0), CircuitState::Closed));

    let patient = layer.wait_for_body_source(true);
    assert_eq!(upload(&patient, trickle(&[1.0, 500.0]), 1e9, 0.0).await.0.unwrap(), 2);
    assert_eq!(upload(&patient, trickle(&[500.0]), 1e9, 999.0).await.1, secs(530.0));
}

#[tokio::test(start_paused = true)]
async fn a_large_body_in_memory_has_time_to_go_out() {
    let server = service_fn(|request: Request<Full<Bytes>>| async move {
        let size = request.into_body().collect().await?.to_bytes().len();
        // A line of two megabits a second.
        sleep(secs(size as f64 / 262_144.0)).await;
        Ok::<_, Infallible>(Response::new(String::new()))
    });
    let (put, start) = (Request::put(API).body(vec![0; 64 << 20].into()).unwrap(), Instant::now());
    StandardLayer::new().layer(server).oneshot(put).await.unwrap();
    assert_eq!(start.elapsed(), secs(256.0));
}

#[cfg(feature = "reqwest")]
#[tokio::test]
async fn a_deadline_for_one_call_leaves_a_stacks_retries_off() {
    use crate::support::server::{Server, reply};
    use tower_http_retry::reqwest::Stack;

    let server = Server::http(|_, _| async { reply(503, "", "") }).await;
    let stack = Stack::new(crate::support::no_wait()).extension(RetryOverride::off());
    let builder = reqwest::Client::builder().no_proxy();
    let client = stack.client(builder, reqwest::redirect::Policy::none()).unwrap();
    let client = client.extension(RetryOverride::new().deadline(secs(60.0)));
    assert_eq!(client.send(|http| http.get(server.url("/"))).await.unwrap().status(), 503);
    assert_eq!(server.requests(), 1);
}
