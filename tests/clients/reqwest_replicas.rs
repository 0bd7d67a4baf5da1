//! Failover, hedging and hooks around a reqwest client.

use crate::support::secs;
use crate::upstream::{Recorder, client, numbers, stream};
use tower_http_retry::failover::Endpoint;
use tower_http_retry::reqwest::Stack;
use tower_http_retry::{FailoverLayer, HedgeLayer, PrepareLayer, StandardLayer};

#[tokio::test]
async fn a_stream_fails_over_whole_and_the_response_names_the_endpoint() {
    let (first, second) = (Recorder::start(&["503"]).await, Recorder::start(&["200"]).await);
    let endpoints = [&first, &second].map(|server| Endpoint::new(&server.url()).unwrap());
    let stack = Stack::new(StandardLayer::new().failover(FailoverLayer::new(endpoints).unwrap()));
    let data = numbers(200_000);
    let response = stack.send(client().put(first.url()).body(stream(&data))).await.unwrap();
    assert_eq!(response.url().as_str(), second.url());
    assert!(first.bodies() == [&data[..]] && second.bodies() == [&data[..]]);
}

#[tokio::test]
async fn a_hook_sees_the_bytes_of_a_request_and_of_its_hedge() {
    let upstream = Recorder::start(&["hang", "200"]).await;
    let echo = PrepareLayer::new().hook(|mut attempt| async move {
        let bytes = attempt.body().ok_or("unseen")?.try_into()?;
        attempt.head_mut().headers.insert("x-body", bytes);
        Ok(attempt)
    });
    let layer =
        StandardLayer::new().hedge(HedgeLayer::new().writes(true).delay(secs(0.1))).prepare(echo);
    let response = Stack::new(layer).send(client().put(upstream.url()).json(&[7])).await.unwrap();
    assert_eq!(response.text().await.unwrap(), "reply 2");
    assert_eq!(upstream.server.requests(), 2);
    assert!(
        upstream.requests().iter().all(|it| it.headers()["x-body"] == "[7]" && it.body() == "[7]")
    );
}
