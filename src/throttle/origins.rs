//! The table of origins that all clones of a throttle share.

use super::origin::Origin;
use super::recent::Recent;
use super::settings::Settings;
use crate::util::key::{Channel, hash_key, is_hashed};
use crate::util::lock;
use crate::util::origin::origin;
use crate::util::table::{EvictionPriority, Table};
use http::Uri;
use http::request::Parts;
use http::uri::{Authority, Scheme};
use std::fmt;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

pub(super) struct Origins {
    pub(super) settings: Arc<Settings>,
    table: Mutex<Table<Arc<Origin>>>,
    recent: Recent,
}

impl Origins {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        let table = Mutex::new(Table::new());
        Arc::new(Self { settings: Arc::new(settings), table, recent: Recent::new() })
    }

    /// The request's origin, or `None` if it is new and there is no room for it.
    #[inline]
    pub(super) fn of(&self, request: &Parts, channel: Channel) -> Option<Arc<Origin>> {
        if let Some(key) = self.settings.key.as_ref().and_then(|key| key(request)) {
            return self.named(&self.hashed(&key));
        }
        self.of_address(request.uri.scheme(), request.uri.authority(), channel)
    }

    /// Like [`of`](Self::of), where the user has given no key.
    #[inline]
    pub(super) fn of_address(
        &self,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
        channel: Channel,
    ) -> Option<Arc<Origin>> {
        self.recent.get(scheme, authority).or_else(|| self.look_up(scheme, authority, channel))
    }

    fn look_up(
        &self,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
        channel: Channel,
    ) -> Option<Arc<Origin>> {
        let table = &mut *lock(&self.table);
        channel.write_key(&mut table.key, scheme, authority);
        self.entry(table).inspect(|origin| self.recent.set(scheme, authority, origin))
    }

    /// Like [`of`](Self::of), by the key that the table uses.
    pub(super) fn named(&self, key: &str) -> Option<Arc<Origin>> {
        let table = &mut *lock(&self.table);
        key.clone_into(&mut table.key);
        self.entry(table)
    }

    /// Looks up one of the user's keys, the origin of any URL, or a channel's name.
    pub(super) fn find(&self, url_or_key: &str) -> Option<Arc<Origin>> {
        let url = url_or_key.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
        let keys =
            [Some(self.hashed(url_or_key)), url.as_ref().map(origin), Some(url_or_key.into())];
        let table = &lock(&self.table);
        keys.iter().flatten().find_map(|key| table.entries.get(key.as_str())).cloned()
    }

    /// Each origin with its key, which is not for showing.
    pub(super) fn all(&self) -> Vec<(String, Arc<Origin>)> {
        let table = &lock(&self.table);
        table.entries.iter().map(|(key, origin)| (key.to_string(), origin.clone())).collect()
    }

    fn hashed(&self, key: &str) -> String {
        // Other processes must arrive at the same name.
        #[cfg(feature = "redis")]
        if self.settings.store.is_some() {
            return sha1_smol::Sha1::from(key).digest().to_string();
        }
        hash_key(key)
    }

    #[inline]
    fn entry(&self, table: &mut Table<Arc<Origin>>) -> Option<Arc<Origin>> {
        if let Some(origin) = table.get() {
            return Some(origin.clone());
        }
        self.recent.clear();
        let now = Instant::now();
        let is_exact = self.settings.holds_whole_origin || is_hashed(&table.key);
        let new =
            Arc::new(Origin::new(table.key.as_str().into(), is_exact, self.settings.clone(), now));
        table
            .insert(new, self.settings.max_origins, now, |origin| eviction_priority(origin, now))
            .cloned()
    }
}

/// A wait that another process was told of does not pin an origin, or other processes could fill
/// the table.
fn eviction_priority(origin: &Arc<Origin>, now: Instant) -> EvictionPriority {
    // This write to the count orders us against `Recent::get`, where a load alone would not.
    drop(origin.clone());
    let (gate, now) = (&origin.lock().gate, origin.time(now));
    if Arc::strong_count(origin) > 1 || gate.has_promised(now) {
        EvictionPriority::Pinned
    } else if gate.is_healthy() {
        EvictionPriority::Idle
    } else {
        EvictionPriority::Learned
    }
}

impl fmt::Debug for Origins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = &lock(&self.table);
        f.debug_struct("Origins").field("settings", &self.settings).field("table", table).finish()
    }
}
