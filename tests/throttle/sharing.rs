//! Throttles that share a real Redis. `flush` stands in for the background task's next round.

use crate::redis::Redis;
use crate::support::{http1, nginx::Nginx, script::Script, secs};
use crate::{API, send, start, with_token};
use futures_util::{StreamExt, future::join_all, stream};
use http::Method;
use tower::{Layer, ServiceExt};
use tower_http_retry::store::RedisStore;
use tower_http_retry::{StandardLayer, ThrottleLayer};

struct Process {
    store: RedisStore,
    throttle: ThrottleLayer,
}

impl Process {
    fn new(redis: &Redis, namespace: &str) -> Self {
        let store = redis.store(namespace);
        let throttle = ThrottleLayer::new()
            .key(|request| request.uri.query().map(str::to_owned))
            .store(store.clone());
        Self { store, throttle }
    }

    async fn meet(&self, url: &str, steps: &[&str]) {
        let client = self.throttle.layer(Script::new(steps));
        join_all(steps.iter().map(|_| send(&client, url))).await;
    }

    /// A wave of rejections gives it a rate, and then a hold keeps its requests in the queue.
    async fn learn_a_rate(&self) {
        self.meet(API, &[vec!["200"; 600], vec!["429 x-takes: 0.01"; 8]].concat()).await;
        self.meet(API, &["200"]).await;
        tokio::time::sleep(secs(0.2)).await;
        self.meet(API, &["429 retry-after: 100"]).await;
    }

    async fn hold(&self, key: &str) -> f64 {
        assert!(self.store.flush().await);
        self.throttle.state(key).and_then(|state| state.hold()).unwrap_or_default().as_secs_f64()
    }
}

#[tokio::test]
async fn a_hold_reaches_other_processes_in_the_namespace_and_so_does_clearing_it() {
    let redis = Redis::start();
    let [first, second, stranger] =
        ["job", "job", "other"].map(|namespace| Process::new(&redis, namespace));
    first.meet(API, &["429 retry-after: 3600"]).await;
    assert!(first.hold(API).await > 3500.0);
    assert!(second.hold(API).await > 3500.0);
    assert_eq!(stranger.hold(API).await, 0.0);
    let script = Script::new(&["200"]);
    assert!(send(&second.throttle.layer(script.clone()), API).await.unwrap_err().is_throttled());
    assert_eq!(script.count(), 0);

    second.throttle.clear(API);
    assert_eq!([second.hold(API).await, first.hold(API).await, second.hold(API).await], [0.0; 3]);
    first.meet(API, &["503 retry-after: 600"]).await;
    assert!(first.hold(API).await > 500.0 && second.hold(API).await > 500.0);
}

#[tokio::test]
async fn a_hold_arrives_without_a_flush() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    second.meet(API, &["200"]).await;
    first.meet(API, &["429 retry-after: 3600"]).await;
    let heard = async {
        while second.throttle.state(API).unwrap().hold().is_none() {
            tokio::time::sleep(secs(0.01)).await;
        }
    };
    assert!(tokio::time::timeout(secs(60.0), heard).await.is_ok());
}

#[tokio::test]
async fn processes_that_are_sending_split_the_learned_rate() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    first.learn_a_rate().await;
    let rate = |process: &Process| process.throttle.state(API).unwrap().rate().unwrap();
    let learned = rate(&first);
    assert!(first.hold(API).await > 0.0 && second.hold(API).await > 0.0);

    let script = Script::new(&["200"]);
    let _queued = [
        start(&first.throttle.layer(script.clone()), API).await,
        start(&second.throttle.layer(script), API).await,
    ];
    for process in [&first, &second, &first] {
        process.hold(API).await;
    }
    assert_eq!([rate(&first), rate(&second)], [learned / 2.0; 2]);
}

#[tokio::test]
async fn keys_are_versioned_expire_and_hide_the_users_key() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    first.meet(API, &["429 retry-after: 100"]).await;
    first.meet("https://api.test/?secret", &["429 retry-after: 100"]).await;
    assert!(first.hold("secret").await > 0.0 && second.hold("secret").await > 0.0);

    let keys: Vec<_> = redis.keys().into_iter().filter(|key| !key.contains(":members:")).collect();
    let names =
        ["changes", "state:e5e9fa1ba31ecd1ae84f75caaa474f3a663f05f4", "state:https%3A//api.test"];
    assert_eq!(keys, names.map(|name| format!("tower-http-retry:v1:job:throttle:{name}")));
    assert!(keys.iter().all(|key| redis.query::<i64>(&["PTTL", key]) > 100_000));
    assert!(!redis.query::<Vec<String>>(&["HGETALL", &keys[1]]).concat().contains("secret"));
}

#[tokio::test]
async fn a_healthy_origin_costs_no_round_trip_and_no_key() {
    let redis = Redis::start();
    let process = Process::new(&redis, "job");
    process.meet(API, &["200"; 1000]).await;
    process.hold(API).await;
    assert!(redis.script_calls() < 100);
    assert_eq!(redis.keys(), [""; 0]);
}

#[tokio::test]
async fn requests_go_on_while_redis_is_down_and_their_holds_are_shared_afterwards() {
    let mut redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    first.meet("https://before.test/", &["429 retry-after: 3600"]).await;
    assert!(
        first.hold("https://before.test/").await > 0.0
            && second.hold("https://before.test/").await > 0.0
    );

    redis.kill();
    first.meet(API, &["200", "429 retry-after: 3600"]).await;
    assert!(!first.store.flush().await && !second.store.flush().await);
    assert!(first.throttle.state(API).unwrap().hold().is_some());

    redis.restart();
    assert!(first.hold(API).await > 3500.0 && second.hold(API).await > 3500.0);
    assert!(second.hold("https://before.test/").await > 3500.0);
}

#[tokio::test]
async fn state_stored_in_format_one_is_read() {
    let redis = Redis::start();
    let key = |name| format!("tower-http-retry:v1:job:throttle:{name}");
    let (state, members) = (key("state:https%3A//api.test"), key("members:https%3A//api.test"));
    let hold = ((redis.query::<(u64, u64)>(&["TIME"]).0 + 3600) * 1000).to_string();
    redis.query::<()>(&[
        "HSET",
        &state,
        "origin",
        "https://api.test",
        "members",
        &members,
        "hold",
        &hold,
        "version",
        "1",
        "lesson",
        "40 1600 11 0.01",
    ]);
    redis.query::<()>(&["ZADD", &key("changes"), "1", &state]);
    let process = Process::new(&redis, "job");
    assert!(process.hold(API).await > 3500.0);
    assert_eq!(process.throttle.state(API).unwrap().rate().map(f64::round), Some(40.0));
}

#[tokio::test]
async fn a_rejection_straight_after_a_clear_does_not_bring_the_old_hold_back() {
    let redis = Redis::start();
    let process = Process::new(&redis, "job");
    process.meet(API, &["429 retry-after: 3600"]).await;
    assert!(process.hold(API).await > 3500.0);
    process.throttle.clear(API);
    process.meet(API, &["429 retry-after: 100"]).await;
    for _ in 0..3 {
        assert!((1.0..101.0).contains(&process.hold(API).await));
    }
}

#[tokio::test]
async fn the_process_with_the_work_gets_the_rate() {
    let redis = Redis::start();
    let [busy, idle] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    busy.learn_a_rate().await;
    assert!(busy.hold(API).await > 0.0 && idle.hold(API).await > 0.0);
    let mut queued = Vec::new();
    for process in [&busy; 90].into_iter().chain([&idle; 10]) {
        queued.push(start(&process.throttle.layer(Script::new(&["200"])), API).await);
    }
    for process in [&busy, &idle, &busy] {
        process.hold(API).await;
    }
    let [busy, idle] = [busy, idle].map(|it| it.throttle.state(API).unwrap().rate().unwrap());
    assert!(busy > 4.0 * idle, "{busy} and {idle}");
}

#[tokio::test]
async fn a_credentials_hold_is_shared_without_the_credential() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    let limited = first.throttle.layer(Script::new(&["429 retry-after: 3600"]));
    limited.oneshot(with_token("secret", "private")).await.unwrap();
    assert!(first.store.flush().await && second.store.flush().await);

    let client = second.throttle.layer(Script::new(&["200"]));
    assert!(client.clone().oneshot(with_token("secret", "private")).await.is_err());
    assert!(client.oneshot(with_token("other", "private")).await.is_ok());
    let store = redis.store("job");
    let whole = ThrottleLayer::new().hold_whole_origin(true).store(store.clone());
    assert!(store.flush().await);
    assert!(send(&whole.layer(Script::new(&["200"])), API).await.is_err());

    let state = "tower-http-retry:v1:job:throttle:state:https%3A//api.test";
    let stored = redis.query::<Vec<String>>(&["HGETALL", state]).concat();
    assert!(stored.contains("holds") && !stored.contains("secret") && !stored.contains("private"));
}

#[tokio::test]
async fn a_key_of_the_wrong_type_stops_no_other_origin() {
    for name in ["state", "members"] {
        let redis = Redis::start();
        let key = format!("tower-http-retry:v1:job:throttle:{name}:https%3A//broken.test");
        redis.query::<()>(&["SET", &key, "foreign"]);
        let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
        first.meet("https://broken.test/", &["429 retry-after: 3600"]).await;
        first.meet(API, &["429 retry-after: 3600"]).await;
        assert!(first.hold(API).await > 3500.0 && second.hold(API).await > 3500.0, "{name}");
    }
}

#[tokio::test]
async fn sharing_goes_on_after_a_restart_with_the_clock_behind() {
    let mut redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    // A change from a minute ahead moves every cursor there.
    let ahead = ((redis.query::<(u64, u64)>(&["TIME"]).0 + 60) * 1_000_000).to_string();
    redis.query::<()>(&["ZADD", "tower-http-retry:v1:job:throttle:changes", &ahead, "gone"]);
    second.meet(API, &["200"]).await;
    second.hold(API).await;
    redis.kill();
    redis.restart();
    let _ = (first.store.flush().await, second.store.flush().await);
    first.meet(API, &["429 retry-after: 3600"]).await;
    assert!(first.hold(API).await > 3500.0 && second.hold(API).await > 3500.0);
}

#[tokio::test]
async fn a_dropped_throttle_still_sends_its_hold() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    first.meet(API, &["429 retry-after: 3600"]).await;
    drop(first.throttle);
    assert!(first.store.flush().await && second.hold(API).await > 3500.0);
}

#[tokio::test]
async fn others_holds_make_room_for_a_healthy_origin() {
    let redis = Redis::start();
    let (first, store) = (Process::new(&redis, "job"), redis.store("job"));
    for number in 0..20 {
        first.meet(&format!("https://{number}.test/"), &["429 retry-after: 3600"]).await;
    }
    let small = ThrottleLayer::new().max_origins(4).unwrap().store(store.clone());
    assert!(first.store.flush().await && store.flush().await);
    assert_eq!(send(&small.layer(Script::new(&["200"])), API).await.unwrap(), 200);
}

#[tokio::test]
async fn a_process_can_clear_a_hold_before_it_has_heard_of_it() {
    for (url, name) in [(API, API), ("https://api.test/?secret", "secret")] {
        let redis = Redis::start();
        let first = Process::new(&redis, "job");
        first.meet(url, &["429 retry-after: 3600"]).await;
        assert!(first.hold(name).await > 3500.0);
        let second = Process::new(&redis, "job");
        second.throttle.clear(name);
        let later = Process::new(&redis, "job");
        for process in [&second, &first, &second, &later] {
            assert_eq!(process.hold(name).await, 0.0, "{name}");
        }
    }
}

#[tokio::test]
async fn a_wait_for_one_url_holds_no_other_in_another_process() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    first.meet("https://api.test/items/1", &["429 retry-after: 3600"]).await;
    assert!(first.hold(API).await > 3500.0 && second.hold(API).await > 3500.0);
    let client = second.throttle.layer(Script::new(&["200"]));
    assert_eq!(send(&client, "https://api.test/items/2").await.unwrap(), 200);
    assert!(send(&client, "https://api.test/items/1").await.unwrap_err().is_throttled());
}

#[tokio::test]
async fn spent_tokens_in_one_process_do_not_shut_out_a_good_one_in_another() {
    let redis = Redis::start();
    let [first, second] = ["job"; 2].map(|namespace| Process::new(&redis, namespace));
    let limited = first.throttle.layer(Script::new(&["429 retry-after: 3600"]));
    for (token, method) in [("a", Method::GET), ("b", Method::DELETE), ("c", Method::GET)] {
        let mut request = with_token(token, token);
        *request.method_mut() = method;
        limited.clone().oneshot(request).await.unwrap();
    }
    assert!(first.hold(API).await > 3500.0 && second.hold(API).await > 3500.0);

    let client = second.throttle.layer(Script::new(&["200"]));
    assert!(client.clone().oneshot(with_token("a", "a/1")).await.unwrap_err().is_throttled());
    // The time for a probe.
    tokio::time::pause();
    tokio::time::advance(secs(15.0)).await;
    for _ in 0..3 {
        assert_eq!(client.clone().oneshot(with_token("good", "a")).await.unwrap().status(), 200);
    }
}

/// nginx allows 50 requests a second, so the work takes 18 s at best.
#[tokio::test]
async fn one_busy_process_beside_three_quiet_ones_is_not_starved() {
    let (redis, nginx) = (Redis::start(), Nginx::rate_limited());
    let url = nginx.url("/r50/ok?k=uneven");
    let process = async |(requests, tasks, pause): (usize, usize, f64)| {
        let throttle = ThrottleLayer::new().store(redis.store("job"));
        let client = StandardLayer::new().throttle(throttle).layer(http1());
        let call = async |_| {
            assert_eq!(send(&client, &url).await.unwrap(), 200);
            tokio::time::sleep(secs(pause)).await;
        };
        stream::iter(0..requests).map(call).buffer_unordered(tasks).count().await
    };
    let work = join_all([(810, 16, 0.0), (30, 1, 0.5), (30, 1, 0.5), (30, 1, 0.5)].map(process));
    let is_done = tokio::time::timeout(secs(60.0), work).await.is_ok();
    let log = nginx.log("uneven");
    let rejected = log.iter().filter(|(_, status)| *status == 429).count();
    let seconds = log[log.len() - 1].0 - log[0].0;
    assert!(is_done && rejected < 45, "{rejected} of {} rejected in {seconds} s", log.len());
}
