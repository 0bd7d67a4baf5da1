//! How much of an origin a wait or a rejection covers.

use crate::support::{get, script::Script, secs};
use crate::{API, send, server, with_token};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::ThrottleLayer;

/// Tokens and paths. The server rejects the first.
const GROUPS: [(&str, &str); 4] =
    [("a", "search"), ("a", "items"), ("b", "search"), ("b", "items")];

#[tokio::test(start_paused = true)]
async fn a_wait_spreads_as_far_as_the_server_rejects_and_no_further() {
    type Rejects = fn(bool, bool) -> bool;
    let cases: [(Rejects, [bool; 4]); 4] = [
        (|token, route| token && route, [true, false, false, false]),
        (|token, _| token, [true, true, false, false]),
        (|_, route| route, [true, false, true, false]),
        (|_, _| true, [true; 4]),
    ];
    for (rejects, held) in cases {
        let client = ThrottleLayer::new().layer(server(move |request| {
            let is_token = request.headers()["authorization"] == "a";
            match rejects(is_token, request.uri().path().starts_with("/search")) {
                true => (429, "retry-after: 3600".into()),
                false => (200, String::new()),
            }
        }));
        let mut refused = [false; 4];
        for id in 0..3 {
            for ((token, path), refused) in GROUPS.into_iter().zip(&mut refused) {
                let request = with_token(token, &format!("{path}/{id}"));
                *refused = client.clone().oneshot(request).await.is_err();
            }
        }
        assert_eq!(refused, held);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_whole_origin_costs_a_few_scouts_and_not_a_burst() {
    let script = Script::new(&["429 retry-after: 3600"]);
    let client = ThrottleLayer::new().layer(script.clone());
    send(&client, API).await.unwrap();
    let routes = ('a'..='z').map(|name| get(&format!("{API}{name}")));
    let results = join_all(routes.map(|request| client.clone().oneshot(request))).await;
    assert_eq!((script.count(), results.iter().filter(|it| it.is_err()).count()), (2, 25));
}

#[tokio::test(start_paused = true)]
async fn a_route_that_always_rejects_delays_no_other() {
    let client = ThrottleLayer::new().layer(server(|request| {
        (if request.uri().path() == "/bad" { 429 } else { 200 }, String::new())
    }));
    for _ in 0..20 {
        let _ = send(&client, "https://api.test/bad").await;
        let begun = Instant::now();
        assert!(join_all((0..50).map(|_| send(&client, API))).await.iter().all(Result::is_ok));
        assert_eq!(begun.elapsed(), secs(0.05));
        sleep(secs(1.0)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_of_the_users_is_held_whole() {
    let throttle = ThrottleLayer::new().key(|_| Some("tenant".into()));
    let script = Script::new(&["429 retry-after: 5", "200"]);
    let client = throttle.layer(script.clone());
    for (token, path) in [GROUPS[0], GROUPS[3]] {
        client.clone().oneshot(with_token(token, path)).await.unwrap();
    }
    assert_eq!(script.gaps(), [secs(5.0)]);
}
