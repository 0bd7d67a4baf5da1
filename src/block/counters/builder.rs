//! The settings of counters.

use super::Counters;
use super::ledger::Ledger;
use super::limits::Limits;
use super::windows::{MAX_RECENT, MAX_RECENT_PER_ORIGIN, MAX_WINDOW};
use crate::block::Lane;
use crate::util::SettingError;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Builds [`Counters`]. Every threshold is off until it is set.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CountersBuilder {
    limits: Limits,
    #[cfg(feature = "redis")]
    store: Option<crate::store::RedisStore>,
}

impl Counters {
    /// Counters in memory, with a window of 300 s and no thresholds.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Sets a window, thresholds or a store.
    pub fn builder() -> CountersBuilder {
        CountersBuilder::default()
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}

impl CountersBuilder {
    /// How long a flagged response counts as recent; 300 s by default. A `Retry-After` on the
    /// response takes its place for that response.
    ///
    /// # Errors
    ///
    /// If it is zero or more than a day.
    pub fn window(mut self, window: Duration) -> Result<Self, SettingError> {
        if window.is_zero() || window > MAX_WINDOW {
            let problem = format!("{window:?} is not above zero and at most {MAX_WINDOW:?}");
            return Err(SettingError::new("window", problem));
        }
        self.limits.window = window;
        Ok(self)
    }

    /// Raises an [interrupt](Counters::interrupted) at `count` recent flagged responses in all.
    ///
    /// # Errors
    ///
    /// If `count` is not from 1 to 10,000.
    pub fn interrupt_overall(mut self, count: u32) -> Result<Self, SettingError> {
        self.limits.overall = Some(threshold(count, MAX_RECENT)?);
        Ok(self)
    }

    /// Raises an [interrupt](Counters::interrupted) at `count` recent flagged responses from one
    /// origin.
    ///
    /// # Errors
    ///
    /// If `count` is not from 1 to 1,000.
    pub fn interrupt_per_origin(mut self, count: u32) -> Result<Self, SettingError> {
        self.limits.per_origin = Some(threshold(count, MAX_RECENT_PER_ORIGIN)?);
        Ok(self)
    }

    /// Suspends `lane` alone at `count` recent flagged responses in it, until the window of the
    /// last of them ends.
    ///
    /// # Errors
    ///
    /// If `count` is not from 1 to 10,000.
    pub fn suspend_lane(mut self, lane: &Lane, count: u32) -> Result<Self, SettingError> {
        self.limits.lanes.insert(lane.0.clone(), threshold(count, MAX_RECENT)?);
        Ok(self)
    }

    /// Shares counts, interrupts and suspensions with all counters on the same Redis namespace.
    #[cfg(feature = "redis")]
    pub fn store(mut self, store: crate::store::RedisStore) -> Self {
        self.store = Some(store);
        self
    }

    /// The counters.
    pub fn build(self) -> Counters {
        let ledger = Arc::new(Mutex::new(Ledger::new(self.limits)));
        Counters {
            #[cfg(feature = "redis")]
            sharing: self.store.map(|store| Arc::new(super::shared::share(&ledger, &store))),
            ledger,
        }
    }
}

fn threshold(count: u32, maximum: u32) -> Result<u32, SettingError> {
    if (1..=maximum).contains(&count) {
        return Ok(count);
    }
    Err(SettingError::new("threshold", format!("{count} is not from 1 to {maximum}")))
}
