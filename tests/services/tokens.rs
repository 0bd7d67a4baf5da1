//! Token refresh.

use crate::hosts::{A, B};
use crate::support::server::{Server, reply};
use crate::support::{get, http1, paused_runtime, post, script::Script, secs};
use futures_util::future::join_all;
use http::{Request, Response};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use tokio::sync::Barrier;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::classify::Verdict;
use tower_http_retry::prepare::Token;
use tower_http_retry::{
    BoxClient, ErrorKind, History, PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer,
};

/// Each fetch takes 50 ms and gives its number, unless it fails.
fn numbered(
    url: &str,
    fails: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> (Token, Arc<AtomicUsize>) {
    let fetches = Arc::new(AtomicUsize::new(0));
    let count = fetches.clone();
    let token = Token::new([url], move || {
        let number = fetches.fetch_add(1, SeqCst) + 1;
        let fails = fails(number);
        async move {
            sleep(secs(0.05)).await;
            if fails { Err("invalid_grant".into()) } else { Ok(format!("t{number}\n")) }
        }
    });
    (token.unwrap(), count)
}

fn with(token: &Token) -> StandardLayer {
    StandardLayer::new().prepare(PrepareLayer::new().token(token.clone()))
}

fn sent(script: &Script) -> Vec<String> {
    let token =
        |head: &http::request::Parts| head.headers["authorization"].to_str().unwrap()[7..].into();
    script.requests().iter().map(token).collect()
}

fn counting(url: &str, failing: usize) -> (StandardLayer, impl Fn() -> usize + use<>) {
    let (token, fetches) = numbered(url, move |number| number == failing);
    (with(&token), move || fetches.load(SeqCst))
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

#[tokio::test(start_paused = true)]
async fn each_kind_of_refusal_renews_the_token_in_a_stack_or_alone() {
    let retry = RetryLayer::new()
        .classify_response(|it| it.headers().contains_key("x-expired").then(Verdict::renew_token));
    for refusal in
        ["401 x-should-retry: false", "200 grpc-status: 16", "403 x-expired: 1", "200 x-expired: 1"]
    {
        for is_alone in [false, true] {
            let ((token, _), script) = (numbered(A, |_| false), Script::new(&[refusal, "200"]));
            if is_alone {
                let layers = (retry.clone(), PrepareLayer::new().token(token));
                layers.layer(script.clone()).oneshot(post(A)).await.unwrap();
            } else {
                with(&token)
                    .retry(retry.clone())
                    .layer(script.clone())
                    .oneshot(post(A))
                    .await
                    .unwrap();
            }
            assert_eq!(sent(&script), ["t1", "t2"], "{refusal}");
        }
    }
}

#[cfg(feature = "grpc")]
#[tokio::test(start_paused = true)]
async fn a_token_is_renewed_beneath_a_grpc_policy() {
    use tower_http_retry::grpc::{GrpcClassifier, GrpcLayer};
    let config = r#"{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2,
        "initialBackoff": "1s", "maxBackoff": "1s", "backoffMultiplier": 1,
        "retryableStatusCodes": ["UNAVAILABLE"]}}]}"#;
    let (token, _) = numbered(A, |_| false);
    let script = Script::new(&["200 grpc-status: 16", "200 grpc-status: 14"]);
    let standard = with(&token).retry(RetryLayer::new().replay_bodies(1024));
    let layers =
        (GrpcLayer::from_service_config(config).unwrap(), standard.classify(GrpcClassifier::new()));
    layers.layer(script.clone()).oneshot(post("/shop.Orders/Place")).await.unwrap();
    assert_eq!(sent(&script), ["t1", "t2", "t2"]);
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_calls_a_401_final_wins_and_the_next_request_has_a_new_token() {
    let ((token, _), script) = (numbered(A, |_| false), Script::new(&["401", "200"]));
    let retry = RetryLayer::new().classify_response(|it| (it.status() == 401).then(Verdict::stop));
    let client = with(&token).retry(retry).layer(script.clone());
    for status in [401, 200] {
        assert_eq!(client.clone().oneshot(get(A)).await.unwrap().status(), status);
    }
    assert_eq!(sent(&script), ["t1", "t2"]);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_voided_is_not_sent_again() {
    let ((token, _), script) = (numbered(A, |_| false), Script::new(&["200"]));
    let client = with(&token).layer(script.clone());
    for voids in [true, false, true, true] {
        voids.then(|| token.void());
        client.clone().oneshot(get(A)).await.unwrap();
    }
    assert_eq!(sent(&script), ["t1", "t1", "t2", "t3"]);
}

/// For two minutes, ten requests a second go to a route that always answers 401, and `rate` a
/// second to one that takes any token from `oldest(time)` on. Returns how many of those fail.
async fn healthy_failures(token: &Token, rate: u32, oldest: fn(f64) -> usize) -> usize {
    let start = Instant::now();
    let client = with(token).layer(service_fn(move |request: Request<_>| async move {
        let number: usize =
            request.headers()["authorization"].to_str().unwrap()[8..].parse().unwrap();
        let is_good =
            request.uri().path() == "/" && number >= oldest(start.elapsed().as_secs_f64());
        sleep(secs(0.02)).await;
        Response::builder().status(if is_good { 200 } else { 401 }).body(String::new())
    }));
    let load = |url: &'static str, rate: u32| {
        let client = &client;
        join_all((0..120 * rate).map(move |number| async move {
            sleep(secs(1.0) * number / rate).await;
            client.clone().oneshot(get(url)).await.is_ok_and(|it| it.status() == 200)
        }))
    };
    let (_, healthy) = tokio::join!(load("http://a.test/admin", 10), load(A, rate));
    healthy.iter().filter(|is_ok| !**is_ok).count()
}

#[tokio::test(start_paused = true)]
async fn a_route_that_always_refuses_costs_few_fetches_and_no_other_request() {
    type Case = (&'static str, u32, fn(usize) -> bool, fn(f64) -> usize, usize);
    let cases: [Case; 4] = [
        ("others succeed", 10, |_| false, |_| 1, 4),
        ("the token expires too", 10, |_| false, |time| if time < 30.0 { 1 } else { 3 }, 6),
        ("the token server fails too", 10, |number| number > 1, |_| 1, 4),
        ("there are no others", 0, |_| false, |_| 1, 20),
    ];
    for (case, rate, fails, oldest, most) in cases {
        let (token, fetches) = numbered(A, fails);
        assert_eq!(healthy_failures(&token, rate, oldest).await, 0, "{case}");
        assert!(fetches.load(SeqCst) <= most, "{case}: {fetches:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_token_server_is_asked_seldom_and_found_when_it_is_back() {
    let start = Instant::now();
    let (token, fetches) = numbered(A, move |_| start.elapsed() < secs(60.0));
    let client = with(&token).layer(Script::new(&["200"]));
    while let Err(error) = client.clone().oneshot(get(A)).await {
        assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "invalid_grant");
        sleep(secs(0.1)).await;
    }
    assert!(fetches.load(SeqCst) <= 12 && start.elapsed() < secs(69.0), "{fetches:?}");
}

#[tokio::test(start_paused = true)]
async fn a_token_that_lives_for_seconds_fails_no_request() {
    let ((token, _), start) = (numbered(A, |_| false), Instant::now());
    let client = with(&token).layer(service_fn(move |request: Request<_>| async move {
        let valid = format!("Bearer t{}", 1 + start.elapsed().as_secs() / 3);
        let status = if request.headers()["authorization"] == valid { 200 } else { 401 };
        Response::builder().status(status).body(String::new())
    }));
    for _ in 0..300 {
        assert_eq!(client.clone().oneshot(get(A)).await.unwrap().status(), 200);
        sleep(secs(0.1)).await;
    }
}

#[test]
fn a_fetch_whose_runtime_is_idle_or_gone_gives_way_to_another() {
    for is_gone in [false, true] {
        let ((token, _), script) = (numbered(A, |_| false), Script::new(&["200"]));
        let (client, first) = (with(&token).layer(script.clone()), paused_runtime());
        let begun =
            async { tokio::time::timeout(secs(0.01), client.clone().oneshot(get(A))).await };
        first.block_on(begun).unwrap_err();
        let _idle = (!is_gone).then_some(first);
        let ended = async { tokio::time::timeout(secs(32.0), client.oneshot(get(A))).await };
        paused_runtime().block_on(ended).unwrap().unwrap();
        assert_eq!(sent(&script), ["t2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetch_can_go_through_the_same_client_and_limit_on_concurrency() {
    let (shared, fetches) =
        (Arc::new(OnceLock::<BoxClient<_>>::new()), Arc::new(AtomicUsize::new(0)));
    let (own, count) = (shared.clone(), fetches.clone());
    let token = Token::new([A], move || {
        let (login, count) = (own.get().unwrap().send(post("http://a.test/login")), count.clone());
        async move { Ok(login.await.map(|_| format!("t{}", count.fetch_add(1, SeqCst) + 1))?) }
    });
    let (token, start) = (token.unwrap(), Instant::now());
    let server = service_fn(move |request: Request<_>| async move {
        let token = request.headers().get("authorization");
        assert_eq!(token.is_none(), request.uri().path() == "/login");
        let has_expired = token.is_some_and(|it| it == "Bearer t1") && start.elapsed() > secs(0.5);
        sleep(secs(0.1)).await;
        Response::builder().status(if has_expired { 401 } else { 200 }).body(String::new())
    });
    let layer = with(&token).throttle(ThrottleLayer::new().max_concurrency(1).unwrap());
    let client = shared.get_or_init(|| BoxClient::new(layer.layer(server)));
    for response in join_all((0..20).map(|_| client.send(get(A)))).await {
        assert_eq!(response.unwrap().status(), 200);
    }
    assert!(fetches.load(SeqCst) == 2 && start.elapsed() < secs(6.0), "{:?}", start.elapsed());
}
