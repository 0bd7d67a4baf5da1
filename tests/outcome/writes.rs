//! Writes that meet the effect of their own earlier attempt.

use crate::support::{no_wait, post, request, script::Script};
use crate::{API, standard, steady, stop};
use http::Method;
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::History;
use tower_http_retry::retry::Stop;

#[tokio::test(start_paused = true)]
async fn a_write_may_have_succeeded_only_after_an_unknown_outcome() {
    for (method, steps, expected) in [
        (Method::PUT, &["reset", "412"][..], true),
        (Method::PUT, &["504", "412"], true),
        (Method::PUT, &["reset", "409"], true),
        (Method::PUT, &["reset", "refused", "412"], true),
        (Method::DELETE, &["reset", "404"], true),
        (Method::DELETE, &["502", "410"], true),
        (Method::PUT, &["412"], false),
        (Method::PUT, &["refused", "412"], false),
        (Method::PUT, &["429", "412"], false),
        (Method::PUT, &["reset", "404"], false),
        (Method::PUT, &["reset", "201"], false),
        (Method::DELETE, &["404"], false),
        (Method::DELETE, &["refused", "404"], false),
        (Method::GET, &["reset", "404"], false),
        (Method::GET, &["reset", "412"], false),
    ] {
        let mut write = request(method.clone(), API, "");
        write.headers_mut().insert("if-none-match", "*".parse().unwrap());
        let policy = ServiceBuilder::new().retry(steady()).service(Script::new(steps));
        let full = standard(steady()).layer(Script::new(steps));
        for response in [
            steady().layer(Script::new(steps)).oneshot(write.clone()).await.unwrap().map(drop),
            policy.oneshot(write.clone()).await.unwrap().map(drop),
            full.oneshot(write).await.unwrap().map(drop),
        ] {
            assert_eq!(response.status().as_str(), *steps.last().unwrap());
            let found = History::of(&response).unwrap().write_may_have_succeeded();
            assert_eq!(found, expected, "{method} {steps:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_409_to_a_key_is_retried_while_our_earlier_attempt_may_be_running() {
    for (steps, calls, end) in [
        (&["reset", "409", "409", "200"][..], 4, Stop::Succeeded),
        (&["hang", "409", "200"], 3, Stop::Succeeded),
        (&["504", "409"], 5, Stop::Exhausted),
        (&["reset", "409 stripe-should-retry: false"], 2, Stop::Vetoed),
        (&["409"], 1, Stop::NotRetryable),
        (&["refused", "409"], 2, Stop::NotRetryable),
        (&["429", "409"], 2, Stop::NotRetryable),
    ] {
        for is_generated in [false, true] {
            let (script, mut write) = (Script::new(steps), post(API));
            if !is_generated {
                write.headers_mut().insert("idempotency-key", "order-1".parse().unwrap());
            }
            let layer = standard(steady().generate_idempotency_keys(is_generated));
            let response = layer.layer(script.clone()).oneshot(write).await.unwrap();
            assert_eq!((script.count(), stop(&response)), (calls, end), "{steps:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_409_without_a_key_is_final() {
    let script = Script::new(&["reset", "409", "200"]);
    let client = no_wait().methods(|_| true).layer(script.clone());
    let response = client.oneshot(post(API)).await.unwrap();
    assert_eq!((script.count(), stop(&response)), (2, Stop::NotRetryable));
}
