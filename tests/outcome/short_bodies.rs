//! A response body that ends short of its length never passes `StandardLayer` as whole.

use crate::API;
use crate::feed::{Feed, read};
use crate::origin::{Origin, answer};
use crate::support::server::{Server, reply};
use crate::support::{get, http2, request, text};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Method, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use std::future::ready;
use std::sync::Arc;
use tokio::sync::Notify;
use tower::{Layer, ServiceExt};
use tower_http_retry::{ErrorKind, StandardLayer};

#[tokio::test]
async fn an_http2_reset_with_no_error_is_a_cut() {
    let has_read = Arc::new(Notify::new());
    let signal = has_read.clone();
    let server = Server::http(move |_, _| {
        let signal = signal.clone();
        let reset = stream::once(async move {
            signal.notified().await;
            Err(h2::Error::from(h2::Reason::NO_ERROR))
        });
        let frames = stream::iter([Ok(Frame::data(Bytes::from("0123")))]).chain(reset);
        let head = Response::builder().header("content-length", 10);
        ready(head.body(StreamBody::new(frames)).unwrap())
    });
    let server = server.await;
    let client = StandardLayer::new().layer(http2());
    let mut body = client.oneshot(get(&server.url("/"))).await.unwrap().into_body();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "0123");
    has_read.notify_one();
    assert_eq!(read(body).await.error.unwrap().kind(), ErrorKind::Body);
}

/// Older releases of hyper report that reset as a clean end.
#[tokio::test(start_paused = true)]
async fn a_clean_end_or_trailers_short_of_the_length_are_a_cut() {
    for status in [200, 403, 404] {
        for body in [Feed::of("0123").sized(10), Feed::of("0123").sized(10).trailers("a: b")] {
            let client = StandardLayer::new().layer(Origin::with([answer(status, "", body)]));
            let read = read(client.oneshot(get(API)).await.unwrap()).await;
            assert_eq!((&*read.data, read.error.unwrap().kind()), (&b"0123"[..], ErrorKind::Body));
        }
    }
}

#[tokio::test]
async fn the_length_on_an_http2_head_or_304_promises_no_body() {
    for (method, status) in [(Method::HEAD, 200), (Method::HEAD, 403), (Method::GET, 304)] {
        let server = Server::http(move |_, _| ready(reply(status, "content-length:10", ""))).await;
        let client = StandardLayer::new().layer(http2());
        let response = client.oneshot(request(method, &server.url("/"), "")).await.unwrap();
        assert_eq!(text(response).await, "");
    }
}
