//! Verdicts that choose the wait, or limit the retries.

use crate::support::{get, no_wait, post, script::Script, secs};
use crate::{API, stop};
use std::time::Duration;
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http_retry::RetryLayer;
use tower_http_retry::classify::Verdict;
use tower_http_retry::retry::Stop;

fn on(retry: RetryLayer, status: u16, verdict: Verdict) -> RetryLayer {
    retry.classify_response(move |response| (response.status() == status).then_some(verdict))
}

/// The waits of a GET and why they ended, which must be the same for the layer and the policy.
async fn run(retry: RetryLayer, steps: &[&str]) -> (Vec<Duration>, Stop) {
    let (layered, with_policy) = (Script::new(steps), Script::new(steps));
    let first = retry.layer(layered.clone()).oneshot(get(API)).await.unwrap();
    let policy = ServiceBuilder::new().retry(retry).service(with_policy.clone());
    let second = policy.oneshot(get(API)).await.unwrap();
    assert_eq!((layered.gaps(), stop(&first)), (with_policy.gaps(), stop(&second)));
    (layered.gaps(), stop(&first))
}

#[tokio::test(start_paused = true)]
async fn an_exact_wait_neither_grows_nor_has_jitter() {
    let retry = on(RetryLayer::new(), 423, Verdict::retry().exactly(secs(3.0)));
    assert_eq!(run(retry, &["423"]).await, (vec![secs(3.0); 4], Stop::Exhausted));
}

#[tokio::test(start_paused = true)]
async fn a_retry_at_once_takes_no_time_and_is_still_counted() {
    let retry = on(RetryLayer::new(), 401, Verdict::retry().at_once());
    assert_eq!(run(retry, &["401"]).await, (vec![Duration::ZERO; 4], Stop::Exhausted));
}

#[tokio::test(start_paused = true)]
async fn no_verdict_shortens_the_servers_wait() {
    for (verdict, wait) in [
        (Verdict::retry().at_once(), 20.0),
        (Verdict::retry().exactly(secs(3.0)), 20.0),
        (Verdict::retry().after(secs(3.0)), 20.0),
        (Verdict::retry().exactly(secs(30.0)), 30.0),
    ] {
        for status in [429, 401, 202] {
            let steps = [&format!("{status} retry-after: 20"), "200"];
            let found = run(on(no_wait(), status, verdict), &steps).await;
            assert_eq!(found, (vec![secs(wait)], Stop::Succeeded), "{status} {verdict:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_exact_wait_is_subject_to_the_maximum_and_the_deadline() {
    let after = |wait| on(RetryLayer::new(), 423, Verdict::retry().exactly(wait));
    assert_eq!(run(after(Duration::MAX), &["423"]).await, (vec![], Stop::RetryAfterTooLong));
    let hurried = after(secs(3.0)).deadline(secs(5.0));
    assert_eq!(run(hurried, &["423"]).await, (vec![secs(3.0)], Stop::Deadline));
}

#[tokio::test(start_paused = true)]
async fn a_verdicts_limit_counts_its_own_retries_within_the_layers() {
    for (limit, steps, retries, end) in [
        (0, &["401"][..], 0, Stop::Exhausted),
        (1, &["401"], 1, Stop::Exhausted),
        (9, &["401"], 4, Stop::Exhausted),
        (1, &["503", "503", "401", "200"], 3, Stop::Succeeded),
        (1, &["401", "503", "401", "200"], 2, Stop::Exhausted),
        (1, &["401", "503"], 4, Stop::Exhausted),
    ] {
        let (gaps, stop) = run(on(no_wait(), 401, Verdict::retry().at_most(limit)), steps).await;
        assert_eq!((gaps.len(), stop), (retries, end), "{limit} {steps:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_request_has_the_whole_of_a_verdicts_limit() {
    let script = Script::new(&["401"]);
    let mut client = on(no_wait(), 401, Verdict::retry().at_most(1)).layer(script.clone());
    for calls in [2, 4] {
        (&mut client).oneshot(get(API)).await.unwrap();
        assert_eq!(script.count(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_unprocessed_verdict_repeats_a_post() {
    for (verdict, end) in
        [(Verdict::retry(), Stop::NotIdempotent), (Verdict::retry_unprocessed(), Stop::Succeeded)]
    {
        let retry = on(RetryLayer::new(), 401, verdict.at_once().at_most(1));
        let response = retry.layer(Script::new(&["401", "200"])).oneshot(post(API)).await.unwrap();
        assert_eq!(stop(&response), end);
    }
}
