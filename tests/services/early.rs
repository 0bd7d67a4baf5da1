//! Leave is asked for last, so a request that was on its way when a wait began keeps it too.

use crate::hosts::{A, is_ok, paced};
use crate::support::{get, post, script::Script, secs};
use bytes::Bytes;
use futures_util::{future::join_all, stream};
use http::Response;
use http_body::Frame;
use http_body_util::{Full, StreamBody};
use std::convert::Infallible;
use tokio::time::{Instant, sleep, timeout};
use tower::util::MapResponse;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_http_retry::classify::ErrorClass::NeverSent;
use tower_http_retry::prepare::Token;
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer};

fn slow_token() -> PrepareLayer {
    let fetch = async || {
        sleep(secs(5.0)).await;
        Ok("token".into())
    };
    PrepareLayer::new().token(Token::new([A], fetch).unwrap())
}

/// How many requests after the first left within so many seconds of it.
fn within(script: &Script, seconds: f64) -> usize {
    let times = script.times();
    times[1..].iter().filter(|time| **time < times[0] + secs(seconds)).count()
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_begins_while_requests_wait_for_a_token_keeps_them() {
    let (script, layer) = (Script::new(&["429 retry-after: 60", "200"]), StandardLayer::new());
    let (plain, client) =
        (layer.layer(script.clone()), layer.prepare(slow_token()).layer(script.clone()));
    let waiting = tokio::spawn(join_all((0..90).map(|_| client.clone().oneshot(get(A)))));
    sleep(secs(1.0)).await;
    assert!(is_ok(&plain.oneshot(get(A)).await));
    assert!(waiting.await.unwrap().iter().all(is_ok));
    assert_eq!((within(&script, 60.0), script.count()), (0, 92));
}

#[tokio::test(start_paused = true)]
async fn a_rate_holds_behind_a_slow_token() {
    let throttle = || ThrottleLayer::new().rate(10, secs(1.0)).unwrap();
    let (inside, alone) = (Script::new(&["200"]), Script::new(&["200"]));
    let client =
        StandardLayer::new().throttle(throttle()).prepare(slow_token()).layer(inside.clone());
    paced(100, 0.0, |_| client.clone().oneshot(get(A))).await;
    let client = (slow_token(), throttle()).layer(alone.clone());
    paced(100, 0.0, |_| client.clone().oneshot(get(A))).await;
    for gaps in [inside.gaps(), alone.gaps()] {
        let is_even = gaps.iter().all(|gap| (secs(0.098)..secs(0.11)).contains(gap));
        assert!(gaps.len() == 99 && is_even, "{gaps:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_head_of_a_rejection_holds_at_once_even_if_its_caller_leaves() {
    for patience in [0.05, 600.0] {
        let script = Script::new(&["429 retry-after: 60", "200"]);
        let server = MapResponse::new(script.clone(), |response: Response<Full<Bytes>>| {
            response.map(|_| {
                StreamBody::new(stream::once(async {
                    sleep(secs(0.09)).await;
                    Ok::<_, Infallible>(Frame::data(Bytes::from("{}")))
                }))
            })
        });
        let client = StandardLayer::new().layer(server);
        let limit = |number| secs(if number == 0 { patience } else { 600.0 });
        paced(90, 0.001, |number| timeout(limit(number), client.clone().oneshot(get(A)))).await;
        assert!(within(&script, 60.0) == 0 && script.count() >= 90, "{patience}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_first_polled_during_a_hold_waits() {
    let script = Script::new(&["429 retry-after: 60", "200"]);
    let mut client = StandardLayer::new().layer(script.clone());
    let mut futures = Vec::new();
    for _ in 0..100 {
        let ready = ServiceExt::<http::Request<String>>::ready(&mut client).await.unwrap();
        futures.push(ready.call(get(A)));
    }
    assert!(join_all(futures).await.iter().all(is_ok));
    assert_eq!(within(&script, 60.0), 0);
}

#[tokio::test(start_paused = true)]
async fn a_post_whose_deadline_has_passed_is_not_sent() {
    let script = Script::new(&["200"]);
    let server = service_fn(|request| script.clone().oneshot(request));
    for (deadline, pause) in [(0.0, 0.0), (1.0, 2.0)] {
        let mut request = post(A);
        request.extensions_mut().insert(RetryOverride::new().deadline(secs(deadline)));
        let alone = RetryLayer::new().layer(server).call(request.clone());
        let inside = StandardLayer::new().layer(server).call(request);
        sleep(secs(pause)).await;
        let start = Instant::now();
        for error in [alone.await.unwrap_err(), inside.await.unwrap_err()] {
            assert!(error.is_timeout() && error.class() == NeverSent, "{error:?}");
        }
        assert_eq!((script.count(), start.elapsed()), (0, secs(0.0)));
    }
}
