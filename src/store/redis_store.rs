//! The handle that layers share.

use super::connection::Connection;
use super::key::key;
use super::worker::Worker;
use crate::util::SettingError;
use crate::util::lock;
use redis::{Client, FromRedisValue, ScriptInvocation};
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

/// A Redis server and a namespace in it. Clones share one connection.
#[derive(Clone)]
pub struct RedisStore(Arc<Inner>);

struct Inner {
    connection: Connection,
    namespace: String,
    workers: Mutex<Vec<Weak<Worker>>>,
}

impl RedisStore {
    /// A store at `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]` or `unix:///PATH`. Processes that
    /// give the same `namespace`, which may be any text, share their state.
    ///
    /// Nothing connects until there is something to share. For `rediss://`, turn on the feature
    /// `tokio-rustls-comp` of the `redis` crate in your own manifest.
    ///
    /// # Errors
    ///
    /// If the URL is not a Redis URL, or the namespace is empty. The message omits the URL.
    pub fn new(url: &str, namespace: &str) -> Result<Self, SettingError> {
        let client = Client::open(url.trim()).map_err(|error| {
            let form = "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]";
            SettingError::new("Redis URL", format!("{error}; the form is {form}"))
        })?;
        if namespace.is_empty() {
            return Err(SettingError::new("namespace", "it is empty"));
        }
        Ok(Self(Arc::new(Inner {
            connection: Connection::new(client),
            namespace: namespace.to_owned(),
            workers: Mutex::default(),
        })))
    }

    /// Sends what this process has not yet shared and fetches what others have, now.
    ///
    /// Call it before the program exits, while the layers and counters that use the store still
    /// exist. It returns `false`, within a few seconds, if Redis could not be reached.
    pub async fn flush(&self) -> bool {
        let workers: Vec<_> = lock(&self.0.workers).iter().filter_map(Weak::upgrade).collect();
        self.0.connection.end_pause().await;
        let mut is_shared = true;
        for worker in workers {
            is_shared &= worker.exchange().await;
        }
        is_shared
    }

    /// `tower-http-retry:v1:NAMESPACE:PART:PART`, with the namespace and each part escaped.
    pub(crate) fn key(&self, parts: &[&str]) -> String {
        key(&self.0.namespace, parts)
    }

    /// Runs a [`script`](super::script), or gives `None` if Redis is slow, down or refuses it.
    ///
    /// A call that timed out may still take effect, so a script must be safe to repeat.
    pub(crate) async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Option<T> {
        self.0.connection.run(call).await
    }

    pub(super) fn enrol(&self, worker: &Arc<Worker>) {
        let mut workers = lock(&self.0.workers);
        workers.retain(|worker| worker.strong_count() > 0);
        workers.push(Arc::downgrade(worker));
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("address", &self.0.connection.address())
            .field("namespace", &self.0.namespace)
            .finish_non_exhaustive()
    }
}
