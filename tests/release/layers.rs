//! What each layer, alone, does with each kind of result.

use crate::support::{get, headers, no_wait, post, script::Script};
use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use tower::{BoxError, Layer, ServiceExt, service_fn};
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::{BlockLayer, BreakerLayer, ResumeLayer, ThrottleLayer};

const URL: &str = "https://api.test/";

/// A result, as a step of a `Script`, and then:
///
/// - the attempts that `RetryLayer` gives a GET and a POST;
/// - the state of a breaker that opens at the first failure;
/// - whether the throttle now holds the same request;
/// - the advice of `BlockLayer`, if it flags the result;
/// - how often `ResumeLayer` asks for the rest of a cut download, if this is the answer.
const TABLE: &str = "
200                                                  => 1 1 closed free  -             1
200 retry-after: 5                                   => 1 1 closed free  -             1
200 x-ratelimit-remaining: 0 | x-ratelimit-reset: 5  => 1 1 closed held  -             1
200 cf-mitigated: challenge                          => 1 1 closed free  AskPermission 1
200 x-should-retry: true                             => 1 1 closed free  -             1
304                                                  => 1 1 closed free  -             1
400                                                  => 1 1 closed free  -             1
400 x-should-retry: true                             => 5 1 closed free  -             4
401                                                  => 1 1 closed free  -             1
403                                                  => 1 1 closed free  LogIn         1
403 retry-after: 5                                   => 5 1 closed held  Wait          4
403 x-ratelimit-remaining: 0                         => 5 1 closed free  Wait          4
404                                                  => 1 1 closed free  -             1
404 retry-after: 5                                   => 1 1 closed held  -             1
408                                                  => 5 1 closed free  -             4
409                                                  => 1 1 closed free  -             1
429                                                  => 5 1 closed free  Wait          4
429 retry-after: 5                                   => 5 1 closed held  Wait          4
429 retry-after: 500                                 => 1 1 closed held  Wait          1
429 x-should-retry: false                            => 1 1 closed free  Wait          1
500                                                  => 5 1 open   free  -             4
501                                                  => 1 1 closed free  -             1
502                                                  => 5 1 open   free  -             4
503                                                  => 5 1 open   free  Wait          4
503 retry-after: 5                                   => 5 1 open   held  Wait          4
503 x-should-retry: false                            => 1 1 open   free  Wait          1
504                                                  => 5 1 open   free  -             4
522                                                  => 5 1 open   free  -             4
526                                                  => 1 1 closed free  -             1
529                                                  => 5 1 open   free  -             4
refused                                              => 5 5 open   free  -             4
reset                                                => 5 1 open   free  -             4
unknown                                              => 1 1 closed free  -             1
";

#[tokio::test(start_paused = true)]
async fn each_layer_treats_each_kind_of_result_as_the_table_says() {
    let mut wrong = Vec::new();
    for row in TABLE.trim().lines() {
        let (result, expected) = row.split_once("=>").unwrap();
        let (result, expected) = (result.trim(), expected.split_whitespace().collect::<Vec<_>>());
        let found = [
            attempts(result, get(URL)).await,
            attempts(result, post(URL)).await,
            circuit(result).await,
            hold(result).await,
            advice(result).await,
            resumes(result).await,
        ];
        if expected != found {
            wrong.push(format!("{result} => {}", found.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "these rows now read:\n{}", wrong.join("\n"));
}

async fn attempts(result: &str, request: Request<Full<Bytes>>) -> String {
    let script = Script::new(&[result]);
    let _ = no_wait().layer(script.clone()).oneshot(request).await;
    script.count().to_string()
}

async fn circuit(result: &str) -> String {
    let breaker = BreakerLayer::new().failure_threshold(1).unwrap();
    let _ = breaker.layer(Script::new(&[result])).oneshot(get(URL)).await;
    if breaker.state(URL) == CircuitState::Open { "open" } else { "closed" }.into()
}

async fn hold(result: &str) -> String {
    let throttle = ThrottleLayer::new();
    let _ = throttle.layer(Script::new(&[result])).oneshot(get(URL)).await;
    let state = throttle.state(URL).unwrap();
    state.hold().map_or("free", |_| "held").into()
}

async fn advice(result: &str) -> String {
    let error = BlockLayer::new().layer(Script::new(&[result])).oneshot(get(URL)).await.err();
    let advice = error.and_then(|error| Some(error.blocked()?.advice()));
    advice.map_or("-".into(), |advice| format!("{advice:?}"))
}

async fn resumes(result: &str) -> String {
    let script = Script::new(&[result]);
    let rest = script.clone();
    let server = service_fn(move |request: Request<Full<Bytes>>| {
        let rest = rest.clone();
        async move {
            if request.headers().contains_key("range") {
                return Ok(rest
                    .oneshot(request)
                    .await?
                    .map(|body| body.map_err(Into::into).boxed()));
            }
            let frames = [Ok(Frame::data(Bytes::from("a"))), Err(BoxError::from("cut"))];
            let mut cut = Response::new(StreamBody::new(stream::iter(frames)).boxed());
            *cut.headers_mut() = headers("etag: \"v\" | content-length: 2");
            Ok::<_, BoxError>(cut)
        }
    });
    let response = ResumeLayer::new().layer(server).oneshot(get(URL)).await.unwrap();
    assert!(response.into_body().collect().await.is_err(), "{result}");
    script.count().to_string()
}
