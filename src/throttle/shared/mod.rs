//! Shares holds and learned rates through Redis, in the background.

mod link;

pub(super) use link::{Link, News};

use super::origins::{Origin, Origins};
use super::pacing::MEMORY;
use crate::store::{RedisStore, Sharing, script};
use crate::util::lock;
use link::{Report, Row};
use redis::Script;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;
use tokio::time::Instant;

/// How soon a process hears of another's hold.
const INTERVAL: Duration = Duration::from_millis(100);
/// Origins in one call, so that no script keeps Redis busy for long.
const BATCH: usize = 256;
/// Pages of changes in one round. Redis keeps fewer than this.
const MAX_PAGES: usize = 512;

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| script(include_str!("exchange.lua")));

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) task: Sharing,
    process: String,
    /// The latest change that we have heard of.
    cursor: AtomicU64,
    /// The origins that have something to tell.
    watched: Mutex<Vec<Weak<Origin>>>,
}

impl Shared {
    pub(super) fn new(store: &RedisStore, origins: Weak<Origins>) -> Self {
        let round = move |store| {
            let origins = origins.upgrade();
            async move {
                match origins.as_ref().and_then(|origins| Some((origins, origins.shared.as_ref()?)))
                {
                    Some((origins, shared)) => shared.exchange(origins, &store).await.is_some(),
                    None => true,
                }
            }
        };
        Self {
            task: Sharing::new(store, INTERVAL, round),
            process: format!("{:016x}", crate::util::unique_bits() as u64),
            cursor: AtomicU64::new(0),
            watched: Mutex::default(),
        }
    }

    /// Call it when an origin may have something to tell.
    pub(super) fn watch(&self, origin: &Arc<Origin>, now: f64) {
        let mut gate = lock(&origin.gate);
        let is_new = gate.needs_watch(now) && !std::mem::replace(&mut gate.link.is_watched, true);
        let has_news = gate.link.has_news();
        drop(gate);
        if is_new {
            lock(&self.watched).push(Arc::downgrade(origin));
        }
        if has_news {
            self.task.wake();
        }
    }

    async fn exchange(&self, origins: &Origins, store: &RedisStore) -> Option<()> {
        let mut untold = Untold(self.reports());
        for _ in 0..MAX_PAGES {
            let kept = untold.0.len().saturating_sub(BATCH);
            let mut call = EXCHANGE.prepare_invoke();
            call.key(store.key(&["throttle", "changes"]));
            call.arg((&self.process, self.cursor.load(Relaxed), MEMORY as u64 * 1000));
            for (origin, report) in &untold.0[kept..] {
                call.key(store.key(&["throttle", "state", &origin.key]));
                call.key(store.key(&["throttle", "members", &origin.key]));
                call.arg(&*origin.key).arg(&report.arguments);
            }
            let (cursor, has_more, rows): (u64, bool, Vec<Row>) = store.run(&call).await?;
            untold.0.truncate(kept);
            self.cursor.store(cursor, Relaxed);
            for row in &rows {
                let now = Instant::now();
                if let Some(origin) = origins.named(&row.0, now) {
                    origin.update(|gate| gate.hear(row, origin.time(now)));
                    self.watch(&origin, origin.time(now));
                }
            }
            if kept == 0 && !has_more {
                break;
            }
        }
        Some(())
    }

    fn reports(&self) -> Vec<(Arc<Origin>, Report)> {
        let (mut reports, instant) = (Vec::new(), Instant::now());
        lock(&self.watched).retain(|origin| {
            let Some(origin) = origin.upgrade() else { return false };
            let (mut gate, now) = (lock(&origin.gate), origin.time(instant));
            gate.link.is_watched = gate.needs_watch(now);
            if gate.link.is_watched {
                reports.extend(gate.report(now).map(|report| (origin.clone(), report)));
            }
            gate.link.is_watched
        });
        reports
    }
}

/// Reports that have not reached Redis. Dropping them keeps their news for the next round.
struct Untold(Vec<(Arc<Origin>, Report)>);

impl Drop for Untold {
    fn drop(&mut self) {
        for (origin, report) in &self.0 {
            lock(&origin.gate).link.retell(report.news);
        }
    }
}

/// What a user's key is stored under, since it may be a credential.
pub(super) fn digest(key: &str) -> String {
    sha1_smol::Sha1::from(key).digest().to_string()
}
