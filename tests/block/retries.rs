//! What the layers above make of a flagged response.

use crate::site::A;
use crate::support::script::Script;
use crate::support::{get, no_wait, post, secs, text};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use tower::{ServiceBuilder, ServiceExt};
use tower_http_retry::block::{Block, BlockLayer};
use tower_http_retry::retry::{Retry, Stop};
use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer};

fn stack(retry: RetryLayer, block: BlockLayer, site: &Script) -> Retry<Block<Script>> {
    ServiceBuilder::new().layer(retry).layer(block).service(site.clone())
}

#[tokio::test(start_paused = true)]
async fn flagged_responses_have_a_limit_of_their_own() {
    for limit in [0, 2, 9] {
        let site = Script::new(&["403"]);
        let client = stack(no_wait().max_retries(1), BlockLayer::new().max_retries(limit), &site);
        let error = client.oneshot(get(A)).await.unwrap_err();
        assert!(error.is_blocked());
        assert_eq!(error.history().unwrap().stop(), Stop::Exhausted);
        assert_eq!(site.count(), limit as usize + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn unlimited_retries_outlast_a_block_and_leave_the_other_limit_whole() {
    let site = Script::new(&[&["200 cf-mitigated: challenge"; 100][..], &["500", "200"]].concat());
    let client = stack(no_wait().max_retries(1), BlockLayer::new().unlimited_retries(), &site);
    assert_eq!(text(client.oneshot(get(A)).await.unwrap().into_body()).await, "reply 102");
}

#[tokio::test(start_paused = true)]
async fn a_flagged_200_is_not_retried_before_its_retry_after() {
    let site = Script::new(&["200 retry-after: 20", "200"]);
    let client = stack(no_wait(), BlockLayer::new().on_match("reply 1").unwrap(), &site);
    assert_eq!(text(client.oneshot(get(A)).await.unwrap().into_body()).await, "reply 2");
    assert_eq!(site.gaps(), [secs(20.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_flagged_write_is_sent_once_unless_it_has_a_key() {
    let site = Script::new(&["503", "503", "200"]);
    let client = stack(no_wait(), BlockLayer::new().unlimited_retries(), &site);
    let error = client.clone().oneshot(post(A)).await.unwrap_err();
    assert_eq!((error.history().unwrap().stop(), site.count()), (Stop::NotIdempotent, 1));

    let mut keyed = post(A);
    keyed.headers_mut().insert("idempotency-key", "k".parse().unwrap());
    assert_eq!(client.oneshot(keyed).await.unwrap().status(), 200);
}

#[tokio::test(start_paused = true)]
async fn rate_limits_and_challenges_slow_the_throttle_and_a_login_wall_does_not() {
    for (answer, slows, hold) in [
        ("429 retry-after: 9", true, Some(secs(9.0))),
        ("503", true, None),
        ("202 x-amzn-waf-action: challenge", true, None),
        ("403", false, None),
    ] {
        let throttle = ThrottleLayer::new();
        let layers = ServiceBuilder::new().layer(throttle.clone()).layer(BlockLayer::new());
        let client = layers.service(Script::new(&[answer]));
        for _ in 0..5 {
            assert!(client.clone().oneshot(get(A)).await.unwrap_err().is_blocked());
        }
        let state = throttle.state(A).unwrap();
        assert_eq!(state.rate().is_some(), slows, "{answer}");
        assert!(hold.is_none_or(|hold| state.hold().unwrap().abs_diff(hold) < secs(0.01)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_survives_a_body_that_is_cut_or_stalls_during_the_scan() {
    for is_cut in [true, false] {
        let script = Script::new(&["502 retry-after: 60"]);
        let site = tower::util::MapResponse::new(script.clone(), |response: http::Response<_>| {
            let cut = is_cut.then(|| Err::<Frame<Bytes>, _>(std::io::Error::other("cut")));
            response.map(|_| StreamBody::new(stream::iter(cut).chain(stream::pending())))
        });
        let standard = StandardLayer::new().retry(RetryLayer::new().max_retries(1));
        let _ = ServiceBuilder::new()
            .layer(standard)
            .layer(BlockLayer::new())
            .service(site)
            .oneshot(get(A))
            .await;
        assert!(script.gaps()[0] >= secs(60.0), "{:?}", script.gaps());
    }
}

#[tokio::test(start_paused = true)]
async fn refusals_after_each_named_wait_can_be_counted_together() {
    for (block, recent) in
        [(BlockLayer::new(), 1), (BlockLayer::new().recent_for(secs(10.0), 2), 3)]
    {
        let counters = tower_http_retry::block::Counters::new();
        let block = block.max_retries(2).counters(counters.clone());
        let site = Script::new(&["429 retry-after: 60"]);
        stack(no_wait(), block, &site).oneshot(get(A)).await.unwrap_err();
        assert_eq!(crate::site::counts(&counters), (3, recent));
    }
}
