//! The counters as a user holds them.

use super::ledger::Ledger;
use super::{Interrupt, Snapshot};
use crate::block::Lane;
use crate::util::lock;
use http::{StatusCode, Uri};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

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
    pub(super) ledger: Arc<Mutex<Ledger>>,
    #[cfg(feature = "redis")]
    pub(super) sharing: Option<Arc<crate::store::Sharing>>,
}

impl Counters {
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
