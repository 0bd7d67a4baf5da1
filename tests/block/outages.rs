//! Redis is killed, frozen, full or locked, holds foreign data, or has its clock set back.

use crate::redis_server::Redis;
use crate::site::{A, B, counts, eventually, flag, uri};
use crate::support::{get, script::Script, secs};
use futures_util::FutureExt;
use std::io::{Read, Seek};
use std::sync::OnceLock;
use tempfile::NamedTempFile;
use tower::{Layer, ServiceExt};
use tower_http_retry::ThrottleLayer;
use tower_http_retry::block::{BlockLayer, Counters};
use tower_http_retry::store::RedisStore;
use tracing::Dispatch;
use tracing::subscriber::{DefaultGuard, NoSubscriber};

/// What this thread logs, and the stores that it is the first to use.
struct Log {
    file: NamedTempFile,
    _guard: DefaultGuard,
}

impl Log {
    fn capture() -> Self {
        // With only one subscriber, tracing lets a test that has none switch an event off for all.
        static SECOND: OnceLock<Dispatch> = OnceLock::new();
        SECOND.get_or_init(|| Dispatch::new(NoSubscriber::new()));
        let file = NamedTempFile::new().unwrap();
        let logger = tracing_subscriber::fmt().with_writer(file.reopen().unwrap()).finish();
        Self { file, _guard: tracing::subscriber::set_default(logger) }
    }

    fn count(&mut self, word: &str) -> usize {
        let mut text = String::new();
        self.file.rewind().and_then(|()| self.file.read_to_string(&mut text)).unwrap();
        text.matches(word).count()
    }
}

fn counters(store: &RedisStore) -> Counters {
    Counters::builder().interrupt_overall(3).unwrap().store(store.clone()).build()
}

#[tokio::test]
async fn a_killed_redis_costs_one_warning_and_sharing_resumes_by_itself() {
    let (mut redis, mut log) = (Redis::start(), Log::capture());
    let store = redis.store("test");
    let one = counters(&store);
    flag(&one, A);
    assert!(store.flush().await);

    redis.kill();
    for _ in 0..2 {
        flag(&one, A);
        assert!(!store.flush().await);
    }
    assert_eq!(counts(&one), (3, 3));
    assert!(one.interrupted().now_or_never().is_some());

    redis.restart();
    let other = counters(&redis.store("test"));
    eventually(|| counts(&other).0 == 3).await;
    flag(&other, A);
    eventually(|| counts(&one) == (4, 4)).await;
    assert_eq!((log.count("WARN"), log.count("resumed")), (1, 1));

    drop(other);
    redis.kill();
    eventually(|| log.count("WARN") == 2).await;
}

#[tokio::test]
async fn a_frozen_redis_delays_no_request_and_counts_nothing_twice() {
    let (redis, mut log) = (Redis::start(), Log::capture());
    let store = redis.store("test");
    let one = counters(&store);
    assert!(store.flush().await);

    redis.freeze();
    let client = BlockLayer::new().counters(one.clone()).layer(Script::new(&["200", "429"]));
    assert!(client.clone().oneshot(get(A)).now_or_never().unwrap().is_ok());
    assert!(client.oneshot(get(A)).now_or_never().unwrap().unwrap_err().is_blocked());
    // The batch is in Redis's socket: it takes effect at the thaw, and is also sent again.
    assert!(!store.flush().await);

    redis.thaw();
    assert!(store.flush().await);
    let other_store = redis.store("test");
    let other = counters(&other_store);
    assert!(other_store.flush().await);
    assert_eq!((counts(&one), counts(&other)), ((1, 1), (1, 1)));
    assert_eq!(log.count("WARN"), 1);
}

#[tokio::test]
async fn a_full_redis_costs_one_warning() {
    let (redis, mut log) = (Redis::start(), Log::capture());
    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let store = redis.store("test");
    let one = counters(&store);
    flag(&one, A);
    for _ in 0..3 {
        assert!(!store.flush().await);
    }
    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert!(store.flush().await);
    assert_eq!((counts(&one), log.count("WARN"), log.count("OOM")), ((1, 1), 1, 1));
}

#[tokio::test]
async fn a_password_is_used_and_never_shown() {
    let (redis, mut log) = (Redis::start(), Log::capture());
    redis.query::<()>(&["CONFIG", "SET", "requirepass", "secret@1"]);
    for (password, is_right) in [("secret%401", true), ("secret2", false)] {
        let url = format!("redis://:{password}@127.0.0.1:{}", redis.port);
        let store = RedisStore::new(&url, "test").unwrap();
        let _counters = counters(&store);
        assert_eq!(store.flush().await, is_right);
        assert!(!format!("{store:?}").contains("secret"));
    }
    assert_eq!((log.count("WARN"), log.count("secret")), (1, 0));

    for url in ["http://:secret@localhost", "redis://:secret@localhost/db", ":secret@localhost"] {
        let message = RedisStore::new(url, "test").unwrap_err().to_string();
        assert!(message.contains("redis://") && !message.contains("secret"), "{message}");
    }
}

#[test]
fn a_url_that_needs_tls_names_the_missing_feature() {
    for url in ["rediss://:secret@localhost", " REDISS://localhost:6380/1"] {
        let message = RedisStore::new(url, "test").unwrap_err().to_string();
        assert!(message.contains("tokio-rustls-comp") && !message.contains("secret"), "{message}");
    }
}

#[tokio::test]
async fn a_flush_reports_once_that_dropped_counters_lost_their_counts() {
    let mut redis = Redis::start();
    let store = redis.store("test");
    redis.kill();
    flag(&counters(&store), A);
    assert!(!store.flush().await);
    // With Redis still down, a flush succeeds only once the counters have given up.
    while !store.flush().await {
        tokio::time::sleep(secs(0.05)).await;
    }

    // Now they give up before any flush. Their connection stays open until then.
    redis.restart();
    redis.query::<()>(&["ACL", "SETUSER", "default", "-evalsha"]);
    flag(&counters(&store), A);
    eventually(|| redis.query::<String>(&["INFO", "errorstats"]).contains("NOPERM")).await;
    eventually(|| redis.connections() == 0).await;
    redis.query::<()>(&["ACL", "SETUSER", "default", "+evalsha"]);
    assert_eq!([store.flush().await, store.flush().await], [false, true]);
}

fn key(name: &str) -> String {
    format!("tower-http-retry:v1:test:block:{name}")
}

#[tokio::test]
async fn foreign_data_in_any_key_stops_no_sharing() {
    let redis = Redis::start();
    let damage: [(&str, &[&str]); 9] = [
        ("meta", &["SET", "x"]),
        ("totals", &["SET", "x"]),
        ("log", &["SET", "x"]),
        ("writer", &["LPUSH", "x"]),
        ("writer", &["SET", "x"]),
        ("meta", &["HSET", "length", "x"]),
        ("totals", &["HSET", "429 https://a.test default", "x", "403 https://b.test default", "x"]),
        ("log", &["XADD", "*", "x", "x"]),
        ("log", &["XADD", "2-1", "x", "x"]),
    ];
    for (name, command) in damage {
        redis.query::<()>(&["FLUSHALL"]);
        let (store, other_store) = (redis.store("test"), redis.store("test"));
        let (one, throttle) = (counters(&store), ThrottleLayer::new().store(store.clone()));
        flag(&one, A);
        assert!(store.flush().await);
        let damaged = redis.keys().into_iter().find(|it| it.starts_with(&key(name))).unwrap();
        if command[0] == "LPUSH" {
            redis.query::<()>(&[
                "EVAL",
                "redis.call('DEL', KEYS[1]) redis.call('LPUSH', KEYS[1], 'x')",
                "1",
                &damaged,
            ]);
        } else {
            redis.query::<()>(&[&[command[0], &damaged], &command[1..]].concat());
        }

        flag(&one, B);
        throttle.layer(Script::new(&["429 retry-after: 600"])).oneshot(get(A)).await.unwrap();
        let (other, other_throttle) =
            (counters(&other_store), ThrottleLayer::new().store(other_store.clone()));
        assert!(store.flush().await && other_store.flush().await, "{name} {command:?}");
        let of_b = other.snapshot().origin(&uri(B)).map(|tally| tally.total());
        assert_eq!(of_b, Some(1), "{name} {command:?}");
        assert!(other_throttle.state(A).unwrap().hold().is_some());
        flag(&one, A);
        assert!(store.flush().await, "{name} {command:?}");
        drop((one, other, throttle, other_throttle));
        eventually(|| redis.connections() == 0).await;
    }
}

#[tokio::test]
async fn sharing_goes_on_after_a_restart_with_the_clock_a_minute_behind() {
    for keeps_data in [false, true] {
        let mut redis = Redis::start();
        // All that was written before the restart lies a minute ahead of the clock after it.
        let ahead = ((redis.query::<(u64, u64)>(&["TIME"]).0 + 60) * 1_000_000).to_string();
        redis.query::<()>(&["HSET", &key("meta"), "epoch", &ahead, "length", "1"]);
        let event = "flag 300000000 https://a.test default";
        redis.query::<()>(&[
            "XADD",
            &key("log"),
            "1-0",
            "writer",
            "0f",
            "at",
            &ahead,
            "event",
            event,
        ]);
        let [one, other] = [(); 2].map(|()| counters(&redis.store("test")));
        eventually(|| counts(&one) == (0, 1) && counts(&other) == (0, 1)).await;
        if keeps_data {
            redis.query::<()>(&["SAVE"]);
        }
        redis.restart();
        flag(&one, A);
        flag(&other, B);
        eventually(|| counts(&one) == (2, 3) && counts(&other) == (2, 3)).await;
    }
}

#[tokio::test]
async fn a_command_that_the_acl_denies_is_named() {
    for command in ["TIME", "EVALSHA", "XADD"] {
        let (redis, mut log) = (Redis::start(), Log::capture());
        redis.query::<()>(&["ACL", "SETUSER", "default", &format!("-{command}")]);
        let store = redis.store("test");
        let counters = counters(&store);
        flag(&counters, A);
        // The first round only learns the epoch.
        for _ in 0..2 {
            store.flush().await;
        }
        assert_eq!(log.count(&format!("ACL does not allow {command}")), 1, "{command}");
    }
}

#[tokio::test]
async fn totals_go_on_when_their_key_alone_is_evicted() {
    let redis = Redis::start();
    let stores = [(); 2].map(|()| redis.store("test"));
    let both = stores.each_ref().map(counters);
    let exchange = async || {
        for store in stores.iter().cycle().take(4) {
            assert!(store.flush().await);
        }
    };
    for _ in 0..3 {
        both.iter().for_each(|counters| flag(counters, A));
    }
    exchange().await;
    redis.query::<()>(&["DEL", &key("totals")]);
    flag(&both[0], A);
    exchange().await;
    assert_eq!(both.map(|counters| counters.snapshot().overall().total()), [7, 7]);
}
