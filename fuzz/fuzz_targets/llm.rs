//! The preset for LLM APIs looks into calls and answers, and hands both on unchanged.
#![no_main]
#![allow(dead_code, reason = "the library uses the rest")]

// The library does not export it.
#[path = "../../src/standard/json.rs"]
mod json;

use arbitrary::Arbitrary;
use http::{Method, Request, Response};
use serde_json::Value;
use std::convert::Infallible;
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::StandardLayer;
use tower_http_retry_fuzz::{chunks, exchange, pick, reply, run};

const STATUSES: &[u16] = &[200, 400, 402, 403, 429, 500, 529];
const TYPES: &[&str] = &["application/json", "application/x-ndjson", "text/event-stream"];

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    /// A path and a body.
    Call(&'a str, &'a str),
    /// A model, and some text before it.
    Model(&'a str, &'a str),
    /// A status, a media type and a frame size, and the body.
    Answer([u8; 3], &'a [u8]),
}

fn check_call(path: &str, body: &str) {
    let Ok(request) = Request::post(format!("http://api.test/{path}")).body(body.to_owned()) else {
        return;
    };
    let service = service_fn(|request: Request<String>| {
        assert_eq!(request.body(), body);
        std::future::ready(Ok::<_, Infallible>(Response::new(String::new())))
    });
    run(async { StandardLayer::llm().layer(service).oneshot(request).await }).unwrap();

    if let Ok(Value::Object(object)) = serde_json::from_str(body) {
        assert_eq!(json::is_closed(body), Some(true));
        assert_eq!(json::is_closed(&body[..body.rfind('}').unwrap()]), Some(false));
        assert!(json::members(body).count() >= object.len());
    }
}

fn check_model(model: &str, text: &str) {
    let before = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let call = serde_json::json!({ "messages": [{ "model": before }], "model": model });
    for body in [call.to_string(), format!("{call:#}")] {
        assert_eq!(json::member(&body, "model"), Some(&*call["model"].to_string()));
    }
}

fn check_answer([status, media_type, frame_size]: [u8; 3], body: &[u8]) {
    let [framed, whole] = [frame_size.into(), usize::MAX].map(|size| {
        let head = [("content-type", pick(TYPES, media_type))];
        let first = reply(pick(STATUSES, status), &head, chunks(body, size, false));
        exchange(&StandardLayer::llm(), Method::POST, vec![first])
    });
    assert_eq!(framed.body, whole.body, "the framing matters");
    if let (Some((read, _)), 1) = (whole.body, whole.attempts.len()) {
        assert_eq!(read, body);
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| match input {
    Input::Call(path, body) => check_call(path, body),
    Input::Model(model, text) => check_model(model, text),
    Input::Answer(style, body) => check_answer(style, body),
});
