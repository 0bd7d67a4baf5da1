//! The preset for LLM APIs.

use crate::hosts::A;
use crate::support::server::{Server, read_through, reply};
use crate::support::{http1, no_wait, post, script::Script, secs, text};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Response;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::{Error, StandardLayer};

const TEXT: &str = "event: content_block_delta\ndata: {\"text\":\"overloaded\"}\n\n";
const OVERLOADED: &str =
    "event: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n";

#[tokio::test(start_paused = true)]
async fn a_post_is_retried_only_when_the_api_says_that_it_failed() {
    let retried = ["429", "529", "500", "502", "503", "507", "400 x-should-retry: true", "refused"];
    let not_retried = ["400", "401", "500 x-should-retry: false", "reset", "hang"];
    for first in retried.into_iter().chain(not_retried) {
        let (script, start) = (Script::new(&[first, "200"]), Instant::now());
        let _ = StandardLayer::llm().layer(script.clone()).oneshot(post(A)).await;
        assert_eq!(script.count(), 1 + usize::from(retried.contains(&first)), "{first}");
        assert_eq!(start.elapsed() == secs(600.0), first == "hang");
    }
}

#[tokio::test]
async fn a_spent_quota_is_final_and_a_rate_limit_is_not() {
    for (code, requests) in [("insufficient_quota", 1), ("rate_limit_exceeded", 2)] {
        let body = format!(r#"{{"error": {{"message": "…", "code": "{code}"}}}}"#);
        let server = Server::http(move |number, _| {
            let status = if number == 1 { 429 } else { 200 };
            std::future::ready(reply(status, "content-type: application/json", body.clone()))
        });
        let server = server.await;
        let client = StandardLayer::llm().retry(no_wait()).layer(http1());
        let response = client.oneshot(post(&server.url("/"))).await.unwrap();
        assert!(text(response.into_body()).await.contains(code));
        assert_eq!(server.requests(), requests);
    }
}

/// What the caller reads, and the attempts, if the first stream has these pieces and the second
/// is good. Text arrives a byte at a time.
async fn generate(first: &[&'static str]) -> (Result<String, Error>, usize) {
    let attempts = AtomicUsize::new(0);
    let server = service_fn(|_| {
        let pieces = if attempts.fetch_add(1, SeqCst) == 0 { first.to_vec() } else { vec![TEXT] };
        let frames = stream::iter(pieces).then(|piece| async move {
            let byte = |byte| Ok(Frame::data(Bytes::from(vec![byte])));
            stream::iter(match (piece, piece.parse()) {
                ("cut", _) => vec![Err(io::Error::from(io::ErrorKind::ConnectionReset))],
                (_, Ok(pause)) => {
                    sleep(secs(pause)).await;
                    Vec::new()
                }
                _ => piece.bytes().map(byte).collect(),
            })
        });
        let head = Response::builder().header("content-type", "text/event-stream; charset=utf-8");
        std::future::ready(head.body(StreamBody::new(frames.flatten())))
    });
    let read = async {
        let response = StandardLayer::llm().layer(server).oneshot(post(A)).await?;
        Ok(String::from_utf8_lossy(&response.into_body().collect().await?.to_bytes()).into())
    };
    (read.await, attempts.load(SeqCst))
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_fails_before_its_first_event_is_retried() {
    for first in [
        &["cut"][..],
        &[],
        &["data: {\"choi", "cut"],
        &[OVERLOADED],
        &[": waiting\n\n", "event: ping\ndata: {}\n\n", "200", OVERLOADED],
        &["\u{feff}data: {\"error\": {\"type\": \"server_error\"}}\r\n\r\n"],
        &["data:{\"error\":{\"code\":502}}\r\r"],
    ] {
        let (text, attempts) = generate(first).await;
        assert_eq!((&*text.unwrap(), attempts), (TEXT, 2), "{first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_has_begun_or_is_silent_is_never_retried() {
    let endless: &str = ":\n".repeat(40_000).leak();
    let refusal = "event: error\ndata: {\"error\":{\"type\":\"invalid_request_error\"}}\n\n";
    for first in [&[TEXT, OVERLOADED][..], &[refusal], &[endless, OVERLOADED]] {
        let (text, attempts) = generate(first).await;
        assert_eq!((text.unwrap(), attempts), (first.concat(), 1));
    }
    for first in [&[TEXT, "cut"][..], &["301"], &[TEXT, "301"]] {
        let (text, attempts) = generate(first).await;
        assert!(text.unwrap_err().is_body() && attempts == 1, "{first:?}");
    }
    assert_eq!(generate(&["299", TEXT, "299", TEXT]).await.0.unwrap(), TEXT.repeat(2));
}

#[tokio::test]
async fn a_connection_that_closes_after_the_head_of_a_stream_is_retried() {
    let server = Server::tcp(|number, mut stream| async move {
        read_through(&mut stream, "payload").await;
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked";
        let body = format!("{:x}\r\n{TEXT}\r\n0\r\n\r\n", TEXT.len());
        let answer = format!("{head}\r\n\r\n{}", if number == 1 { "" } else { &body });
        stream.write_all(answer.as_bytes()).await.unwrap();
    });
    let server = server.await;
    let client = StandardLayer::llm().retry(no_wait()).layer(http1());
    let response = client.oneshot(post(&server.url("/"))).await.unwrap();
    assert_eq!((&*text(response.into_body()).await, server.connections()), (TEXT, 2));
}
