//! The background task that exchanges one owner's local state with Redis.

use super::RedisStore;
use super::worker::Worker;
use crate::util::lock;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

/// Runs a round at an interval, when woken, and on [`RedisStore::flush`], never two at once.
/// Dropping it ends the task.
pub(crate) struct Sharing {
    worker: Arc<Worker>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Sharing {
    /// `round` says whether it reached Redis. It must not own the `Sharing`, or neither would
    /// ever be dropped.
    pub(crate) fn new<F>(
        store: &RedisStore,
        interval: Duration,
        round: impl Fn(RedisStore) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        let own_store = store.clone();
        let worker = Arc::new(Worker {
            round: Box::new(move || Box::pin(round(own_store.clone()))),
            interval,
            turn: tokio::sync::Mutex::default(),
            news: Notify::new(),
        });
        store.enrol(&worker);
        Self { worker, task: Mutex::default() }
    }

    /// Starts the task unless it is running. Call it on use: layers may be built outside a runtime.
    pub(crate) fn start(&self) {
        let mut task = lock(&self.task);
        if task.as_ref().is_none_or(JoinHandle::is_finished)
            && let Ok(runtime) = Handle::try_current()
        {
            *task = Some(runtime.spawn(self.worker.clone().work()));
        }
    }

    /// Asks for a round without waiting for the interval.
    pub(crate) fn wake(&self) {
        self.start();
        self.worker.news.notify_one();
    }
}

impl Drop for Sharing {
    fn drop(&mut self) {
        if let Some(task) = &*lock(&self.task) {
            task.abort();
        }
    }
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing").field("interval", &self.worker.interval).finish_non_exhaustive()
    }
}
