//! Settings that are read from a file.

use crate::hosts::{A, Hosts};
use crate::support::{get, post, script::Script, secs};
use futures_util::future::join_all;
use tower::{Layer, ServiceExt};
use tower_http_retry::config::Config;
use tower_http_retry::{RetryLayer, StandardLayer};

const API: &str = "http://api.test/";

fn layer(text: &str) -> StandardLayer {
    toml::from_str::<Config>(text).unwrap().layer().unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_section_reaches_its_part() {
    let retrying = layer(
        r#"
        timeouts.attempt = "1.5s"
        [retry]
        max_retries = 3
        statuses = [418]
        methods = ["post"]
        backoff = { base = "1s", factor = 3, cap = "4 seconds", jitter = "none" }
        "#,
    );
    let script = Script::new(&["hang", "418"]);
    assert_eq!(retrying.layer(script.clone()).oneshot(post(API)).await.unwrap().status(), 418);
    assert_eq!(script.gaps(), [2.5, 3.0, 4.0].map(secs));

    let script = Script::new(&["200"]);
    let paced = layer("throttle = { rate = 30, per = '1m' }").layer(script.clone());
    join_all([0, 1].map(|_| paced.clone().oneshot(get(API)))).await;
    assert_eq!(script.gaps(), [secs(2.0)]);

    let breaking = layer(
        "retry.max_outage_wait = '5s'
        breaker = { failure_threshold = 1, open_intervals = { first = '10m', max = '1h' } }",
    );
    let error = breaking.layer(Script::new(&["reset"])).oneshot(get(API)).await.unwrap_err();
    assert!(error.is_circuit_open() && error.retry_after() > Some(secs(590.0)));
}

#[tokio::test(start_paused = true)]
async fn what_is_not_named_stays_as_it_was() {
    let config: Config = serde_json::from_str(r#"{"retry": {"deadline": "off"}}"#).unwrap();
    let own = StandardLayer::new().retry(RetryLayer::new().max_retries(1).deadline(secs(1.0)));
    let script = Script::new(&["hang"]);
    config.apply(own).unwrap().layer(script.clone()).oneshot(get(API)).await.unwrap_err();
    assert_eq!(script.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_preset_hedging_and_endpoints_can_be_turned_on() {
    let script = Script::new(&["529", "hang"]);
    let llm = layer("preset = 'llm'\ntimeouts.attempt = '1h'").layer(script.clone());
    assert!(llm.oneshot(post(API)).await.unwrap_err().is_timeout());
    assert!(script.count() == 2 && script.times()[1].elapsed() == secs(3600.0));

    let text = r#"
        hedge.delay = "20ms"
        [[endpoints]]
        url = "http://a.test"
        [[endpoints]]
        url = "http://b.test/"
        credentials = { X-Api-Key = "hunter2" }
    "#;
    let hosts = Hosts::new(&["hang"], &["200"]);
    assert_eq!(layer(text).layer(hosts.clone()).oneshot(get(A)).await.unwrap().status(), 200);
    assert_eq!(hosts.b.times()[0] - hosts.a.times()[0], secs(0.02));
    assert_eq!(hosts.b.requests()[0].headers["x-api-key"], "hunter2");
    assert!(!format!("{:?}{:?}", toml::from_str::<Config>(text), layer(text)).contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn bursts_hedged_writes_shared_keys_and_an_endpoints_rate_can_be_set() {
    let script = Script::new(&["200"]);
    let bursting = layer("throttle = { rate = 1, burst = 3 }").layer(script.clone());
    join_all([(); 4].map(|()| bursting.clone().oneshot(get(API)))).await;
    assert_eq!(script.gaps(), [0.0, 0.0, 1.0].map(secs));

    let text = "
        retry.generate_idempotency_keys = true
        hedge = { delay = '1s', writes = true }
        failover.shared_idempotency_keys = true
        endpoints = [{ url = 'http://a.test', rate = 1, per = '1m' }, { url = 'http://b.test' }]";
    let hosts = Hosts::new(&["hang"], &["200"]);
    let client = layer(text).layer(hosts.clone());
    for expected in [(1, 1), (1, 2)] {
        assert_eq!(client.clone().oneshot(post(A)).await.unwrap().status(), 200);
        assert_eq!(hosts.counts(), expected);
    }
    assert_eq!(hosts.b.times()[1] - hosts.a.times()[0], secs(1.0));
}

#[tokio::test(start_paused = true)]
async fn a_hold_stands_when_the_settings_are_applied_again() {
    let text = "preset = 'llm'
        throttle = { rate = 100, max_queue = 50 }
        breaker.failure_threshold = 3
        retry.max_retries = 0";
    let config: Config = toml::from_str(text).unwrap();
    let (script, first) = (Script::new(&["429 retry-after: 60", "200"]), config.layer().unwrap());
    let running = first.layer(script.clone());
    running.clone().oneshot(get(API)).await.unwrap();

    let second = config.apply(first.clone()).unwrap();
    assert_eq!(format!("{first:?}"), format!("{second:?}"));
    let made_anew = second.reconfigure().layer(script.clone());
    join_all([running, made_anew].map(|client| client.oneshot(get(API)))).await;
    assert!(script.count() == 3 && script.gaps()[0] >= secs(60.0), "{:?}", script.gaps());
}

#[test]
fn an_error_names_the_key_in_any_format() {
    for (text, key, cause) in [
        ("retries = 3", "retries", "unknown field"),
        ("retry.max_retrys = 3", "retry.max_retrys", "max_retries"),
        ("retry.max_retries = -1", "retry.max_retries", "whole number"),
        ("retry.deadline = 30", "retry.deadline", "unit"),
        ("retry.max_retry_after = 1.5", "retry.max_retry_after", "unit"),
        ("retry.max_retry_after = '-1s'", "retry.max_retry_after", "-1s"),
        ("retry.statuses = [503, 5030]", "retry.statuses[1]", "5030"),
        ("retry.backoff.factor = 0.5", "retry.backoff.factor", "at least 1"),
        ("retry.backoff.cap = '1ms'", "retry.backoff.cap", "below the base"),
        ("retry.backoff.jitter = 'some'", "retry.backoff.jitter", "decorrelated"),
        ("timeouts.idle = '0s'", "timeouts.idle", "off"),
        ("breaker.failure_threshold = 0", "breaker.failure_threshold", "at least 1"),
        ("throttle.rate = 0", "throttle.rate", "zero"),
        ("retry.backoff = ['1s', 2]", "retry.backoff", "no list"),
        ("preset = 'gpt'", "preset", "llm"),
        ("hedge.budget = 5", "hedge.budget", "0.05"),
        ("endpoints = []", "endpoints", "at least one"),
        ("endpoints = [{ url = 'http://a:hunter2@b' }]", "endpoints[0].url", "HOST"),
        ("endpoints = [{ url = 'http://a', credentials = 'hunter2' }]", "credentials", "Bearer"),
        ("endpoints = ['http://a:hunter2@b']", "endpoints", "`url`"),
        ("endpoints = 'http://a:hunter2@b'", "endpoints", "`url`"),
        ("endpoints = [['http://a']]", "endpoints", "`url`"),
        ("throttle = { rate = 1, per = '9000h' }", "throttle.per", "a year"),
        ("throttle.burst = 0", "throttle.burst", "at least 1"),
        ("retry.max_outage_wait = 5", "retry.max_outage_wait", "unit"),
        ("endpoints = [{ url = 'http://a', rate = 0 }]", "endpoints.rate", "zero"),
        ("endpoints = [{ url = 'http://a', per = '1s' }]", "endpoints.per", "rate"),
        ("throttle.per = '1s'", "throttle.per", "rate"),
    ] {
        let json = toml::from_str::<serde_json::Value>(text).unwrap();
        for message in [
            toml::from_str::<Config>(text).unwrap_err().message().to_owned(),
            serde_json::from_value::<Config>(json).unwrap_err().to_string(),
        ] {
            assert!(message.contains(key) && message.contains(cause), "{text}: {message}");
            assert!(!message.contains("hunter2"));
        }
    }
}
