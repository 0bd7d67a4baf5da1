//! Dates, in the three HTTP forms and the ways that servers bend them.

use super::values::is_weekday;
use jiff::{Timestamp, fmt::rfc2822};
use std::time::Duration;

/// Averaged over leap years.
const SECONDS_PER_YEAR: u64 = 31_556_952;

/// The Unix time of a date in lower case. Any date before 1970 gives zero. A year of two digits
/// is taken to be near the Unix time `now`.
pub(crate) fn unix_time(text: &str, now: Duration) -> Option<Duration> {
    // The last day of 9999, a common way to say "never", is just beyond jiff's range.
    parse(text, now).or_else(|| parse(&text.replacen("9999", "9998", 1), now))
}

fn parse(text: &str, now: Duration) -> Option<Duration> {
    let timestamp: Timestamp = text
        .parse()
        .ok()
        .or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(as_rfc2822(text, now)?).ok())?;
    Some(timestamp.as_duration().try_into().unwrap_or_default())
}

/// Rewrites RFC 850, asctime and JavaScript dates, so that one lenient parser reads them all.
fn as_rfc2822(text: &str, now: Duration) -> Option<String> {
    let mut words = text.split_ascii_whitespace().skip_while(|word| is_weekday(word));
    let first = words.next()?.split('-');
    let fields: Vec<&str> = first.chain(words).take(6).collect();
    let is_time = |field: &str| field.contains(':');
    let (day, month, year, time, zone) = match *fields {
        [month, day, time, year] if is_time(time) => (day, month, year, time, "gmt"),
        [month, day, time, zone, year] if is_time(time) && year.parse::<u16>().is_ok() => {
            (day, month, year, time, zone)
        }
        [month, day, time, year, zone] if is_time(time) => (day, month, year, time, zone),
        [month, day, year, time, zone, ..] if month.starts_with(char::is_alphabetic) => {
            (day, month, year, time, zone)
        }
        // HTTP dates are always in GMT, so a missing zone is no ambiguity.
        [day, month, year, time] => (day, month, year, time, "gmt"),
        [day, month, year, time, zone] | [day, month, year, time, zone, _] => {
            (day, month, year, time, zone)
        }
        _ => return None,
    };
    let offset = zone.strip_prefix("gmt").or(zone.strip_prefix("utc")).unwrap_or(zone);
    let zone = if offset.is_empty() { "gmt".into() } else { offset.replace(':', "") };
    let year =
        if year.len() == 2 { full_year(year.parse().ok()?, now).to_string() } else { year.into() };
    Some(format!("{day} {} {year} {time} {zone}", month.get(..3)?))
}

/// RFC 9110, 5.6.7: the latest year with these last digits that is at most 50 years ahead.
fn full_year(last_digits: u64, now: Duration) -> u64 {
    let latest = 1970 + now.as_secs() / SECONDS_PER_YEAR + 50;
    latest - (latest - last_digits) % 100
}
