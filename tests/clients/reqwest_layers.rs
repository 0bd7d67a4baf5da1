//! Each of our layers works around reqwest, and the response is still reqwest's.

use crate::support::no_wait;
use crate::support::server::{Server, read_through, reply};
use crate::upstream::{CUT, Recorder, WHOLE, builder, client, history, raw};
use futures_util::TryStreamExt;
use reqwest::redirect::Policy;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tower::ServiceBuilder;
use tower_http_retry::backoff::Schedule;
use tower_http_retry::block::BlockLayer;
use tower_http_retry::buffer::BufferResponseLayer;
use tower_http_retry::paginate::{Endpoint, Next, Paginator};
use tower_http_retry::reqwest::Stack;
use tower_http_retry::resume::ResumeLayer;
use tower_http_retry::{BreakerLayer, StandardLayer, ThrottleLayer};

fn standard() -> StandardLayer {
    StandardLayer::new().retry(no_wait())
}

#[tokio::test]
async fn the_response_is_intact_through_every_stack() {
    let buffer = || BufferResponseLayer::new(1024);
    let stacks = [
        Stack::new(no_wait()),
        Stack::new(standard()),
        Stack::new((no_wait(), BreakerLayer::new(), ThrottleLayer::new(), buffer())),
        Stack::new((ResumeLayer::new(), standard(), BlockLayer::new(), buffer())),
        Stack::new(ServiceBuilder::new().layer(no_wait()).concurrency_limit(1)),
    ];
    for stack in stacks {
        let replies = ["500", "302 location: /there?page=2", "200 x-id: 7 | etag: \"a\""];
        let upstream = Recorder::start(&replies).await;
        let get = client().get(upstream.url());
        let response = tokio::spawn(async move { stack.send(get).await }).await.unwrap().unwrap();
        assert_eq!(response.url().as_str(), upstream.server.url("/there?page=2"));
        assert_eq!(response.headers()["x-id"], "7");
        assert_eq!(response.content_length(), Some(7));
        assert_eq!(response.remote_addr(), Some(upstream.server.address));
        assert_eq!(history(&response).attempt_count(), 2);
        assert_eq!(response.text().await.unwrap(), "reply 3");
    }
}

#[tokio::test]
async fn a_request_goes_through_the_client_that_made_it() {
    let upstream = Recorder::start(&["200"]).await;
    let stack = Stack::new(no_wait());
    for agent in ["one", "two"] {
        let client = builder().user_agent(agent).build().unwrap();
        stack.send(client.get(upstream.url())).await.unwrap();
        assert_eq!(upstream.requests().pop().unwrap().headers()["user-agent"], agent);
    }
}

#[tokio::test]
async fn a_cut_body_is_an_error_unless_a_layer_mends_it() {
    let get = async |stack: Stack, replies| {
        let server = raw(replies).await;
        stack.send(client().get(server.url("/"))).await.unwrap().text().await
    };
    assert!(get(Stack::new(standard()), &[CUT, WHOLE]).await.unwrap_err().is_decode());

    let buffered = Stack::new((no_wait(), BufferResponseLayer::new(1024)));
    assert_eq!(get(buffered.clone(), &[CUT, WHOLE]).await.unwrap(), "0123456789");
    let server = raw(&[CUT]).await;
    assert!(buffered.send(client().get(server.url("/"))).await.unwrap_err().is_body());

    const REST: &str = "HTTP/1.1 206 Partial Content\r\netag: \"a\"\r\n\
        content-range: bytes 5-9/10\r\ncontent-length: 5\r\n\r\n56789";
    let resume = ResumeLayer::new().schedule(Schedule::constant(Duration::ZERO));
    assert_eq!(get(Stack::new((resume, no_wait())), &[CUT, REST]).await.unwrap(), "0123456789");
}

#[tokio::test]
async fn reqwest_calls_a_stalled_body_a_timeout() {
    let server = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        stream.write_all(CUT.as_bytes()).await.unwrap();
        std::future::pending().await
    })
    .await;
    let stack = Stack::new(standard().idle_timeout(Duration::from_millis(20)));
    let response = stack.send(client().get(server.url("/"))).await.unwrap();
    assert!(response.text().await.unwrap_err().is_timeout());
}

#[tokio::test]
async fn a_block_page_is_an_error() {
    let upstream = Recorder::start(&["200"]).await;
    let stack = Stack::new(BlockLayer::new().on_match("reply").unwrap());
    assert!(stack.send(client().get(upstream.url())).await.unwrap_err().is_blocked());
}

#[tokio::test]
async fn clones_share_one_throttle() {
    let upstream = Recorder::start(&["429 retry-after: 3600"]).await;
    let stack = Stack::new(standard());
    assert_eq!(stack.clone().send(client().get(upstream.url())).await.unwrap().status(), 429);
    assert!(stack.send(client().get(upstream.url())).await.unwrap_err().is_throttled());
    assert_eq!(upstream.server.requests(), 1);
}

#[tokio::test]
async fn the_paginator_works_over_reqwest() {
    let server = Server::http(|number, request| async move {
        match request.uri().query() {
            _ if number % 2 == 1 => reply(500, "", ""),
            None => reply(200, "", r#"{"items": [1, 2], "next": "b"}"#),
            Some("cursor=b") => reply(200, "", r#"{"items": [3], "next": null}"#),
            Some(_) => reply(400, "", ""),
        }
    })
    .await;
    let client = Stack::new(standard()).client(builder(), Policy::none()).unwrap();
    let endpoint = Endpoint::new(server.url("/items")).unwrap();
    let paginator = Paginator::new(client, endpoint, Next::cursor("/next", "cursor").unwrap());
    let items = paginator.items_at("/items").unwrap().items::<u32>();
    assert_eq!(items.try_collect::<Vec<_>>().await.unwrap(), [1, 2, 3]);
    assert_eq!(server.requests(), 4);
}

#[tokio::test]
async fn the_feature_leaves_the_body_types_of_other_clients_inferred() {
    let upstream = Recorder::start(&["200"]).await;
    let client = tower::Layer::layer(&no_wait(), crate::support::http1::<String>());
    // Only the client names the request's body type.
    async fn send<B: Default, S: tower::Service<http::Request<B>>>(client: S, url: String) -> bool {
        let request = http::Request::get(url).body(B::default()).unwrap();
        tower::ServiceExt::oneshot(client, request).await.is_ok()
    }
    assert!(send(client, upstream.url()).await);
}

#[tokio::test]
async fn our_client_is_a_service_of_reqwests_requests() {
    let upstream = Recorder::start(&["503", "200", "503", "200"]).await;
    let ours = Stack::new(no_wait()).client(builder(), Policy::default()).unwrap();
    let get = || client().get(upstream.url()).build().unwrap();
    assert_eq!(ours.execute(get()).await.unwrap().text().await.unwrap(), "reply 2");
    let response = tokio::spawn(tower::ServiceExt::oneshot(ours, get())).await.unwrap();
    assert_eq!(response.unwrap().text().await.unwrap(), "reply 4");
}

#[tokio::test]
async fn a_download_that_may_be_resumed_asks_for_no_compression() {
    let (upstream, stack) = (Recorder::start(&["200"]).await, Stack::new(ResumeLayer::new()));
    stack.send(client().get(upstream.url())).await.unwrap();
    stack.send(client().get(upstream.url()).header("accept-encoding", "gzip")).await.unwrap();
    let asked = upstream.requests().into_iter().map(|it| it.headers()["accept-encoding"].clone());
    assert_eq!(Vec::from_iter(asked), ["identity", "gzip"]);
}
