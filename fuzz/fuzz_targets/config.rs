//! A configuration is refused with its section's name and without its secrets, or it works.
#![no_main]

use arbitrary::Arbitrary;
use http::Method;
use serde_json::{Value, json};
use std::time::Duration;
use tower_http_retry::config::Config;
use tower_http_retry_fuzz::{chunks, exchange, pick, reply};

const KEYS: &str = "preset retry retry.max_retries retry.max_retry_after retry.clamp_retry_after \
    retry.deadline retry.statuses retry.methods retry.backoff retry.backoff.base \
    retry.backoff.factor retry.backoff.cap retry.backoff.jitter timeouts.attempt timeouts.idle \
    breaker.failure_threshold breaker.open_intervals.first breaker.open_intervals.max \
    throttle.rate throttle.per throttle.max_concurrency throttle.cautious_start throttle.statuses \
    throttle.max_retry_after throttle.max_queue throttle.max_origins hedge.enabled hedge.delay \
    hedge.budget hedge.writes throttle.burst retry.max_outage_wait \
    failover.shared_idempotency_keys endpoints";
const UNITS: [(&str, u64); 6] =
    [("ms", 1), ("s", 1000), (" Seconds", 1000), ("m", 60_000), (" min", 60_000), ("h", 3_600_000)];
const SECRET: &str = "hunter2";

#[derive(Arbitrary, Debug)]
enum Setting<'a> {
    Time(u64, u8),
    Count(u8),
    Number(u64),
    Float(f64),
    Flag(bool),
    Text(&'a str),
    List(Vec<Setting<'a>>),
    /// As `endpoints` wants one, or in a likely wrong form.
    Endpoint(u8),
}

impl Setting<'_> {
    fn json(&self, key: &str) -> Value {
        match self {
            Self::Time(count, unit) => json!(format!("{count}{}", pick(&UNITS, *unit).0)),
            Self::Count(count) => json!(count),
            Self::Number(number) => json!(number),
            Self::Float(number) => json!(number),
            Self::Flag(flag) => json!(flag),
            Self::Text(text) => json!(text.replace(SECRET, "")),
            Self::List(items) => items.iter().map(|item| item.json(key)).collect(),
            Self::Endpoint(_) if key != "endpoints" => json!({}),
            Self::Endpoint(form) => match form % 4 {
                0 => json!({ "url": "http://api.test", "credentials": { "key": SECRET } }),
                1 => json!({ "url": "http://b.test", "credentials": SECRET }),
                2 => json!({ "url": format!("http://user:{SECRET}@b.test") }),
                _ => json!(format!("http://user:{SECRET}@b.test")),
            },
        }
    }
}

fn attempts(config: &Config, statuses: &[u16]) -> Vec<Duration> {
    let replies = statuses.iter().map(|status| reply(*status, &[], chunks(b"", 1, false)));
    exchange(&config.layer().unwrap(), Method::GET, replies.collect()).attempts
}

fn check_settings(settings: &[(u8, Setting<'_>)]) {
    let (keys, mut tree) = (KEYS.split(' ').collect::<Vec<_>>(), json!({}));
    for (key, setting) in settings {
        let key = pick(&keys, *key);
        let place = key.split('.').fold(&mut tree, |table, name| {
            if !table.is_object() {
                *table = json!({});
            }
            &mut table[name]
        });
        *place = setting.json(key);
    }
    match serde_json::from_value::<Config>(tree.clone()) {
        Ok(config) => {
            assert!(!format!("{config:?}").contains(SECRET));
            let sent = attempts(&config, &[503, 429, 500]).len();
            let retries = tree["retry"]["max_retries"].as_u64().unwrap_or(3);
            assert!(tree["hedge"].is_object() || sent as u64 <= retries + 1, "{sent} for {tree}");
        }
        Err(error) => {
            let (message, mut sections) = (error.to_string(), tree.as_object().unwrap().keys());
            assert!(sections.any(|name| message.contains(name)), "{message}: {tree}");
            assert!(!message.contains(SECRET), "{message}");
        }
    }
}

fn check_duration(tenths: u16, unit: u8) {
    let (name, millis) = pick(&UNITS[1..], unit);
    let base = format!("{}.{}{name}", tenths / 10, tenths % 10);
    let tree = json!({ "retry": { "backoff": { "base": base, "jitter": "none" } } });
    let wait = attempts(&serde_json::from_value(tree).unwrap(), &[500])[1];
    assert_eq!(wait, Duration::from_millis(u64::from(tenths) * millis / 10), "{base}");
}

libfuzzer_sys::fuzz_target!(|input: (Option<(u16, u8)>, Vec<(u8, Setting<'_>)>)| match input {
    (Some((tenths, unit)), _) => check_duration(tenths, unit),
    (None, settings) => check_settings(&settings),
});
