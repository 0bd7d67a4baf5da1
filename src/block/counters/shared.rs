//! Keeps a ledger in step with others, through a log of events in Redis.

use super::event::{Event, Interrupt, Micros, Outbox, Source, micros};
use super::ledger::Ledger;
use super::totals::{MAX_ROWS, Row, Totals};
use super::windows::MAX_WINDOW;
use crate::store::{RedisStore, Sharing, script};
use crate::util::lock;
use redis::{Script, ScriptInvocation};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(250);
/// The most rows and events in one call, so that no script holds Redis up.
const BATCH_SIZE: usize = 250;
const PAGE_SIZE: usize = 1_000;
/// Enough to send a full outbox and read a full log.
const MAX_CALLS_PER_ROUND: usize = 200;

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| script(include_str!("exchange.lua")));

/// The epoch, the last entry read, the log's length, all totals if they are needed, and each
/// entry's writer, age and text.
type Reply = (String, u64, u64, Vec<(Bytes, Bytes)>, Vec<(Bytes, Micros, Bytes)>);
/// What another program wrote may not be text. It is skipped, and the rest of the reply is used.
type Bytes = Vec<u8>;

struct Replica {
    writer: String,
    /// Tells one life of the data in Redis from the next.
    epoch: String,
    /// The last log entry that was applied.
    cursor: u64,
    batch_number: u64,
    /// Sent again unchanged until Redis confirms it.
    batch: Option<Batch>,
}

struct Batch {
    rows: Vec<(Row, u64)>,
    events: Vec<(Micros, Event)>,
}

pub(super) fn share(ledger: &Arc<Mutex<Ledger>>, store: &RedisStore) -> Sharing {
    lock(ledger).outbox = Some(Outbox::default());
    let writer = format!("{:016x}", crate::util::unique_bits() as u64);
    let replica = Replica { writer, epoch: String::new(), cursor: 0, batch_number: 0, batch: None };
    let state = Arc::new((Mutex::new(replica), ledger.clone()));
    Sharing::new(store, INTERVAL, move |store| {
        let state = state.clone();
        async move { round(&state.0, &state.1, &store).await }
    })
}

async fn round(replica: &Mutex<Replica>, ledger: &Mutex<Ledger>, store: &RedisStore) -> bool {
    let began = lock(ledger).now();
    for _ in 0..MAX_CALLS_PER_ROUND {
        let call = lock(replica).prepare(&mut lock(ledger), store);
        let Some(reply) = store.run(&call).await else { return false };
        let mut replica = lock(replica);
        let ledger = &mut *lock(ledger);
        if !replica.accept(ledger, reply) {
            continue;
        }
        for (source, at) in std::mem::take(&mut outbox(ledger).successes) {
            // What others flagged before a success can still be on its way.
            if at > began - micros(INTERVAL) {
                outbox(ledger).note_success(at, &source);
            }
            ledger.succeed(at, source);
        }
        if ledger.unsent.0.is_empty() && outbox(ledger).events.is_empty() {
            return true;
        }
    }
    false
}

impl Replica {
    fn prepare(&mut self, ledger: &mut Ledger, store: &RedisStore) -> ScriptInvocation<'static> {
        let batch = self.batch.get_or_insert_with(|| {
            self.batch_number += 1;
            let rows = ledger.unsent.0.iter().take(BATCH_SIZE);
            let rows = rows.map(|(row, count)| (row.clone(), *count)).collect();
            let events = &mut outbox(ledger).events;
            Batch { rows, events: events.drain(..events.len().min(BATCH_SIZE)).collect() }
        });
        let mut call = EXCHANGE.prepare_invoke();
        for name in ["meta", "totals", "log"] {
            call.key(store.key(&["block", name]));
        }
        call.key(store.key(&["block", "writer", &self.writer]));
        call.arg(&self.writer).arg(&self.epoch).arg(self.cursor).arg(self.batch_number);
        call.arg(MAX_ROWS).arg(PAGE_SIZE).arg(batch.rows.len());
        for (row, count) in &batch.rows {
            call.arg(write_row(row)).arg(count);
        }
        let now = ledger.now();
        for (at, event) in &batch.events {
            call.arg(now.saturating_sub(*at)).arg(write_event(event));
        }
        call
    }

    /// Says whether the whole log has been read.
    fn accept(&mut self, ledger: &mut Ledger, reply: Reply) -> bool {
        let (epoch, cursor, length, rows, entries) = reply;
        let batch = self.batch.take().expect("a reply follows a call");
        self.cursor = cursor;
        if epoch != self.epoch {
            // Redis has nothing from this process, and did not take the batch.
            self.epoch = epoch;
            (ledger.unsent, ledger.stored) = (ledger.own.clone(), Totals::default());
            batch.events.into_iter().rev().for_each(|sent| outbox(ledger).events.push_front(sent));
            return false;
        }
        for (row, sent) in batch.rows {
            if let Some(left) = ledger.unsent.0.remove(&row).filter(|count| *count > sent) {
                ledger.unsent.0.insert(row, left - sent);
            }
        }
        for (row, count) in rows.iter().filter_map(|(row, count)| read_total(row, count)) {
            raise_total(ledger, row, count);
        }
        let now = ledger.now();
        for (writer, age, text) in entries {
            match read_entry(&text) {
                Some(Entry::Total(row, count)) => raise_total(ledger, row, count),
                Some(Entry::Event(event)) if writer != self.writer.as_bytes() => {
                    ledger.apply(now.saturating_sub(age.max(0)), event);
                }
                _ => {}
            }
        }
        cursor >= length
    }
}

/// Totals only grow, so an old entry that is read after a new one does no harm. Redis bounds them.
fn raise_total(ledger: &mut Ledger, row: Row, count: u64) {
    let total = ledger.stored.0.entry(row).or_default();
    *total = count.max(*total);
}

fn outbox(ledger: &mut Ledger) -> &mut Outbox {
    ledger.outbox.get_or_insert_default()
}

/// A line of the log in Redis. A lane may hold spaces, so it comes last in every text.
enum Entry {
    Event(Event),
    /// The new total of a row.
    Total(Row, u64),
}

fn write_row((source, status): &Row) -> String {
    format!("{} {} {}", status.as_u16(), source.origin, source.lane)
}

/// A field of the totals, and its value.
fn read_total(row: &[u8], count: &[u8]) -> Option<(Row, u64)> {
    Some((read_row(str::from_utf8(row).ok()?)?, str::from_utf8(count).ok()?.parse().ok()?))
}

fn read_row(text: &str) -> Option<Row> {
    let (status, source) = text.split_once(' ')?;
    Some((read_source(source)?, status.parse().ok()?))
}

fn write_event(event: &Event) -> String {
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
fn read_entry(text: &[u8]) -> Option<Entry> {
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
