//! The origin that each thread looked up last. Most requests go where the one before went, and
//! locking the table and hashing an origin cost more than the rest of their way through the throttle.

use super::origin::Origin;
use http::uri::{Authority, Scheme};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// So that a thread can take turns among the throttles of several clients.
const SLOTS: usize = 8;

thread_local!(static ENTRIES: [RefCell<Entry>; SLOTS] = Default::default());

#[derive(Default)]
struct Entry {
    version: u64,
    scheme: String,
    authority: String,
    /// Weak, so that the table can still evict it.
    origin: Weak<Origin>,
}

/// One table's way to the threads' entries.
pub(super) struct Recent {
    slot: usize,
    /// No other table has it. An entry with another is out of date.
    version: AtomicU64,
}

impl Recent {
    pub(super) fn new() -> Self {
        let version = new_version();
        Self { slot: version as usize % SLOTS, version: version.into() }
    }

    #[inline]
    pub(super) fn get(
        &self,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
    ) -> Option<Arc<Origin>> {
        let (scheme, authority) = (scheme?.as_str(), authority?.as_str());
        let found = ENTRIES.try_with(|entries| {
            let entry = entries[self.slot].borrow();
            let is_same = entry.authority == authority && entry.scheme == scheme;
            // The version is read last. An eviction either sees our reference or has changed it.
            let origin = is_same.then(|| entry.origin.upgrade())??;
            (entry.version == self.version.load(SeqCst)).then_some(origin)
        });
        found.ok()?
    }

    /// Call it under the table's lock.
    pub(super) fn set(
        &self,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
        origin: &Arc<Origin>,
    ) {
        let (Some(scheme), Some(authority)) = (scheme, authority) else { return };
        // An entry outlives its client, which a password must not.
        if authority.as_str().contains('@') {
            return;
        }
        // A thread that is ending has no entries, and needs none.
        let _ = ENTRIES.try_with(|entries| {
            let entry = &mut *entries[self.slot].borrow_mut();
            scheme.as_str().clone_into(&mut entry.scheme);
            authority.as_str().clone_into(&mut entry.authority);
            (entry.version, entry.origin) = (self.version.load(SeqCst), Arc::downgrade(origin));
        });
    }

    /// Call it under the table's lock, before an origin may be evicted.
    pub(super) fn clear(&self) {
        self.version.store(new_version(), SeqCst);
    }
}

fn new_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, SeqCst)
}
