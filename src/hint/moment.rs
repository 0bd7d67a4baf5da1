//! Turns a value that may be a span or a point in time into a wait.

use super::amount::{self, Unit};
use super::{date, values::values};
use http::HeaderMap;
use std::time::{Duration, SystemTime};

/// September 2001 as a Unix time, and 31 years as a wait.
const FIRST_UNIX_SECONDS: Duration = Duration::from_secs(1_000_000_000);
const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// The Unix time at which the server sent a response, by its own clock if it told us.
#[derive(Clone, Copy)]
pub(super) struct ServerClock(Duration);

impl ServerClock {
    pub(super) fn new(headers: &HeaderMap, now: SystemTime) -> Self {
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let dates =
            values(headers, http::header::DATE).filter_map(|text| date::unix_time(&text, now));
        // A cache keeps the first `Date`. Some renew it and send `Age` too, hence the upper bound.
        Self(dates.min().map_or(now, |date| date.saturating_add(age(headers)).min(now.max(date))))
    }

    /// `Retry-After` is defined as seconds, so a number is a Unix time only if it is a likely one.
    pub(super) fn retry_after(self, text: &str) -> Option<Duration> {
        self.wait(text, Unit::Seconds, self.0.saturating_sub(YEAR))
    }

    /// The reset of a quota is a Unix time as often as not.
    pub(super) fn reset(self, text: &str, unit: Unit) -> Option<Duration> {
        self.wait(text, unit, Duration::ZERO)
    }

    fn wait(self, text: &str, unit: Unit, earliest: Duration) -> Option<Duration> {
        let until = |unix_time: Duration| unix_time.saturating_sub(self.0);
        match amount::number(text, unit) {
            Some(number) => {
                Some(as_unix_time(number).filter(|time| *time >= earliest).map_or(number, until))
            }
            None => date::unix_time(text, self.0).map(until).or_else(|| amount::with_units(text)),
        }
    }
}

/// How long a cache has kept the response.
pub(super) fn age(headers: &HeaderMap) -> Duration {
    let ages = values(headers, http::header::AGE);
    ages.filter_map(|text| amount::number(&text, Unit::Seconds)).min().unwrap_or_default()
}

/// A Unix time in nanoseconds, microseconds, milliseconds or seconds, by its number of digits.
fn as_unix_time(number: Duration) -> Option<Duration> {
    let in_seconds = [1_000_000_000, 1_000_000, 1000, 1].map(|per_second| number / per_second);
    in_seconds.into_iter().find(|time| *time >= FIRST_UNIX_SECONDS && number != Duration::MAX)
}
