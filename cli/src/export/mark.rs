//! The value from which the next incremental run asks.
//!
//! It errs on the early side, since a record that comes again is dropped, and one that is left out
//! is lost.

use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::Offset};
use std::io;
use std::time::Duration;

/// Numbers are held in billionths, as times are in nanoseconds.
const ONE: i128 = 1_000_000_000;

/// A value of the field that orders records by their change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    rank: i128,
    /// How much `rank` grows in a nanosecond, unless it is a mere counter.
    pace: Option<i128>,
}

impl Value {
    /// Reads the JSON of a number, or of a date or time.
    pub fn read(json: &str) -> Option<Self> {
        let text = text(json);
        if let Some(rank) = decimal(text.trim()) {
            // A Unix time in seconds, or in a thousandth of the unit before.
            let is_time = |pace: &i128| (ONE..10 * ONE).contains(&(rank / ONE / pace));
            return Some(Self { rank, pace: [1, 1000, 1_000_000, ONE].into_iter().find(is_time) });
        }
        let text = text.trim().trim_end_matches(" UTC");
        // Times without a zone are only compared with each other.
        let time = (text.parse::<Timestamp>().ok())
            .or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
            .or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok())?;
        Some(Self { rank: time.as_nanosecond(), pace: Some(1) })
    }
}

/// A string's content, or a number as it is written.
pub fn text(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn decimal(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_plain = fraction.bytes().all(|digit| digit.is_ascii_digit());
    whole.parse::<i128>().ok().filter(|_| is_plain)?;
    format!("{whole}{fraction:0<9.9}").parse().ok()
}

/// How a list was read.
pub struct Reading {
    pub took: Duration,
    /// How many records the first page had.
    pub first_page: u64,
    /// How many were read before the first pause, in which any of them may have changed.
    pub first_try: Option<u64>,
    /// Whether a record came again, perhaps changed, and was dropped.
    pub dropped_changes: bool,
}

/// Picks the mark among a run's values, which `values` reads anew at each call.
///
/// A record can change after its page was read, so the latest value proves nothing. The mark comes
/// before a value that was there when the run began, because a filter may leave out its own bound.
pub fn choose<I>(
    values: impl Fn() -> io::Result<I>,
    reading: &Reading,
) -> io::Result<Option<String>>
where
    I: Iterator<Item = io::Result<(Value, String)>>,
{
    let (mut count, mut ascends, mut latest, mut on_first_page) = (0, true, None, None);
    for value in values()?.take(reading.first_try.unwrap_or(u64::MAX) as usize) {
        let value = Some(value?.0);
        (count, ascends, latest) = (count + 1, ascends && value >= latest, latest.max(value));
        on_first_page = if count <= reading.first_page { latest } else { on_first_page };
    }
    let Some(latest) = latest else { return Ok(None) };
    let at_start = match latest.pace {
        Some(pace) => Some(latest.rank - pace * reading.took.as_nanos() as i128),
        // In this order a record that changes moves ahead of the reader.
        None => (ascends && !reading.dropped_changes).then_some(latest.rank),
    };
    let Some(at_start) = at_start.max(on_first_page.map(|it| it.rank)) else { return Ok(None) };

    let mut best: [Option<(i128, String)>; 2] = [None, None];
    for value in values()? {
        let (Value { rank, .. }, json) = value?;
        if rank <= at_start && best.iter().flatten().all(|(known, _)| *known != rank) {
            best[0] = best[0].take().max(Some((rank, json)));
            best.sort();
        }
    }
    Ok(best[0].take().map(|(_, json)| json))
}
