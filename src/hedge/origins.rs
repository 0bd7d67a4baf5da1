//! What the layer knows of each origin: its latencies, its budget and any wait that it named.

use super::latencies::Latencies;
use crate::attempt::Outcome;
use crate::util::key::Channel;
use crate::util::table::{EvictionPriority, Table};
use crate::util::{clock, lock};
use http::Uri;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;

/// Each takes up to 4 KiB.
const MAX_ORIGINS: usize = 1000;
/// The hedges that an origin can save up in quiet times.
const MAX_SAVED: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    /// `None` to learn it.
    pub(super) delay: Option<Duration>,
    /// Hedges for each request.
    pub(super) budget: f64,
}

#[derive(Debug)]
pub(super) struct Origins {
    pub(super) settings: Settings,
    table: Mutex<Table<Origin>>,
}

#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub(super) settings: Settings,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug)]
struct Record {
    latencies: Latencies,
    saved: f64,
    held_until: Option<Instant>,
}

impl Origins {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings, table: Mutex::new(Table::new()) })
    }

    /// `None` if the table is full of origins that are on hold.
    pub(super) fn of(&self, uri: &Uri, channel: Channel) -> Option<Origin> {
        let mut table = lock(&self.table);
        channel.write_key(&mut table.key, uri.scheme(), uri.authority());
        if let Some(origin) = table.get() {
            return Some(origin.clone());
        }
        // One hedge to begin with, or a fixed delay would do nothing for the first twenty requests.
        let record = Record { latencies: Latencies::default(), saved: 1.0, held_until: None };
        let origin = Origin { settings: self.settings, record: Arc::new(Mutex::new(record)) };
        let priority = |origin: &Origin| match lock(&origin.record) {
            record if record.is_held() => EvictionPriority::Pinned,
            record if record.latencies.percentile().is_some() => EvictionPriority::Learned,
            _ => EvictionPriority::Idle,
        };
        table.insert(origin, MAX_ORIGINS, Instant::now(), priority).cloned()
    }
}

impl Record {
    fn is_held(&self) -> bool {
        self.held_until.is_some_and(|until| Instant::now() < until)
    }
}

impl Origin {
    /// Counts a request towards the budget, and says when it is late, if that is known.
    pub(super) fn begin(&self) -> Option<Duration> {
        let mut record = lock(&self.record);
        record.saved = (record.saved + self.settings.budget).min(MAX_SAVED);
        self.settings.delay.or(record.latencies.percentile())
    }

    pub(super) fn withdraw(&self) -> bool {
        let mut record = lock(&self.record);
        let is_allowed = record.saved >= 1.0 && !record.is_held();
        record.saved -= f64::from(is_allowed);
        is_allowed
    }

    /// For a hedge that was not sent after all.
    pub(super) fn refund(&self) {
        lock(&self.record).saved += 1.0;
    }

    pub(super) fn note_wait(&self, outcome: &Outcome) {
        if let Some(wait) = outcome.retry_after {
            let until = &mut lock(&self.record).held_until;
            *until = (*until).max(Some(clock::after(Instant::now(), wait)));
        }
    }

    /// The learned delay spends half of the budget, which leaves the rest for a bad spell.
    pub(super) fn note_latency(&self, latency: Duration) {
        if self.settings.delay.is_none() {
            lock(&self.record).latencies.record(latency, self.settings.budget / 2.0);
        }
    }
}
