//! Runs one owner's exchanges with Redis, never two at once.

use super::connection::PAUSE;
use super::thread::{StoreThread, within};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

/// The least time between rounds, so that a burst of changes shares one.
const MIN_GAP: Duration = Duration::from_millis(10);

type RoundFuture<'a> = Pin<Box<dyn Future<Output = bool> + Send + 'a>>;
pub(super) type Round = Box<dyn Fn() -> RoundFuture<'static> + Send + Sync>;

pub(super) struct Worker {
    round: Round,
    pub(super) interval: Duration,
    thread: OnceLock<Arc<StoreThread>>,
    /// The runtime that the owner was first used on. A round reads its clock, which may be paused.
    clock: OnceLock<Handle>,
    /// The subscriber at first use, which may have been set for that thread alone.
    logger: OnceLock<Option<Dispatch>>,
    turn: Mutex<()>,
    wake: Notify,
    has_owner: AtomicBool,
    /// The store's count of workers whose last round failed.
    losses: Arc<AtomicU64>,
}

impl Worker {
    pub(super) fn new(round: Round, interval: Duration, losses: Arc<AtomicU64>) -> Self {
        Self {
            round,
            interval,
            thread: OnceLock::new(),
            clock: OnceLock::new(),
            logger: OnceLock::new(),
            turn: Mutex::default(),
            wake: Notify::new(),
            has_owner: AtomicBool::new(true),
            losses,
        }
    }

    /// Starts the rounds unless they are running, and gives the thread that they run on.
    pub(super) fn start(
        self: &Arc<Self>,
        thread: impl FnOnce() -> Option<Arc<StoreThread>>,
    ) -> Option<&StoreThread> {
        if self.clock.get().is_none()
            && let Ok(runtime) = Handle::try_current()
        {
            let _ = self.clock.set(runtime);
        }
        if self.thread.get().is_none() {
            self.logger.get_or_init(|| {
                let logger = tracing::dispatcher::get_default(Dispatch::clone);
                (!logger.is::<NoSubscriber>()).then_some(logger)
            });
            let thread = thread()?;
            if self.thread.set(thread.clone()).is_ok() {
                thread.runtime.spawn(self.clone().work());
            }
        }
        self.thread.get().map(|thread| &**thread)
    }

    pub(super) fn wake(&self) {
        self.wake.notify_one();
    }

    /// Asks for one last round.
    pub(super) fn finish(&self) {
        self.has_owner.store(false, SeqCst);
        // It was used, but never got a thread.
        if self.logger.get().is_some() && self.thread.get().is_none() {
            self.losses.fetch_add(1, SeqCst);
        }
        self.wake();
    }

    pub(super) async fn exchange(&self) -> bool {
        let _turn = self.turn.lock().await;
        let mut round: RoundFuture<'_> = Box::pin(async { (self.round)().await });
        if let Some(Some(logger)) = self.logger.get() {
            round = Box::pin(round.with_subscriber(logger.clone()));
        }
        match self.clock.get() {
            Some(clock) => within(clock, round).await,
            None => round.await,
        }
    }

    async fn work(self: Arc<Self>) {
        while self.has_owner.load(SeqCst) {
            let is_shared = self.exchange().await;
            sleep(if is_shared { MIN_GAP } else { self.interval }).await;
            let _ = timeout(self.interval.saturating_sub(MIN_GAP), self.wake.notified()).await;
        }
        // The first try may fall in the pause after an outage that is over.
        if !self.exchange().await {
            sleep(PAUSE).await;
            if !self.exchange().await {
                self.losses.fetch_add(1, SeqCst);
            }
        }
    }
}
