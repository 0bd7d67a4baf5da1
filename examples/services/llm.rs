//! A gateway in front of two scripted providers. The first gets into three kinds of trouble, and the
//! gateway's callers still get their answers.

mod demo;

use axum::body::Body;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tower::{BoxError, Layer};
use tower_http_retry::failover::{Endpoint, FailoverLayer};
use tower_http_retry::{BoxClient, RetryLayer, StandardLayer};

/// Starts the gateway, and returns its URL.
async fn gateway(first: &str, backup: &str) -> Result<String, BoxError> {
    let first =
        Endpoint::new(first)?.credential(AUTHORIZATION, HeaderValue::from_static("Bearer a"));
    // The backup has another path, another kind of key and other names for its models.
    let backup = Endpoint::new(&format!("{backup}/openai/v1"))?
        .credential(HeaderName::from_static("x-api-key"), HeaderValue::from_static("b"))
        .rewrite(|_, body| {
            let mut call: Value = serde_json::from_slice(body.as_ref().ok_or("a stream")?)?;
            call["model"] = format!("backup-{}", call["model"].as_str().ok_or("no model")?).into();
            *body = Some(call.to_string().into());
            Ok(())
        });
    // A call that hangs may be billed, so the preset would let it fail. This gateway would rather
    // pay twice, and says so with `methods`. The first provider then gets half of the deadline.
    let retry = RetryLayer::new().methods(|_| true).deadline(Duration::from_secs(1));
    let layer = StandardLayer::llm().retry(retry).failover(FailoverLayer::new([first, backup])?);
    let providers = BoxClient::new(layer.layer(demo::client()));

    let forward = async move |body: String| {
        let call = Request::post("/chat").header(CONTENT_TYPE, "application/json").body(body);
        let answer = providers.send(call.expect("the head is valid")).await;
        answer.map(|it| it.map(Body::new)).map_err(|it| (StatusCode::BAD_GATEWAY, it.to_string()))
    };
    Ok(demo::serve(forward).await?)
}

/// A provider. The start of its path says what trouble it is in.
async fn provider(uri: http::Uri, body: String) -> Response<String> {
    let call: Value = serde_json::from_str(&body).unwrap_or_default();
    let (status, data) = match (uri.path(), call["model"].as_str().unwrap_or_default()) {
        ("/spent/chat", _) => (429, json!({ "error": { "message": "Your balance is too low" } })),
        ("/busy/chat", "large") => (200, json!({ "error": { "type": "overloaded_error" } })),
        ("/silent/chat", _) => std::future::pending().await,
        (_, model) => (200, json!({ "text": format!("Hello from {model}") })),
    };
    let head = Response::builder().status(status).header(CONTENT_TYPE, "text/event-stream");
    let events = format!("event: response.created\ndata: {{}}\n\ndata: {data}\n\n");
    head.body(if status == 200 { events } else { data.to_string() }).expect("the head is valid")
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (first, backup) = (demo::serve(provider).await?, demo::serve(provider).await?);
    for (path, trouble) in [
        ("spent", "The account at the first provider is spent"),
        ("busy", "Its large model is overloaded"),
        ("silent", "It hangs"),
    ] {
        println!("{trouble}");
        let url = gateway(&format!("{first}/{path}"), &backup).await?;
        for model in ["large", "small"] {
            let call = Request::post(&url).body(json!({ "model": model }).to_string())?;
            let (start, response) = (Instant::now(), demo::client().request(call).await?);
            let (status, events) = (response.status(), response.collect().await?.to_bytes());
            let last = str::from_utf8(&events)?.trim_end().lines().last().unwrap_or_default();
            println!("  {model}: {status} after {} ms, {last}", start.elapsed().as_millis());
        }
    }
    Ok(())
}
