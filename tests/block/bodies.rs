//! What is scanned, and what reaches the caller.

use crate::site::{HTML, rule, through};
use crate::support::server::{Server, read_through, reply};
use crate::support::{get, headers, http1, paused_runtime, request, secs, seeded};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use http::{Method, Response};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody};
use proptest::{collection::vec, prelude::*};
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::io::AsyncWriteExt;
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;
use tower_http_retry::block::BlockLayer;
use tower_http_retry::classify::ErrorClass;

type Item = io::Result<Frame<Bytes>>;

fn layer() -> BlockLayer {
    BlockLayer::new().on_match("robot check").unwrap()
}

fn data(bytes: impl Into<Bytes>) -> Item {
    Ok(Frame::data(bytes.into()))
}

fn streamed<S: Stream<Item = Item>>(
    status: u16,
    lines: &str,
    frames: S,
) -> Response<StreamBody<S>> {
    reply(status, lines, "").map(|_| StreamBody::new(frames))
}

#[tokio::test]
async fn text_is_scanned_and_other_types_are_not() {
    for (media_type, is_scanned) in [
        ("TEXT/HTML ; charset=ISO-8859-1", true),
        ("text/html, text/html", true),
        ("application/xhtml+xml", true),
        ("application/json", true),
        ("application/problem+json", true),
        ("text/javascript", true),
        ("application/x-javascript", true),
        ("text/plain", true),
        ("", true),
        ("image/png", false),
        ("application/octet-stream", false),
    ] {
        let found =
            rule(&layer(), 200, &format!("content-type: {media_type}"), "robot check").await;
        assert_eq!(found.is_some(), is_scanned, "{media_type}");
    }
}

#[tokio::test]
async fn streams_and_binary_bodies_are_not_held_up() {
    for media_type in ["text/event-stream", "application/x-ndjson", "video/mp4"] {
        let frames = stream::iter([data("robot check")]).chain(stream::pending());
        let response = streamed(200, &format!("content-type: {media_type}"), frames);
        let mut body = through(&layer(), response).now_or_never().unwrap().unwrap().into_body();
        assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "robot check");
    }
}

#[tokio::test]
async fn the_first_mebibyte_is_scanned_even_in_one_byte_frames() {
    const LIMIT: usize = 1024 * 1024;
    // This rule would take a backtracking engine, or a scan at each frame, far too long.
    let layer = layer().on_match("(a+)+b").unwrap();
    for (end, is_flagged) in [(LIMIT, true), (LIMIT + 1, false)] {
        let page = Bytes::from("a".repeat(end - 12) + " robot check");
        let frames = stream::iter(0..end).map(|at| data(page.slice(at..=at)));
        assert_eq!(through(&layer, streamed(200, HTML, frames)).await.is_err(), is_flagged);
    }
}

#[tokio::test]
async fn an_endless_text_body_is_passed_on_at_the_limit() {
    let frames = stream::repeat_with(|| data("0123456789"));
    let response = through(&layer().scan_limit(25), streamed(200, HTML, frames)).await.unwrap();
    let first = response.into_body().frame().await.unwrap().unwrap();
    assert_eq!(first.into_data().unwrap().len(), 20);
}

#[tokio::test]
async fn endless_empty_frames_count_as_a_cut() {
    let response = streamed(200, HTML, stream::repeat_with(|| data("")));
    assert!(through(&layer(), response).await.unwrap_err().is_body());
}

/// As after an HTTP/2 reset with `NO_ERROR`.
#[tokio::test]
async fn a_body_that_ends_quietly_before_its_length_is_an_error() {
    struct Short;
    impl Body for Short {
        type Data = Bytes;
        type Error = io::Error;

        fn poll_frame(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Item>> {
            Poll::Ready(None)
        }

        fn size_hint(&self) -> SizeHint {
            SizeHint::with_exact(9)
        }
    }
    let short = |lines| reply(200, lines, "").map(|_| Short);
    assert!(through(&layer(), short(HTML)).await.unwrap_err().is_body());
    let unscanned = through(&layer(), short("content-type: image/png")).await.unwrap();
    assert!(unscanned.into_body().collect().await.unwrap_err().is_body());
}

#[tokio::test]
async fn text_in_another_charset_is_scanned() {
    let layer = BlockLayer::new().on_match("Acc.s refus.").unwrap();
    let page = &b"\xff<h1>Acc\xe8s refus\xe9</h1>"[..];
    assert!(through(&layer, reply(200, HTML, page)).await.unwrap_err().is_blocked());
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let page: Vec<_> = "\u{feff}<h1>Accès refusé".encode_utf16().flat_map(bytes_of).collect();
        assert!(through(&layer, reply(200, HTML, page)).await.unwrap_err().is_blocked());
    }
}

#[tokio::test]
async fn a_compressed_page_is_scanned_once_decoded_and_is_an_error_if_not() {
    let server = Server::http(|_, _| async {
        let mut page = GzEncoder::new(Vec::new(), Compression::fast());
        page.write_all(b"robot check").unwrap();
        reply(200, "content-type: text/html | content-encoding: gzip", page.finish().unwrap())
    })
    .await;
    let decoding = ServiceBuilder::new().layer(layer()).layer(DecompressionLayer::new());
    let error = decoding.service(http1()).oneshot(get(&server.url("/"))).await.unwrap_err();
    assert!(error.is_blocked());

    let error = layer().layer(http1()).oneshot(get(&server.url("/"))).await.unwrap_err();
    assert_eq!((error.is_blocked(), error.class()), (false, ErrorClass::Permanent));
    assert!(error.to_string().contains("decompression belongs inside"));

    let head = request(Method::HEAD, &server.url("/"), "");
    assert_eq!(layer().layer(http1()).oneshot(head).await.unwrap().status(), 200);
    let unscanned = layer().scan_limit(0).layer(http1()).oneshot(get(&server.url("/"))).await;
    assert_eq!(unscanned.unwrap().headers()["content-encoding"], "gzip");
    assert!(rule(&layer(), 200, "content-encoding: Identity", "robot check").await.is_some());
}

#[tokio::test]
async fn a_body_cut_during_or_after_the_scan_is_an_error() {
    let server = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n<html>").await.unwrap();
    })
    .await;
    let fetch = |layer: BlockLayer| layer.layer(http1()).oneshot(get(&server.url("/")));
    let error = fetch(layer()).await.unwrap_err();
    assert_eq!((error.is_body(), error.class()), (true, ErrorClass::MaybeProcessed));
    let body = fetch(layer().scan_limit(2)).await.unwrap().into_body();
    assert!(body.collect().await.unwrap_err().is_body());
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_keeps_its_wait_though_its_body_stalls_or_is_cut() {
    let cut = stream::iter([Err(io::ErrorKind::UnexpectedEof.into())]);
    for frames in [stream::pending().boxed(), cut.boxed()] {
        let error = through(&layer(), streamed(429, "retry-after: 7", frames)).await.unwrap_err();
        assert_eq!((error.is_blocked(), error.retry_after()), (true, Some(secs(7.0))));
    }
}

#[tokio::test]
async fn a_known_length_stays_known() {
    for limit in [0, 2, 100] {
        let response =
            through(&layer().scan_limit(limit), reply(200, HTML, "hello")).await.unwrap();
        assert_eq!(response.body().size_hint().exact(), Some(5));
        assert!(!response.body().is_end_stream());
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_unflagged_body_arrives_unchanged(
        chunks in vec(vec(any::<u8>(), 0..20), 0..10),
        limit in 0..150_usize,
        has_trailers: bool,
    ) {
        let trailers = has_trailers.then(|| headers("x-sum: 1"));
        let frames = chunks.clone().into_iter().map(data);
        let frames = stream::iter(frames.chain(trailers.clone().map(Frame::trailers).map(Ok)));
        let body = paused_runtime().block_on(async {
            let response = through(&layer().scan_limit(limit), streamed(200, HTML, frames)).await;
            response.unwrap().into_body().collect().await.unwrap()
        });
        prop_assert_eq!(body.trailers(), trailers.as_ref());
        prop_assert_eq!(body.to_bytes(), chunks.concat());
    }
}
