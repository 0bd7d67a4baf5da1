//! Events and rows as text in Redis. A lane may hold spaces, so it comes last.

use crate::block::counters::Interrupt;
use crate::block::counters::event::{Event, Source, micros};
use crate::block::counters::totals::Row;
use crate::block::counters::windows::MAX_WINDOW;

pub(super) enum Entry {
    Event(Event),
    /// The new total of a row.
    Total(Row, u64),
}

pub(super) fn write_row((source, status): &Row) -> String {
    format!("{} {} {}", status.as_u16(), source.origin, source.lane)
}

/// A field of the totals, and its value.
pub(super) fn read_total(row: &[u8], count: &[u8]) -> Option<(Row, u64)> {
    Some((read_row(str::from_utf8(row).ok()?)?, str::from_utf8(count).ok()?.parse().ok()?))
}

fn read_row(text: &str) -> Option<Row> {
    let (status, source) = text.split_once(' ')?;
    Some((read_source(source)?, status.parse().ok()?))
}

pub(super) fn write_event(event: &Event) -> String {
    match event {
        Event::Flag { source, window } => {
            format!("flag {window} {} {}", source.origin, source.lane)
        }
        Event::Clear(source) => format!("clear 0 {} {}", source.origin, source.lane),
        Event::Suspend { lane, window } => format!("suspend {window} {lane}"),
        Event::Interrupt(interrupt) => {
            format!("interrupt {} {}", interrupt.count, interrupt.origin().unwrap_or("*"))
        }
    }
}

/// `None` for an entry that this version does not know.
pub(super) fn read_entry(text: &[u8]) -> Option<Entry> {
    let (kind, rest) = str::from_utf8(text).ok()?.split_once(' ')?;
    let (number, rest) = rest.split_once(' ')?;
    let window = || Some(number.parse::<i64>().ok()?.clamp(0, micros(MAX_WINDOW)));
    Some(Entry::Event(match kind {
        "total" => return Some(Entry::Total(read_row(rest)?, number.parse().ok()?)),
        "flag" => Event::Flag { source: read_source(rest)?, window: window()? },
        "clear" => Event::Clear(read_source(rest)?),
        "suspend" => Event::Suspend { lane: rest.into(), window: window()? },
        "interrupt" => Event::Interrupt(Interrupt {
            origin: (rest != "*").then(|| rest.into()),
            count: number.parse().ok()?,
        }),
        _ => return None,
    }))
}

fn read_source(text: &str) -> Option<Source> {
    let (origin, lane) = text.split_once(' ')?;
    Some(Source { origin: origin.into(), lane: lane.into() })
}
