//! A server that takes a second over one answer in a hundred, without hedging and with it.

mod demo;

use http::Request;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tower::{BoxError, Layer};
use tower_http_retry::{BoxClient, HedgeLayer, StandardLayer};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let server = demo::serve(|| async {
        let is_slow = REQUESTS.fetch_add(1, Relaxed) % 100 == 99;
        tokio::time::sleep(Duration::from_millis(if is_slow { 1000 } else { 2 })).await;
    });
    let url = server.await?;

    let hedged = StandardLayer::new().hedge(HedgeLayer::new());
    for (name, layer) in [("plain", StandardLayer::new()), ("hedged", hedged)] {
        let (client, mut slowest) = (BoxClient::new(layer.layer(demo::client())), Duration::ZERO);
        for _ in 0..200 {
            let start = Instant::now();
            client.send(Request::get(&url).body(String::new())?).await?;
            slowest = slowest.max(start.elapsed());
        }
        let sent = REQUESTS.swap(0, Relaxed);
        println!("{name}: 200 answers from {sent} requests, the slowest in {slowest:.0?}");
    }
    Ok(())
}
