//! The flagged responses that are still recent.

use super::event::Micros;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub(super) const MAX_WINDOW: Duration = Duration::from_secs(86_400);
/// Recent counts stop growing at these.
pub(super) const MAX_RECENT: u32 = 10_000;
pub(super) const MAX_RECENT_PER_ORIGIN: u32 = 1_000;
/// The most origins with a recent count. The one whose window ends first makes room.
pub(super) const MAX_ORIGINS: usize = 4_096;

#[derive(Default)]
pub(super) struct Window {
    /// When each flag stops counting, soonest first, and when it happened.
    flags: BinaryHeap<Reverse<(Micros, Micros)>>,
    last_end: Micros,
}

impl Window {
    /// Adds a flag and returns the count.
    pub(super) fn add(&mut self, at: Micros, end: Micros, now: Micros, maximum: u32) -> u32 {
        self.flags.push(Reverse((end, at)));
        self.last_end = self.last_end.max(end);
        if self.flags.len() > maximum as usize {
            self.flags.pop();
        }
        self.count(now)
    }

    pub(super) fn count(&mut self, now: Micros) -> u32 {
        while self.flags.peek().is_some_and(|Reverse((end, _))| *end <= now) {
            self.flags.pop();
        }
        self.flags.len() as u32
    }

    /// Forgets the flags up to a success, and says whether there were any.
    pub(super) fn clear(&mut self, success: Micros) -> bool {
        let before = self.flags.len();
        self.flags.retain(|Reverse((_, at))| *at > success);
        self.flags.len() < before
    }
}

/// A window for each origin, or each lane.
#[derive(Default)]
pub(super) struct Windows {
    by_name: HashMap<Arc<str>, Window>,
    /// Each window's `last_end` and name, so that the first to end is found without a search.
    by_end: BTreeSet<(Micros, Arc<str>)>,
}

impl Windows {
    /// Adds a flag to one window and returns its count.
    pub(super) fn add(
        &mut self,
        name: &Arc<str>,
        at: Micros,
        end: Micros,
        now: Micros,
        maximum: u32,
    ) -> u32 {
        if self.by_name.len() >= MAX_ORIGINS
            && !self.by_name.contains_key(name)
            && let Some((_, first_to_end)) = self.by_end.pop_first()
        {
            self.by_name.remove(&first_to_end);
        }
        let window = self.by_name.entry(name.clone()).or_default();
        self.by_end.remove(&(window.last_end, name.clone()));
        let count = window.add(at, end, now, maximum);
        self.by_end.insert((window.last_end, name.clone()));
        count
    }

    pub(super) fn clear(&mut self, name: &Arc<str>, success: Micros) -> bool {
        let Some(window) = self.by_name.get_mut(name) else { return false };
        let has_cleared = window.clear(success);
        if window.flags.is_empty() {
            self.by_end.remove(&(window.last_end, name.clone()));
            self.by_name.remove(name);
        }
        has_cleared
    }

    pub(super) fn counts(&mut self, now: Micros) -> impl Iterator<Item = (&Arc<str>, u32)> {
        let counts = self.by_name.iter_mut().map(move |(name, window)| (name, window.count(now)));
        counts.filter(|(_, count)| *count > 0)
    }
}
