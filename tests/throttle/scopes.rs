//! How much of an origin a wait or a rejection covers.

use crate::support::{get, script::Script, secs};
use crate::{API, send, server, with_token};
use futures_util::future::join_all;
use std::cell::Cell;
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
        let rejected = Cell::new(0);
        let client = ThrottleLayer::new().layer(server(|request| {
            let is_token = request.headers()["authorization"] == "a";
            let is_rejected = rejects(is_token, request.uri().path().starts_with("/search"));
            rejected.set(rejected.get() + usize::from(is_rejected));
            if is_rejected { (429, "retry-after: 3600".into()) } else { (200, String::new()) }
        }));
        // Ten requests a second for a minute, each for a URL of its own.
        let call = async |id: usize| {
            sleep(secs(0.1 * id as f64)).await;
            let ((token, path), start) = (GROUPS[id % 4], Instant::now());
            let result = client.clone().oneshot(with_token(token, &format!("{path}/{id}"))).await;
            let is_served = result.is_ok_and(|response| response.status() == 200);
            assert_eq!(is_served, !held[id % 4], "{held:?}: {id}");
            assert!(!is_served || start.elapsed() < secs(1.0), "{held:?}: {id} was late");
        };
        join_all((0..600).map(call)).await;
        assert!(rejected.get() < 40, "{held:?}: {rejected:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_whole_origin_costs_a_few_probes_and_not_a_burst() {
    let (script, start) = (Script::new(&["429 retry-after: 3600"]), Instant::now());
    let client = ThrottleLayer::new().layer(script.clone());
    send(&client, API).await.unwrap();
    let routes = ('a'..='z').map(|name| get(&format!("{API}{name}")));
    join_all(routes.map(|request| client.clone().oneshot(request))).await;
    let at_once = script.times().iter().filter(|time| **time < start + secs(1.0)).count();
    assert!(at_once <= 4 && script.count() < 15, "{:?}", script.gaps());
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
