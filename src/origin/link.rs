//! What one origin has to tell other processes. `shared` carries it to Redis.

use super::queue::Queue;
use super::record::Record;
use super::scope::Scope;
use std::any::Any;
use std::sync::{Arc, Weak};

/// The holds of one origin that are told. Redis keeps no more.
const MAX_TOLD_HOLDS: usize = 256;

/// Exchanges a table's news in the background.
pub(super) trait Courier: Send + Sync {
    fn start(&self);
    /// Looks at this origin in each round, until it has nothing to tell.
    fn watch(&self, origin: Arc<dyn Any + Send + Sync>);
    fn wake(&self);
}

/// What has happened since the last exchange. An estimate includes any hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Update {
    #[default]
    None,
    Hold,
    Estimate,
    Clear,
}

/// What one origin has told Redis and heard from it.
#[derive(Default)]
pub(super) struct Link {
    courier: Option<Weak<dyn Courier>>,
    /// A clear goes out by itself, ahead of any update that came after it.
    pub(super) is_cleared: bool,
    pub(super) update: Update,
    /// The store's thread has yet to be woken for the update.
    is_urgent: bool,
    /// The version of the last lesson heard. Zero for an origin that was never shared.
    pub(super) seen: u64,
    /// The waits that have been heard. One that an acceptance here has overturned is not heard again.
    pub(super) heard: Vec<(Scope, f64)>,
    /// The rate in the last lesson told, which is no news when it comes back.
    pub(super) told_rate: f64,
    pub(super) reported_at: f64,
    /// The requests that others believe to be waiting or in flight here.
    pub(super) reported_demand: usize,
    pub(super) is_watched: bool,
}

impl Link {
    pub(super) fn join(&mut self, key: &str, courier: &Arc<dyn Courier>) {
        courier.start();
        // A channel's number means nothing in another process.
        if !key.starts_with("channel-") {
            (self.courier, self.is_watched) = (Some(Arc::downgrade(courier)), false);
        }
    }

    pub(super) fn tell(&mut self, update: Update) {
        if update == Update::Clear {
            self.update = Update::None;
        }
        self.retell(update);
        self.is_urgent = true;
    }

    /// Also puts back an update that did not reach Redis.
    pub(super) fn retell(&mut self, update: Update) {
        match update {
            Update::Clear => self.is_cleared = true,
            _ => self.update = self.update.max(update),
        }
    }

    pub(super) fn has_update(&self) -> bool {
        self.is_cleared || self.update != Update::None
    }

    /// Whether there is anything to tell, now or later. A healthy origin has nothing.
    pub(super) fn needs_watch(&self, record: &Record, queue: &Queue, now: f64) -> bool {
        let shares_rate = self.seen > 0 && !record.pace.is_open();
        self.has_update()
            || shares_rate && demand(record, queue) + self.reported_demand > 0
            || own_holds(record, now).next().is_some()
    }

    #[inline]
    pub(super) fn news(&mut self, record: &Record, queue: &Queue, now: f64) -> Option<News> {
        let courier = self.courier.as_ref()?.upgrade()?;
        let is_new = !self.is_watched && self.needs_watch(record, queue, now);
        self.is_watched |= is_new;
        Some(News { courier, is_new, is_urgent: std::mem::take(&mut self.is_urgent) })
    }
}

/// The requests that wait or are in flight.
pub(super) fn demand(record: &Record, queue: &Queue) -> usize {
    queue.len() + record.in_flight as usize
}

/// Those that the server has named to this process. Echoing others' would lengthen each by a round
/// trip, again and again.
pub(super) fn own_holds(record: &Record, now: f64) -> impl Iterator<Item = (Scope, f64)> {
    let holds = record.holds.active(now).filter(|(_, hold)| hold.is_own);
    let wider = record
        .outages
        .iter()
        .filter(move |it| it.is_own() && it.is_confirmed() && it.named_until > now);
    // Others would take the whole origin for a hold that no probe can lift, so it goes in halves.
    let told = |scope: Scope| match scope.shared() {
        Scope::ORIGIN => ["*/*/0", "*/*/1"].map(Scope::decode),
        _ => [Some(scope), None],
    };
    let wider =
        wider.flat_map(move |it| told(it.scope).into_iter().flatten().zip([it.named_until; 2]));
    wider.chain(holds.map(|(scope, hold)| (scope, hold.until))).take(MAX_TOLD_HOLDS)
}

/// That an origin has something to tell. It is sent once the origin's lock is released.
pub(super) struct News {
    courier: Arc<dyn Courier>,
    is_new: bool,
    is_urgent: bool,
}

impl News {
    pub(super) fn send(self, origin: &Weak<impl Any + Send + Sync>) {
        if let Some(origin) = origin.upgrade().filter(|_| self.is_new) {
            self.courier.watch(origin);
        }
        if self.is_urgent {
            self.courier.wake();
        }
    }
}
