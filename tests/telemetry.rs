//! Logs and metrics of retries, the throttle, the breaker, tokens and resumes.

#[path = "support/observer.rs"]
mod observer;
mod support;

use futures_util::future::join_all;
use http_body_util::BodyExt;
use observer::observe;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use support::{get, no_wait, paused_runtime, post, script::Script, secs};
use tower::{Layer, ServiceExt};
use tower_http_retry::backoff::{Jitter, Schedule};
use tower_http_retry::prepare::Token;
use tower_http_retry::retry::Attempt;
use tower_http_retry::{
    BreakerLayer, PrepareLayer, ResumeLayer, RetryLayer, StandardLayer, ThrottleLayer,
};

const URL: &str = "https://user:secret@api.test:8443/secret?token=secret";
const SERVER: &str = r#"server.address="api.test" server.port=8443"#;

/// Meets a hold, an outage that opens the circuit, a recovery, and a POST that cannot be retried.
#[test]
fn events_and_metrics_tell_the_story_and_hold_no_secrets() {
    let script = Script::new(&["429 retry-after: 2", "refused", "200", "503"]);
    let client = StandardLayer::new()
        .retry(RetryLayer::new().schedule(Schedule::new().jitter(Jitter::None)))
        .breaker(BreakerLayer::new().failure_threshold(1).unwrap())
        .layer(script);
    let seen = observe(async {
        client.clone().oneshot(get(URL)).await.unwrap();
        client.clone().oneshot(post(URL)).await.unwrap();
        let error = client.clone().oneshot(post(URL)).await;
        assert!(!format!("{error:?}").contains("secret"));
    });

    let request = format!("{SERVER} http.request.resend_count");
    for expected in [
        format!(
            r#"retrying http.request.method="GET" {request}=0 http.response.status_code=429 retry.wait_seconds=2.0"#
        ),
        format!(
            r#"retrying http.request.method="GET" {request}=1 error.type="connection_refused" retry.wait_seconds=1.0"#
        ),
        format!(
            r#"giving up http.request.method="POST" {request}=0 http.response.status_code=503 retry.stop="not_idempotent""#
        ),
        r#"holding requests throttle.origin="https://api.test:8443" throttle.scope="credential_and_route" throttle.reason="rate_limited" retry.wait_seconds=2.0"#.into(),
        format!("circuit open {SERVER} retry.wait_seconds=1.0"),
        format!("circuit closed {SERVER}"),
    ] {
        seen.assert_logged(&expected);
    }
    // How soon a probe leaves, and at what pace others follow, is for the throttle's tests.
    let is_pinned =
        |metric: &&String| !metric.contains("throttle") && !metric.contains("rate_cuts");
    assert_eq!(
        Vec::from_iter(seen.metrics.iter().filter(is_pinned)),
        [
            "attempts_total: 5",
            "circuit_transitions_total state=closed: 1",
            "circuit_transitions_total state=half_open: 2",
            "circuit_transitions_total state=open: 2",
            "give_ups_total reason=not_idempotent: 2",
            "holds_total: 1",
            "open_circuits: 1",
            "retries_total reason=429: 1",
            "retries_total reason=connection_refused: 1",
            "wait_seconds in=backoff: 3",
        ]
    );
    assert_eq!(seen.metrics_named("wait_seconds in=throttle").len(), 1);
}

#[test]
fn inner_layers_run_in_a_span_for_each_attempt_and_can_read_its_number() {
    let script = Script::new(&["503", "200"]);
    let inner = tower::service_fn(|request| {
        let (number, response) = (Attempt::number_of(&request), script.clone().oneshot(request));
        tracing::info!("calling {number}");
        async move { response.await.inspect(|_| tracing::info!("answered {number}")) }
    });
    let seen = observe(StandardLayer::new().layer(inner).oneshot(get(URL)));
    for (count, event) in [(0, "calling 1"), (0, "answered 1"), (1, "calling 2"), (1, "answered 2")]
    {
        let span = r#"attempt{otel.name="GET" otel.kind="client" http.request.method="GET""#;
        seen.assert_logged(&format!(
            "{span} {SERVER} http.request.resend_count={count}}}: telemetry: {event}"
        ));
    }
}

#[test]
fn a_recorder_that_comes_after_the_first_request_gets_the_descriptions() {
    let client = RetryLayer::new().layer(Script::new(&["200"]));
    paused_runtime().block_on(client.clone().oneshot(get(URL))).unwrap();
    assert_eq!(observe(client.oneshot(get(URL))).metrics, ["attempts_total: 1"]);
}

#[test]
fn a_server_cannot_make_up_labels() {
    let statuses: Vec<String> = (400..1000).map(|status| status.to_string()).collect();
    let script = Script::new(&statuses.iter().map(String::as_str).collect::<Vec<_>>());
    let client = no_wait().statuses(|_| true).max_retries(600).layer(script);
    let seen = observe(client.oneshot(get(URL)));
    assert_eq!(seen.metrics_named("retries_total").len(), 8);
    assert!(seen.metrics.contains(&"retries_total reason=other_status: 593".into()));
}

#[test]
fn a_hold_is_logged_again_only_if_it_grows_by_a_second() {
    let answers = [
        "429 retry-after: 1 | x-takes: 0.1",
        "429 retry-after: 1.5 | x-takes: 0.1",
        "429 retry-after: 60 | x-takes: 0.1",
    ];
    let client = ThrottleLayer::new().layer(Script::new(&answers));
    let seen = observe(join_all(answers.map(|_| client.clone().oneshot(get(URL)))));
    assert_eq!(seen.times_logged("holding requests"), 2);
    seen.assert_logged("retry.wait_seconds=60.0");
}

#[test]
fn a_cut_in_the_rate_names_its_origin_and_reason() {
    // Accepts one request in each 100 ms.
    let last = std::sync::Mutex::new(None::<tokio::time::Instant>);
    let server = tower::service_fn(|_| {
        let (mut last, now) = (last.lock().unwrap(), tokio::time::Instant::now());
        let is_accepted = last.is_none_or(|last| now - last >= secs(0.1));
        *last = if is_accepted { Some(now) } else { *last };
        let status = if is_accepted { 200 } else { 429 };
        std::future::ready(http::Response::builder().status(status).body(String::new()))
    });
    let client = ThrottleLayer::new().layer(server);
    let seen = observe(join_all((0..16).map(|_| async {
        for _ in 0..50 {
            client.clone().oneshot(get(URL)).await.unwrap();
        }
    })));
    seen.assert_logged(r#"lowering the rate throttle.origin="https://api.test:8443""#);
    let cuts = seen.times_logged(r#"throttle.reason="rate_limited" throttle.rate="#);
    assert_eq!(
        seen.metrics_named("rate_cuts"),
        [format!("rate_cuts_total reason=rate_limited: {cuts}")]
    );
}

#[test]
fn each_fetch_of_a_token_is_logged_with_its_reason_and_counted() {
    let fetches = AtomicU32::new(0);
    let token = Token::new(["https://api.test:8443"], move || {
        let fails = fetches.fetch_add(1, Relaxed) == 0;
        async move {
            tokio::time::sleep(secs(2.0)).await;
            if fails { Err("no secret for you".into()) } else { Ok("secret".into()) }
        }
    });
    let layers = (RetryLayer::new(), PrepareLayer::new().token(token.unwrap()));
    let client = layers.layer(Script::new(&["401", "200"]));
    let seen = observe(async {
        client.clone().oneshot(get(URL)).await.unwrap_err();
        for _ in 0..2 {
            assert_eq!(client.clone().oneshot(get(URL)).await.unwrap().status(), 200);
        }
    });
    for (message, reason) in [
        ("could not fetch a token", "first"),
        ("fetched a token", "fetch_failed"),
        ("fetched a token", "refused"),
    ] {
        seen.assert_logged(&format!(
            r#"{message} {SERVER} token.reason="{reason}" token.fetch_seconds=2.0"#
        ));
    }
    assert_eq!(
        seen.metrics_named("token"),
        ["token_fetches_total result=failed: 1", "token_fetches_total result=ok: 2"]
    );
}

#[test]
fn a_resume_is_logged_and_counted() {
    // Each body is `reply N`, so the first ends seven bytes short.
    let script = Script::new(&[
        r#"200 etag:"v1" | content-length:14"#,
        r#"206 etag:"v1" | content-range:bytes 7-13/14"#,
    ]);
    let client = ResumeLayer::new().schedule(Schedule::constant(secs(1.0))).layer(script);
    let request = http::Request::get(URL).body(String::new()).unwrap();
    let seen = observe(async {
        let body = client.oneshot(request).await.unwrap().collect().await.unwrap();
        assert_eq!(body.to_bytes(), "reply 1reply 2");
    });
    seen.assert_logged(&format!(
        r#"resuming {SERVER} error.type="body" resume.offset=7 retry.wait_seconds=1.0"#
    ));
    assert_eq!(seen.metrics, ["resumes_total reason=body: 1"]);
}

#[test]
fn each_attempt_has_a_span_that_the_client_runs_in() {
    let script = tower::util::MapResult::new(Script::new(&["503", "200"]), |result| {
        tracing::info!("answered");
        result
    });
    let seen = observe(RetryLayer::new().layer(script).oneshot(get(URL)));
    let span = r#"attempt{otel.name="GET" otel.kind="client" http.request.method="GET""#;
    for count in [0, 1] {
        seen.assert_logged(&format!(
            "{span} {SERVER} http.request.resend_count={count}}}: telemetry: answered"
        ));
    }
}

/// The metrics without their other labels and their values.
fn names(seen: &observer::Observed) -> Vec<String> {
    let name = |metric: &String| Vec::from_iter(metric.split([' ', ':']).take(2)).join(" ");
    Vec::from_iter(std::collections::BTreeSet::from_iter(seen.metrics.iter().map(name)))
}

#[test]
fn a_stacks_name_labels_the_metrics_of_every_part_that_has_none() {
    use tower_http_retry::failover::{Endpoint, FailoverLayer};
    let token = Token::new(["http://a.test"], || async { Ok("secret".into()) }).unwrap();
    let endpoints = ["http://a.test", "http://b.test"].map(|url| Endpoint::new(url).unwrap());
    let client = StandardLayer::new()
        .name("shop")
        .retry(RetryLayer::new().max_retries(1))
        .breaker(BreakerLayer::new().failure_threshold(1).unwrap())
        .throttle(ThrottleLayer::new().rate(1, secs(1.0)).unwrap())
        .hedge(tower_http_retry::HedgeLayer::new().delay(secs(0.1)))
        .failover(FailoverLayer::new(endpoints).unwrap())
        .prepare(PrepareLayer::new().token(token).name("login"))
        .layer(Script::new(&["429 retry-after: 2 | x-takes: 0.2", "refused", "404"]));
    let seen = observe(async {
        for _ in 0..3 {
            let _ = client.clone().oneshot(get("http://a.test/")).await;
        }
    });
    let shop = [
        "attempts_total",
        "circuit_transitions_total",
        "failovers_total",
        "give_ups_total",
        "hedges_total",
        "holds_total",
        "open_circuits",
        "wait_seconds",
    ];
    let mut names = names(&seen);
    assert!(names.contains(&"token_fetches_total layer=login".into()), "{names:?}");
    names.retain(|name| !name.starts_with("token"));
    assert!(names.iter().all(|name| name.ends_with(" layer=shop")), "{names:?}");
    assert!(shop.iter().all(|it| names.contains(&format!("{it} layer=shop"))), "{names:?}");
}

#[test]
fn layers_that_work_alone_each_have_their_own_name() {
    let script = Script::new(&[
        "429 retry-after: 2",
        "refused",
        r#"200 etag:"v1" | content-length:14"#,
        r#"206 etag:"v1" | content-range:bytes 7-13/14"#,
    ]);
    let layers = (
        ResumeLayer::new().name("resume"),
        RetryLayer::new().name("retry"),
        BreakerLayer::new().failure_threshold(1).unwrap().name("breaker"),
        ThrottleLayer::new().name("throttle"),
    );
    let request = http::Request::get(URL).body(String::new()).unwrap();
    let seen = observe(async {
        layers.layer(script).oneshot(request).await.unwrap().collect().await.unwrap();
    });
    for expected in [
        "resumes_total layer=resume",
        "attempts_total layer=retry",
        "retries_total layer=retry",
        "open_circuits layer=breaker",
        "circuit_transitions_total layer=breaker",
        "holds_total layer=throttle",
    ] {
        assert!(names(&seen).contains(&expected.into()), "{:?}", seen.metrics);
    }
}
