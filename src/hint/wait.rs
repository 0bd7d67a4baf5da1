//! Which of a response's headers decides the wait.

use super::amount::{self, Unit};
use super::family::Families;
use super::moment::{ServerClock, age};
use super::name::is_candidate;
use super::{Quota, ietf, values::values};
use http::HeaderMap;
use std::time::{Duration, SystemTime};

const MILLISECOND_HEADERS: [&str; 3] =
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"];

/// A quota with less than this share left may be too low for one request of many tokens.
const NEARLY_EMPTY: f64 = 0.1;
/// A guess must not end the retries, so it stays within the default `max_retry_after`.
const MAX_GUESS: Duration = Duration::from_secs(120);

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
        .filter_map(|text| amount::duration(&text, Unit::Milliseconds));
    let standard = || {
        let waits = values(headers, http::header::RETRY_AFTER);
        let mut clock = None;
        waits
            .filter_map(|text| {
                clock.get_or_insert_with(|| ServerClock::new(headers, now)).retry_after(&text)
            })
            .max()
    };
    let or_next = |wait: Option<Duration>, next: &dyn Fn() -> Option<Duration>| {
        wait.filter(|wait| !wait.is_zero()).or_else(next).or(wait)
    };
    or_next(or_next(milliseconds.max(), &standard), &|| until_refilled(&quotas(headers, now)))
}

/// The wait before the next request, after a success. Only an empty quota asks for one: otherwise
/// `Retry-After` is about one resource, such as a job to poll.
#[inline]
pub(crate) fn after_success(headers: &HeaderMap) -> Option<Duration> {
    let now = has_quota_header(headers).then(SystemTime::now)?;
    until_refilled(&quotas(headers, now)).and_then(|_| retry_after(headers, now))
}

/// For a rate limit that names no wait: the reset of the quota that is likeliest to have caused it.
pub(crate) fn likeliest_reset(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let candidates = quotas(headers, now)
        .into_iter()
        .filter_map(|quota| Some((quota.remaining as f64 / quota.limit? as f64, quota.reset?)));
    let emptiest = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
    match emptiest {
        Some((left, reset)) => (left < NEARLY_EMPTY && reset <= MAX_GUESS).then_some(reset),
        None if age(headers).is_zero() => {
            Families::of(headers, ServerClock::new(headers, now)).bare_reset()
        }
        None => None,
    }
}

/// Whether the headers show a rate limit, with or without a time.
pub(crate) fn shows_rate_limit(headers: &HeaderMap, now: SystemTime) -> bool {
    retry_after(headers, now).is_some()
        || quotas(headers, now).iter().any(|quota| quota.remaining == 0)
}

#[inline]
pub(crate) fn has_quota_header(headers: &HeaderMap) -> bool {
    headers.keys().any(is_candidate)
}

/// Every quota that the headers describe. Allocates nothing if there is none.
pub(crate) fn quotas(headers: &HeaderMap, now: SystemTime) -> Vec<Quota> {
    if !has_quota_header(headers) || !age(headers).is_zero() {
        return Vec::new();
    }
    let clock = ServerClock::new(headers, now);
    let mut quotas = ietf::quotas(headers, clock);
    quotas.extend(Families::of(headers, clock).quotas());
    quotas
}

/// How long until every quota that has nothing left has reset.
fn until_refilled(quotas: &[Quota]) -> Option<Duration> {
    quotas.iter().filter(|quota| quota.remaining == 0).filter_map(|quota| quota.reset).max()
}
