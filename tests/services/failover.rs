//! Which endpoint a request goes to, and when.

use crate::hosts::{A, B, Hosts, SharedStream, both, is_ok};
use crate::support::{get, headers, post, request, script::Script, secs};
use futures_util::future::join_all;
use http::{HeaderValue, Method};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::classify::{ErrorClass, Verdict};
use tower_http_retry::failover::Endpoint;
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{Error, ErrorKind};
use tower_http_retry::{FailoverLayer, History, RetryLayer, StandardLayer, ThrottleLayer};

fn standard() -> StandardLayer {
    StandardLayer::new().failover(both())
}

#[tokio::test(start_paused = true)]
async fn a_request_moves_on_without_a_backoff_only_if_that_may_help() {
    for (first, moves) in [
        ("refused", true),
        ("reset", true),
        ("503", true),
        ("429 retry-after: 9", true),
        ("200", false),
        ("404", false),
        ("500 x-should-retry: false", false),
        ("unknown", false),
    ] {
        let (hosts, start) = (Hosts::new(&[first], &["200"]), Instant::now());
        let _ = standard().layer(hosts.clone()).oneshot(get(A)).await;
        assert_eq!((hosts.counts(), start.elapsed()), ((1, moves.into()), secs(0.0)), "{first}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_certificate_is_final_for_its_endpoint_only() {
    for steps in [&["200"][..], &["reset", "200"]] {
        let b = Script::new(steps);
        let server = service_fn(|request: http::Request<_>| {
            let b = b.clone();
            async move {
                match request.uri().host() {
                    Some("a.test") => Err(Error::new(ErrorKind::Tls, ErrorClass::Permanent).into()),
                    _ => b.oneshot(request).await,
                }
            }
        });
        assert_eq!(standard().layer(server).oneshot(get(A)).await.unwrap().status(), 200);
        assert_eq!(b.count(), steps.len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_moves_on_only_if_it_is_idempotent_or_was_never_sent() {
    for (retry, first, moves) in [
        (RetryLayer::new(), "refused", true),
        (RetryLayer::new(), "reset", false),
        (RetryLayer::new(), "hang", false),
        (RetryLayer::new(), "503", false),
        (RetryLayer::new(), "429", false),
        (RetryLayer::new().retry_writes_on_429(true), "429", true),
        (RetryLayer::new().methods(|_| true), "reset", true),
    ] {
        let hosts = Hosts::new(&[first], &["200"]);
        let _ = standard().retry(retry).layer(hosts.clone()).oneshot(post(A)).await;
        assert_eq!(hosts.counts(), (1, moves.into()), "{first}");
        assert!(hosts.bodies().iter().all(|body| body == "payload"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_must_not_be_repeated_is_not() {
    let hosts = Hosts::new(&["503"], &["200"]);
    let mut once = get(A);
    once.extensions_mut().insert(RetryOverride::off());
    assert_eq!(standard().layer(hosts.clone()).oneshot(once).await.unwrap().status(), 503);
    standard().layer(hosts.clone()).oneshot(SharedStream::put(A)).await.unwrap_err();
    assert_eq!(hosts.counts(), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_recorded_body_moves_on_whole_or_not_at_all() {
    for (limit, status) in [(7, 200), (6, 503)] {
        let hosts = Hosts::new(&["503"], &["200"]);
        let client = standard().retry(RetryLayer::new().replay_bodies(limit)).layer(hosts.clone());
        assert_eq!(client.oneshot(SharedStream::put(A)).await.unwrap().status(), status);
        assert!(hosts.bodies().iter().all(|body| body == "payload"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_endpoint_is_skipped_until_it_is_back() {
    let hosts = Hosts::new(&[&["refused"; 10][..], &["200"]].concat(), &["200"]);
    let client = standard().layer(hosts.clone());
    for _ in 0..50 {
        assert_eq!(client.clone().oneshot(post(A)).await.unwrap().status(), 200);
    }
    assert_eq!(hosts.counts(), (10, 50));
    sleep(secs(2.0)).await;
    for _ in 0..5 {
        client.clone().oneshot(post(A)).await.unwrap();
    }
    assert_eq!(hosts.counts(), (15, 50));
}

#[tokio::test(start_paused = true)]
async fn a_wait_holds_the_endpoint_that_named_it_with_or_without_a_throttle() {
    let hosts = || Hosts::new(&["429 retry-after: 60", "200"], &["200"]);
    let (inside, alone) = (hosts(), hosts());
    let clients = (standard().layer(inside.clone()), both().layer(alone.clone()));
    for (pause, expected) in [(0.0, (1, 1)), (58.0, (1, 2)), (3.0, (2, 2))] {
        sleep(secs(pause)).await;
        assert_eq!(clients.0.clone().oneshot(get(A)).await.unwrap().status(), 200);
        assert_eq!(clients.1.clone().oneshot(get(A)).await.unwrap().status(), 200);
        assert_eq!((inside.counts(), alone.counts()), (expected, expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_that_spends_one_credentials_quota_leaves_the_endpoint_to_the_others() {
    let spent = "200 x-ratelimit-remaining: 0 | x-ratelimit-reset: 60";
    let hosts = Hosts::new(&[spent, "200"], &["200"]);
    let client = standard().layer(hosts.clone());
    for (token, expected) in [("one", (1, 0)), ("two", (2, 0)), ("one", (2, 1))] {
        let mut request = get(A);
        request.headers_mut().insert("authorization", HeaderValue::from_static(token));
        assert_eq!(client.clone().oneshot(request).await.unwrap().status(), 200);
        assert_eq!(hosts.counts(), expected, "{token}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_away_from_an_endpoint_for_the_wait_that_it_named() {
    for backup in [&["503", "503", "503", "503", "200"][..], &["refused"]] {
        for request in [get(A), request(Method::PUT, A, "payload")] {
            let hosts = || Hosts::new(&["429 retry-after: 60", "200"], backup);
            let (inside, alone) = (hosts(), hosts());
            assert!(is_ok(&standard().layer(inside.clone()).oneshot(request.clone()).await));
            let own = (RetryLayer::new(), both(), ThrottleLayer::new()).layer(alone.clone());
            assert!(is_ok(&own.oneshot(request).await));
            for gaps in [inside.a.gaps(), alone.a.gaps()] {
                assert!(gaps.iter().all(|gap| *gap >= secs(60.0)), "{backup:?}: {gaps:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_too_long_leaves_the_retries_to_the_other_endpoint() {
    let hosts = Hosts::new(&["429 retry-after: 3600"], &["503", "503", "503", "200"]);
    assert!(is_ok(&standard().layer(hosts.clone()).oneshot(request(Method::PUT, A, "x")).await));
    assert_eq!(hosts.counts(), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_one_request_is_not_lost_on_the_way() {
    let retry = RetryLayer::new()
        .classify_response(|it| (it.status() == 502).then(|| Verdict::retry().exactly(secs(20.0))));
    let hosts = Hosts::new(&["502", "200"], &["503"]);
    standard().retry(retry).layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    assert_eq!(hosts.a.gaps(), [secs(20.0)]);
}

#[tokio::test(start_paused = true)]
async fn when_all_are_held_requests_wait_for_the_first_to_be_free() {
    let hosts = Hosts::new(&["429 retry-after: 60"], &["429 retry-after: 5", "200"]);
    let client = standard().layer(hosts.clone());
    let first = tokio::spawn(client.clone().oneshot(get(A)));
    sleep(secs(1.0)).await;
    assert_eq!(client.oneshot(get(A)).await.unwrap().status(), 200);
    assert_eq!(first.await.unwrap().unwrap().status(), 200);
    assert_eq!(hosts.counts(), (1, 3));
    assert!(hosts.b.gaps()[0] >= secs(5.0) && hosts.b.times()[0].elapsed() < secs(15.0));
}

#[tokio::test(start_paused = true)]
async fn a_dead_backup_does_not_use_up_the_retries_of_a_request_that_could_wait() {
    let hosts = Hosts::new(&["429 retry-after: 60", "200"], &["refused"]);
    assert_eq!(standard().layer(hosts.clone()).oneshot(get(A)).await.unwrap().status(), 200);
    assert!(hosts.a.gaps()[0] >= secs(60.0));

    let hosts = Hosts::new(&["refused"], &["200"]);
    let paced = standard().throttle(ThrottleLayer::new().rate(1, secs(1.0)).unwrap());
    let client = paced.layer(hosts.clone());
    let results = join_all((0..30).map(|_| client.clone().oneshot(get(A)))).await;
    assert!(results.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn when_all_fail_each_attempt_tries_each_once() {
    let hosts = Hosts::new(&["refused"], &["503"]);
    let response = standard().layer(hosts.clone()).oneshot(get(A)).await;
    assert_eq!(hosts.counts(), (5, 5));
    assert_eq!(History::of(&response.unwrap()).unwrap().attempt_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_the_first_may_have_carried_out_is_reported() {
    for (first, expected) in [("reset", true), ("refused", false)] {
        let client = standard().layer(Hosts::new(&[first], &["404"]));
        let response = client.oneshot(request(Method::DELETE, A, "")).await.unwrap();
        assert_eq!(History::of(&response).unwrap().write_may_have_succeeded(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn host_and_credentials_follow_the_endpoint_and_reach_no_other_server() {
    let key = |url, key| {
        let value = HeaderValue::from_static(key);
        Endpoint::new(url).unwrap().credential("x-key".parse().unwrap(), value)
    };
    let hosts = Hosts::new(&["503", "200"], &["200"]);
    let client = FailoverLayer::new([key(A, "1"), key(B, "2")]).unwrap().layer(hosts.clone());
    for url in ["HTTP://A.test:80/x?y=1", "http://other.test/", "/path"] {
        let mut request = get(url);
        *request.headers_mut() =
            headers("host: old | authorization: for-a | accept: */* | private-token: a");
        client.clone().oneshot(request).await.unwrap();
    }
    let seen = [hosts.a.requests(), hosts.b.requests()].concat().into_iter();
    let expected = [
        (
            "http://a.test/x?y=1",
            "host:a.test | authorization: for-a | accept: */* | private-token: a | x-key:1",
        ),
        ("http://other.test/", "host: old | authorization: for-a | accept: */* | private-token: a"),
        ("http://a.test/path", "host:a.test | accept: */* | x-key:1"),
        ("http://b.test/x?y=1", "host:b.test | accept: */* | x-key:2"),
    ];
    assert_eq!(
        seen.map(|head| (head.uri.to_string(), head.headers)).collect::<Vec<_>>(),
        expected.map(|(url, lines)| (url.to_owned(), headers(lines)))
    );
}

#[test]
fn an_endpoint_is_a_server_with_a_path_and_no_more() {
    for url in ["https://a.test", " http://A.test:81/ ", "http://[::1]:8080/v1", "http://[::1]"] {
        assert!(Endpoint::new(url).is_ok(), "{url}");
    }
    for url in
        ["", "a.test", "ftp://a", "http://a/#b", "http://a?b", "http://u:p@a", "http://a:99999"]
    {
        assert_eq!(Endpoint::new(url).unwrap_err().setting(), "endpoint", "{url}");
    }
}
