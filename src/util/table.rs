//! A bounded table of per-origin state.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;
use tokio::time::Instant;

/// The order in which entries are evicted, by what is lost with them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EvictionPriority {
    Idle,
    /// Something learned, which can be learned again.
    Learned,
    /// A promise: the entry stays.
    Pinned,
}

pub(crate) struct Table<T> {
    pub(crate) entries: HashMap<Box<str>, T>,
    /// Where a caller spells the key to look up, so that a hit allocates nothing.
    pub(crate) key: String,
    /// Set when a sweep freed little, so that a table of pinned entries is not swept per request.
    next_sweep: Option<Instant>,
}

impl<T> Table<T> {
    pub(crate) fn new() -> Self {
        Self { entries: HashMap::new(), key: String::new(), next_sweep: None }
    }

    pub(crate) fn get(&mut self) -> Option<&mut T> {
        self.entries.get_mut(self.key.as_str())
    }

    pub(crate) fn remove(&mut self) {
        self.entries.remove(self.key.as_str());
    }

    /// Adds an entry under `self.key`, unless the table is full of pinned ones.
    pub(crate) fn insert(
        &mut self,
        value: T,
        capacity: usize,
        now: Instant,
        priority: impl Fn(&T) -> EvictionPriority,
    ) -> Option<&mut T> {
        if self.entries.len() >= capacity && self.next_sweep.is_none_or(|due| now >= due) {
            // Freeing an eighth at a time keeps the cost of a sweep constant per insertion.
            let target = capacity - capacity.div_ceil(8);
            for cheapest in [EvictionPriority::Idle, EvictionPriority::Learned] {
                let mut excess = self.entries.len().saturating_sub(target);
                self.entries.retain(|_, entry| {
                    let is_evicted = excess > 0 && priority(entry) <= cheapest;
                    excess -= usize::from(is_evicted);
                    !is_evicted
                });
            }
            self.next_sweep =
                (self.entries.len() > target).then(|| now + Duration::from_millis(100));
        }
        (self.entries.len() < capacity)
            .then(|| self.entries.entry(self.key.as_str().into()).or_insert(value))
    }
}

/// Keys may be API tokens, so none is shown.
impl<T> fmt::Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("entries", &self.entries.len()).finish_non_exhaustive()
    }
}
