//! The grammar of a quota header's name.
//!
//! A name is words joined by hyphens, in any order: one that marks it as being about a limit, a
//! role, perhaps a unit, and whatever else tells this quota from others. So
//! `x-ratelimit-remaining-tokens` and `x-rate-limit-time-reset-ms` are read by the same rules.

use super::amount::Unit;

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

/// Each name of a quota header has one of these in it. The search relies on their five letters.
const MARKS: [&str; 2] = ["limit", "quota"];

/// For each byte, one bit for each pair of neighbouring letters in `MARKS` that it begins, and
/// likewise for those that it ends.
static PAIRS: ([u8; 256], [u8; 256]) = {
    let (mut begins, mut ends, mut pair) = ([0; 256], [0; 256], 0);
    while pair < 8 {
        let mark = MARKS[pair / 4].as_bytes();
        begins[mark[pair % 4] as usize] |= 1 << pair;
        ends[mark[pair % 4 + 1] as usize] |= 1 << pair;
        pair += 1;
    }
    (begins, ends)
};

/// Whether a header may describe a quota. This runs for each header of each response.
#[inline]
pub(super) fn is_candidate(name: &str) -> bool {
    // `contains` is slow on short names. Wherever a word of five letters lies, it covers the last
    // two bytes of some chunk of four.
    let is_pair = |&[_, _, a, b]: &[u8; 4]| PAIRS.0[usize::from(a)] & PAIRS.1[usize::from(b)] != 0;
    name.as_bytes().as_chunks().0.iter().any(is_pair) && is_marked(name)
}

#[inline(never)]
fn is_marked(name: &str) -> bool {
    MARKS.iter().any(|mark| name.contains(mark))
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
    use super::is_candidate;

    #[test]
    fn a_mark_is_found_at_any_offset() {
        for (before, after) in (0..9).flat_map(|before| (0..5).map(move |after| (before, after))) {
            let name = |word| format!("{}{word}{}", "x".repeat(before), "x".repeat(after));
            assert!(is_candidate(&name("limit")) && is_candidate(&name("quota")));
            assert!(!is_candidate(&name("limbo")));
        }
    }
}
