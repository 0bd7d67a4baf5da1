//! Small responses, read whole inside the retry layer.

use crate::feed::{Feed, read};
use crate::origin::{Origin, answer};
use crate::support::server::{Server, read_through};
use crate::support::{get, headers, http1, no_wait, post, request, secs, text};
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::{Method, Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full};
use std::io;
use tokio::io::AsyncWriteExt;
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::buffer::{BufferResponseLayer, BufferedBody};
use tower_http_retry::classify::{ErrorClass, ResponseView, Verdict};
use tower_http_retry::{Error, History, RetryLayer, retry::Stop};

type Outcome = Result<Response<BufferedBody<Feed>>, Error>;

async fn send(retry: RetryLayer, origin: &Origin, request: Request<Full<Bytes>>) -> Outcome {
    let buffer = BufferResponseLayer::new(100).idle_timeout(Some(secs(3.0)));
    let client = ServiceBuilder::new().layer(retry).timeout(secs(60.0)).layer(buffer);
    client.service(origin.clone()).oneshot(request).await
}

async fn hold(limit: usize, response: Response<Feed>) -> Outcome {
    BufferResponseLayer::new(limit).layer(Origin::with([response])).oneshot(get("/")).await
}

fn ok(body: Feed) -> Response<Feed> {
    answer(200, "", body)
}

fn held<B>(response: &Response<B>) -> Option<&[u8]> {
    ResponseView::from(response).body()
}

#[tokio::test(start_paused = true)]
async fn a_cut_stalled_or_short_body_is_retried() {
    let part = || Feed::of("wh");
    let unknown = part().fail(io::Error::other("unheard of"));
    for (body, gap) in
        [(part().cut(), 0.0), (unknown, 0.0), (part().sized(5), 0.0), (part().hang(), 3.0)]
    {
        let origin = Origin::with([ok(body), ok(Feed::of("whole"))]);
        assert_eq!(text(send(no_wait(), &origin, get("/")).await.unwrap()).await, "whole");
        assert_eq!(origin.gaps(), [gap]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_but_steady_body_is_no_stall() {
    let body = Feed::of("a").pause(2.0).then(Feed::of("b")).pause(2.0).then(Feed::of("c"));
    let response = send(no_wait(), &Origin::with([ok(body)]), get("/")).await.unwrap();
    assert_eq!(held(&response), Some(&b"abc"[..]));
}

#[tokio::test]
async fn a_real_connection_cut_in_the_body_is_retried() {
    for cut in ["content-length: 5\r\n\r\nwh", "transfer-encoding: chunked\r\n\r\n2\r\nwh\r\n"] {
        let server = Server::tcp(move |number, mut stream| async move {
            read_through(&mut stream, "\r\n\r\n").await;
            let rest = if number == 1 { cut } else { "content-length: 5\r\n\r\nwhole" };
            stream.write_all(format!("HTTP/1.1 200 OK\r\n{rest}").as_bytes()).await.unwrap();
        });
        let server = server.await;
        let client = no_wait().layer(BufferResponseLayer::new(100).layer(http1()));
        let response = tokio::spawn(client.oneshot(get(&server.url("/")))).await.unwrap();
        assert_eq!((text(response.unwrap()).await.as_str(), server.connections()), ("whole", 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_after_a_post_counts_as_processed_whatever_the_error_says() {
    let origin = Origin::with([ok(Feed::of("x").fail(io::ErrorKind::ConnectionRefused))]);
    let error = send(no_wait(), &origin, post("/")).await.unwrap_err();
    assert!(error.is_body());
    assert_eq!((error.class(), origin.count()), (ErrorClass::MaybeProcessed, 1));
    assert_eq!(error.history().unwrap().stop(), Stop::NotIdempotent);
}

#[tokio::test(start_paused = true)]
async fn a_broken_body_hides_neither_status_nor_retry_after() {
    let drip = (0..90).fold(Feed::of(""), |body, _| body.pause(0.9).then(Feed::of("x")));
    let cases = [
        (503, Feed::of("x").cut(), 7.0),
        (503, Feed::of("x").hang(), 8.0),
        (503, drip, 8.0),
        (200, Feed::of("x").cut(), 7.0),
    ];
    for (status, body, gap) in cases {
        let origin = Origin::with([answer(status, "retry-after: 7", body), ok(Feed::of(""))]);
        let response = send(no_wait(), &origin, get("/")).await.unwrap();
        let seen = History::of(&response).unwrap().attempts()[0].status();
        assert_eq!(
            (seen.is_some_and(|seen| seen == 503), origin.gaps()),
            (status == 503, vec![gap])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_failure_gives_its_prefix_and_then_the_error() {
    for (body, is_timeout) in [(Feed::of("no").cut(), false), (Feed::of("no").hang(), true)] {
        let response = hold(100, answer(404, "", body)).await.unwrap();
        assert_eq!((response.status().as_u16(), held(&response)), (404, None));
        assert_eq!(response.size_hint().exact(), None);
        let read = read(response).await;
        assert_eq!((&read.data[..], read.error.unwrap().is_timeout()), (&b"no"[..], is_timeout));
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_failure_still_arrives_whole() {
    let body = Feed::of("no").pause(5.0).then(Feed::of("pe"));
    assert_eq!(text(hold(100, answer(404, "", body)).await.unwrap()).await, "nope");
}

#[tokio::test(start_paused = true)]
async fn bytes_and_trailers_are_unchanged_on_either_side_of_the_limit() {
    for (limit, frame) in [0, 9, 10, 11].into_iter().flat_map(|limit| [(limit, 1), (limit, 4)]) {
        let body = Feed::framed("0123456789", &[frame, 0]).trailers("sum: 45");
        let response = hold(limit, ok(body)).await.unwrap();
        assert_eq!(held(&response).is_some(), limit >= 10);
        let read = read(response).await;
        assert_eq!(read.trailers, Some(headers("sum: 45")));
        assert_eq!(read.whole(), b"0123456789");
    }
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_a_short_body_is_an_error_for_the_caller() {
    for body in [Feed::of("0123").cut(), Feed::of("0123").sized(10)] {
        let read = read(hold(2, ok(body)).await.unwrap()).await;
        assert_eq!((&read.data[..], read.error.unwrap().is_body()), (&b"0123"[..], true));
    }
}

#[tokio::test(start_paused = true)]
async fn endless_tiny_or_empty_frames_stop_at_the_limit() {
    for (frame, first) in [("x", 50), ("", 0)] {
        let body = Feed::new(stream::repeat_with(move || Ok(Frame::data(frame.into()))));
        let mut response = hold(50, ok(body)).await.unwrap();
        assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap().len(), first);
    }
}

#[tokio::test(start_paused = true)]
async fn live_bodiless_and_oversized_responses_return_at_once() {
    let cases = [
        (Method::HEAD, 200, "", 0),
        (Method::CONNECT, 200, "", 0),
        (Method::GET, 101, "upgrade: websocket", 0),
        (Method::GET, 204, "", 0),
        (Method::GET, 304, "", 0),
        (Method::GET, 200, "content-type: Text/Event-Stream; charset=utf-8", 0),
        (Method::POST, 200, "content-type: application/grpc", 0),
        (Method::POST, 200, "content-type: application/grpc-web+proto", 0),
        (Method::GET, 200, "", 101),
    ];
    for (method, status, lines, size) in cases {
        let origin = Origin::with([answer(status, lines, Feed::of("").hang().sized(size))]);
        let call = BufferResponseLayer::new(100).layer(origin).oneshot(request(method, "/", ""));
        assert_eq!(held(&call.now_or_never().expect(lines).unwrap()), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_classifier_reads_the_body_to_veto_or_ask_for_a_retry() {
    let retry = no_wait().classify_response(|response| match str::from_utf8(response.body()?) {
        Ok(text) if text.contains("insufficient_quota") => Some(Verdict::stop()),
        Ok(text) if text.contains("THROTTLED") => Some(Verdict::retry_unprocessed()),
        _ => None,
    });
    let origin = Origin::with([answer(429, "", Feed::framed("insufficient_quota", &[3]))]);
    let response = send(retry.clone(), &origin, get("/")).await.unwrap();
    assert_eq!(History::of(&response).unwrap().stop(), Stop::Vetoed);
    assert_eq!(text(response).await, "insufficient_quota");

    let origin = Origin::with([ok(Feed::of(r#"{"errors":["THROTTLED"]}"#)), ok(Feed::of("data"))]);
    assert_eq!(text(send(retry, &origin, post("/")).await.unwrap()).await, "data");
}
