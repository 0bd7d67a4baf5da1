//! A stack in reqwest-middleware's chain.

use crate::support::no_wait;
use crate::support::server::{Server, refusing, reply};
use crate::upstream::{CUT, Recorder, client, history, numbers, raw, stream};
use http::Extensions;
use reqwest::{Request, Response, multipart::Form};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use std::time::Duration;
use tower_http_retry::backoff::Schedule;
use tower_http_retry::reqwest::Stack;
use tower_http_retry::resume::ResumeLayer;
use tower_http_retry::retry::{RetryOverride, Stop};
use tower_http_retry::{Error, HedgeLayer, StandardLayer};

fn with(middleware: impl Middleware) -> ClientWithMiddleware {
    ClientBuilder::new(client()).with(middleware).build()
}

fn ours(error: reqwest_middleware::Error) -> Error {
    let reqwest_middleware::Error::Middleware(error) = error else { panic!("{error:?}") };
    error.downcast().unwrap()
}

/// Counts attempts in the extensions, and hangs in the first few.
struct Counter {
    hangs: u32,
}

#[async_trait::async_trait]
impl Middleware for Counter {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        assert!(request.body().is_none());
        let count = extensions.get_or_insert(0_u32);
        *count += 1;
        if *count <= self.hangs {
            std::future::pending::<()>().await;
        }
        next.run(request, extensions).await
    }
}

#[tokio::test]
async fn one_line_replaces_reqwest_retry_and_a_post_is_no_longer_repeated() {
    let policy = ExponentialBackoff::builder().retry_bounds(Duration::ZERO, Duration::ZERO);
    let theirs = with(RetryTransientMiddleware::new_with_policy(policy.build_with_max_retries(2)));
    for (client, posts) in [(theirs, 3), (with(Stack::new(no_wait().max_retries(2))), 1)] {
        let upstream = Recorder::start(&["503", "302 location: /there", "200", "500"]).await;
        let response = client.get(upstream.url()).send().await.unwrap();
        assert_eq!(response.url().path(), "/there");
        assert_eq!(response.remote_addr(), Some(upstream.server.address));
        assert_eq!(response.text().await.unwrap(), "reply 3");
        assert_eq!(client.post(upstream.url()).send().await.unwrap().status(), 500);
        assert_eq!(upstream.server.requests(), 3 + posts);
    }
}

#[tokio::test]
async fn every_kind_of_body_is_retried() {
    let client = with(Stack::new(no_wait()));
    for kind in 0..4 {
        let upstream = Recorder::start(&["503", "200"]).await;
        let put = client.put(upstream.url());
        let put = match kind {
            0 => put.json("value"),
            1 => put.form(&[("name", "value")]),
            2 => put.multipart(Form::new().text("name", "value")),
            _ => put.body(stream(&[numbers(50_000), b"value".to_vec()].concat())),
        };
        assert_eq!(put.send().await.unwrap().status(), 200);
        let [first, second] = &upstream.bodies()[..] else { panic!("not two attempts") };
        assert!(first == second && String::from_utf8_lossy(first).contains("value"));
    }
}

#[tokio::test]
async fn an_extension_overrides_the_layer_and_the_stacks_own() {
    let upstream = Recorder::start(&["503"]).await;
    let client = with(Stack::new(no_wait()).extension(RetryOverride::off()));
    let search = RetryOverride::new().idempotent(true).max_retries(2);
    let response = client.post(upstream.url()).with_extension(search).send().await.unwrap();
    assert_eq!(history(&response).attempt_count(), 3);
}

#[tokio::test]
async fn later_middleware_runs_for_each_attempt_and_is_cancelled_with_it() {
    let upstream = Recorder::start(&["200"]).await;
    let standard = StandardLayer::new().retry(no_wait().max_retries(2));
    let stack = Stack::new(standard.attempt_timeout(Duration::from_secs(30)));
    let client = ClientBuilder::new(client()).with(stack).with(Counter { hangs: 3 }).build();
    let (request, mut extensions) =
        (client.get(upstream.url()).build().unwrap(), Extensions::new());
    tokio::time::pause();
    let error = client.execute_with_extensions(request, &mut extensions).await.unwrap_err();
    assert!(ours(error).is_timeout());
    assert_eq!(extensions.get(), Some(&3_u32));
}

#[tokio::test]
async fn post_then_303_then_a_refused_connection_runs_the_post_once() {
    let (dead, _socket) = refusing();
    let upstream = Recorder::start(&[&format!("303 location: {dead}")]).await;
    let post = with(Stack::new(no_wait())).post(upstream.server.url("/?token=hunter2"));
    let error = ours(post.send().await.unwrap_err());
    assert!(error.is_connect() && !format!("{error:?}").contains("hunter2"));
    assert_eq!(error.history().unwrap().stop(), Stop::NotIdempotent);
    assert_eq!(upstream.server.requests(), 1);
}

#[tokio::test]
async fn a_requests_timeout_survives() {
    let upstream = Recorder::start(&["hang"]).await;
    let get = with(Stack::new(no_wait())).get(upstream.url()).timeout(Duration::from_millis(20));
    let error = ours(get.send().await.unwrap_err());
    assert!(error.is_timeout());
    assert_eq!(error.history().unwrap().attempt_count(), 5);
}

#[tokio::test]
async fn a_cut_download_fails_and_says_why_it_was_not_resumed() {
    let server = raw(&[CUT]).await;
    let resume = ResumeLayer::new().schedule(Schedule::constant(Duration::ZERO));
    let response = with(Stack::new(resume)).get(server.url("/")).send().await.unwrap();
    let error = format!("{:?}", response.text().await.unwrap_err());
    assert!(error.contains("a middleware cannot send"), "{error}");
}

#[tokio::test]
async fn no_hedge_leaves_after_the_first_copy_is_answered() {
    for (status, lines) in [(429, "retry-after: 3600"), (200, "")] {
        let server = Server::http(move |_, _| async move {
            tokio::time::sleep(Duration::from_millis(100)).await;
            reply(status, lines, "")
        })
        .await;
        let hedge = HedgeLayer::new().delay(Duration::from_millis(10));
        let client = with(Stack::new(StandardLayer::new().hedge(hedge)));
        assert_eq!(client.get(server.url("/")).send().await.unwrap().status(), status);
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(server.requests(), 1, "{status}");
    }
}
