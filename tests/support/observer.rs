//! Collects a thread's logs and metrics. Include it with `#[path]`, beside a module named `support`.
//!
//! tracing caches per process which events are on, so every test of such a program has to run
//! within `observe`.
#![allow(dead_code, reason = "each test program uses its own part")]

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use std::sync::Arc;

pub struct Observed {
    pub log: String,
    /// Sorted, as `name label=value: sum`, without the prefix of the names.
    pub metrics: Vec<String>,
}

/// Runs `work` on the paused clock. Nothing that it logs may hold the word `secret`, and each of
/// its metrics must have a description and the unit that its name implies.
pub fn observe(work: impl Future<Output: Sized>) -> Observed {
    observe_on(crate::support::paused_runtime(), work)
}

pub fn observe_on(runtime: tokio::runtime::Runtime, work: impl Future<Output: Sized>) -> Observed {
    let (file, recorder) = (tempfile::NamedTempFile::new().unwrap(), DebuggingRecorder::new());
    let logger = tracing_subscriber::fmt().with_writer(Arc::new(file.reopen().unwrap()));
    let _logging = tracing::subscriber::set_default(logger.without_time().finish());
    let _counting = metrics::set_default_local_recorder(&recorder);
    let _kept_until_the_snapshot = runtime.block_on(work);

    let log = std::fs::read_to_string(file.path()).unwrap();
    assert!(!log.contains("secret"), "{log}");
    let mut metrics = Vec::new();
    for (key, unit, description, value) in recorder.snapshotter().snapshot().into_vec() {
        let name = key.key().name().strip_prefix("tower_http_retry_").unwrap();
        let implied = if name.ends_with("_seconds") { "seconds" } else { "count" };
        assert_eq!(unit.map(|unit| unit.as_str()), Some(implied), "{name}");
        assert!(description.is_some_and(|text| !text.is_empty()), "{name}");
        let labels: String =
            key.key().labels().map(|label| format!(" {}={}", label.key(), label.value())).collect();
        let sum = match value {
            DebugValue::Counter(count) => count as f64,
            DebugValue::Gauge(level) => *level,
            DebugValue::Histogram(samples) => samples.iter().map(|sample| **sample).sum(),
        };
        metrics.push(format!("{name}{labels}: {sum}"));
    }
    metrics.sort();
    Observed { log, metrics }
}

impl Observed {
    #[track_caller]
    pub fn assert_logged(&self, expected: &str) {
        assert!(self.log.contains(expected), "{expected} is not in\n{}", self.log);
    }

    pub fn times_logged(&self, text: &str) -> usize {
        self.log.matches(text).count()
    }

    /// The metrics whose names start so.
    pub fn metrics_named(&self, start: &str) -> Vec<&str> {
        self.metrics.iter().map(String::as_str).filter(|it| it.starts_with(start)).collect()
    }
}
