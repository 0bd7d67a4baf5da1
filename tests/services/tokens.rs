//! Token refresh.

use crate::hosts::{A, B};
use crate::support::server::{Server, reply};
use crate::support::{get, http1, post, script::Script, secs};
use futures_util::future::join_all;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::sync::Barrier;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::body::CloneBodies;
use tower_http_retry::classify::Verdict;
use tower_http_retry::prepare::Token;
use tower_http_retry::{ErrorKind, History, PrepareLayer, StandardLayer};

/// Each fetch takes 50 ms and gives its number, but for the one that fails.
fn counting(
    url: &str,
    failing: usize,
) -> (StandardLayer<CloneBodies, PrepareLayer>, impl Fn() -> usize + use<>) {
    let fetches = Arc::new(AtomicUsize::new(0));
    let count = fetches.clone();
    let token = Token::new([url], move || {
        let number = fetches.fetch_add(1, SeqCst) + 1;
        async move {
            sleep(secs(0.05)).await;
            if number == failing { Err("invalid_grant".into()) } else { Ok(format!("t{number}\n")) }
        }
    });
    let layer = StandardLayer::new().prepare(PrepareLayer::new().token(token.unwrap()));
    (layer, move || count.load(SeqCst))
}

#[tokio::test]
async fn fifty_requests_that_meet_401_together_cause_one_refresh() {
    let together = Arc::new(Barrier::new(50));
    let server = Server::http(move |_, request| {
        let together = together.clone();
        async move {
            if request.headers()["authorization"] == "Bearer t2" {
                return reply(200, "", "");
            }
            together.wait().await;
            reply(401, "", "")
        }
    });
    let server = server.await;
    let (layer, fetches) = counting(&server.url(""), 0);
    let client = layer.layer(http1());
    for response in join_all((0..50).map(|_| client.clone().oneshot(post(&server.url("/"))))).await
    {
        let history = History::of(response.as_ref().unwrap()).unwrap();
        assert_eq!((history.attempt_count(), history.attempts()[0].wait()), (2, Some(secs(0.0))));
        assert_eq!(response.unwrap().status(), 200);
    }
    assert_eq!((fetches(), server.requests()), (2, 100));
}

#[tokio::test(start_paused = true)]
async fn a_revoked_token_ends_in_the_401() {
    let ((layer, fetches), script) = (counting(A, 0), Script::new(&["401"]));
    let client = layer.layer(script.clone());
    for response in join_all((0..50).map(|_| client.clone().oneshot(get(A)))).await {
        assert_eq!(response.unwrap().status(), 401);
    }
    assert_eq!((fetches(), script.count()), (2, 100));
}

#[tokio::test(start_paused = true)]
async fn a_failed_refresh_reaches_all_who_waited_and_the_next_request_tries_again() {
    let (layer, fetches) = counting(A, 2);
    let client = layer.layer(Script::new(&[&["401"; 50][..], &["200"]].concat()));
    for result in join_all((0..50).map(|_| client.clone().oneshot(get(A)))).await {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Prepare);
        assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "invalid_grant");
    }
    assert_eq!(fetches(), 2);
    assert_eq!(client.oneshot(get(A)).await.unwrap().status(), 200);
}

#[tokio::test(start_paused = true)]
async fn the_request_that_began_a_fetch_can_be_left_or_dropped() {
    for is_dropped in [false, true] {
        let ((layer, fetches), start) = (counting(A, 0), Instant::now());
        let client = layer.layer(Script::new(&["200"]));
        let mut first = tokio_test::task::spawn(client.clone().oneshot(get(A)));
        assert!(first.poll().is_pending());
        let _kept = (!is_dropped).then_some(first);
        client.oneshot(get(A)).await.unwrap();
        assert_eq!((fetches(), start.elapsed()), (1, secs(0.05)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_goes_to_its_own_servers_and_replaces_no_credential() {
    let ((layer, fetches), script) = (counting(A, 0), Script::new(&["401"]));
    let mut own = get(A);
    own.headers_mut().insert("authorization", "own".parse().unwrap());
    for request in [get(B), own] {
        assert_eq!(layer.layer(script.clone()).oneshot(request).await.unwrap().status(), 401);
    }
    let seen = script.requests().into_iter().map(|head| head.headers.get("authorization").cloned());
    assert_eq!((fetches(), seen.collect()), (0, vec![None, "own".parse().ok()]));
}

#[tokio::test(start_paused = true)]
async fn a_users_own_single_retry_does_not_use_up_the_renewal() {
    for verdict in [Verdict::retry().at_most(1), Verdict::retry_unprocessed().at_once().at_most(1)]
    {
        let (layer, fetches) = counting(A, 0);
        let layer = layer.map_retry(|retry| {
            retry.classify_response(move |it| (it.status() == 423).then_some(verdict))
        });
        let response = layer.layer(Script::new(&["423", "401", "200"])).oneshot(get(A)).await;
        assert_eq!((response.unwrap().status().as_u16(), fetches()), (200, 2));
    }
}
