//! The promises hold for any answers, with any of the parts turned on.

use crate::hosts::{A, B, Hosts, both, paced};
use crate::support::{paused_runtime, request, script::Script, secs, seeded};
use http::Method;
use proptest::prelude::*;
use proptest::sample::select;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::prepare::Token;
use tower_http_retry::{Error, HedgeLayer, History, PrepareLayer, RetryLayer};
use tower_http_retry::{StandardLayer, ThrottleLayer};

/// A step of a `Script`, the seconds that it takes and that it names, and whether the request may
/// have been carried out.
type Answer = (&'static str, f64, f64, bool);

const ANSWERS: [Answer; 13] = [
    ("200", 0.0, 0.0, true),
    ("200 x-takes: 3", 3.0, 0.0, true),
    ("401", 0.0, 0.0, false),
    ("402", 0.0, 0.0, false),
    ("429", 0.0, 0.0, false),
    ("429 retry-after: 9", 0.0, 9.0, false),
    ("429 retry-after: 40 | x-takes: 2", 2.0, 40.0, false),
    ("429 retry-after: 500", 0.0, 500.0, false),
    ("500 x-takes: 2", 2.0, 0.0, true),
    ("503 retry-after: 20", 0.0, 20.0, true),
    ("refused", 0.0, 0.0, false),
    ("reset", 0.0, 0.0, true),
    ("hang", 0.0, 0.0, true),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Get,
    Put,
    KeyedPost,
    Post,
}

#[derive(Clone, Copy, Debug)]
struct Parts {
    failover: bool,
    hedge: bool,
    token: bool,
    rate: bool,
    deadline: bool,
}

impl Parts {
    fn layer(self) -> StandardLayer {
        let retry = RetryLayer::new().retry_writes_on_429(true);
        let retry = if self.deadline { retry.deadline(secs(50.0)) } else { retry };
        let mut layer = StandardLayer::new().retry(retry);
        if self.failover {
            layer = layer.failover(both());
        }
        if self.hedge {
            let hedge = HedgeLayer::new().delay(secs(0.75)).writes(true);
            layer = layer.hedge(hedge.budget(1.0).unwrap());
        }
        if self.token {
            let fetch = async || {
                sleep(secs(1.5)).await;
                Ok("token".into())
            };
            layer = layer.prepare(PrepareLayer::new().token(Token::new([A, B], fetch).unwrap()));
        }
        if self.rate {
            layer = layer.throttle(ThrottleLayer::new().rate(2, secs(1.0)).unwrap());
        }
        layer
    }
}

/// When one request reached a server, and what it was answered.
fn arrivals(script: &Script, answers: &[Answer], id: usize) -> Vec<(Instant, Answer)> {
    let all = script.requests().into_iter().zip(script.times()).enumerate();
    let own = all.filter(|(_, (head, _))| head.headers["x-id"] == id.to_string());
    own.map(|(place, (_, time))| (time, answers[place.min(answers.len() - 1)])).collect()
}

async fn check(parts: Parts, kinds: &[Kind], answers: [Vec<Answer>; 2]) {
    let [a, b] = answers.each_ref().map(|all| Vec::from_iter(all.iter().map(|it| it.0)));
    let (layer, hosts) = (parts.layer(), Hosts::new(&a, &b));
    let client = layer.layer(hosts.clone());
    let send = async |id: u32| {
        let mut request = match kinds[id as usize] {
            Kind::Get => request(Method::GET, A, ""),
            Kind::Put => request(Method::PUT, A, "payload"),
            Kind::KeyedPost | Kind::Post => request(Method::POST, A, "payload"),
        };
        request.headers_mut().insert("x-id", id.into());
        if kinds[id as usize] == Kind::KeyedPost {
            request.headers_mut().insert("idempotency-key", id.into());
        }
        let start = Instant::now();
        let result = timeout(secs(86_400.0), client.clone().oneshot(request)).await;
        (result.expect("the request ends"), start.elapsed())
    };
    for (id, (result, took)) in paced(kinds.len() as u32, 0.3, send).await.iter().enumerate() {
        let seen = [(&hosts.a, &answers[0]), (&hosts.b, &answers[1])];
        let seen = seen.map(|(script, answers)| arrivals(script, answers, id));
        let runs = seen.each_ref().map(|all| all.iter().filter(|(_, it)| it.3).count());
        match kinds[id] {
            Kind::Post => assert!(runs[0] + runs[1] <= 1, "{id} ran twice"),
            Kind::KeyedPost => assert!(runs.contains(&0), "{id} ran at both"),
            Kind::Get | Kind::Put => {}
        }
        if result.as_ref().is_err_and(|error| error.class() == ErrorClass::NeverSent) {
            assert_eq!(runs, [0, 0], "{id} is said to be unsent");
        }
        // Under a deadline, a slow answer may not have been waited for.
        let is_heard = |(_, answer): &&(Instant, Answer)| !parts.deadline || answer.1 == 0.0;
        for all in &seen {
            for (sent, (_, takes, wait, _)) in all.iter().filter(is_heard) {
                let (from, to) = (*sent + secs(*takes), *sent + secs(takes + wait));
                assert!(!all.iter().any(|(time, _)| from < *time && *time < to), "{id} was early");
            }
        }
        assert!(!parts.deadline || *took <= secs(50.0));
        if let Some(it) = result.as_ref().map_or_else(Error::history, History::of)
            && it.attempt_count() <= 64
        {
            let sum =
                it.time_queued() + it.time_in_backoff() + it.time_preparing() + it.time_on_wire();
            // A timer is up to a millisecond late.
            let slack = Duration::from_millis(it.attempt_count().into());
            assert!(sum.abs_diff(*took) <= slack, "{id} took {took:?}: {it:?}");
        }
    }
    assert!(layer.snapshot().iter().all(|it| it.queued() == 0 && it.in_flight() == 0));
}

#[tokio::test(start_paused = true)]
async fn a_request_settles_on_an_endpoint_whose_queue_is_longer_than_it_first_said() {
    use Kind::{Get, KeyedPost, Post};
    let parts = Parts { failover: true, hedge: false, token: true, rate: true, deadline: false };
    let answers =
        [&[4][..], &[4, 12, 7, 4, 4, 5]].map(|all| all.iter().map(|it| ANSWERS[*it]).collect());
    check(parts, &[Post, Post, KeyedPost, KeyedPost, Get, KeyedPost, Post], answers).await;
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn no_request_runs_twice_leaves_early_or_loses_track_of_its_time(
        [failover, hedge, token, rate, deadline] in any::<[bool; 5]>(),
        kinds in prop::collection::vec(select(&[Kind::Get, Kind::Put, Kind::KeyedPost, Kind::Post][..]), 1..8),
        answers in prop::array::uniform2(prop::collection::vec(select(&ANSWERS[..]), 1..16)),
    ) {
        let parts = Parts { failover, hedge, token, rate, deadline };
        paused_runtime().block_on(check(parts, &kinds, answers));
    }
}
