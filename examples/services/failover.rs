//! Two replicas. The first asks for a second's rest, and gets its traffic back afterwards.

mod demo;

use http::{Request, StatusCode};
use http_body_util::BodyExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tower::{BoxError, Layer};
use tower_http_retry::failover::Endpoint;
use tower_http_retry::{BoxClient, FailoverLayer, StandardLayer};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    static HAS_RESTED: AtomicBool = AtomicBool::new(false);
    let first = demo::serve(|| async {
        let rest = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]);
        HAS_RESTED.swap(true, Relaxed).then_some("the first replica").ok_or(rest)
    });
    let second = demo::serve(|| async { "the second replica" });

    let endpoints = [Endpoint::new(&first.await?)?, Endpoint::new(&second.await?)?];
    let layer = StandardLayer::new().failover(FailoverLayer::new(endpoints)?);
    let client = BoxClient::new(layer.layer(demo::client()));

    for _ in 0..5 {
        let response = client.send(Request::get("/stock").body(String::new())?).await?;
        let body = response.into_body().collect().await?.to_bytes();
        println!("answered by {}", String::from_utf8_lossy(&body));
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
    Ok(())
}
