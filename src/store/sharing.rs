//! The background task that exchanges one owner's local state with Redis.

use super::RedisStore;
use super::worker::Worker;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Runs a round at an interval, when woken, and on [`RedisStore::flush`], never two at once.
/// Dropping it runs a last round, and then ends the task.
pub(crate) struct Sharing {
    store: RedisStore,
    worker: Arc<Worker>,
}

impl Sharing {
    /// `round` says whether it reached Redis. It owns the state that it sends, for the last round,
    /// but not the `Sharing`, or neither would ever be dropped.
    ///
    /// It runs on the store's thread and reads the owner's clock. It must set no timer and spawn
    /// no task, since those would be the owner's runtime's, which may be idle.
    pub(crate) fn new<F>(
        store: &RedisStore,
        interval: Duration,
        round: impl Fn(RedisStore) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        let own_store = store.clone();
        let worker = store.enrol(Box::new(move || Box::pin(round(own_store.clone()))), interval);
        Self { store: store.clone(), worker }
    }

    /// Starts the task unless it is running. Call it on use, so that an unused owner costs nothing.
    pub(crate) fn start(&self) {
        self.worker.start(|| self.store.thread());
    }

    /// Asks for a round without waiting for the interval.
    pub(crate) fn wake(&self) {
        self.start();
        self.worker.wake();
    }
}

impl Drop for Sharing {
    fn drop(&mut self) {
        self.worker.finish();
    }
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing").field("interval", &self.worker.interval).finish_non_exhaustive()
    }
}
