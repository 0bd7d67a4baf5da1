//! A block page is subject to the same rules as any other failure.

use crate::support::{get, no_wait, script::Script};
use crate::{API, standard, touchy_breaker};
use tower::{Layer, ServiceExt};
use tower_http_retry::breaker::CircuitState;
use tower_http_retry::classify::Verdict;
use tower_http_retry::retry::{RetryOverride, Stop};
use tower_http_retry::{BlockLayer, ErrorKind, RetryLayer};

const CHALLENGE: &str = "503 cf-mitigated: challenge";

/// Sends a GET through `RetryLayer` and through `StandardLayer`, each above a `BlockLayer`.
async fn assert_ends(answer: &str, retry: RetryLayer, own: RetryOverride, end: (usize, Stop)) {
    let mut request = get(API);
    request.extensions_mut().insert(own);
    let sites = [Script::new(&[answer]), Script::new(&[answer])];
    let [first, second] = sites.clone().map(|site| BlockLayer::new().layer(site));
    let errors = [
        retry.layer(first).oneshot(request.clone()).await.unwrap_err(),
        standard(retry).layer(second).oneshot(request).await.unwrap_err(),
    ];
    for (site, error) in sites.iter().zip(errors) {
        assert_eq!(error.kind(), ErrorKind::Blocked, "{answer}");
        assert_eq!((site.count(), error.history().unwrap().stop()), end, "{answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_rule_it_gets_five_attempts() {
    for answer in ["503", CHALLENGE] {
        assert_ends(answer, no_wait(), RetryOverride::new(), (5, Stop::Exhausted)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_server_can_rule_out_its_retry() {
    for answer in ["503 x-should-retry: false", &format!("{CHALLENGE} | x-should-retry: false")] {
        assert_ends(answer, no_wait(), RetryOverride::new(), (1, Stop::Vetoed)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_status_that_was_taken_off_the_list_is_not_retried() {
    for answer in ["503", CHALLENGE] {
        let retry = no_wait().statuses(|status| status == 429);
        assert_ends(answer, retry, RetryOverride::new(), (1, Stop::NotRetryable)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_for_responses_or_for_errors_can_stop_it() {
    for answer in ["503", CHALLENGE] {
        for retry in [
            no_wait().classify_response(|it| (it.status() == 503).then(Verdict::stop)),
            no_wait().classify_error(|_| Some(Verdict::stop())),
        ] {
            assert_ends(answer, retry, RetryOverride::new(), (1, Stop::Vetoed)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_override_or_a_verdict_caps_its_retries() {
    for answer in ["503", CHALLENGE, "403"] {
        let own = RetryOverride::new().max_retries(1);
        assert_ends(answer, no_wait(), own, (2, Stop::Exhausted)).await;
        assert_ends(answer, no_wait(), RetryOverride::off(), (1, Stop::Disabled)).await;
        let retry = no_wait().classify_response(|_| Some(Verdict::retry().at_most(1)));
        assert_ends(answer, retry, RetryOverride::new(), (2, Stop::Exhausted)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_503_challenge_is_no_outage_and_a_plain_503_is() {
    for (answer, state) in [(CHALLENGE, CircuitState::Closed), ("503", CircuitState::Open)] {
        let site = || BlockLayer::new().max_retries(0).layer(Script::new(&[answer]));
        let (alone, within) = (touchy_breaker(), touchy_breaker());
        alone.layer(site()).oneshot(get(API)).await.unwrap_err();
        let client = standard(no_wait()).breaker(within.clone()).layer(site());
        client.oneshot(get(API)).await.unwrap_err();
        assert_eq!([alone.state(API), within.state(API)], [state; 2], "{answer}");
    }
}
