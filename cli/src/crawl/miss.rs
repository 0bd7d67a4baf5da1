//! What a failure means for a page.

use std::error::Error as _;
use std::io;
use std::time::Duration;
use tower_http_retry::Error;
use tower_http_retry::backoff::{Retries, Schedule};
use tower_http_retry::classify::Outcome;

/// After a refusal that names no time. The throttle still sets the pace once it is over.
const UNNAMED_HOLD: Duration = Duration::from_secs(5);

/// A crawl has other pages to go on with, so it takes any wait up to this.
pub const MAX_WAIT: Duration = Duration::from_secs(86_400);

/// For pages and for `robots.txt`.
pub fn retries(limit: u32) -> Retries {
    let schedule = Schedule::exponential(Duration::from_secs(1), 2.0, Duration::from_secs(300));
    Retries::new(schedule.expect("valid"), limit, MAX_WAIT)
}

/// Why a page was not saved.
pub enum Miss {
    Flagged(Error),
    /// Nothing was sent, because the throttle refused the page's origin or one that it redirects to.
    Held {
        wait: Duration,
        is_own_origin: bool,
    },
    /// Nothing was sent, because of the `robots.txt` of one of those origins.
    Delayed {
        wait: Duration,
        is_own_origin: bool,
        reason: &'static str,
    },
    /// A redirect is to be followed after this wait.
    Redirected(Duration),
    /// Nothing was sent, because the origin has reached its interrupt.
    Stopped,
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
    Permanent(String),
    /// No other page could be saved either.
    Disk(io::Error),
}

impl Miss {
    pub fn transient(cause: &str) -> Self {
        Self::Transient { cause: cause.into(), retry_after: None }
    }

    pub fn of(error: Error, is_own_origin: bool) -> Self {
        if error.is_blocked() {
            return Self::Flagged(error);
        }
        if error.is_throttled() {
            return Self::Held { wait: error.retry_after().unwrap_or(UNNAMED_HOLD), is_own_origin };
        }
        let root = std::iter::successors(error.source(), |&error| error.source()).last();
        let cause = root.map_or_else(|| error.to_string(), |root| format!("{error}: {root}"));
        if Outcome::of(&error).verdict().is_retry() {
            Self::Transient { cause, retry_after: error.retry_after() }
        } else {
            Self::Permanent(cause)
        }
    }
}

/// Such a refusal takes minutes to come about, so this needs the paused clock.
#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_refusal_for_endless_rejections_does_not_count_against_the_page() {
    use tower::{ServiceBuilder, ServiceExt};
    use tower_http_retry::{BlockLayer, ThrottleLayer};

    let client = ServiceBuilder::new()
        .layer(ThrottleLayer::new().cautious_start(true))
        .layer(BlockLayer::new())
        .service_fn(|_| async { http::Response::builder().status(429).body(String::new()) });
    let get = || http::Request::get("https://a.test/").body(String::new()).unwrap();
    let results = futures_util::future::join_all((0..100).map(|_| client.clone().oneshot(get())));
    let refusal = results.await.into_iter().filter_map(Result::err).find(Error::is_throttled);
    let refusal = refusal.expect("the throttle gives up on an origin that rejects everything");

    assert!(matches!(Miss::of(refusal, true), Miss::Held { wait, .. } if !wait.is_zero()));
}
