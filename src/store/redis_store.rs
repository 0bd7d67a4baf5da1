//! The handle that layers share.

use super::connection::{PAUSE, address};
use super::key::key;
use super::thread::{StoreThread, within};
use super::url;
use super::worker::{Round, Worker};
use crate::util::SettingError;
use crate::util::lock;
use redis::{Client, FromRedisValue, ScriptInvocation};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

/// A Redis server and a namespace in it. Clones share one connection and one thread, which runs
/// only while a throttle or counters use the store.
#[derive(Clone)]
pub struct RedisStore(Arc<Inner>);

struct Inner {
    client: Client,
    namespace: String,
    thread: Mutex<ThreadSlot>,
    workers: Mutex<Vec<Weak<Worker>>>,
    /// How many owners were dropped without reaching Redis, and how many of those a flush reported.
    losses: Arc<AtomicU64>,
    reported_losses: AtomicU64,
}

#[derive(Default)]
struct ThreadSlot {
    running: Weak<StoreThread>,
    failed_at: Option<Instant>,
}

impl RedisStore {
    /// A store at `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]` or `unix:///PATH`. Processes that
    /// give the same `namespace`, which may be any text, share their state.
    ///
    /// Nothing connects until there is something to share. For `rediss://`, turn on the feature
    /// `tokio-rustls-comp` or `tokio-native-tls-comp` of the `redis` crate in your own manifest.
    /// rustls must have its crypto provider by the time of this call.
    ///
    /// # Errors
    ///
    /// If the URL is not a Redis URL, it needs TLS that this build lacks, or the namespace is
    /// empty. The message omits the URL.
    pub fn new(url: &str, namespace: &str) -> Result<Self, SettingError> {
        let client = url::client(url)?;
        if namespace.is_empty() {
            return Err(SettingError::new("namespace", "it is empty"));
        }
        Ok(Self(Arc::new(Inner {
            client,
            namespace: namespace.to_owned(),
            thread: Mutex::default(),
            workers: Mutex::default(),
            losses: Arc::default(),
            reported_losses: AtomicU64::new(0),
        })))
    }

    /// Sends what this process has not yet shared and fetches what others have, now.
    ///
    /// Call it before the program exits. It returns `false`, within a few seconds, if Redis could
    /// not be reached. It also does so, once, if a throttle or counters were dropped and could not
    /// send the last of their state.
    pub async fn flush(&self) -> bool {
        let reported = self.0.reported_losses.load(SeqCst);
        let workers: Vec<_> = lock(&self.0.workers).iter().filter_map(Weak::upgrade).collect();
        let mut is_shared = true;
        for (index, worker) in workers.into_iter().enumerate() {
            let Some(thread) = worker.start(|| self.thread()) else { return false };
            if index == 0 {
                thread.connection.end_pause().await;
            }
            let own = worker.clone();
            is_shared &=
                thread.runtime.spawn(async move { own.exchange().await }).await.unwrap_or(false);
        }
        let losses = self.0.losses.load(SeqCst);
        self.0.reported_losses.fetch_max(losses, SeqCst);
        is_shared && losses == reported
    }

    /// `tower-http-retry:v1:NAMESPACE:PART:PART`, with the namespace and each part escaped.
    pub(crate) fn key(&self, parts: &[&str]) -> String {
        key(&self.0.namespace, parts)
    }

    /// Runs a [`script`](super::script), or gives `None` if Redis is slow, down or refuses it.
    ///
    /// A call that timed out may still take effect, so a script must be safe to repeat.
    pub(crate) async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Option<T> {
        let thread = self.thread()?;
        within(&thread.runtime, thread.connection.run(call)).await
    }

    pub(super) fn enrol(&self, round: Round, interval: Duration) -> Arc<Worker> {
        let worker = Arc::new(Worker::new(round, interval, self.0.losses.clone()));
        let mut workers = lock(&self.0.workers);
        workers.retain(|worker| worker.strong_count() > 0);
        workers.push(Arc::downgrade(&worker));
        worker
    }

    /// Starts the thread unless it is running. `None` if the system has none to spare.
    pub(super) fn thread(&self) -> Option<Arc<StoreThread>> {
        let mut slot = lock(&self.0.thread);
        let running = slot.running.upgrade();
        if running.is_some() || slot.failed_at.is_some_and(|at| at.elapsed() < PAUSE) {
            return running;
        }
        match StoreThread::start(self.0.client.clone()).map(Arc::new) {
            Ok(thread) => {
                *slot = ThreadSlot { running: Arc::downgrade(&thread), failed_at: None };
                return Some(thread);
            }
            Err(error) if slot.failed_at.is_none() => tracing::warn!(
                target: "tower_http_retry::store",
                cause = %error,
                "cannot start the thread for Redis; going on with local state"
            ),
            Err(_) => {}
        }
        slot.failed_at = Some(Instant::now());
        None
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("address", &address(&self.0.client))
            .field("namespace", &self.0.namespace)
            .finish_non_exhaustive()
    }
}
