//! Reads how long a server asked its client to wait.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//! use tower_http_retry::hint;
//!
//! let mut headers = http::HeaderMap::new();
//! headers.insert("retry-after", "1.5".parse()?);
//! assert_eq!(hint::retry_after(&headers, SystemTime::now()), Some(Duration::from_millis(1500)));
//! # Ok::<(), http::header::InvalidHeaderValue>(())
//! ```

mod body;
mod quota;
mod value;

pub(crate) use body::{MAX_BODY_SIZE, names_throttling, read_body};
pub(crate) use quota::{Quota, quotas};
pub(crate) use value::unix_time;

use http::{HeaderMap, header::RETRY_AFTER};
use quota::{bare_reset, quotas_at};
use std::time::{Duration, SystemTime};
use value::{ServerClock, Unit, values};

const MILLISECOND_HEADERS: [&str; 3] =
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"];

/// A quota with less than this share left may be too low for one request of many tokens.
const NEARLY_EMPTY: f64 = 0.1;
/// The default `max_retry_after`. A guess stays within it, so that it does not end the retries.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(120);

/// The wait that a response's headers ask for, or `None` if they name none.
///
/// The first of these that holds a readable value above zero decides:
///
/// 1. `retry-after-ms`, `x-ms-retry-after-ms` or `x-amz-retry-after`, in milliseconds.
/// 2. `Retry-After`: seconds (`30`, `0.75`), a duration (`1m30s`), a Unix time or a date.
/// 3. The reset time of each quota that has nothing left: `RateLimit`, or a pair such as
///    `X-RateLimit-Remaining` and `X-RateLimit-Reset`. Such names are read by their grammar, so any
///    vendor's prefix will do. Quotas on a response with an `Age` are stale, and ignored.
///
/// Among repeated values the longest wins. A point in time is measured from the response's
/// `Date` and `Age`, so that the two clocks need not agree, and otherwise from `now`. One
/// in the past gives zero. A number too large to hold gives [`Duration::MAX`].
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let milliseconds = MILLISECOND_HEADERS
        .into_iter()
        .flat_map(|name| values(headers, name))
        .filter_map(|text| value::duration(text, Unit::Milliseconds));
    let standard = || {
        let clock = ServerClock::new(headers, Some(now));
        values(headers, RETRY_AFTER).filter_map(|text| clock.retry_after(text)).max()
    };
    let refill = || until_refilled(&quotas_at(headers, Some(now)));
    let or_next = |wait: Option<Duration>, next: &dyn Fn() -> Option<Duration>| {
        wait.filter(|wait| !wait.is_zero()).or_else(next).or(wait)
    };
    or_next(or_next(milliseconds.max(), &standard), &refill)
}

/// The wait before the next request, after a success with these quotas. Only an empty one asks for
/// a wait: otherwise `Retry-After` is about one resource, such as a job to poll.
#[inline]
pub(crate) fn after_success(headers: &HeaderMap, quotas: &[Quota<'_>]) -> Option<Duration> {
    until_refilled(quotas).and_then(|_| retry_after(headers, SystemTime::now()))
}

/// For a rate limit that names no wait: the reset of the quota that is likeliest to have caused it.
pub(crate) fn likeliest_reset(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let candidates = quotas_at(headers, Some(now))
        .into_iter()
        .filter_map(|quota| Some((quota.remaining as f64 / quota.limit? as f64, quota.reset?)));
    match candidates.min_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((left, reset)) => (left < NEARLY_EMPTY && reset <= MAX_WAIT).then_some(reset),
        None => bare_reset(headers, now),
    }
}

/// Whether the headers show a rate limit, with or without a time.
pub(crate) fn shows_rate_limit(headers: &HeaderMap, now: SystemTime) -> bool {
    retry_after(headers, now).is_some() || quotas(headers).iter().any(|quota| quota.remaining == 0)
}

/// How long until every quota that has nothing left has reset.
#[inline]
fn until_refilled(quotas: &[Quota<'_>]) -> Option<Duration> {
    quotas.iter().filter(|quota| quota.remaining == 0).filter_map(|quota| quota.reset).max()
}
