//! The `grpc-timeout` header.

use http::{HeaderMap, HeaderName, HeaderValue};
use std::time::Duration;

const HEADER: HeaderName = HeaderName::from_static("grpc-timeout");
const MAX_VALUE: u128 = 99_999_999;
/// With their lengths in nanoseconds, finest first.
const UNITS: [(char, u64); 6] = [
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('S', 1_000_000_000),
    ('M', 60_000_000_000),
    ('H', 3_600_000_000_000),
];

pub(super) fn read(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(HEADER)?.to_str().ok()?.trim();
    UNITS.into_iter().find_map(|(unit, nanos)| {
        Duration::from_nanos(nanos).checked_mul(text.strip_suffix(unit)?.parse().ok()?)
    })
}

/// Rounds up, so that no other timer ends the call before ours does.
pub(super) fn write(headers: &mut HeaderMap, left: Duration) {
    let mut values =
        UNITS.into_iter().map(|(unit, nanos)| (left.as_nanos().div_ceil(nanos.into()), unit));
    let (value, unit) = values.find(|(value, _)| *value <= MAX_VALUE).unwrap_or((MAX_VALUE, 'H'));
    let value = HeaderValue::try_from(format!("{value}{unit}")).expect("digits and a letter");
    headers.insert(HEADER, value);
}
