//! Estimates and holds as text in Redis. `docs/redis.md` describes the forms.

use crate::throttle::control::RateEstimate;
use crate::util::scope::Scope;

/// `RATE PROBE -1 -1 SCOPE`. Format 1 has a burst in the two places that are left unknown.
pub(super) fn write_estimate(estimate: RateEstimate, scope: Scope) -> String {
    let probe = estimate.requests_until_probe.unwrap_or(-1.0);
    format!("{} {probe} -1 -1 {}", estimate.rate, scope.encode())
}

pub(super) fn read_estimate(text: &str) -> Option<(RateEstimate, Scope)> {
    let mut words = text.split(' ');
    let mut number = || words.next()?.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    let estimate = RateEstimate { rate: number()?, requests_until_probe: number() };
    Some((estimate, words.nth(2).map_or(Some(Scope::ORIGIN), Scope::decode)?))
}

/// `SCOPE=MILLISECONDS` for each, from the seconds that are left.
pub(super) fn write_holds(holds: impl Iterator<Item = (Scope, f64)>) -> String {
    let words = holds.map(|(scope, left)| format!("{}={}", scope.encode(), (left * 1000.0).ceil()));
    words.collect::<Vec<_>>().join(" ")
}

pub(super) fn read_holds(text: &str) -> impl Iterator<Item = (Scope, f64)> {
    text.split(' ').filter_map(|word| {
        let (scope, left) = word.split_once('=')?;
        Some((Scope::decode(scope)?, left.parse::<u64>().ok()? as f64 / 1000.0))
    })
}
