//! Numbers, durations and dates, in the ways that servers write them. Nothing here allocates for
//! a well-formed value, since a quota is read on every response.

use http::header::{AGE, AsHeaderName, DATE};
use http::{HeaderMap, HeaderValue};
use jiff::{Span, SpanRelativeTo, Timestamp, fmt::rfc2822};
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

/// September 2001 as a Unix time, and 31 years as a wait.
const FIRST_UNIX_SECONDS: u64 = 1_000_000_000;
/// Averaged over leap years.
const YEAR: Duration = Duration::from_secs(31_556_952);

/// A short text that is rewritten for jiff.
type Scratch = SmallVec<[u8; 64]>;

/// Every value under a name, whether repeated or joined by a proxy.
pub(super) fn values(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().flat_map(members)
}

/// The values in one line, without their quotes.
///
/// The comma also parts a date from its weekday, which is redundant and often wrong, and left out.
pub(super) fn members(line: &HeaderValue) -> impl Iterator<Item = &str> {
    let members = line.to_str().into_iter().flat_map(|line| split(line, |byte| byte == b','));
    members.map(|text| text.trim_ascii().trim_matches('"')).filter(|text| !is_weekday(text))
}

/// Splits at ASCII bytes. `str::split` takes longer to start than this takes for a short text.
#[inline]
pub(super) fn split(text: &str, is_gap: impl Fn(u8) -> bool) -> impl Iterator<Item = &str> {
    let mut left = Some(text);
    std::iter::from_fn(move || {
        let text = left?;
        let end = text.bytes().position(&is_gap).unwrap_or(text.len());
        left = text.get(end + 1..);
        Some(&text[..end])
    })
}

fn is_weekday(word: &str) -> bool {
    let start = word.as_bytes().first_chunk().map(|start| start.map(|it| it.to_ascii_lowercase()));
    matches!(start.as_ref(), Some(b"mon" | b"tue" | b"wed" | b"thu" | b"fri" | b"sat" | b"sun"))
        && word.trim_end_matches([',', '.']).bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// What a number without a unit counts.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    Milliseconds,
}

/// A bare number of `unit`s, or a duration that names its own units.
pub(super) fn duration(text: &str, unit: Unit) -> Option<Duration> {
    number(text, unit).or_else(|| with_units(text))
}

/// A non-negative decimal number of `unit`s, saturating. A float could round it down.
fn number(text: &str, unit: Unit) -> Option<Duration> {
    let text = text.strip_prefix('+').unwrap_or(text).as_bytes();
    let (whole, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(b".")? };
    if whole.len() + fraction.len() == 0 || !fraction.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let value = |digits: &[u8]| {
        let append = |sum: u64, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        digits.iter().try_fold(0, append)
    };
    let Some(whole) = value(whole) else { return Some(Duration::MAX) };
    let (whole, places) = match unit {
        Unit::Seconds => (Duration::from_secs(whole), 9),
        Unit::Milliseconds => (Duration::from_millis(whole), 6),
    };
    if fraction.is_empty() {
        return Some(whole);
    }
    let (kept, cut) = fraction.split_at(fraction.len().min(places));
    let nanos = value(kept)? * 10u64.pow((places - kept.len()) as u32);
    let rounding = u64::from(cut.iter().any(|digit| *digit != b'0'));
    Some(whole.saturating_add(Duration::from_nanos(nanos + rounding)))
}

/// What is left of a quota. A fraction is no whole request, and an overdraft is nothing left.
pub(super) fn count(text: &str) -> Option<u64> {
    match text.strip_prefix('-') {
        // APIs write -1 for "not limited".
        Some("1") => None,
        Some(overdraft) => number(overdraft, Unit::Seconds).map(|_| 0),
        None => number(text, Unit::Seconds).map(|count| count.as_secs()),
    }
}

/// A duration such as `45s`, `1m30s` or `2 minutes`.
pub(super) fn with_units(text: &str) -> Option<Duration> {
    span(text).or_else(|| {
        // Well formed but for a number that is out of range: that is a very long wait.
        let units = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_huge = text.len() - units.len() > 5;
        (is_huge && span(&format!("1{units}")).is_some()).then_some(Duration::MAX)
    })
}

fn span(text: &str) -> Option<Duration> {
    let lower: Scratch = text.bytes().map(|byte| byte.to_ascii_lowercase()).collect();
    let span: Span = str::from_utf8(&lower).ok()?.parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// The Unix time of a date. Any date before 1970 gives zero. A year of two digits is taken to be
/// near the Unix time `now`.
pub(crate) fn unix_time(text: &str, now: Duration) -> Option<Duration> {
    date(text, &|| now)
}

fn date(text: &str, now: &dyn Fn() -> Duration) -> Option<Duration> {
    // Spares a duration such as `6m0s` the making of jiff's errors.
    if !text.bytes().any(|byte| matches!(byte, b' ' | b'\t' | b't' | b'T')) {
        return None;
    }
    let parse = |text: &str| {
        let parser = rfc2822::DateTimeParser::new();
        let http = as_rfc2822(text, now).and_then(|text| parser.parse_timestamp(&*text).ok());
        http.or_else(|| text.parse::<Timestamp>().ok())
    };
    // The last day of 9999, a common way to say "never", is just beyond jiff's range.
    let timestamp = parse(text).or_else(|| parse(&text.replacen("9999", "9998", 1)))?;
    Some(timestamp.as_duration().try_into().unwrap_or_default())
}

/// Rewrites RFC 850, asctime and JavaScript dates, so that one lenient parser reads them all.
fn as_rfc2822(text: &str, now: &dyn Fn() -> Duration) -> Option<Scratch> {
    let mut words = text.split_ascii_whitespace().skip_while(|word| is_weekday(word));
    let first = split(words.next()?, |byte| byte == b'-');
    let fields: SmallVec<[&str; 6]> = first.chain(words).take(6).collect();
    let is_time = |field: &str| field.bytes().any(|byte| byte == b':');
    let (day, month, year, time, zone) = match *fields {
        [month, day, time, year] if is_time(time) => (day, month, year, time, ""),
        [month, day, time, zone, year] if is_time(time) && year.parse::<u16>().is_ok() => {
            (day, month, year, time, zone)
        }
        [month, day, time, year, zone] if is_time(time) => (day, month, year, time, zone),
        [month, day, year, time, zone, ..] if month.starts_with(char::is_alphabetic) => {
            (day, month, year, time, zone)
        }
        // HTTP dates are always in GMT, so a missing zone is no ambiguity.
        [day, month, year, time] => (day, month, year, time, ""),
        [day, month, year, time, zone, ..] => (day, month, year, time, zone),
        _ => return None,
    };
    // RFC 9110, 5.6.7: the latest year with these last digits that is at most 50 years ahead.
    let full_year = year.parse::<u64>().ok().filter(|_| year.len() == 2).map(|last_digits| {
        let latest = 1970 + now().as_secs() / YEAR.as_secs() + 50;
        (latest - (latest - last_digits) % 100).to_string()
    });
    let is_utc = |it: &&str| it.eq_ignore_ascii_case("gmt") || it.eq_ignore_ascii_case("utc");
    let offset = &zone[zone.get(..3).filter(is_utc).map_or(0, str::len)..];
    let mut text = Scratch::new();
    for field in [day, month.get(..3)?, full_year.as_deref().unwrap_or(year), time] {
        text.extend(field.bytes().chain([b' ']));
    }
    text.extend(if offset.is_empty() { "+0000" } else { offset }.bytes().filter(|it| *it != b':'));
    Some(text)
}

/// Turns a value that may be a span or a point in time into a wait.
pub(super) struct ServerClock<'a> {
    headers: &'a HeaderMap,
    /// `None` stands for the wall clock, which few responses need.
    now: Option<SystemTime>,
    sent_at: OnceCell<Duration>,
}

impl<'a> ServerClock<'a> {
    pub(super) fn new(headers: &'a HeaderMap, now: Option<SystemTime>) -> Self {
        Self { headers, now, sent_at: OnceCell::new() }
    }

    /// `Retry-After` is defined as seconds, so a number is a Unix time only if it is a likely one.
    pub(super) fn retry_after(&self, text: &str) -> Option<Duration> {
        self.wait(text, Unit::Seconds, |time| time >= self.sent_at().saturating_sub(YEAR))
    }

    /// The reset of a quota is a Unix time as often as not.
    pub(super) fn reset(&self, text: &str, unit: Unit) -> Option<Duration> {
        self.wait(text, unit, |_| true)
    }

    fn wait(
        &self,
        text: &str,
        unit: Unit,
        is_likely: impl Fn(Duration) -> bool,
    ) -> Option<Duration> {
        let until = |unix_time: Duration| unix_time.saturating_sub(self.sent_at());
        match number(text, unit) {
            Some(number) => {
                Some(as_unix_time(number).filter(|time| is_likely(*time)).map_or(number, until))
            }
            None => date(text, &|| self.sent_at()).map(until).or_else(|| with_units(text)),
        }
    }

    /// The Unix time at which the server sent the response, by its own clock if it told us.
    fn sent_at(&self) -> Duration {
        let now = || {
            let now = self.now.unwrap_or_else(SystemTime::now);
            now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
        };
        *self.sent_at.get_or_init(|| {
            let date = values(self.headers, DATE).filter_map(|text| date(text, &now)).min();
            match (date, age(self.headers)) {
                (None, _) => now(),
                (Some(date), Duration::ZERO) => date,
                // A cache keeps the first `Date`. Some renew it and send `Age` too, hence the bound.
                (Some(date), age) => date.saturating_add(age).min(now().max(date)),
            }
        })
    }
}

/// How long a cache has kept the response.
pub(super) fn age(headers: &HeaderMap) -> Duration {
    values(headers, AGE).filter_map(|text| number(text, Unit::Seconds)).min().unwrap_or_default()
}

/// A Unix time in nanoseconds, microseconds, milliseconds or seconds, by its number of digits.
fn as_unix_time(number: Duration) -> Option<Duration> {
    let fits = |per_second: &u32| number.as_secs() >= FIRST_UNIX_SECONDS * u64::from(*per_second);
    let per_second = [1_000_000_000, 1_000_000, 1000, 1].into_iter().find(fits)?;
    (number != Duration::MAX).then(|| number / per_second)
}
