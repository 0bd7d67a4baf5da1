//! Runs one owner's exchanges with Redis, never two at once.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// The least time between rounds, so that a burst of news shares one.
const MIN_GAP: Duration = Duration::from_millis(10);

type Round = Pin<Box<dyn Future<Output = bool> + Send>>;

pub(super) struct Worker {
    pub(super) round: Box<dyn Fn() -> Round + Send + Sync>,
    pub(super) interval: Duration,
    pub(super) turn: tokio::sync::Mutex<()>,
    pub(super) news: Notify,
}

impl Worker {
    pub(super) async fn exchange(&self) -> bool {
        let _turn = self.turn.lock().await;
        (self.round)().await
    }

    pub(super) async fn work(self: Arc<Self>) {
        loop {
            let is_shared = self.exchange().await;
            sleep(if is_shared { MIN_GAP } else { self.interval }).await;
            let _ = timeout(self.interval.saturating_sub(MIN_GAP), self.news.notified()).await;
        }
    }
}
