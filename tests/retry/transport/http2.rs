//! HTTP/2's resets and GOAWAYs.

use super::{assert_class, classified};
use crate::support::server::Server;
use crate::support::{get, http2, no_wait, post, request};
use bytes::Bytes;
use futures_util::future::join_all;
use http::{Method, Response};
use http_body_util::Full;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::{Layer, ServiceExt};
use tower_http_retry::BoxClient;
use tower_http_retry::classify::ErrorClass::*;

const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

async fn send(stream: &mut TcpStream, kind: u8, id: u8, payload: &[u8]) {
    let head = [0, 0, payload.len() as u8, kind, 0, 0, 0, 0, id];
    stream.write_all(&[&head, payload].concat()).await.unwrap();
}

async fn greet(stream: &mut TcpStream, settings: &[u8]) {
    stream.read_exact(&mut [0; 24]).await.unwrap();
    send(stream, SETTINGS, 0, settings).await;
}

/// Reads through the next frame of this kind.
async fn skip_to(stream: &mut TcpStream, kind: u8) {
    let mut head = [0; 9];
    while head[3] != kind {
        stream.read_exact(&mut head).await.unwrap();
        stream.read_exact(&mut vec![0; head[2].into()]).await.unwrap();
    }
}

/// Resets the first `resets` streams, and answers the rest.
async fn resetting(reason: h2::Reason, resets: usize) -> Server {
    let streams = Arc::new(AtomicUsize::new(0));
    Server::tcp(move |_, stream| {
        let streams = streams.clone();
        async move {
            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((_, mut respond))) = connection.accept().await {
                if streams.fetch_add(1, SeqCst) < resets {
                    respond.send_reset(reason);
                } else {
                    respond.send_response(Response::new(()), true).unwrap();
                }
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_refused_stream_was_never_sent() {
    let server = resetting(h2::Reason::REFUSED_STREAM, 12).await;
    assert_class(http2(), &server.url("/"), NeverSent).await;
    assert_eq!(
        no_wait().layer(http2()).oneshot(post(&server.url("/"))).await.unwrap().status(),
        200
    );
}

#[tokio::test]
async fn any_other_stream_reset_may_have_been_processed() {
    for reason in [h2::Reason::INTERNAL_ERROR, h2::Reason::CANCEL, h2::Reason::NO_ERROR] {
        assert_class(http2(), &resetting(reason, 6).await.url("/"), MaybeProcessed).await;
    }
}

/// Waits for the first request's HEADERS frame, sends GOAWAY and closes.
async fn going_away(last_stream: u8, error_code: u8) -> Server {
    Server::tcp(move |_, mut stream| async move {
        greet(&mut stream, &[]).await;
        skip_to(&mut stream, HEADERS).await;
        send(&mut stream, GOAWAY, 0, &[0, 0, 0, last_stream, 0, 0, 0, error_code]).await;
        stream.shutdown().await.unwrap();
        let _ = stream.read_to_end(&mut Vec::new()).await;
    })
    .await
}

/// Each attempt gets a new connection, so that each meets the GOAWAY in the same state.
fn unpooled_http2() -> Client<HttpConnector, Full<Bytes>> {
    Client::builder(TokioExecutor::new()).http2_only(true).pool_max_idle_per_host(0).build_http()
}

#[tokio::test]
async fn a_goaway_that_excludes_the_stream_was_never_sent_if_the_request_has_a_body() {
    for error_code in [0, 11] {
        let server = going_away(0, error_code).await;
        for (body, class, attempts) in [("payload", NeverSent, 5), ("", MaybeProcessed, 1)] {
            let post = request(Method::POST, &server.url("/"), body);
            let error = no_wait().layer(unpooled_http2()).oneshot(post).await.unwrap_err();
            assert_eq!(
                (error.class(), error.history().unwrap().attempt_count()),
                (class, attempts)
            );
        }
    }
}

/// hyper also gives a GOAWAY to a request that it has just written, which takes several threads.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_post_is_carried_out_twice_while_connections_keep_going_away() {
    const CALLERS: usize = 32;
    const EACH: usize = 100;
    for body in ["", "payload"] {
        let done = Arc::new([const { AtomicUsize::new(0) }; CALLERS * EACH]);
        let server = winding_down(body, done.clone()).await;
        let client = BoxClient::new(no_wait().max_retries(50).layer(http2()));
        let callers = (0..CALLERS).map(|caller| {
            let (client, url, done) = (client.clone(), server.url("/"), done.clone());
            tokio::spawn(async move {
                for id in caller * EACH..(caller + 1) * EACH {
                    match client.send(request(Method::POST, &format!("{url}{id}"), body)).await {
                        Ok(_) => assert_ne!(done[id].load(SeqCst), 0),
                        Err(error) => assert_eq!(error.class(), MaybeProcessed, "{error:?}"),
                    }
                }
            })
        });
        join_all(callers).await.into_iter().for_each(Result::unwrap);
        let times = |wanted| done.iter().filter(|it| it.load(SeqCst) == wanted).count();
        assert_eq!(times(0) + times(1), CALLERS * EACH, "{body:?}");
        assert!(times(1) > CALLERS * EACH / 2 && server.connections() > 20, "{}", times(1));
    }
}

/// Shuts each connection down gracefully at its 20th request, and counts the whole ones by their path.
async fn winding_down(body: &'static str, done: Arc<[AtomicUsize]>) -> Server {
    Server::tcp(move |_, stream| {
        let done = done.clone();
        async move {
            let Ok(mut connection) = h2::server::handshake(stream).await else { return };
            let mut count = 0;
            while let Some(Ok((mut request, mut respond))) = connection.accept().await {
                count += 1;
                if count == 20 {
                    connection.graceful_shutdown();
                }
                let done = done.clone();
                tokio::spawn(async move {
                    if body.is_empty()
                        || request.body_mut().data().await.is_some_and(|it| it.is_ok())
                    {
                        done[request.uri().path()[1..].parse::<usize>().unwrap()]
                            .fetch_add(1, SeqCst);
                        let _ = respond.send_response(Response::new(()), true);
                    }
                });
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_goaway_that_includes_the_stream_may_have_been_processed() {
    for error_code in [0, 2, 11] {
        assert_class(unpooled_http2(), &going_away(1, error_code).await.url("/"), MaybeProcessed)
            .await;
    }
}

#[tokio::test]
async fn a_request_that_waits_for_a_stream_at_a_goaway_may_pass() {
    for error_code in [0, 2, 11] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(socket))
                .await
                .unwrap();
        tokio::spawn(connection);
        let (mut stream, _) = listener.accept().await.unwrap();
        // One stream at a time. The answer to a ping shows that the client has caught up.
        greet(&mut stream, &[0, 3, 0, 0, 0, 1]).await;
        send(&mut stream, PING, 0, &[0; 8]).await;
        skip_to(&mut stream, PING).await;
        let _open = sender.send_request(get("http://api.test/"));
        skip_to(&mut stream, HEADERS).await;
        let waiting = sender.send_request(get("http://api.test/"));
        send(&mut stream, PING, 0, &[0; 8]).await;
        skip_to(&mut stream, PING).await;

        send(&mut stream, GOAWAY, 0, &[0, 0, 0, 1, 0, 0, 0, error_code]).await;
        let error = classified(waiting.await.unwrap_err());
        assert_eq!(error.class(), MaybeProcessed, "{error:?}");
    }
}

#[tokio::test]
async fn requests_that_hyper_hands_back_at_a_goaway_were_never_sent() {
    let server = Server::tcp(|_, mut stream| async move {
        greet(&mut stream, &[0, 3, 0, 0, 0, 1]).await;
        skip_to(&mut stream, HEADERS).await;
        send(&mut stream, PING, 0, &[0; 8]).await;
        skip_to(&mut stream, PING).await;
        send(&mut stream, GOAWAY, 0, &[0, 0, 0, 1, 0, 0, 0, 0]).await;
        stream.shutdown().await.unwrap();
        let _ = stream.read_to_end(&mut Vec::new()).await;
    })
    .await;
    let client = Client::builder(TokioExecutor::new())
        .http2_only(true)
        .http2_initial_max_send_streams(1)
        .retry_canceled_requests(false)
        .build_http();
    let results = join_all([(); 5].map(|()| client.request(post(&server.url("/"))))).await;
    let classes: Vec<_> =
        results.into_iter().map(|it| classified(it.unwrap_err()).class()).collect();
    let count = |class| classes.iter().filter(|own| **own == class).count();
    // One had the stream, and one was waiting for it.
    assert_eq!((count(MaybeProcessed), count(NeverSent)), (2, 3), "{classes:?}");
}

#[tokio::test]
async fn a_connection_that_h2_closes_after_too_many_resets_may_pass() {
    let server = Server::tcp(|_, mut stream| async move {
        greet(&mut stream, &[]).await;
        skip_to(&mut stream, HEADERS).await;
        // A window too large is an error of this stream, for which the client has to reset it.
        send(&mut stream, WINDOW_UPDATE, 1, &[0x7f, 0xff, 0xff, 0xff]).await;
        let _ = stream.read_to_end(&mut Vec::new()).await;
    })
    .await;
    let socket = TcpStream::connect(server.address).await.unwrap();
    let mut builder = h2::client::Builder::new();
    let handshake = builder.max_local_error_reset_streams(Some(0)).handshake::<_, Bytes>(socket);
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let (_damaged, _body) = sender.send_request(post(&server.url("/")).map(drop), false).unwrap();
    let mut sender = sender.ready().await.unwrap();
    let (bystander, _) = sender.send_request(get(&server.url("/")).map(drop), true).unwrap();
    let error = bystander.await.unwrap_err();
    assert!(error.to_string().contains("too_many_internal_resets"), "{error}");
    assert_eq!(classified(error).class(), MaybeProcessed);
}
