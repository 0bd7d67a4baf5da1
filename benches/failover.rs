//! 200 GETs on loopback while the first of two endpoints refuses connections.

#[path = "../tests/support/mod.rs"]
mod support;

use futures_util::{StreamExt, stream};
use std::time::Instant;
use support::server::{Server, refusing, reply};
use tower::Layer;
use tower_http_retry::{BoxClient, FailoverLayer, StandardLayer, failover::Endpoint};

#[tokio::main]
async fn main() {
    let (dead, _socket) = refusing();
    let live = Server::http(|_, _| async { reply(200, "", "ok") }).await;
    println!("At once  Finished       p50       p99     Total");
    for at_once in [1, 8, 32] {
        let endpoints = [&dead, &live.url("")].map(|url| Endpoint::new(url).unwrap());
        let layer = StandardLayer::new().failover(FailoverLayer::new(endpoints).unwrap());
        let client = BoxClient::new(layer.layer(support::http1()));
        let timed = async |_| {
            let start = Instant::now();
            let response = client.send(support::get(&dead)).await.ok()?;
            (support::text(response.into_body()).await == "ok").then(|| start.elapsed())
        };
        let start = Instant::now();
        let times: Vec<_> =
            stream::iter(0..200).map(timed).buffer_unordered(at_once).collect().await;
        let (total, mut times) = (start.elapsed(), times.into_iter().flatten().collect::<Vec<_>>());
        times.sort();
        let [p50, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
        println!("{at_once:7}{:10}{p50:>10.1?}{p99:>10.1?}{total:>10.1?}", times.len());
    }
}
