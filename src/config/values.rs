//! The kinds of value that a configuration has, as people write them.

use crate::util::SettingError;
use http::{Method, StatusCode};
use jiff::SignedDuration;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::time::Duration;

/// A longer one is a slip, such as milliseconds written as hours.
const MAX_DURATION: Duration = Duration::from_secs(365 * 86_400);

/// Calls a builder method if its key was given.
pub(super) fn set<L, T>(layer: L, value: Option<T>, method: impl FnOnce(L, T) -> L) -> L {
    match value {
        Some(value) => method(layer, value),
        None => layer,
    }
}

/// Gives a builder's refusal the name of the key that caused it.
pub(super) fn named(key: &'static str) -> impl Fn(SettingError) -> SettingError {
    move |error| {
        let message = error.to_string();
        SettingError::new(key, message.split_once(": ").map_or(&*message, |(_, problem)| problem))
    }
}

/// The keys `rate` and `per`, as so many requests in so long.
pub(super) fn rate(
    requests: Option<u32>,
    per: Option<Time>,
    key_of_per: &'static str,
) -> Result<Option<(u32, Duration)>, SettingError> {
    if requests.is_none() && per.is_some() {
        return Err(SettingError::new(key_of_per, "it needs a `rate` beside it"));
    }
    Ok(requests.map(|requests| (requests, per.map_or(Duration::from_secs(1), |per| per.0))))
}

/// A duration with its unit. A bare number is refused: it may mean seconds or milliseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time(pub(super) Duration);

/// A duration above zero, or `"off"`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timeout(pub(super) Option<Duration>);

/// A number of retries, or `"unlimited"`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retries(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Status(pub(super) StatusCode);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct MethodName(pub(super) Method);

/// Reads a string, or a number as its text.
struct Text<T> {
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
}

impl<T> Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text.trim())
            .ok_or_else(|| E::custom(format_args!("{text:?} is not {}", self.expected)))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! from_text {
    ($type:ident, $expected:literal, $parse:expr) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Text { expected: $expected, parse: $parse }).map($type)
            }
        }
    };
}

from_text!(
    Time,
    r#"a duration of at most a year, with its unit, such as "250ms", "1.5s" or "2m""#,
    duration
);
from_text!(
    Timeout,
    r#""off" or a duration above zero and at most a year, with its unit, such as "1.5s""#,
    |text| {
        let is_off = ["off", "none"].iter().any(|word| text.eq_ignore_ascii_case(word));
        if is_off { Some(None) } else { duration(text).filter(|it| !it.is_zero()).map(Some) }
    }
);
from_text!(Retries, r#"a whole number from 0, or "unlimited""#, |text| {
    text.parse().ok().or(text.eq_ignore_ascii_case("unlimited").then_some(u32::MAX))
});
from_text!(Status, "a status from 100 to 999", |text| text.parse().ok());
from_text!(MethodName, "an HTTP method", |text| text.to_ascii_uppercase().parse().ok());

fn duration(text: &str) -> Option<Duration> {
    let duration = text.to_ascii_lowercase().parse::<SignedDuration>().ok()?.try_into().ok()?;
    (duration <= MAX_DURATION).then_some(duration)
}
