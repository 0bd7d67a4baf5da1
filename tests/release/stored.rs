//! The files in `stored/` were written by the release 928c984, or by the one in their name, and
//! must never be made anew.

use crate::redis::Redis;
use crate::support::script::Script;
use futures_util::TryStreamExt;
use http::{Request, Response, StatusCode};
use regex::{Captures, Regex};
use std::convert::Infallible;
use tower::{Layer, ServiceExt};
use tower_http_retry::ThrottleLayer;
use tower_http_retry::block::{Counters, Lane};
use tower_http_retry::paginate::{Endpoint, Next, Paginator};

const REDIS: [&str; 2] =
    [include_str!("stored/redis.jsonl"), include_str!("stored/redis-57dfba5.jsonl")];

/// Loads the commands that rebuild a Redis, with their times moved to the present.
fn restored(file: &str) -> Redis {
    let redis = Redis::start();
    let (written_at, commands) = file.split_once('\n').unwrap();
    let age = redis.query::<(i64, i64)>(&["TIME"]).0 * 1000 - written_at.parse::<i64>().unwrap();
    // Milliseconds or microseconds since 1970.
    let times = Regex::new(r#"(["=])(\d{13})(\d{3})?\b"#).unwrap();
    let commands = times.replace_all(commands, |time: &Captures<'_>| {
        let fraction = time.get(3).map_or("", |digits| digits.as_str());
        format!("{}{}{fraction}", &time[1], time[2].parse::<i64>().unwrap() + age)
    });
    for command in commands.lines() {
        redis.query::<()>(&serde_json::from_str::<Vec<&str>>(command).unwrap());
    }
    // The process that wrote these has ended, so it takes no part of a rate.
    for key in redis.keys().iter().filter(|key| key.contains(":members:")) {
        redis.query::<()>(&["DEL", key]);
    }
    redis
}

#[tokio::test]
async fn holds_and_rates_in_redis_are_read() {
    for (file, rate) in REDIS.into_iter().zip([40.0, 34.0]) {
        let redis = restored(file);
        let store = redis.store("job");
        let throttle = ThrottleLayer::new().store(store.clone());
        assert!(store.flush().await);
        let minutes = |key| Some(throttle.state(key)?.hold()?.as_secs().div_ceil(60));
        let keys = ["https://held.test", "token", "https://paced.test", "https://cleared.test"];
        assert_eq!(keys.map(minutes), [Some(60), Some(30), None, None]);
        assert_eq!(
            throttle.state("https://paced.test").unwrap().rate().map(f64::round),
            Some(rate)
        );
    }
}

#[tokio::test]
async fn a_hold_of_57dfba5_still_covers_its_credential_and_route_and_no_other() {
    let redis = restored(REDIS[1]);
    let store = redis.store("job");
    let client = ThrottleLayer::new().store(store.clone()).layer(Script::new(&["200"]));
    assert!(store.flush().await);
    for (token, path, is_held) in [
        ("Bearer one", "items/8", true),
        ("Bearer two", "items/7", false),
        ("Bearer one", "users", false),
    ] {
        let request =
            Request::get(format!("https://scoped.test/v1/{path}")).header("authorization", token);
        let result = client.clone().oneshot(request.body(String::new()).unwrap()).await;
        assert_eq!(result.is_err_and(|error| error.is_throttled()), is_held, "{token} {path}");
    }
}

#[tokio::test]
async fn block_counts_in_redis_are_read() {
    for redis in REDIS.map(restored) {
        let store = redis.store("job");
        let counters = Counters::builder().store(store.clone()).build();
        assert!(store.flush().await);
        let snapshot = counters.snapshot();
        let totals =
            [(StatusCode::FORBIDDEN, "direct", 1), (StatusCode::TOO_MANY_REQUESTS, "direct", 2)];
        assert_eq!(snapshot.overall().totals().collect::<Vec<_>>(), totals);
        assert_eq!(snapshot.origin(&"https://a.test/".parse().unwrap()).unwrap().recent(), 2);
        assert_eq!(counters.suspension(&Lane::new("direct")).unwrap().as_secs().div_ceil(60), 60);
    }
}

#[tokio::test]
async fn a_checkpoint_resumes_within_its_page() {
    let api = tower::service_fn(|request: Request<String>| async move {
        let page = match request.uri().query().unwrap() {
            "cursor=b" => r#"{"items":[4,5,6],"next":"c"}"#,
            _ => r#"{"items":[7],"next":null}"#,
        };
        Ok::<_, Infallible>(Response::new(page.to_owned()))
    });
    let endpoint = Endpoint::new("https://api.test/items").unwrap();
    let list = Paginator::new(api, endpoint, Next::cursor("/next", "cursor").unwrap());
    let checkpoint = serde_json::from_str(include_str!("stored/checkpoint.json")).unwrap();
    let rest = list.items_at("/items").unwrap().resume(checkpoint).unwrap().items::<u8>();
    assert_eq!(rest.try_collect::<Vec<_>>().await.unwrap(), [5, 6, 7]);
}

#[tokio::test]
async fn a_checkpoint_of_57dfba5_resumes_at_its_link_and_keeps_its_count() {
    for (last, is_whole) in [(40, true), (39, false)] {
        let api = tower::service_fn(move |request: Request<String>| async move {
            assert_eq!(request.uri(), "http://orders.test/?key=s3cret&page=3");
            let page = serde_json::json!({ "items": Vec::from_iter(21..=last) });
            Ok::<_, Infallible>(Response::new(page.to_string()))
        });
        let endpoint = Endpoint::new("http://orders.test/").unwrap().query("key", "s3cret");
        let list = Paginator::new(api, endpoint, Next::url("/next").unwrap());
        let stored = serde_json::from_str(include_str!("stored/checkpoint-57dfba5.json")).unwrap();
        let rest = list.items_at("/items").unwrap().resume(stored).unwrap().items::<u8>();
        let rest = rest.try_collect::<Vec<_>>().await.ok();
        assert_eq!(rest, is_whole.then(|| Vec::from_iter(21..=40)));
    }
}
