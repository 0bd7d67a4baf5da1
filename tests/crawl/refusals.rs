//! The throttle's refusals, which take minutes to come about and so need the paused clock.

#[path = "../../cli/src/crawl/miss.rs"]
#[allow(dead_code, reason = "the program uses the rest")]
mod miss;

use crate::support::{get, script::Script};
use futures_util::future::join_all;
use miss::Miss;
use tower::{ServiceBuilder, ServiceExt};
use tower_http_retry::{BlockLayer, ThrottleLayer};

#[tokio::test(start_paused = true)]
async fn a_refusal_that_names_no_time_does_not_count_against_the_page() {
    let throttle = ThrottleLayer::new().cautious_start(true);
    let client = ServiceBuilder::new().layer(throttle).layer(BlockLayer::new());
    let client = client.service(Script::new(&["429"]));
    let results = join_all((0..100).map(|_| client.clone().oneshot(get("https://a.test/")))).await;
    let refusal = results.into_iter().map(Result::unwrap_err).find(|error| error.is_throttled());
    let refusal = refusal.expect("the throttle gives up on an origin that rejects everything");
    assert_eq!(refusal.retry_after(), None);
    assert!(matches!(Miss::of(refusal, true), Miss::Held { wait, .. } if !wait.is_zero()));
}
