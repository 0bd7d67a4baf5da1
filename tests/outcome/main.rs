//! One reading of each attempt: what it says, how users change it, and that all layers follow it.

#[allow(dead_code, reason = "shared with the tests of bodies")]
#[path = "../bodies/feed.rs"]
mod feed;
#[allow(dead_code, reason = "shared with the tests of bodies")]
#[path = "../bodies/origin.rs"]
mod origin;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "block")]
mod block_pages;
mod classifiers;
mod errors;
mod rejections;
mod rules;
mod shared_bodies;
mod short_bodies;
mod vendors;
mod verdicts;
mod writes;

use http::Response;
use std::time::Duration;
use tower_http_retry::backoff::{Jitter, Schedule};
use tower_http_retry::retry::Stop;
use tower_http_retry::{BreakerLayer, History, RetryLayer, StandardLayer};

const API: &str = "https://api.test/";

/// The delay of [`steady`], in seconds. No response in these tests names it.
const SCHEDULED: f64 = 7.0;

/// Default rules, with a delay that shows whether the schedule or the server chose it.
fn steady() -> RetryLayer {
    let schedule = Schedule::constant(Duration::from_secs_f64(SCHEDULED));
    RetryLayer::new().schedule(schedule.jitter(Jitter::None))
}

fn standard(retry: RetryLayer) -> StandardLayer {
    StandardLayer::new().retry(retry)
}

/// A breaker that opens at the first failure.
fn touchy_breaker() -> BreakerLayer {
    BreakerLayer::new().failure_threshold(1).unwrap()
}

fn stop<B>(response: &Response<B>) -> Stop {
    History::of(response).expect("a history").stop()
}

/// A throttle may add a little to a wait, but never takes anything off.
fn is_about(seconds: f64, wait: f64) -> bool {
    (wait..=wait * 1.1 + 1.0).contains(&seconds)
}
