//! The limits that a response reports: in a family of headers, such as `X-RateLimit-Remaining` and
//! its siblings, or in the `RateLimit` field of the IETF drafts.
//!
//! A header's name is words joined by hyphens, in any order: one that marks it as being about a
//! limit, a role, perhaps a unit, and whatever else tells this quota from others. So
//! `x-ratelimit-remaining-tokens` and `x-rate-limit-time-reset-ms` are read by the same rules.

use super::value::{self, ServerClock, Unit, age, members, split};
use crate::util::known_header;
use http::{HeaderMap, HeaderName};
use smallvec::SmallVec;
use std::time::{Duration, SystemTime};

/// Anthropic sends the most, with 18. Each is compared with all others, so their number is bounded.
const MAX_HEADERS: usize = 64;
/// Values in one header of a family. Brave Search lists two windows.
const MAX_VALUES: usize = 8;

/// One of the limits that a server applies to its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quota<'a> {
    /// The header that has the remainder, or the policy's name.
    pub(crate) name: &'a str,
    /// Its place in a header that lists several windows.
    pub(crate) place: u8,
    pub(crate) remaining: u64,
    /// The size of the quota when it is full.
    pub(crate) limit: Option<u64>,
    pub(crate) reset: Option<Duration>,
}

pub(crate) type Quotas<'a> = SmallVec<[Quota<'a>; 4]>;

/// Every quota that the headers describe. Allocates nothing for those of any vendor that we know.
#[inline]
pub(crate) fn quotas(headers: &HeaderMap) -> Quotas<'_> {
    if has_quota_header(headers) { quotas_at(headers, None) } else { Quotas::new() }
}

pub(super) fn quotas_at(headers: &HeaderMap, now: Option<SystemTime>) -> Quotas<'_> {
    let (mut fields, mut quotas) = (Fields::new(), Quotas::new());
    let clock = ServerClock::new(headers, now);
    collect(headers, &mut fields);
    for field in &fields {
        if field.name == IETF {
            read_ietf(&field.values, &clock, &mut quotas);
        } else if field.role == Role::Remaining {
            read_family(field, &fields, &clock, &mut quotas);
        }
    }
    quotas
}

/// The earliest reset of a limit that is stated without what is left of it, as Contentful does.
pub(super) fn bare_reset(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let (mut fields, clock) = (Fields::new(), ServerClock::new(headers, Some(now)));
    collect(headers, &mut fields);
    if fields.iter().any(|field| field.role == Role::Remaining) {
        return None;
    }
    let resets = fields.iter().filter(|field| field.is_reset());
    resets.flat_map(|field| resets_of(field, &fields, &clock)).flatten().min()
}

#[inline]
pub(crate) fn has_quota_header(headers: &HeaderMap) -> bool {
    headers.keys().any(is_candidate)
}

/// Whether a header may describe a quota. This runs for each header of each response.
#[inline]
fn is_candidate(name: &HeaderName) -> bool {
    known_header::index(name).is_none() && is_marked(name.as_str())
}

/// Whether a name has `limit` or `quota` in it. `str::contains` is slow on short names.
#[inline]
fn is_marked(name: &str) -> bool {
    name.as_bytes().windows(5).any(|word| word == b"limit" || word == b"quota")
}

const IETF: &str = "ratelimit";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Limit,
    Remaining,
    /// A point in time or a span.
    Reset,
    /// Always a span, so it does not depend on anyone's clock.
    ResetAfter,
}

/// A header about a quota, with the values of all its lines.
struct Field<'a> {
    name: &'a str,
    role: Role,
    unit: Unit,
    /// The other words of the name, such as a vendor or `tokens`, in order of the alphabet.
    subject: SmallVec<[&'a str; 4]>,
    values: SmallVec<[&'a str; 4]>,
}

/// Large, so it is filled where it stands and never moved.
type Fields<'a> = SmallVec<[Field<'a>; 20]>;
/// What a header says of each window.
type Windows<T> = SmallVec<[Option<T>; 2]>;

/// Finds nothing in a response from a cache, whose quotas are stale.
fn collect<'a>(headers: &'a HeaderMap, fields: &mut Fields<'a>) {
    if !age(headers).is_zero() {
        return;
    }
    // The lines of one name come together.
    for (name, line) in headers.iter().filter(|(name, _)| is_candidate(name)) {
        if fields.last().is_none_or(|last| last.name != name.as_str()) {
            match Field::named(name.as_str()) {
                Some(field) if fields.len() < MAX_HEADERS => fields.push(field),
                _ => continue,
            }
        }
        if let Some(field) = fields.last_mut() {
            members(line).for_each(|value| field.values.push(value));
        }
    }
}

impl<'a> Field<'a> {
    #[inline]
    fn named(name: &'a str) -> Option<Self> {
        let (mut role, mut unit, mut subject) = (None, Unit::Seconds, SmallVec::new());
        let (mut is_marked, mut is_span, mut previous) = (false, false, "");
        for word in split(name, |byte| byte == b'-' || byte == b'_') {
            match word {
                "ratelimit" | "ratelimits" => is_marked = true,
                "limit" if previous == "rate" => is_marked = true,
                "limit" | "quota" if !is_marked => is_marked = true,
                "limit" | "quota" | "max" | "total" => role = role.or(Some(Role::Limit)),
                "remaining" | "remain" | "left" | "available" => role = Some(Role::Remaining),
                "reset" | "resets" | "retry" => role = Some(Role::Reset),
                "after" | "in" => is_span = true,
                "ms" | "millis" | "milliseconds" if role.is_some() => unit = Unit::Milliseconds,
                "s" | "sec" | "secs" | "seconds" if role.is_some() => {}
                "x" | "rate" | "time" | "timestamp" | "at" => {}
                other => subject.push(other),
            }
            previous = word;
        }
        let role = match role {
            Some(Role::Reset) if is_span => Role::ResetAfter,
            // As in `x-rate-limit` and `x-user-limit-24hour`, where the mark is the role too.
            role => role.unwrap_or(Role::Limit),
        };
        subject.sort_unstable();
        is_marked.then(|| Self { name, role, unit, subject, values: SmallVec::new() })
    }

    fn is_reset(&self) -> bool {
        matches!(self.role, Role::Reset | Role::ResetAfter)
    }

    fn windows<T>(&self, read: impl Fn(&str) -> Option<T>) -> Windows<T> {
        // `collect` reserves first, which takes longer than reading one value.
        let mut windows = Windows::new();
        self.values.iter().take(MAX_VALUES).for_each(|text| windows.push(read(text)));
        windows
    }

    fn counts(&self) -> Windows<u64> {
        // Early drafts add the window, as in `100;w=60`.
        self.windows(|text| value::count(split(text, |byte| byte == b';').next()?.trim_ascii()))
    }
}

/// Adds the quotas whose remainder stands in `field`.
fn read_family<'a>(
    field: &Field<'a>,
    all: &[Field<'a>],
    clock: &ServerClock<'_>,
    quotas: &mut Quotas<'a>,
) {
    let (remainders, resets) = (field.counts(), resets_of(field, all, clock));
    let limits = (all.iter().filter(|it| it.role == Role::Limit && it.subject == field.subject))
        .map(Field::counts)
        .filter(|limits| limits.iter().any(Option::is_some))
        .max()
        .unwrap_or_default();
    let mut add = |place: usize, remaining: Option<u64>, reset: Option<Duration>| {
        let limit = limits.get(place).copied().flatten();
        // A limit of zero is how a plan without that limit is written.
        if let Some(remaining) = remaining.filter(|_| limit != Some(0)) {
            quotas.push(Quota { name: field.name, place: place as u8, remaining, limit, reset });
        }
    };
    if remainders.len() == resets.len() {
        // Parallel lists: each place is a window of its own.
        (0..resets.len()).for_each(|place| add(place, remainders[place], resets[place]));
    } else {
        add(0, remainders.iter().flatten().min().copied(), resets.iter().flatten().max().copied());
    }
}

/// The values of the reset header whose subject is closest to this one, and adds nothing to it.
/// Among equally close ones the latest wins.
fn resets_of(field: &Field<'_>, all: &[Field<'_>], clock: &ServerClock<'_>) -> Windows<Duration> {
    let candidates = (all.iter().filter(|it| it.is_reset()))
        .filter(|reset| reset.subject.iter().all(|word| field.subject.contains(word)))
        .filter_map(|reset| {
            let waits = reset.windows(|text| clock.reset(text, reset.unit));
            let latest = waits.iter().flatten().max().copied()?;
            Some(((reset.subject.len(), reset.role == Role::ResetAfter), latest, waits))
        });
    candidates.max().map(|(.., waits)| waits).unwrap_or_default()
}

/// `RateLimit` is a structured field. Those forbid capitals and most spaces, and servers write both.
fn read_ietf<'a>(members: &[&'a str], clock: &ServerClock<'_>, quotas: &mut Quotas<'a>) {
    let reset = |text| clock.reset(text, Unit::Seconds);
    // Draft 8 onward: `"burst";r=0;t=8`. Draft 12 calls the two `a` and `w`.
    quotas.extend(members.iter().filter_map(|policy| {
        let (name, parameters) = policy.split_once(';')?;
        let parameter = |keys: [&str; 2]| value_of(parameters.split(';'), &keys);
        Some(Quota {
            name: name.trim_ascii().trim_matches('"'),
            place: 0,
            remaining: value::count(parameter(["r", "a"])?)?,
            limit: None,
            reset: parameter(["t", "w"]).and_then(reset),
        })
    }));
    // Draft 7: `limit=100, remaining=0, reset=7`.
    let member = |key: &str| value_of(members.iter().copied(), &[key]);
    quotas.extend(member("remaining").and_then(value::count).map(|remaining| Quota {
        name: "",
        place: 0,
        remaining,
        limit: member("limit").and_then(value::count),
        reset: member("reset").and_then(reset),
    }));
}

/// The value of the first `key=value` with one of these keys.
fn value_of<'a>(pairs: impl Iterator<Item = &'a str>, keys: &[&str]) -> Option<&'a str> {
    let is_wanted = |key: &str| keys.iter().any(|it| it.eq_ignore_ascii_case(key.trim_ascii()));
    let (_, value) =
        pairs.filter_map(|pair| pair.split_once('=')).find(|(key, _)| is_wanted(key))?;
    Some(value.split(';').next()?.trim_ascii().trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::{is_marked, known_header};

    #[test]
    fn no_name_that_is_skipped_as_known_has_a_mark() {
        let names = Vec::from_iter((0..=u8::MAX).map_while(known_header::name));
        assert!(names.contains(&&http::header::DATE));
        assert_eq!(names.iter().find(|name| is_marked(name.as_str())), None);
    }
}
