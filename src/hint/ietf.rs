//! The `RateLimit` field of the IETF drafts.
//!
//! It is a structured field, but those forbid capitals and most spaces, and servers write both.

use super::amount::{self, Unit};
use super::moment::ServerClock;
use super::{Quota, values::values};
use http::HeaderMap;

pub(super) fn quotas(headers: &HeaderMap, clock: ServerClock) -> Vec<Quota> {
    let members: Vec<String> = values(headers, "ratelimit").collect();
    // Draft 8 onward: `"burst";r=0;t=8`. Draft 12 calls the two `a` and `w`.
    let policies = members.iter().filter_map(|policy| {
        let (name, parameters) = policy.split_once(';')?;
        let parameter = |keys: [&str; 2]| value(parameters.split(';'), &keys);
        Some(Quota {
            name: name.trim().trim_matches('"').to_owned(),
            remaining: amount::count(parameter(["r", "a"])?)?,
            limit: None,
            reset: parameter(["t", "w"]).and_then(|reset| clock.reset(reset, Unit::Seconds)),
        })
    });
    // Draft 7: `limit=100, remaining=0, reset=7`.
    let member = |key: &str| value(members.iter().map(String::as_str), &[key]);
    let dictionary = member("remaining").and_then(amount::count).map(|remaining| Quota {
        name: String::new(),
        remaining,
        limit: member("limit").and_then(amount::count),
        reset: member("reset").and_then(|reset| clock.reset(reset, Unit::Seconds)),
    });
    policies.chain(dictionary).collect()
}

/// The value of the first `key=value` with one of these keys.
fn value<'a>(pairs: impl Iterator<Item = &'a str>, keys: &[&str]) -> Option<&'a str> {
    let mut pairs = pairs.filter_map(|pair| pair.split_once('='));
    let (_, value) = pairs.find(|(key, _)| keys.contains(&key.trim()))?;
    Some(value.split(';').next()?.trim().trim_matches('"'))
}
