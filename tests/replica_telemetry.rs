//! Logs and metrics of hedges and failovers.

#[path = "support/observer.rs"]
mod observer;
mod support;

use futures_util::future::join_all;
use observer::observe;
use support::{get, script::Script, secs};
use tower::{Layer, ServiceExt};
use tower_http_retry::{FailoverLayer, HedgeLayer, failover::Endpoint};

const URL: &str = "https://user:secret@a.test:8443/secret?token=secret";
const SERVER: &str = r#"server.address="a.test" server.port=8443"#;

fn failover() -> FailoverLayer {
    let urls = ["https://a.test:8443", "https://b.test"];
    FailoverLayer::new(urls.map(|url| Endpoint::new(url).unwrap())).unwrap()
}

#[test]
fn each_hedge_and_failover_is_logged_and_counted_without_secrets() {
    let layers = (HedgeLayer::new().delay(secs(1.0)), failover());
    let seen = observe(layers.layer(Script::new(&["503", "hang", "200"])).oneshot(get(URL)));
    seen.assert_logged(&format!(
        r#"failing over {SERVER} http.response.status_code=503 failover.reason="503" failover.to="https://b.test""#
    ));
    seen.assert_logged(&format!(
        r#"hedging {SERVER} hedge.reason="fixed_delay" hedge.delay_seconds=1.0"#
    ));
    assert_eq!(
        seen.metrics,
        ["failovers_total reason=503: 1", "hedges_total reason=fixed_delay: 1"]
    );
}

#[test]
fn a_hold_that_no_throttle_keeps_is_logged_once() {
    let client = failover().layer(Script::new(&["429 retry-after: 9", "200"]));
    let seen = observe(async {
        for _ in 0..2 {
            client.clone().oneshot(get(URL)).await.unwrap();
        }
    });
    seen.assert_logged(&format!(
        r#"holding an endpoint {SERVER} failover.reason="rate_limited" retry.wait_seconds=9.0"#
    ));
    assert_eq!(
        seen.metrics,
        ["failovers_total reason=429: 1", "failovers_total reason=throttled: 1", "holds_total: 1"]
    );
}

#[test]
fn the_hold_on_an_endpoint_is_logged_again_only_if_it_grows_by_a_second() {
    let answers = [
        "429 retry-after: 1 | x-takes: 0.1",
        "429 retry-after: 1.5 | x-takes: 0.1",
        "429 retry-after: 60 | x-takes: 0.1",
        "200",
    ];
    let client = failover().layer(Script::new(&answers));
    let seen = observe(join_all((0..3).map(|_| client.clone().oneshot(get(URL)))));
    assert_eq!(seen.times_logged("holding an endpoint"), 2);
    seen.assert_logged("retry.wait_seconds=60.0");
}
