//! What is and is not sent again when reqwest fails.

use crate::support::no_wait;
use crate::support::server::{Server, read_through, refusing};
use crate::upstream::{Recorder, builder, client, history, resetting, stream};
use reqwest::redirect::Policy;
use std::error::Error as _;
use std::time::Duration;
use tower_http_retry::Error;
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::reqwest::{Client, Stack};
use tower_http_retry::retry::{RetryOverride, Stop};

fn ours(builder: reqwest::ClientBuilder) -> Client {
    Stack::new(no_wait()).client(builder, Policy::default()).unwrap()
}

fn ending(error: &Error) -> (u32, Stop) {
    let history = error.history().unwrap();
    (history.attempt_count(), history.stop())
}

#[tokio::test]
async fn post_then_303_then_a_refused_connection_runs_the_post_once() {
    let (dead, _socket) = refusing();
    let upstream = Recorder::start(&[&format!("303 location: {dead}")]).await;
    let post = |http: &reqwest::Client| http.post(upstream.url()).body("order");

    let error = Stack::new(no_wait()).send(post(&client())).await.unwrap_err();
    assert!(error.is_connect());
    assert_eq!((ending(&error), upstream.server.requests()), ((1, Stop::NotIdempotent), 1));

    let error = ours(builder()).send(post).await.unwrap_err();
    assert!(error.is_connect());
    assert_eq!((ending(&error), upstream.server.requests()), ((1, Stop::NotIdempotent), 2));
}

#[tokio::test]
async fn a_refused_post_is_retried_only_by_a_client_that_we_built() {
    let (dead, _socket) = refusing();
    let stack = Stack::new(no_wait());
    let error = stack.send(client().post(&dead)).await.unwrap_err();
    assert_eq!(ending(&error), (1, Stop::NotIdempotent));
    let error = stack.send(client().get(&dead)).await.unwrap_err();
    assert_eq!(ending(&error), (5, Stop::Exhausted));

    let error = ours(builder()).send(|http| http.post(&dead).body(stream(b"x"))).await.unwrap_err();
    assert_eq!((ending(&error), error.class()), ((5, Stop::Exhausted), ErrorClass::NeverSent));
}

#[tokio::test]
async fn one_requests_redirect_is_not_taken_for_anothers() {
    let (dead, _socket) = refusing();
    let upstream = Recorder::start(&[&format!("303 location: {dead}")]).await;
    let client = ours(builder());
    let (redirected, direct) = tokio::join!(
        client.send(|http| http.post(upstream.url())),
        client.send(|http| http.post(&dead))
    );
    assert_eq!(ending(&redirected.unwrap_err()), (1, Stop::NotIdempotent));
    assert_eq!(ending(&direct.unwrap_err()), (5, Stop::Exhausted));
}

#[tokio::test]
async fn our_client_keeps_the_redirect_policy_that_it_was_given() {
    let upstream = Recorder::start(&["302 location: /again"]).await;
    let with = |policy| Stack::new(no_wait()).client(builder(), policy).unwrap();
    let get = |http: &reqwest::Client| http.get(upstream.url());
    assert_eq!(with(Policy::none()).send(get).await.unwrap().status(), 302);
    let error = with(Policy::limited(2)).send(get).await.unwrap_err();
    assert_eq!((ending(&error), upstream.server.requests()), ((1, Stop::NotRetryable), 1 + 3));
}

#[tokio::test]
async fn reqwest_multiplies_refused_streams_unless_we_built_it() {
    let (server, streams) = resetting(h2::Reason::REFUSED_STREAM).await;
    let http2 = || builder().http2_prior_knowledge();
    let error = ours(http2()).send(|http| http.post(server.url("/"))).await.unwrap_err();
    assert_eq!((ending(&error), streams()), ((5, Stop::Exhausted), 5));

    let get = http2().build().unwrap().get(server.url("/"));
    Stack::new(no_wait()).send(get).await.unwrap_err();
    assert_eq!(streams(), 5 + 15);
}

#[tokio::test]
async fn a_requests_timeout_applies_to_each_attempt() {
    let upstream = Recorder::start(&["hang"]).await;
    let limit = Duration::from_millis(20);
    let get = client().get(upstream.url()).timeout(limit);
    let error = Stack::new(no_wait()).send(get).await.unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(ending(&error), (5, Stop::Exhausted));

    let post = |http: &reqwest::Client| http.post(upstream.url()).timeout(limit);
    let error = ours(builder()).send(post).await.unwrap_err();
    assert_eq!(ending(&error), (1, Stop::NotIdempotent));
}

#[tokio::test]
async fn an_override_reaches_the_retry_layer() {
    let upstream = Recorder::start(&["503"]).await;
    let stack = Stack::new(no_wait());
    let post = || client().post(upstream.url());
    assert_eq!(history(&stack.send(post()).await.unwrap()).stop(), Stop::NotIdempotent);
    let search = RetryOverride::new().idempotent(true).max_retries(1);
    let response = stack.extension(search.clone()).send(post()).await.unwrap();
    assert_eq!(history(&response).attempt_count(), 2);
    let client = ours(builder()).extension(search);
    let response = client.send(|http| http.post(upstream.url())).await.unwrap();
    assert_eq!(history(&response).attempt_count(), 2);
}

#[tokio::test]
async fn errors_hold_no_query() {
    let (dead, _socket) = refusing();
    let looping = Recorder::start(&["302 location: /?token=hunter2"]).await;
    for url in [dead.clone(), looping.url(), dead.replace("http", "ftp"), "file:///".into()] {
        let get = client().get(format!("{url}?token=hunter2"));
        let error = Stack::new(no_wait()).send(get).await.unwrap_err();
        assert!(error.source().unwrap().is::<reqwest::Error>());
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
    }
}

#[tokio::test]
async fn a_go_away_lets_our_client_repeat_a_post_only_if_it_has_a_body() {
    use tokio::io::AsyncWriteExt;
    /// An empty SETTINGS, and a GOAWAY that admits no stream.
    const FRAMES: &[u8] = b"\0\0\0\x04\0\0\0\0\0\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0";
    let server = Server::tcp(|_, mut stream| async move {
        // The header of a HEADERS frame for stream 1 ends so.
        read_through(&mut stream, "SM\r\n\r\n").await;
        read_through(&mut stream, "\0\0\0\x01").await;
        stream.write_all(FRAMES).await.unwrap();
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    })
    .await;
    for (body, expected) in [("order", (2, Stop::Exhausted)), ("", (1, Stop::NotIdempotent))] {
        let builder = builder().http2_prior_knowledge().pool_max_idle_per_host(0);
        let client = Stack::new(no_wait().max_retries(1)).client(builder, Policy::none()).unwrap();
        let error = client.send(|http| http.post(server.url("/")).body(body)).await.unwrap_err();
        assert_eq!(ending(&error), expected, "{error:?}");
    }
}
