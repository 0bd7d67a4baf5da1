//! The rounds in which a throttle tells Redis its updates, and hears those of others.

use super::link::{Report, Row, Update};
use crate::store::{RedisStore, Sharing, script};
use crate::throttle::origin::{Inner, Origin, seconds};
use crate::throttle::origins::Origins;
use crate::throttle::pacer::MEMORY;
use crate::util::{lock, unique_bits};
use redis::Script;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

/// How soon a process hears of another's hold.
const INTERVAL: Duration = Duration::from_millis(100);
/// Origins in one call, so that no script keeps Redis busy for long.
const BATCH: usize = 256;
/// Pages of changes in one round. Redis keeps fewer than this.
const MAX_PAGES: usize = 512;

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| script(include_str!("exchange.lua")));

/// Held by the layer, its services and their requests. When the last is dropped, a last round runs.
#[derive(Debug)]
pub(in crate::throttle) struct Shared {
    task: Sharing,
    exchange: Arc<Exchange>,
}

#[derive(Debug)]
struct Exchange {
    origins: Arc<Origins>,
    process: String,
    /// The latest change that we have heard of.
    cursor: AtomicU64,
    /// The origins that have something to tell.
    watched: Mutex<Vec<Weak<Origin>>>,
}

impl Shared {
    pub(in crate::throttle) fn new(store: &RedisStore, origins: Arc<Origins>) -> Self {
        let process = format!("{:016x}", unique_bits() as u64);
        let exchange =
            Arc::new(Exchange { origins, process, cursor: 0.into(), watched: Mutex::default() });
        let own = exchange.clone();
        let round = move |store| {
            let exchange = own.clone();
            async move { exchange.round(&store).await.is_some() }
        };
        Self { task: Sharing::new(store, INTERVAL, round), exchange }
    }

    pub(in crate::throttle) fn start(&self) {
        self.task.start();
    }

    /// Call it when an origin may have something to tell.
    pub(in crate::throttle) fn tell(&self, origin: &Arc<Origin>, update: Update) {
        origin.lock().link.tell(update);
        self.exchange.watch(origin);
        if update != Update::None {
            self.task.wake();
        }
    }
}

impl Exchange {
    fn watch(&self, origin: &Arc<Origin>) {
        let mut inner = origin.lock();
        let demand = inner.demand();
        let Inner { gate, link, .. } = &mut *inner;
        let is_new = link.needs_watch(gate, demand, origin.now())
            && !std::mem::replace(&mut link.is_watched, true);
        drop(inner);
        if is_new {
            lock(&self.watched).push(Arc::downgrade(origin));
        }
    }

    async fn round(&self, store: &RedisStore) -> Option<()> {
        let mut unsent = self.reports();
        for _ in 0..MAX_PAGES {
            let kept = unsent.0.len().saturating_sub(BATCH);
            let mut call = EXCHANGE.prepare_invoke();
            call.key(store.key(&["throttle", "changes"]));
            call.arg((&self.process, self.cursor.load(Relaxed), MEMORY as u64 * 1000));
            for (origin, _, report) in &unsent.0[kept..] {
                call.key(store.key(&["throttle", "state", &origin.key]));
                call.key(store.key(&["throttle", "members", &origin.key]));
                call.arg(&*origin.key).arg(report);
            }
            let (cursor, has_more, rows): (u64, bool, Vec<Row>) = store.run(&call).await?;
            unsent.0.truncate(kept);
            self.cursor.store(cursor, Relaxed);
            rows.iter().for_each(|row| self.hear(row));
            if kept == 0 && !has_more {
                break;
            }
        }
        Some(())
    }

    fn hear(&self, row: &Row) {
        let Some(origin) = self.origins.named(&row.0) else { return };
        let (heard, rate) = origin.update(|inner| {
            let demand = inner.demand();
            let heard =
                inner.link.hear(&mut inner.gate, row, demand, origin.is_exact, origin.now());
            (heard, inner.gate.pacer.rate())
        });
        for (scope, wait) in heard.holds {
            origin.announce_hold(scope, "shared", seconds(wait));
        }
        if let Some(scope) = heard.cut {
            origin.announce_cut(scope, "shared", rate);
        }
        self.watch(&origin);
    }

    fn reports(&self) -> UnsentReports {
        let mut reports = Vec::new();
        lock(&self.watched).retain(|origin| {
            let Some(origin) = origin.upgrade() else { return false };
            let (mut inner, now) = (origin.lock(), origin.now());
            let demand = inner.demand();
            let Inner { gate, link, .. } = &mut *inner;
            link.is_watched = link.needs_watch(gate, demand, now);
            if link.is_watched
                && let Some((update, report)) = link.report(gate, demand, now)
            {
                reports.push((origin.clone(), update, report));
            }
            link.is_watched
        });
        UnsentReports(reports)
    }
}

/// Dropping them keeps their updates for the next round.
struct UnsentReports(Vec<(Arc<Origin>, Update, Report)>);

impl Drop for UnsentReports {
    fn drop(&mut self) {
        for (origin, update, _) in &self.0 {
            origin.lock().link.retell(*update);
        }
    }
}
