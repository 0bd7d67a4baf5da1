//! The store logs from a thread of its own, so this test needs the process's global subscriber.

#[path = "support/redis.rs"]
mod redis;
mod support;

use std::sync::Arc;
use support::{get, script::Script};
use tower::{Layer, ServiceExt};
use tower_http_retry::ThrottleLayer;

#[tokio::test]
async fn a_hold_from_another_process_is_logged_once_with_its_origin() {
    let file = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(Arc::new(file.reopen().unwrap())).init();
    let redis = redis::Redis::start();
    let stores = ["job"; 2].map(|namespace| redis.store(namespace));
    let throttles = stores.clone().map(|store| ThrottleLayer::new().store(store));
    for (throttle, answer) in throttles.iter().zip(["200", "429 retry-after: 600"]) {
        throttle.layer(Script::new(&[answer])).oneshot(get("http://api.test/")).await.unwrap();
    }
    for store in stores.iter().cycle().take(5) {
        assert!(store.flush().await);
    }
    let log = std::fs::read_to_string(file.path()).unwrap();
    let shared: Vec<_> = log.lines().filter(|it| it.contains(r#"reason="shared""#)).collect();
    assert_eq!(shared.len(), 1, "{log}");
    assert!(shared[0].contains(r#"holding requests throttle.origin="http://api.test""#), "{log}");
}
