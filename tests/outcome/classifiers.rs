//! `Outcome`, and a user's `Classify` in a layer of its own or in `StandardLayer`.

use crate::feed::Feed;
use crate::origin::{Origin, answer};
use crate::support::{get, no_wait, script::Script, secs, server::reply};
use crate::{API, is_about, standard, steady, stop, touchy_breaker};
use http::{Response, StatusCode};
use std::sync::{Arc, Mutex};
use tower::util::MapResponseLayer;
use tower::{Layer, ServiceExt};
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::classify::{AttemptResult, Classify, ClassifyLayer};
use tower_http_retry::classify::{Health, Load, Outcome, Verdict};
use tower_http_retry::retry::Stop;
use tower_http_retry::{BufferResponseLayer, History, ThrottleLayer};

/// For an API that answers 200 to everything, and tells the truth in `x-state`.
struct StateHeader;

impl Classify for StateHeader {
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome {
        let state = result.response().and_then(|it| it.headers().get("x-state"));
        match state.map(|state| state.to_str().unwrap().trim()) {
            Some("flaky") => default.with_verdict(Verdict::retry()),
            Some("down") => default.with_success(false).with_health(Health::Down),
            Some("busy") => {
                default.with_success(false).with_load(Load::Rejected).with_retry_after(secs(40.0))
            }
            _ => default,
        }
    }
}

#[test]
fn the_built_in_reading_of_a_response() {
    for (status, lines, expected) in [
        (200, "", (true, false, Health::Up, Load::Accepted, None)),
        (404, "", (false, false, Health::Up, Load::Accepted, None)),
        (429, "retry-after: 3", (false, true, Health::Up, Load::Rejected, Some(secs(3.0)))),
        (429, "x-should-retry: false", (false, false, Health::Up, Load::Unknown, None)),
        (500, "", (false, true, Health::Failing, Load::Unknown, None)),
        (503, "", (false, true, Health::Failing, Load::Unavailable, None)),
    ] {
        let it = Outcome::of(&reply(status, lines, ""));
        let found =
            (it.is_success(), it.verdict().is_retry(), it.health(), it.load(), it.retry_after());
        assert_eq!(found, expected, "{status} {lines}");
    }
}

/// Makes two calls with each stack, and returns the script and the circuit's state for each.
async fn call_twice(first: &str) -> [(Script, CircuitState); 2] {
    let [own, built] = [(); 2].map(|()| (Script::new(&[first, "200"]), touchy_breaker()));
    let retry = no_wait().max_retry_after(secs(0.5)).max_outage_wait(secs(0.0));
    let layers = (&retry, &own.1, ThrottleLayer::new(), ClassifyLayer::new(StateHeader));
    let own_client = layers.layer(own.0.clone());
    let built_client =
        standard(retry).breaker(built.1.clone()).classify(StateHeader).layer(built.0.clone());
    for _ in 0..2 {
        let _ = own_client.clone().oneshot(get(API)).await;
    }
    let own_state = own.1.state(API);
    for _ in 0..2 {
        let _ = built_client.clone().oneshot(get(API)).await;
    }
    [(own.0, own_state), (built.0, built.1.state(API))]
}

#[tokio::test(start_paused = true)]
async fn the_retry_layer_follows_a_classifiers_verdict() {
    for (script, state) in call_twice("200 x-state: flaky").await {
        assert_eq!((script.count(), state), (3, CircuitState::Closed));
    }
}

#[tokio::test(start_paused = true)]
async fn the_breaker_follows_a_classifiers_health() {
    for (script, state) in call_twice("200 x-state: down").await {
        assert_eq!((script.count(), state), (1, CircuitState::Open));
    }
}

#[tokio::test(start_paused = true)]
async fn the_throttle_follows_a_classifiers_wait() {
    for (script, state) in call_twice("200 x-state: busy").await {
        assert_eq!((script.count(), state), (2, CircuitState::Closed));
        assert!(is_about(script.gaps()[0].as_secs_f64(), 40.0), "{:?}", script.gaps());
    }
}

#[tokio::test(start_paused = true)]
async fn the_caller_reads_the_outcome_that_the_layers_acted_on() {
    let client = standard(no_wait()).classify(StateHeader);
    let client = client.layer(Script::new(&["200", "200 x-state: down"]));
    let plain = client.clone().oneshot(get(API)).await.unwrap();
    assert!(Outcome::of(&plain).is_success() && History::of(&plain).is_none());
    let failed = client.oneshot(get(API)).await.unwrap();
    let outcome = Outcome::of(&failed);
    assert_eq!((outcome.is_success(), outcome.health()), (false, Health::Down));
    assert_eq!(stop(&failed), Stop::NotRetryable);
}

#[tokio::test(start_paused = true)]
async fn rules_and_then_classifiers_see_each_attempt_once() {
    let log = Arc::new(Mutex::new(String::new()));
    let note = |letter| {
        let log = log.clone();
        move || log.lock().unwrap().push(letter)
    };
    let classifier = |letter| {
        let note = note(letter);
        move |_: AttemptResult<'_>, default: Outcome| {
            note();
            default
        }
    };
    let rule = note('r');
    let retry = steady().classify_response(move |_| {
        rule();
        None
    });
    let layer = standard(retry).classify(classifier('a')).classify(classifier('b'));
    layer.layer(Script::new(&["503", "reset", "200"])).oneshot(get(API)).await.unwrap();
    assert_eq!(*log.lock().unwrap(), ["rab", "ab", "rab"].concat());
}

#[tokio::test(start_paused = true)]
async fn a_classifier_sees_a_rules_verdict_and_has_the_last_word() {
    let script = Script::new(&["404"]);
    let layer = standard(no_wait().classify_response(|_| Some(Verdict::retry()))).classify(
        |_: AttemptResult<'_>, default: Outcome| {
            assert!(default.verdict().is_retry());
            default.with_verdict(Verdict::stop())
        },
    );
    let response = layer.layer(script.clone()).oneshot(get(API)).await.unwrap();
    assert_eq!((stop(&response), script.count()), (Stop::Vetoed, 1));
}

#[tokio::test(start_paused = true)]
async fn a_classifier_can_make_an_unknown_error_retryable() {
    let classify = ClassifyLayer::new(|result: AttemptResult<'_>, default: Outcome| {
        if result.error().is_some() { default.with_verdict(Verdict::retry()) } else { default }
    });
    let client = (no_wait(), classify).layer(Script::new(&["unknown", "200"]));
    assert_eq!(stop(&client.oneshot(get(API)).await.unwrap()), Stop::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn an_outcome_is_ignored_once_a_layer_has_changed_the_status() {
    let script = Script::new(&["503"]);
    let fallback = MapResponseLayer::new(|mut response: Response<_>| {
        *response.status_mut() = StatusCode::OK;
        response
    });
    let client = (no_wait(), fallback, ClassifyLayer::new(StateHeader)).layer(script.clone());
    let response = client.oneshot(get(API)).await.unwrap();
    assert!(Outcome::of(&response).is_success());
    assert_eq!(script.count(), 1);
}

fn always(verdict: Verdict) -> ClassifyLayer {
    ClassifyLayer::new(move |_: AttemptResult<'_>, default: Outcome| default.with_verdict(verdict))
}

#[tokio::test(start_paused = true)]
async fn a_verdict_keeps_the_wait_that_a_cut_response_named() {
    for status in [200, 503] {
        for verdict in [Verdict::retry(), Verdict::retry().at_once()] {
            let cut = answer(status, "retry-after: 40", Feed::of("0123").sized(10));
            let origin = Origin::with([cut, answer(200, "", Feed::of("whole"))]);
            let layers = (no_wait().max_retries(1), always(verdict), BufferResponseLayer::new(99));
            let response = layers.layer(origin).oneshot(get(API)).await.unwrap();
            let wait = History::of(&response).unwrap().attempts()[0].wait();
            assert!(wait >= Some(secs(40.0)), "{status} {verdict:?}: {wait:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_verdict_keeps_the_wait_of_a_refusal() {
    let throttle = ThrottleLayer::new().max_retry_after(secs(1.0));
    let held = throttle.layer(Script::new(&["429 retry-after: 40", "200"]));
    held.clone().oneshot(get(API)).await.unwrap();
    let client = (no_wait().max_retries(1), always(Verdict::retry())).layer(held);
    assert_eq!(client.oneshot(get(API)).await.unwrap().status(), 200);
}
