//! The default stack does no harm to live traffic, and finds a limit that gives no hint.

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod model;
#[path = "../support/mod.rs"]
mod support;

use model::scenarios::*;
use model::{Outcome, Stack, Trouble, play};

const SEED: u64 = 6585;

/// Plays fewer requests than the benchmark does, to be quick in a debug build.
fn standard(mut scenario: Scenario) -> Outcome {
    match (&mut scenario.load, scenario.trouble) {
        (Load::Live { rate, seconds }, Trouble::Outage { to, .. }) => {
            (*rate, *seconds) = (*rate / 9.0, to + 60.0);
        }
        (Load::Live { seconds, .. }, _) => *seconds /= 6.0,
        (Load::Batch { requests, .. }, _) => *requests /= 2,
    }
    play(scenario, Stack::Standard, SEED)
}

#[track_caller]
fn assert_unharmed(scenario: Scenario, p99: f64) {
    let outcome = standard(scenario);
    assert_eq!(outcome.failed(), 0.0);
    assert!(outcome.p99() < p99, "p99 is {} s", outcome.p99());
}

#[track_caller]
fn assert_completes_in_time(scenario: Scenario) {
    let outcome = standard(scenario);
    assert_eq!(outcome.failed(), 0.0);
    let ratio = outcome.seconds() / scenario.ideal_seconds().unwrap();
    assert!(ratio < 1.35, "took {ratio} times the ideal");
}

#[test]
fn a_route_that_answers_429_does_not_harm_the_others() {
    assert_unharmed(BAD_ROUTE, 1.0);
}

#[test]
fn a_spent_token_does_not_harm_the_other() {
    assert_unharmed(SPENT_TOKEN, 1.0);
}

#[test]
fn stray_429s_build_no_queue() {
    assert_unharmed(STRAY, 3.0);
}

#[test]
fn traffic_below_the_limit_builds_no_queue() {
    assert_unharmed(NEAR_LIMIT, 5.0);
}

#[test]
fn an_overload_serves_most_requests_and_spares_the_server() {
    let outcome = standard(OVER_LIMIT);
    // A third of the requests cannot be served.
    assert!(outcome.failed() < 0.5, "{} failed", outcome.failed());
    assert!(outcome.rejected() < 0.05, "{} were rejected", outcome.rejected());
}

#[test]
fn traffic_is_back_soon_after_an_outage() {
    let Trouble::Outage { to, .. } = OUTAGE.trouble else { unreachable!() };
    let back = standard(OUTAGE).back_after(to);
    assert!(back < 20.0, "back after {back} s");
}

#[test]
fn a_batch_outlasts_an_outage() {
    let failed = standard(BATCH_OUTAGE).failed();
    assert!(failed < 0.02, "{failed} failed");
}

#[test]
fn a_batch_finds_a_limit_that_answers_503() {
    assert_completes_in_time(BATCH_503);
}

#[test]
fn a_batch_finds_a_limit_on_concurrency() {
    assert_completes_in_time(BATCH_IN_FLIGHT);
}
