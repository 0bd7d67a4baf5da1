//! Counts flagged responses, and says when there are too many.

mod event;
mod ledger;
#[cfg(feature = "redis")]
mod shared;
mod totals;
mod windows;

pub use event::{Interrupt, Lane};
pub use totals::{Snapshot, Tally};

use crate::util::{SettingError, lock};
use http::{StatusCode, Uri};
use ledger::{Ledger, Limits};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use windows::{MAX_RECENT, MAX_RECENT_PER_ORIGIN, MAX_WINDOW};

/// Counts flagged responses, overall, per origin and per lane. Clones share their counts.
///
/// ```
/// use tower_http_retry::block::{BlockLayer, Counters};
///
/// # async fn crawl(_: BlockLayer) {}
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), tower_http_retry::SettingError> {
/// let counters = Counters::builder().interrupt_per_origin(20)?.build();
/// tokio::select! {
///     () = crawl(BlockLayer::new().counters(counters.clone())) => {}
///     interrupt = counters.interrupted() => eprintln!("stopping: {interrupt}"),
/// }
/// println!("{} responses were flagged", counters.snapshot().overall().total());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Counters {
    ledger: Arc<Mutex<Ledger>>,
    #[cfg(feature = "redis")]
    sharing: Option<Arc<crate::store::Sharing>>,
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

    /// The counts as they stand.
    pub fn snapshot(&self) -> Snapshot {
        self.ledger().snapshot()
    }

    /// Waits until a threshold is reached, here or in a process that shares the store.
    ///
    /// The counters stop nothing themselves. An interrupt stands until it is
    /// [dismissed](Self::dismiss), and this returns the oldest that stands at once.
    pub async fn interrupted(&self) -> Interrupt {
        let mut standing = self.ledger().interrupts.subscribe();
        let standing = standing.wait_for(|standing| !standing.is_empty()).await;
        standing.expect("`self` holds the sender")[0].clone()
    }

    /// Ends an interrupt in this process, so that the next can be awaited. Another flagged
    /// response raises it again if the count is still at the threshold.
    pub fn dismiss(&self, interrupt: &Interrupt) {
        self.ledger().dismiss(interrupt);
    }

    /// How much longer the lane is suspended, if it is.
    pub fn suspension(&self, lane: &Lane) -> Option<Duration> {
        self.ledger().suspension(lane)
    }

    /// Counts a block page that was met outside a [`BlockLayer`](crate::BlockLayer), as in a
    /// browser. A `retry_after` above zero takes the place of the window for it.
    pub fn record_flagged(
        &self,
        uri: &Uri,
        lane: &Lane,
        status: StatusCode,
        retry_after: Option<Duration>,
    ) {
        self.ledger().record_flagged(uri, lane, status, retry_after);
        self.announce();
    }

    /// Clears the recent counts of the origin and the lane, and the overall one, for a page that
    /// was fetched outside a [`BlockLayer`](crate::BlockLayer).
    pub fn record_success(&self, uri: &Uri, lane: &Lane) {
        let has_cleared = self.ledger().record_success(uri, lane);
        if has_cleared {
            self.announce();
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        #[cfg(feature = "redis")]
        if let Some(sharing) = &self.sharing {
            sharing.start();
        }
        lock(&self.ledger)
    }

    fn announce(&self) {
        #[cfg(feature = "redis")]
        if let Some(sharing) = &self.sharing {
            sharing.wake();
        }
    }
}

impl fmt::Debug for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counters").finish_non_exhaustive()
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self::new()
    }
}

/// Builds [`Counters`]. Every threshold is off until it is set.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CountersBuilder {
    limits: Limits,
    #[cfg(feature = "redis")]
    store: Option<crate::store::RedisStore>,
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
            sharing: self.store.map(|store| Arc::new(shared::share(&ledger, &store))),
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
