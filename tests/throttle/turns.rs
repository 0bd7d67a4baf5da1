//! Who goes first: priorities, and tenants within each.

use crate::support::{get, script::Script, secs, server::reply};
use crate::{API, with_token};
use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use std::convert::Infallible;
use std::future::ready;
use std::sync::{Arc, Mutex};
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt};
use tower_http_retry::standard::Standard;
use tower_http_retry::throttle::{Priority, Tenant};
use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer};

const TURN: f64 = 0.1;

type Call = Request<Full<Bytes>>;

struct Api {
    client: Standard<Script>,
    script: Script,
}

impl Api {
    fn new(layer: StandardLayer) -> Self {
        let script = Script::new(&["200"]);
        let throttle = ThrottleLayer::new().rate(1, secs(TURN)).unwrap();
        Self { client: layer.throttle(throttle).layer(script.clone()), script }
    }

    async fn queue(&self, count: usize, call: impl Fn() -> Call) {
        (0..count).for_each(|_| drop(tokio::spawn(self.client.clone().oneshot(call()))));
        sleep(secs(0.001)).await;
    }

    async fn turns_taken_by(&self, call: Call) -> f64 {
        let start = Instant::now();
        self.client.clone().oneshot(call).await.unwrap();
        start.elapsed().as_secs_f64() / TURN
    }

    /// How many of the next turns go to each path. None may be left unused.
    async fn shares<const N: usize>(&self, turns: usize, paths: [&str; N]) -> [usize; N] {
        let before = self.script.count();
        sleep(secs(TURN * turns as f64)).await;
        let sent = &self.script.requests()[before..];
        assert_eq!(sent.len(), turns);
        paths.map(|path| sent.iter().filter(|head| head.uri.path()[1..] == *path).count())
    }
}

fn with(path: &str, extension: impl Clone + Send + Sync + 'static) -> Call {
    let mut request = get(&format!("{API}{path}"));
    request.extensions_mut().insert(extension);
    request
}

#[tokio::test(start_paused = true)]
async fn an_urgent_request_waits_two_turns_at_most_and_the_batch_loses_no_other() {
    use Priority::{High, Low, Normal};
    for (batch, urgent) in [(Normal, High), (Low, Normal), (Low, High)] {
        let api = Api::new(StandardLayer::new());
        api.queue(600, || with("batch", batch)).await;
        for _ in 0..70 {
            let turns = api.turns_taken_by(with("urgent", urgent)).await;
            assert!(turns <= 2.0, "{urgent:?} beside {batch:?}: {turns} turns");
            sleep(secs(2.3 * TURN)).await;
        }
        assert!(api.script.gaps().iter().all(|gap| *gap == secs(TURN)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_not_judged_by_those_whom_the_request_will_overtake() {
    let api = Api::new(StandardLayer::new().retry(RetryLayer::new().deadline(secs(60.0))));
    api.queue(599, || get(API)).await;
    for call in [with("urgent", Priority::High), with("other", Tenant::new("other"))] {
        assert!(api.turns_taken_by(call).await <= 2.0);
    }
}

#[tokio::test(start_paused = true)]
async fn no_priority_starves() {
    let api = Api::new(StandardLayer::new());
    for (path, priority) in
        [("high", Priority::High), ("normal", Priority::Normal), ("low", Priority::Low)]
    {
        api.queue(200, || with(path, priority)).await;
    }
    assert_eq!(api.shares(128, ["high", "normal", "low"]).await, [112, 14, 2]);
}

#[tokio::test(start_paused = true)]
async fn the_lower_of_any_two_priorities_has_one_turn_in_eight() {
    use Priority::{High, Low, Normal};
    for (upper, lower) in [(High, Normal), (High, Low), (Normal, Low)] {
        let api = Api::new(StandardLayer::new());
        api.queue(200, || with("upper", upper)).await;
        api.queue(200, || with("lower", lower)).await;
        assert_eq!(api.shares(128, ["upper", "lower"]).await, [112, 16], "{upper:?}, {lower:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn tenants_still_take_turns_while_the_newest_go_first() {
    let api = Api::new(StandardLayer::new());
    for (name, patience) in [("a", 1e6), ("b", 1e6), ("c", 1e6), ("hasty", 0.15), ("hasty", 0.15)] {
        let client = api.client.clone();
        tokio::spawn(async move {
            loop {
                let call = client.clone().oneshot(with(name, Tenant::new(name)));
                let _ = timeout(secs(patience), call).await;
            }
        });
    }
    sleep(secs(5.01)).await;
    let shares = api.shares(200, ["a", "b", "c"]).await;
    assert!(shares.iter().all(|share| (45..70).contains(share)), "{shares:?}");
}

#[tokio::test(start_paused = true)]
async fn tenants_and_by_default_credentials_take_turns_whatever_their_backlogs() {
    let by_name = |name: &str| with(name, Tenant::new(name));
    let by_credential = |name: &str| with_token(name, name);
    for call in [&by_name as &dyn Fn(&str) -> Call, &by_credential] {
        let api = Api::new(StandardLayer::new());
        for (name, count) in [("a", 600), ("b", 100), ("c", 10)] {
            api.queue(count, || call(name)).await;
        }
        assert_eq!(api.shares(30, ["a", "b", "c"]).await, [10; 3]);
        assert_eq!(api.shares(30, ["a", "b", "c"]).await, [15, 15, 0]);
        assert!(api.turns_taken_by(call("new")).await <= 3.0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_gains_nothing_by_using_many_credentials() {
    let api = Api::new(StandardLayer::new());
    for (tenant, token) in [("a", "1"), ("a", "2"), ("a", "3"), ("b", "4")] {
        let call = || {
            let mut request = with_token(token, tenant);
            request.extensions_mut().insert(Tenant::new(tenant));
            request
        };
        api.queue(50, call).await;
    }
    assert_eq!(api.shares(40, ["a", "b"]).await, [20; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_urgent_request_and_another_tenant_also_pass_a_queue_for_concurrency() {
    let script = Script::new(&["200 x-takes: 0.1"]);
    let throttle = ThrottleLayer::new().max_concurrency(1).unwrap();
    let api = Api { client: StandardLayer::new().throttle(throttle).layer(script.clone()), script };
    api.queue(600, || get(API)).await;
    for call in [with("urgent", Priority::High), with("other", Tenant::new("other"))] {
        // Two turns of waiting, and its own.
        assert!(api.turns_taken_by(call).await <= 3.01);
    }
}

#[tokio::test(start_paused = true)]
async fn another_tenant_also_passes_a_queue_for_a_limit_that_was_learned() {
    let free_at = Arc::new(Mutex::new(Instant::now()));
    let client = StandardLayer::new().layer(tower::service_fn(move |_| {
        let mut free_at = free_at.lock().unwrap();
        let has_room = *free_at <= Instant::now() + secs(5.0 * TURN);
        if has_room {
            *free_at = (*free_at).max(Instant::now()) + secs(TURN);
        }
        ready(Ok::<_, Infallible>(reply(if has_room { 200 } else { 429 }, "", "")))
    }));
    for number in 0..1200 {
        tokio::spawn(client.clone().oneshot(with(&number.to_string(), Tenant::new("batch"))));
        sleep(secs(0.01)).await;
    }
    for number in 0..30 {
        let (call, start) = (with(&number.to_string(), Tenant::new("other")), Instant::now());
        assert_eq!(client.clone().oneshot(call).await.unwrap().status(), 200);
        // The batch's queue is over a minute long.
        assert!(start.elapsed() < secs(3.0), "call {number}: {:?}", start.elapsed());
        sleep(secs(1.0)).await;
    }
}
