//! The grammar of a quota header's name.
//!
//! A name is words joined by hyphens, in any order: one that marks it as being about a limit, a
//! role, perhaps a unit, and whatever else tells this quota from others. So
//! `x-ratelimit-remaining-tokens` and `x-rate-limit-time-reset-ms` are read by the same rules.

use super::amount::Unit;
use crate::util::known_header;
use http::HeaderName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Limit,
    Remaining,
    /// A point in time or a span.
    Reset,
    /// Always a span, so it does not depend on anyone's clock.
    ResetAfter,
}

pub(super) struct QuotaName<'a> {
    pub(super) role: Role,
    pub(super) unit: Unit,
    /// The other words, such as a vendor's name or `tokens`.
    pub(super) subject: Vec<&'a str>,
}

/// Whether a header may describe a quota: its name is a custom one with `limit` or `quota` in it.
/// This runs for each header of each response.
#[inline]
pub(super) fn is_candidate(name: &HeaderName) -> bool {
    known_header::index(name).is_none() && is_marked(name.as_str())
}

#[inline]
fn is_marked(name: &str) -> bool {
    // `contains` is slow on short names. Wherever a word of five letters lies, it covers the last
    // two bytes of some chunk of four.
    let may_be_in_mark = |&[_, _, a, b]: &[u8; 4]| {
        matches!(&[a, b], b"li" | b"im" | b"mi" | b"it" | b"qu" | b"uo" | b"ot" | b"ta")
    };
    name.as_bytes().as_chunks().0.iter().any(may_be_in_mark)
        && (name.contains("limit") || name.contains("quota"))
}

impl<'a> QuotaName<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let (mut role, mut unit, mut subject) = (None, Unit::Seconds, Vec::new());
        let (mut is_marked, mut is_span, mut previous) = (false, false, "");
        for word in name.split(['-', '_']) {
            match word {
                "ratelimit" | "ratelimits" => is_marked = true,
                "limit" if previous == "rate" => is_marked = true,
                "limit" | "quota" if !is_marked => is_marked = true,
                "limit" | "quota" | "max" | "total" => role = role.or(Some(Role::Limit)),
                "remaining" | "remain" | "left" | "available" => role = Some(Role::Remaining),
                "reset" | "resets" => role = Some(Role::Reset),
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
        is_marked.then_some(Self { role, unit, subject })
    }
}

#[cfg(test)]
mod tests {
    use super::{is_marked, known_header};

    #[test]
    fn a_mark_is_found_at_any_offset() {
        for (before, after) in (0..9).flat_map(|before| (0..5).map(move |after| (before, after))) {
            let name = |word| format!("{}{word}{}", "x".repeat(before), "x".repeat(after));
            assert!(is_marked(&name("limit")) && is_marked(&name("quota")));
            assert!(!is_marked(&name("limbo")));
        }
    }

    #[test]
    fn no_name_that_is_skipped_as_known_has_a_mark() {
        let names = Vec::from_iter((0..=u8::MAX).map_while(known_header::name));
        assert!(names.contains(&&http::header::DATE));
        assert_eq!(names.iter().find(|name| is_marked(name.as_str())), None);
    }
}
