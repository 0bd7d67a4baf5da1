//! Logs and metrics. A program of its own, because tracing caches per process which events are on.

mod support;

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use std::io::{Read, Seek};
use std::sync::Arc;
use support::{get, paused_runtime, post, script::Script};
use tower::{Layer, ServiceExt};
use tower_http_retry::backoff::{Jitter, Schedule};
use tower_http_retry::{BreakerLayer, RetryLayer, StandardLayer};

const URL: &str = "https://user:secret@api.test:8443/secret?token=secret";

/// Meets a hold, an outage that opens the circuit, a recovery, and a POST that cannot be retried.
fn eventful_run() {
    let script = Script::new(&["429 retry-after: 2", "refused", "200", "503"]);
    let client = StandardLayer::new()
        .retry(RetryLayer::new().schedule(Schedule::new().jitter(Jitter::None)))
        .breaker(BreakerLayer::new().failure_threshold(1).unwrap())
        .layer(script);
    paused_runtime().block_on(async {
        client.clone().oneshot(get(URL)).await.unwrap();
        client.clone().oneshot(post(URL)).await.unwrap();
        let error = client.clone().oneshot(post(URL)).await;
        assert!(!format!("{error:?}").contains("secret"));
    });
    std::mem::forget(client);
}

#[test]
fn events_and_metrics_tell_the_story_and_hold_no_secrets() {
    let file = Arc::new(tempfile::tempfile().unwrap());
    let subscriber = tracing_subscriber::fmt().without_time().with_writer(file.clone()).finish();
    let recorder = DebuggingRecorder::new();
    metrics::with_local_recorder(&recorder, || {
        tracing::subscriber::with_default(subscriber, eventful_run)
    });

    let mut log = String::new();
    (&*file).rewind().unwrap();
    (&*file).read_to_string(&mut log).unwrap();
    let request = r#"server.address="api.test" server.port=8443 http.request.resend_count"#;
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
        r#"circuit open server.address="api.test" retry.wait_seconds=1.0"#.into(),
        r#"circuit closed server.address="api.test""#.into(),
    ] {
        assert!(log.contains(&expected), "{expected} is not in\n{log}");
    }
    assert!(!log.contains("secret"), "{log}");

    let mut metrics: Vec<String> = (recorder.snapshotter().snapshot().into_vec().into_iter())
        .map(|(key, _, _, value)| {
            let labels: String = key
                .key()
                .labels()
                .map(|label| format!(" {}={}", label.key(), label.value()))
                .collect();
            let value = match value {
                DebugValue::Counter(count) => count as f64,
                DebugValue::Gauge(level) => *level,
                DebugValue::Histogram(samples) => samples.iter().map(|sample| **sample).sum(),
            };
            format!(
                "{}{labels}: {value}",
                key.key().name().strip_prefix("tower_http_retry_").unwrap()
            )
        })
        .collect();
    metrics.sort();
    assert_eq!(
        metrics,
        [
            "attempts_total: 6",
            "circuit_transitions_total state=closed: 1",
            "circuit_transitions_total state=half_open: 2",
            "circuit_transitions_total state=open: 3",
            "give_ups_total reason=not_idempotent: 2",
            "holds_total: 1",
            "open_circuits: 1",
            "retries_total reason=429: 1",
            "retries_total reason=circuit_open: 1",
            "retries_total reason=connection_refused: 1",
            "wait_seconds in=backoff: 4",
            "wait_seconds in=throttle: 0.125",
        ]
    );
}
