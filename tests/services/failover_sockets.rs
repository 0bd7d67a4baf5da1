//! Failover and hedging between real servers.

use crate::support::server::{Server, refusing, reply};
use crate::support::{get, http1, post, secs, text};
use futures_util::future::join_all;
use std::sync::Arc;
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;
use tower::{Layer, ServiceExt};
use tower_http_retry::failover::Endpoint;
use tower_http_retry::{FailoverLayer, HedgeLayer, History, StandardLayer};

async fn tells_its_host() -> Server {
    let host = |request: &http::Request<_>| request.headers()["host"].as_bytes().to_vec();
    Server::http(move |_, request| std::future::ready(reply(200, "", host(&request)))).await
}

fn between(urls: [&str; 2]) -> StandardLayer {
    let endpoints = urls.map(|url| Endpoint::new(url).unwrap());
    StandardLayer::new().failover(FailoverLayer::new(endpoints).unwrap())
}

#[tokio::test]
async fn with_a_dead_first_endpoint_all_requests_finish_at_their_first_attempt() {
    let ((dead, _socket), live) = (refusing(), tells_its_host().await);
    let client = between([&dead, &live.url("")]).layer(http1());
    let requests = (0..200).map(|number| if number % 4 == 0 { post(&dead) } else { get(&dead) });
    for response in join_all(requests.map(|request| client.clone().oneshot(request))).await {
        let response = response.unwrap();
        let [attempt] = History::of(&response).unwrap().attempts() else { panic!("a retry") };
        assert_eq!(attempt.endpoint(), Some(&*live.url("")));
        assert_eq!(text(response.into_body()).await, live.address.to_string());
    }
    assert_eq!(live.requests(), 200);
}

#[tokio::test]
async fn a_hedge_that_wins_closes_the_losers_connection() {
    let closed = Arc::new(Notify::new());
    let notice = closed.clone();
    let silent = Server::tcp(move |_, mut stream| {
        let notice = notice.clone();
        async move {
            let _ = stream.read_to_end(&mut Vec::new()).await;
            notice.notify_one();
        }
    });
    let (silent, live) = (silent.await, tells_its_host().await);
    let layer = between([&silent.url(""), &live.url("")]).hedge(HedgeLayer::new().delay(secs(0.2)));
    let client = layer.layer(http1());
    let response = client.clone().oneshot(get("/")).await.unwrap();
    assert_eq!(text(response.into_body()).await, live.address.to_string());
    tokio::time::timeout(secs(60.0), closed.notified()).await.unwrap();
}
