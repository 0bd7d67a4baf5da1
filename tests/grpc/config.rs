//! Reading a service config.

use crate::client::*;
use crate::server::Scripted;
use serde_json::{Value, json};
use tower::Layer;
use tower_http_retry::grpc::GrpcLayer;

#[tokio::test(start_paused = true)]
async fn the_most_specific_name_applies_and_nothing_is_inherited() {
    let entry = |attempts, name: Value| {
        let mut entry = retrying(attempts)["methodConfig"][0].take();
        entry["name"] = name;
        entry
    };
    let config = json!({"methodConfig": [
        entry(2, json!([{"service": ""}])),
        entry(3, json!([{"service": "a.B"}, {"service": "c.D", "method": null}])),
        entry(4, json!([{"service": "a.B", "method": "Get"}])),
        {"name": [{"service": "a.B", "method": "Put"}], "timeout": "60s"},
    ]});
    for (path, attempts) in [
        ("/x.Y/Get", 2),
        ("/a.B/List", 3),
        ("/c.D/Get", 3),
        ("/a.B/Get", 4),
        ("/v1/a.B/Get", 4),
        ("/a.B/Put", 1),
        ("/", 2),
    ] {
        let (client, server) = connect(&config, &["14"]);
        unary(&client, path, ping(None)).await.unwrap_err();
        assert_eq!(server.count(), attempts, "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_spellings_of_other_clients_give_the_same_policy() {
    for policy in [
        r#""retryPolicy": {"MaxAttempts": 3, "InitialBackoff": ".1s", "MaxBackoff": "1s",
            "BackoffMultiplier": 2.0, "RetryableStatusCodes": ["Unavailable"]}"#,
        r#""retry_policy": {"max_attempts": "3", "initial_backoff": "0.100s", "max_backoff": "1.0s",
            "backoff_multiplier": "2", "retryable_status_codes": [14]}, "hedging_policy": null"#,
        r#""retryPolicy": {"maxAttempts": 3.0, "initialBackoff": "0.1s", "maxBackoff": "315576000000s",
            "backoffMultiplier": 2, "retryableStatusCodes": ["14"], "new": 1}, "waitForReady": true"#,
    ] {
        let json = format!(
            "\u{feff}{{\"loadBalancingConfig\": [],\r\n\"methodConfig\": [{{\"name\": [{{}}], {policy}}}]}}"
        );
        let server = Scripted::new(&["14"]);
        call(&GrpcLayer::from_service_config(&json).unwrap().layer(server.channel.clone())).await;
        assert_backoffs(&server.gaps(), &[100, 200]);
    }
}

#[test]
fn a_bad_value_is_named() {
    let policy = |field| format!("/methodConfig/0/retryPolicy/{field}");
    for (pointer, value, words) in [
        (
            policy("maxAttempts"),
            json!(1),
            "`methodConfig[0].retryPolicy.maxAttempts` is 1, but must be a whole number above 1",
        ),
        (policy("maxAttempts"), json!(2.5), "maxAttempts` is 2.5"),
        (policy("maxAttempts"), json!(null), "maxAttempts` is missing"),
        (
            policy("initialBackoff"),
            json!("100ms"),
            r#"is "100ms", but must be seconds in the form"#,
        ),
        (policy("initialBackoff"), json!(0.1), "initialBackoff` is 0.1"),
        (policy("initialBackoff"), json!("0s"), "must be above zero"),
        (policy("maxBackoff"), json!("-1s"), "maxBackoff"),
        (policy("maxBackoff"), json!("infs"), "maxBackoff"),
        (policy("backoffMultiplier"), json!("NaN"), "backoffMultiplier"),
        (policy("retryableStatusCodes"), json!([]), "at least one"),
        (policy("retryableStatusCodes"), json!("UNAVAILABLE"), "must be a list"),
        (policy("retryableStatusCodes"), json!([14, 503]), "retryableStatusCodes[1]` is 503"),
        (policy("retryableStatusCodes"), json!(["UNAVALIABLE"]), "UNAVALIABLE"),
        ("/methodConfig/0/name".into(), json!([{}, {"service": ""}]), "name[1]` repeats"),
        ("/methodConfig/0/name".into(), json!([{"method": "Get"}]), "no service"),
        (
            "/methodConfig/0/name".into(),
            json!([{"service": "a.B", "method": "*"}]),
            "left out to match all",
        ),
        ("/methodConfig/0".into(), json!({"retryPolicy": {}, "hedgingPolicy": {}}), "has both"),
        ("/methodConfig/0".into(), json!({"hedgingPolicy": {}}), "hedgingPolicy.maxAttempts"),
        ("/methodConfig/0".into(), json!({"timeout": "1s", "Timeout": "2s"}), "given twice"),
        ("/retryThrottling/maxTokens".into(), json!(1001), "maxTokens` is 1001"),
        ("/retryThrottling/tokenRatio".into(), json!(0), "tokenRatio` is 0"),
        (String::new(), json!([1]), "it is a list, but must be an object"),
    ] {
        let mut config = throttled(retrying(3), 10, 0.1);
        *config.pointer_mut(&pointer).unwrap() = value;
        let message = GrpcLayer::from_service_config(&config.to_string()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let message = GrpcLayer::from_service_config("{\n'a': 1}").unwrap_err().to_string();
    assert!(message.contains("not JSON") && message.contains("line 2"), "{message}");
}
