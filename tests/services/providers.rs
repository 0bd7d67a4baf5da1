//! Endpoints that are not alike: each has its own account, path, rate and form of request.

use crate::hosts::{A, B, Hosts, SharedStream, both, is_ok, paced};
use crate::support::{get, post, secs};
use http::Request;
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::Verdict;
use tower_http_retry::failover::Endpoint;
use tower_http_retry::prepare::Token;
use tower_http_retry::{
    ErrorKind, FailoverLayer, History, PrepareLayer, RetryLayer, StandardLayer,
};

fn between(endpoints: [Endpoint; 2]) -> StandardLayer {
    StandardLayer::new().failover(FailoverLayer::new(endpoints).unwrap())
}

fn endpoint(url: &str) -> Endpoint {
    Endpoint::new(url).unwrap()
}

fn spent_goes_elsewhere() -> RetryLayer {
    RetryLayer::new().classify_response(|response| {
        let is_spent = response.status() == 402 || response.headers().contains_key("x-spent");
        is_spent.then(Verdict::elsewhere)
    })
}

#[tokio::test(start_paused = true)]
async fn a_verdict_sends_any_request_elsewhere_and_soon_all_go_there_at_once() {
    for answer in ["402", "429 x-spent: insufficient_quota", "400 x-spent: 1", "200 x-spent: 1"] {
        let hosts = Hosts::new(&[answer], &["200"]);
        let layer = StandardLayer::new().retry(spent_goes_elsewhere()).failover(both());
        let (client, start) = (layer.layer(hosts.clone()), Instant::now());
        assert!(paced(100, 0.1, |_| client.clone().oneshot(post(A))).await.iter().all(is_ok));
        assert!(hosts.a.count() < 20 && hosts.b.count() == 100, "{answer}: {:?}", hosts.counts());
        assert!(start.elapsed() < secs(10.0));
    }
}

#[tokio::test(start_paused = true)]
async fn with_nowhere_else_to_go_the_caller_gets_the_answer() {
    let layer = || StandardLayer::new().retry(spent_goes_elsewhere());
    for (layer, b, status, counts) in [
        (layer(), &["200"][..], 402, (1, 0)),
        (layer().failover(both()), &["402"], 402, (1, 1)),
        (layer().failover(both()), &["refused", "200"], 200, (2, 2)),
    ] {
        let hosts = Hosts::new(&["402"], b);
        let response = layer.layer(hosts.clone()).oneshot(post(A)).await.unwrap();
        assert_eq!((response.status().as_u16(), hosts.counts()), (status, counts));
    }
    let response = layer().layer(Hosts::new(&["200 x-spent: 1"], &[])).oneshot(post(A)).await;
    assert_eq!(
        History::of(&response.unwrap()).unwrap().stop(),
        tower_http_retry::retry::Stop::Vetoed
    );
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_whose_token_cannot_be_had_is_passed_over() {
    let token = Token::new([A], async || Err("invalid_grant".into())).unwrap();
    let hosts = Hosts::new(&["200"], &["200"]);
    let layer = StandardLayer::new().failover(both()).prepare(PrepareLayer::new().token(token));
    assert!(is_ok(&layer.layer(hosts.clone()).oneshot(post(A)).await));
    assert_eq!(hosts.counts(), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn the_base_path_follows_the_endpoint() {
    for (url, at_a, at_b) in [
        ("/chat?x=1", "/v1/chat?x=1", Some("/openai/v2/chat?x=1")),
        ("http://a.test/v1/chat", "/v1/chat", Some("/openai/v2/chat")),
        ("http://a.test/v1?x=1", "/v1?x=1", Some("/openai/v2?x=1")),
        ("http://b.test/openai/v2/chat", "/v1/chat", Some("/openai/v2/chat")),
        ("http://a.test/v10/chat", "/v10/chat", None),
    ] {
        let hosts = Hosts::new(&["503"], &["200"]);
        let endpoints = ["http://a.test/v1/", "http://b.test/openai/v2"].map(endpoint);
        FailoverLayer::new(endpoints)
            .unwrap()
            .layer(hosts.clone())
            .oneshot(get(url))
            .await
            .unwrap();
        let seen = [&hosts.a, &hosts.b].map(|it| it.requests().pop().map(|head| head.uri));
        let targets =
            seen.each_ref().map(|uri| uri.as_ref()?.path_and_query().map(|it| it.as_str()));
        assert_eq!(targets, [Some(at_a), at_b], "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_names_the_endpoint_with_the_longest_base_path_that_fits() {
    let hosts = Hosts::new(&["503", "200"], &[]);
    let client = between([A, "http://a.test/spare"].map(endpoint)).layer(hosts.clone());
    client.oneshot(get("http://a.test/spare/chat")).await.unwrap();
    let paths = Vec::from_iter(hosts.a.requests().iter().map(|head| head.uri.path().to_owned()));
    assert_eq!(paths, ["/chat", "/spare/chat"]);
}

#[tokio::test(start_paused = true)]
async fn each_endpoint_keeps_its_own_rate() {
    let rated = |(url, rate)| endpoint(url).rate(rate, secs(1.0)).unwrap();
    let hosts = Hosts::new(&["200"], &["200"]);
    let (client, start) =
        (between([(A, 2), (B, 8)].map(rated)).layer(hosts.clone()), Instant::now());
    assert!(paced(200, 0.0, |_| client.clone().oneshot(get(A))).await.iter().all(is_ok));
    for (script, gap) in [(&hosts.a, 0.498), (&hosts.b, 0.123)] {
        assert!(script.gaps().iter().all(|it| *it >= secs(gap)), "{:?}", script.gaps());
    }
    assert!(start.elapsed() < secs(22.0), "{:?} {:?}", start.elapsed(), hosts.counts());
}

fn renaming(url: &str) -> Endpoint {
    endpoint(url).rewrite(|head, body| {
        head.headers.append("x-version", 2.into());
        *body = Some([body.as_deref().ok_or("a stream")?, b" for b"].concat().into());
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn a_rewrite_starts_from_the_callers_request_each_time() {
    let request =
        || Request::post(A).header("content-length", 7).body("payload".to_owned()).unwrap();
    let layer = || between([endpoint(A), renaming(B)]);
    let [cloned, recorded] = [(); 2].map(|()| Hosts::new(&["refused"], &["refused", "200"]));
    assert!(is_ok(&layer().layer(cloned.clone()).oneshot(request()).await));
    let replaying = layer().retry(RetryLayer::new().replay_bodies(100));
    assert!(is_ok(&replaying.layer(recorded.clone()).oneshot(request()).await));
    for hosts in [cloned, recorded] {
        assert_eq!(hosts.bodies(), ["payload", "payload for b", "payload", "payload for b"]);
        let headers = &hosts.b.requests()[1].headers;
        assert_eq!(*headers, crate::support::headers("content-length:13 | x-version:2"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_cannot_be_rewritten_is_not_sent_as_it_is() {
    let hosts = Hosts::new(&["200"], &["200"]);
    let client = between([renaming(A), endpoint(B)]).layer(hosts.clone());
    assert!(is_ok(&client.oneshot(SharedStream::put(A)).await));
    let client = between([renaming(A), renaming(B)]).layer(hosts.clone());
    assert_eq!(client.oneshot(SharedStream::put(A)).await.unwrap_err().kind(), ErrorKind::Prepare);
    assert_eq!((hosts.counts(), hosts.bodies()), ((0, 1), vec!["payload".into()]));
}
