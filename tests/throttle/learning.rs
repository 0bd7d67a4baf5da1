//! Learning a rate from rejections. `tests/live` has more kinds of limit.

use crate::support::{http1, nginx::Nginx, script::Script, secs, server::reply};
use crate::{API, send};
use futures_util::{StreamExt, future::join_all, stream};
use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use tokio::time::{Instant, sleep};
use tower::{Layer, service_fn};
use tower_http_retry::{StandardLayer, ThrottleLayer};

/// As nginx's `limit_req` on its defaults. It rejects the second of two requests that leave together,
/// as the try of a wider window may.
#[tokio::test(start_paused = true)]
async fn a_limit_that_allows_no_burst_is_not_taken_for_one_on_concurrency() {
    const TASKS: u32 = 30;
    for (rate, latency) in [(10, 0.3), (15, 0.25), (25, 0.1), (50, 0.1), (100, 0.1)] {
        let (start, free_at) = (Instant::now(), Cell::new(Instant::now()));
        let random = RefCell::new(fastrand::Rng::with_seed(1));
        let client = StandardLayer::new().layer(service_fn(|_| async {
            if Instant::now() < free_at.get() {
                sleep(secs(0.001)).await;
                return Ok::<_, Infallible>(reply(503, "", ""));
            }
            free_at.set(Instant::now() + secs(1.0) / rate);
            let latency = latency * (0.5 + random.borrow_mut().f64());
            sleep(secs(latency)).await;
            Ok(reply(200, "", ""))
        }));
        let task = || async {
            for _ in 0..rate {
                assert_eq!(send(&client, API).await.unwrap(), 200);
            }
        };
        join_all((0..TASKS).map(|_| task())).await;
        let over_ideal = start.elapsed().as_secs_f64() / f64::from(TASKS);
        assert!(over_ideal < 1.4, "{rate} a second, {latency} s: {over_ideal}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_rate_recovers_when_the_limit_goes_away_and_is_then_forgotten() {
    let steps =
        [["200", "200", "200", "200", "429 retry-after: 1"].repeat(8), vec!["200"]].concat();
    let throttle = ThrottleLayer::new();
    let client = throttle.layer(Script::new(&steps));
    let rate = || throttle.state(API).unwrap().rate();
    join_all((0..40).map(|_| send(&client, API))).await;
    assert!(rate().unwrap() < 10.0);
    stream::iter(0..2000).map(|_| send(&client, API)).buffer_unordered(40).count().await;
    assert!(rate().unwrap() > 1000.0, "{:?}", rate());
    sleep(secs(601.0)).await;
    send(&client, API).await.unwrap();
    assert_eq!(rate(), None);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_refuses_everything_is_asked_ever_less_often() {
    let script = Script::new(&["429"]);
    let client = ThrottleLayer::new().layer(script.clone());
    join_all((0..30).map(|_| send(&client, API))).await;
    let gaps = script.gaps();
    assert!(gaps.len() < 25 && gaps[3..].is_sorted(), "{gaps:?}");
    assert_eq!(gaps.last(), Some(&secs(15.0)));
}

#[tokio::test]
async fn a_batch_against_nginx_loses_nothing() {
    let nginx = Nginx::rate_limited();
    let (client, url) = (StandardLayer::new().layer(http1()), nginx.url("/r200/ok?k=test"));
    let statuses = join_all((0..100).map(|_| send(&client, &url))).await;
    assert!(statuses.into_iter().all(|status| status.unwrap() == 200));
    // The opening wave, and a few while the limit is found.
    assert!(nginx.log("test").len() <= 100 + 89 + 20);
}
