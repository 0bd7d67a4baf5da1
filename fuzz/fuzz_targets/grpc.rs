//! Whatever the service config and the server say, a call keeps to its attempts, its deadline and
//! the server's pushback.
#![no_main]

use arbitrary::Arbitrary;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;
use tonic::body::Body;
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::grpc::GrpcLayer;
use tower_http_retry_fuzz::{pick, run};

/// What can be replaced in a good config.
const PLACES: &[&str] = &[
    "",
    "/methodConfig/0",
    "/methodConfig/0/name/0",
    "/methodConfig/0/name/0/service",
    "/methodConfig/0/timeout",
    "/methodConfig/0/retryPolicy/maxAttempts",
    "/methodConfig/0/retryPolicy/initialBackoff",
    "/methodConfig/0/retryPolicy/maxBackoff",
    "/methodConfig/0/retryPolicy/backoffMultiplier",
    "/methodConfig/0/retryPolicy/retryableStatusCodes/0",
    "/methodConfig/0/hedgingPolicy/maxAttempts",
    "/methodConfig/0/hedgingPolicy/hedgingDelay",
    "/retryThrottling/maxTokens",
    "/retryThrottling/tokenRatio",
];
const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
const UNITS: [(char, u64); 4] = [('m', 1), ('S', 1000), ('M', 60_000), ('H', 3_600_000)];

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    hedges: bool,
    timeout: Option<Result<(u16, u8), &'a str>>,
    /// Each one's status and pushback.
    replies: Vec<(Result<u8, &'a str>, Option<Result<i16, &'a str>>)>,
    /// JSON, or else the text of a string.
    changes: Vec<(u8, &'a str)>,
}

fn text(value: Result<impl ToString, &str>) -> HeaderValue {
    let text = value.map_or_else(String::from, |number| number.to_string());
    HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""))
}

fn config(input: &Input<'_>) -> Value {
    let mut entry = json!({ "name": [{ "service": "a" }], "timeout": null });
    entry[if input.hedges { "hedgingPolicy" } else { "retryPolicy" }] = match input.hedges {
        true => json!({ "maxAttempts": 4, "hedgingDelay": "1s", "nonFatalStatusCodes": [14] }),
        false => json!({ "maxAttempts": 4, "initialBackoff": "0.1s", "maxBackoff": "9s",
            "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"] }),
    };
    let throttling = json!({ "maxTokens": 10, "tokenRatio": 0.1 });
    let mut config = json!({ "methodConfig": [entry], "retryThrottling": throttling });
    for (place, text) in &input.changes {
        if let Some(value) = config.pointer_mut(pick(PLACES, *place)) {
            *value = serde_json::from_str(text).unwrap_or(json!(text));
        }
    }
    config
}

async fn check(layer: GrpcLayer, input: &Input<'_>) {
    let head = |(status, pushback): &(Result<u8, &str>, Option<Result<i16, &str>>)| {
        let mut head = HeaderMap::new();
        head.insert("grpc-status", text(status.map(|code| code % 18)));
        head.extend(pushback.map(|it| (PUSHBACK, text(it))));
        head
    };
    let heads: Vec<_> = input.replies.iter().map(head).collect();
    let (start, sent) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let log = sent.clone();
    let service = service_fn(move |request: Request<Body>| {
        let (mut log, mut response) = (log.lock().unwrap(), Response::new(Body::empty()));
        *response.headers_mut() = heads.get(log.len()).cloned().unwrap_or_default();
        log.push((start.elapsed(), request.into_parts().0.headers));
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let mut request = Request::post("/a/b").body(Body::empty()).unwrap();
    let timeout = input.timeout.map(|it| it.map(|(count, unit)| (count, pick(&UNITS, unit))));
    if let Some(timeout) = timeout {
        let value = text(timeout.map(|(count, (unit, _))| format!("{count}{unit}")));
        request.headers_mut().insert("grpc-timeout", value);
    }
    let _ = layer.layer(service).oneshot(request).await;

    let sent = sent.lock().unwrap();
    assert!(sent.len() <= if input.changes.is_empty() { 4 } else { 5 }, "{sent:?}");
    if let Some(Ok((count, (_, millis)))) = timeout {
        assert!(start.elapsed() <= Duration::from_millis(u64::from(count) * millis), "it is late");
        for (_, head) in sent.iter() {
            assert!(head["grpc-timeout"].len() <= 9, "{head:?}");
        }
    }
    for (number, (pair, (_, pushback))) in sent.windows(2).zip(&input.replies).enumerate() {
        assert_eq!(pair[1].1["grpc-previous-rpc-attempts"], (number + 1).to_string());
        // Hedges without a delay leave before any answer is read.
        if let Some(Ok(millis)) = pushback.filter(|_| !input.hedges || input.changes.is_empty()) {
            let wait = Duration::from_millis(millis.try_into().expect("a refusal was ignored"));
            assert_eq!(pair[1].0 - pair[0].0, wait);
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let config = config(&input);
    match GrpcLayer::from_service_config(&config.to_string()) {
        Ok(layer) => run(check(layer, &input)),
        Err(error) => {
            let names_field = error.to_string().starts_with("invalid service config: `");
            assert!(names_field || !config.is_object(), "{error}");
            assert!(!input.changes.is_empty(), "{error}");
        }
    }
});
