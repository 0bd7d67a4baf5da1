//! The state that all clones of a throttle share.

use super::gate::Gate;
use super::recent::Recent;
use super::settings::Settings;
#[cfg(feature = "redis")]
use super::shared::{self, Shared};
use crate::attempt::StatusSet;
use crate::util::lock;
use crate::util::origin::{origin, write_origin};
use crate::util::table::{EvictionPriority, Table};
use http::Uri;
use http::request::Parts;
use std::fmt;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// One origin, or one of the user's keys.
pub(super) struct Origin {
    /// The zero of the gate's times.
    pub(super) start: Instant,
    pub(super) gate: Mutex<Gate>,
    pub(super) rejections: Arc<StatusSet>,
    /// These two are empty without a store.
    #[cfg(feature = "redis")]
    pub(super) key: Box<str>,
    #[cfg(feature = "redis")]
    shared: std::sync::Weak<Shared>,
}

impl Origin {
    #[inline]
    pub(super) fn time(&self, instant: Instant) -> f64 {
        instant.saturating_duration_since(self.start).as_secs_f64()
    }

    /// Changes the gate, and lets the front of the queue see the change.
    #[inline]
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Gate) -> T) -> T {
        let mut gate = lock(&self.gate);
        let (result, front) = (change(&mut gate), gate.queue.front_waker());
        drop(gate);
        if let Some(front) = front {
            front.wake();
        }
        result
    }

    /// Passes any news on to other processes, if there is a store.
    pub(super) fn share(self: &Arc<Self>, _now: f64) {
        #[cfg(feature = "redis")]
        if let Some(shared) = self.shared.upgrade() {
            shared.watch(self, _now);
        }
    }

    fn eviction_priority(self: &Arc<Self>, settings: &Settings, now: Instant) -> EvictionPriority {
        let gate = lock(&self.gate);
        if Arc::strong_count(self) > 1 || gate.pacer.due(&settings.pacing) > self.time(now) {
            EvictionPriority::Pinned
        } else if gate.pacer.has_learned() {
            EvictionPriority::Learned
        } else {
            EvictionPriority::Idle
        }
    }
}

struct Known {
    table: Table<Arc<Origin>>,
    recent: Recent,
}

/// Leaves out `recent`, whose authority may hold a password.
impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

#[derive(Debug)]
pub(super) struct Origins {
    pub(super) settings: Settings,
    known: Mutex<Known>,
    #[cfg(feature = "redis")]
    pub(super) shared: Option<Arc<Shared>>,
}

impl Origins {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        Arc::new_cyclic(|_this| Self {
            #[cfg(feature = "redis")]
            shared: settings
                .store
                .as_ref()
                .map(|store| Arc::new(Shared::new(store, _this.clone()))),
            settings,
            known: Mutex::new(Known { table: Table::new(), recent: Recent::default() }),
        })
    }

    /// The request's origin, or `None` if it is new and there is no room for it.
    #[inline]
    pub(super) fn of(&self, request: &Parts, now: Instant) -> Option<Arc<Origin>> {
        #[cfg(feature = "redis")]
        if let Some(shared) = &self.shared {
            shared.task.start();
        }
        if let Some(key) = self.settings.key.as_ref().and_then(|key| key(request)) {
            return self.named(&self.disguise(key), now);
        }
        let (known, uri) = (&mut *lock(&self.known), &request.uri);
        known.recent.get(uri).or_else(|| {
            write_origin(&mut known.table.key, uri.scheme_str(), uri.authority());
            self.entry(known, now).inspect(|origin| known.recent.set(uri, origin))
        })
    }

    /// Like [`of`](Self::of), by the key that the table uses.
    pub(super) fn named(&self, key: &str, now: Instant) -> Option<Arc<Origin>> {
        let known = &mut *lock(&self.known);
        key.clone_into(&mut known.table.key);
        self.entry(known, now)
    }

    /// Looks up one of the user's keys, or the origin of any URL.
    pub(super) fn find(&self, url_or_key: &str) -> Option<Arc<Origin>> {
        let url = url_or_key.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
        let keys = [Some(self.disguise(url_or_key.to_owned())), url.as_ref().map(origin)];
        let table = &lock(&self.known).table;
        keys.iter().flatten().find_map(|key| table.entries.get(key.as_str())).cloned()
    }

    fn disguise(&self, key: String) -> String {
        #[cfg(feature = "redis")]
        if self.shared.is_some() {
            return shared::digest(&key);
        }
        key
    }

    #[inline]
    fn entry(&self, known: &mut Known, now: Instant) -> Option<Arc<Origin>> {
        let Known { table, recent } = known;
        if let Some(origin) = table.get() {
            return Some(origin.clone());
        }
        // The insertion may evict it.
        recent.forget();
        let new = Arc::new(Origin {
            start: now,
            gate: Mutex::default(),
            rejections: self.settings.statuses.clone(),
            #[cfg(feature = "redis")]
            key: self.shared.as_ref().map(|_| table.key.as_str().into()).unwrap_or_default(),
            #[cfg(feature = "redis")]
            shared: self.shared.as_ref().map(Arc::downgrade).unwrap_or_default(),
        });
        table
            .insert(new, self.settings.max_origins, now, |origin| {
                origin.eviction_priority(&self.settings, now)
            })
            .cloned()
    }
}
