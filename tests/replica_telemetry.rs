//! Logs and metrics of hedges and failovers. A program of its own, because tracing caches per
//! process which events are on.

mod support;

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use std::sync::Arc;
use support::{get, paused_runtime, script::Script, secs};
use tower::{Layer, ServiceExt};
use tower_http_retry::{FailoverLayer, HedgeLayer, failover::Endpoint};

#[test]
fn each_hedge_and_failover_is_logged_and_counted_without_secrets() {
    let endpoints =
        ["https://a.test:8443", "https://b.test"].map(|url| Endpoint::new(url).unwrap());
    let layers = (HedgeLayer::new().delay(secs(1.0)), FailoverLayer::new(endpoints).unwrap());
    let client = layers.layer(Script::new(&["503", "hang", "200"]));

    let (file, recorder) = (tempfile::NamedTempFile::new().unwrap(), DebuggingRecorder::new());
    let logger = tracing_subscriber::fmt().with_writer(Arc::new(file.reopen().unwrap()));
    let _logging = tracing::subscriber::set_default(logger.finish());
    let _counting = metrics::set_default_local_recorder(&recorder);
    let request = get("https://user:secret@a.test:8443/secret?token=secret");
    paused_runtime().block_on(client.oneshot(request)).unwrap();

    let log = std::fs::read_to_string(file.path()).unwrap();
    let origin = r#"server.address="a.test" server.port=8443"#;
    for expected in [
        format!(
            r#"failing over {origin} http.response.status_code=503 failover.reason="503" failover.to="b.test""#
        ),
        format!(r#"hedging {origin} hedge.reason="fixed_delay" hedge.delay_seconds=1.0"#),
    ] {
        assert!(log.contains(&expected) && !log.contains("secret"), "{expected} is not in\n{log}");
    }
    let counters = recorder.snapshotter().snapshot().into_vec();
    let counters = counters.into_iter().map(|(key, _, _, value)| (key.key().to_string(), value));
    let expected = ["failovers_total, [reason = 503]", "hedges_total, [reason = fixed_delay]"];
    let once = |name| (format!("Key(tower_http_retry_{name})"), DebugValue::Counter(1));
    assert_eq!(counters.collect::<Vec<_>>(), expected.map(once));
}
