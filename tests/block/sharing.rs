//! Counters in several processes, each played by a store with its own connection.

use crate::redis_server::Redis;
use crate::site::{A, B, counts, eventually, flag, succeed, uri};
use crate::support::{get, script::Script, secs};
use futures_util::FutureExt;
use http::StatusCode;
use tokio::time::{Instant, timeout};
use tower::{Layer, ServiceExt};
use tower_http_retry::block::{BlockLayer, Counters, CountersBuilder, Lane};
use tower_http_retry::store::RedisStore;

fn process(redis: &Redis, builder: CountersBuilder) -> (Counters, RedisStore) {
    let store = redis.store("test");
    (builder.store(store.clone()).build(), store)
}

async fn flush(stores: &[&RedisStore]) {
    for store in stores {
        assert!(store.flush().await);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_from_many_processes_add_up_exactly() {
    let redis = Redis::start();
    let processes = [(); 4].map(|()| process(&redis, Counters::builder()));
    let writers = processes.clone().map(|(counters, store)| {
        tokio::spawn(async move {
            for n in 0..600 {
                flag(&counters, [A, B][n % 2]);
                tokio::task::yield_now().await;
            }
            while !store.flush().await {}
        })
    });
    futures_util::future::try_join_all(writers).await.unwrap();
    let (latecomer, _) = process(&redis, Counters::builder());
    for counters in processes.iter().map(|(counters, _)| counters).chain([&latecomer]) {
        eventually(|| counts(counters) == (2400, 2400)).await;
        assert_eq!(counters.snapshot().origin(&uri(A)).unwrap().total(), 1200);
    }
}

#[tokio::test]
async fn flags_of_two_processes_interrupt_a_third_but_not_one_started_later() {
    let redis = Redis::start();
    let at_two = || Counters::builder().interrupt_per_origin(2).unwrap();
    let all = [at_two(), at_two(), Counters::builder()].map(|builder| process(&redis, builder));
    flag(&all[0].0, A);
    flag(&all[1].0, A);
    for (counters, _) in &all {
        let interrupt = timeout(secs(30.0), counters.interrupted()).await.unwrap();
        assert_eq!((interrupt.origin(), interrupt.count()), (Some(A), 2));
    }

    tokio::time::sleep(secs(1.5)).await;
    let (restarted, store) = process(&redis, at_two());
    flush(&[&store]).await;
    assert_eq!(restarted.interrupted().now_or_never(), None);
    flag(&restarted, A);
    assert_eq!(restarted.interrupted().now_or_never().unwrap().count(), 3);
}

#[tokio::test]
async fn a_success_in_one_process_clears_the_count_in_another() {
    let redis = Redis::start();
    let [(one, one_store), (other, other_store)] =
        [(); 2].map(|()| process(&redis, Counters::builder()));
    flag(&one, A);
    flush(&[&one_store, &other_store]).await;
    assert_eq!(counts(&other), (1, 1));
    succeed(&other, A);
    flush(&[&other_store, &one_store]).await;
    assert_eq!(counts(&one), (1, 0));
}

#[tokio::test]
async fn a_success_clears_an_earlier_flag_that_is_heard_of_later() {
    let redis = Redis::start();
    let [(one, one_store), (other, other_store)] =
        [(); 2].map(|()| process(&redis, Counters::builder()));
    flag(&one, A);
    flush(&[&one_store]).await;
    // Longer than any delay on the way, which would make the flag look younger.
    tokio::time::sleep(secs(1.5)).await;
    succeed(&other, A);
    flush(&[&other_store, &one_store]).await;
    assert_eq!((counts(&one), counts(&other)), ((1, 0), (1, 0)));
}

#[tokio::test]
async fn windows_and_suspensions_are_shared() {
    let redis = Redis::start();
    let lane = Lane::new("head less: é");
    let (one, one_store) = process(&redis, Counters::builder().suspend_lane(&lane, 1).unwrap());
    let (other, other_store) = process(&redis, Counters::builder());
    for wait in [0.2, 1000.0] {
        one.record_flagged(&uri(A), &lane, StatusCode::FORBIDDEN, Some(secs(wait)));
    }
    flush(&[&one_store, &other_store]).await;
    assert!((secs(900.0)..=secs(1000.0)).contains(&other.suspension(&lane).unwrap()));
    assert_eq!(other.snapshot().overall().in_lane(&lane), 2);
    eventually(|| counts(&other) == (2, 1)).await;
}

#[tokio::test]
async fn totals_outlive_the_log() {
    let redis = Redis::start();
    let (one, store) = process(&redis, Counters::builder());
    flag(&one, A);
    flush(&[&store]).await;
    redis.query::<()>(&["DEL", "tower-http-retry:v1:test:block:log"]);
    let (latecomer, store) = process(&redis, Counters::builder());
    flush(&[&store]).await;
    assert_eq!(counts(&latecomer), (1, 0));
}

#[tokio::test]
async fn keys_are_namespaced_versioned_and_expire() {
    let redis = Redis::start();
    let store = redis.store("my crawl:*");
    let counters = Counters::builder().store(store.clone()).build();
    flag(&counters, A);
    flush(&[&store]).await;
    let keys = redis.keys();
    assert_eq!(keys.len(), 4);
    for (key, name) in keys.iter().zip(["log", "meta", "totals", "writer:"]) {
        assert!(key.starts_with(&format!("tower-http-retry:v1:my%20crawl%3A%2A:block:{name}")));
        assert!(redis.query::<i64>(&["TTL", key]) > 0, "{key}");
    }
    let totals: Vec<(String, u64)> = redis.query(&["HGETALL", &keys[2]]);
    assert_eq!(totals, [("429 https://a.test default".to_owned(), 1)]);

    let (stranger, store) = process(&redis, Counters::builder());
    flush(&[&store]).await;
    assert_eq!(counts(&stranger), (0, 0));
}

#[tokio::test]
async fn healthy_requests_cost_no_round_trip() {
    let redis = Redis::start();
    let (counters, store) = process(&redis, Counters::builder());
    flush(&[&store]).await;
    let client = BlockLayer::new().counters(counters).layer(Script::new(&["200"]));
    let (before, start) = (redis.script_calls(), Instant::now());
    for _ in 0..2000 {
        client.clone().oneshot(get(A)).await.unwrap();
        tokio::task::yield_now().await;
    }
    let calls = redis.script_calls() - before;
    assert!(calls as u128 <= 2 + start.elapsed().as_millis() / 250, "{calls} calls");
}

#[tokio::test]
async fn nothing_runs_on_after_the_counters_and_the_store_can_be_used_again() {
    let redis = Redis::start();
    let store = redis.store("test");
    for total in 1..=2 {
        let counters = Counters::builder().store(store.clone()).build();
        flag(&counters, A);
        flush(&[&store]).await;
        assert_eq!(counts(&counters).0, total);
        eventually(|| redis.connections() == 1).await;
        drop(counters);
        eventually(|| redis.connections() == 0).await;
    }
}

#[test]
fn sharing_outlasts_the_runtime_that_first_used_the_store() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for is_dropped in [false, true] {
        let redis = Redis::start();
        let [(one, store), (other, _)] = [(); 2].map(|()| process(&redis, Counters::builder()));
        let first = runtime();
        first.block_on(async {
            flag(&one, A);
            flush(&[&store]).await;
        });
        let _idle = (!is_dropped).then_some(first);
        runtime().block_on(async {
            flag(&one, A);
            flag(&other, B);
            eventually(|| counts(&one).0 == 3 && counts(&other).0 == 3).await;
            assert_eq!(timeout(secs(30.0), store.flush()).await, Ok(true));
        });
    }
}

#[tokio::test(start_paused = true)]
async fn what_others_flag_is_timed_on_a_paused_clock_too() {
    let redis = Redis::start();
    let [(one, one_store), (other, other_store)] =
        [(); 2].map(|()| process(&redis, Counters::builder()));
    tokio::time::advance(secs(3600.0)).await;
    flag(&one, A);
    flush(&[&one_store, &other_store]).await;
    assert_eq!(counts(&other), (1, 1));
    tokio::time::advance(secs(301.0)).await;
    assert_eq!(counts(&other), (1, 0));
}

#[tokio::test]
async fn dropped_counters_send_what_they_still_had() {
    let redis = Redis::start();
    let (reader, reader_store) = process(&redis, Counters::builder());
    let (counters, store) = process(&redis, Counters::builder());
    (0..600).for_each(|_| flag(&counters, A));
    drop(counters);
    flush(&[&store, &reader_store]).await;
    assert_eq!(counts(&reader), (600, 600));

    flag(&process(&redis, Counters::builder()).0, A);
    eventually(|| counts(&reader) == (601, 601)).await;
}

#[tokio::test]
async fn keys_of_version_1_are_read() {
    let redis = Redis::start();
    let (counters, store) = process(&redis, Counters::builder());
    let key = |name| format!("tower-http-retry:v1:test:block:{name}");
    let (seconds, micros): (u64, u64) = redis.query(&["TIME"]);
    // Ahead of the clock, so that the interrupt is younger than the counters.
    let at = ((seconds + 60) * 1_000_000 + micros).to_string();
    let events = [
        "total 5 429 https://a.test by hand",
        "flag 300000000 https://b.test by hand",
        "clear 0 https://b.test by hand",
        "suspend 300000000 by hand",
        "interrupt 7 https://a.test",
    ];
    redis.query::<()>(&["HSET", &key("meta"), "epoch", "1700000000000000", "length", "7"]);
    redis.query::<()>(&["HSET", &key("totals"), "403 https://b.test by hand", "2"]);
    let log = |id: u32, event| {
        let id = format!("{id}-0");
        redis.query::<()>(&["XADD", &key("log"), &id, "writer", "0f", "at", &at, "event", event]);
    };
    (2..).zip(events).for_each(|(id, event)| log(id, event));
    log(7, "flag 300000000 https://a.test by hand");

    flush(&[&store]).await;
    assert_eq!(counts(&counters), (7, 1));
    assert!(counters.suspension(&Lane::new("by hand")).is_some());
    let interrupt = counters.interrupted().now_or_never().unwrap();
    assert_eq!((interrupt.origin(), interrupt.count()), (Some(A), 7));
}
