//! Totals by origin, lane and status, in bounded memory, and how a user reads them.

use super::event::{Lane, Source};
use crate::util::origin::origin;
use http::{StatusCode, Uri};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Stands for the origins and lanes beyond the limits.
pub(super) const OTHER: &str = "other";
/// Beyond this many combinations of origin, lane and status, new ones have the origin [`OTHER`].
pub(super) const MAX_ROWS: usize = 20_000;

pub(super) type Row = (Source, StatusCode);

#[derive(Clone, Default)]
pub(super) struct Totals(pub(super) HashMap<Row, u64>);

impl Totals {
    pub(super) fn entry(&mut self, mut row: Row) -> &mut u64 {
        if self.0.len() >= MAX_ROWS && !self.0.contains_key(&row) {
            row.0.origin = Arc::from(OTHER);
        }
        self.0.entry(row).or_default()
    }
}

/// The counts of flagged responses at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub(super) overall: Tally,
    pub(super) origins: BTreeMap<Arc<str>, Tally>,
}

/// The flagged responses of one origin, or of all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    counts: BTreeMap<(StatusCode, Arc<str>), u64>,
    pub(super) recent: u32,
}

impl Snapshot {
    /// All origins together.
    pub fn overall(&self) -> &Tally {
        &self.overall
    }

    /// The origin of this URL, if any of its responses was flagged.
    pub fn origin(&self, uri: &Uri) -> Option<&Tally> {
        self.origins.get(origin(uri).as_str())
    }

    /// Each origin with a flagged response, by name, such as `https://example.com`. Totals beyond
    /// 20,000 combinations of origin, lane and status stand under `other`.
    pub fn origins(&self) -> impl Iterator<Item = (&str, &Tally)> {
        self.origins.iter().map(|(name, tally)| (&**name, tally))
    }

    pub(super) fn add(&mut self, (source, status): &Row, count: u64) {
        for tally in [&mut self.overall, self.origins.entry(source.origin.clone()).or_default()] {
            let total = tally.counts.entry((*status, source.lane.clone())).or_default();
            *total = total.saturating_add(count);
        }
    }
}

impl Tally {
    /// How many are within their window and came after the last success.
    pub fn recent(&self) -> u32 {
        self.recent
    }

    /// How many there have been.
    pub fn total(&self) -> u64 {
        self.sum(|_, _| true)
    }

    /// How many had this status.
    pub fn with_status(&self, status: StatusCode) -> u64 {
        self.sum(|own, _| own == status)
    }

    /// How many came in this lane.
    pub fn in_lane(&self, lane: &Lane) -> u64 {
        self.sum(|_, own| own == lane.name())
    }

    /// The total for each status and lane, in that order. Lanes beyond the first 64 stand under
    /// `other`.
    pub fn totals(&self) -> impl Iterator<Item = (StatusCode, &str, u64)> {
        self.counts.iter().map(|((status, lane), count)| (*status, &**lane, *count))
    }

    fn sum(&self, is_wanted: impl Fn(StatusCode, &str) -> bool) -> u64 {
        let wanted = self.totals().filter(|(status, lane, _)| is_wanted(*status, lane));
        wanted.fold(0, |sum, (_, _, count)| sum.saturating_add(count))
    }
}
