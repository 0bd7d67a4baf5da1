//! A POST whose token has expired. Each attempt is described anew, and all share one key.

mod demo;

use http::{HeaderMap, Request, StatusCode};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tower::{BoxError, Layer};
use tower_http_retry::prepare::{Outgoing, Token};
use tower_http_retry::retry::IdempotencyKey;
use tower_http_retry::{BoxClient, PrepareLayer, RetryLayer, StandardLayer};

async fn orders(headers: HeaderMap) -> StatusCode {
    let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    println!("server: {}, key {}", header("x-stamp"), header("idempotency-key"));
    match header("authorization") {
        "Bearer token-2" => StatusCode::CREATED,
        _ => StatusCode::UNAUTHORIZED,
    }
}

async fn log_in() -> Result<String, BoxError> {
    static LOGINS: AtomicU32 = AtomicU32::new(1);
    Ok(format!("token-{}", LOGINS.fetch_add(1, Relaxed)))
}

/// A signature would be made here, from the same head and bytes.
async fn stamp(mut attempt: Outgoing) -> Result<Outgoing, BoxError> {
    let bytes = attempt.body().ok_or("a stream cannot be stamped")?.len();
    let stamp = format!("attempt {} of {bytes} bytes", attempt.number());
    attempt.head_mut().headers.insert("x-stamp", stamp.parse()?);
    Ok(attempt)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = demo::serve(orders).await?;
    let layer = StandardLayer::new()
        .retry(RetryLayer::new().generate_idempotency_keys(true))
        .prepare(PrepareLayer::new().token(Token::new([&url], log_in)?).hook(stamp));
    let client = BoxClient::new(layer.layer(demo::client()));

    let response = client.send(Request::post(url).body("one teapot".into())?).await?;
    let key = IdempotencyKey::of(&response).ok_or("no key was generated")?;
    println!("client: {}, key {key}", response.status());
    Ok(())
}
