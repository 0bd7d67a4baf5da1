//! Passes what a throttle learns on to other processes, if there is a store.

use super::gate::Changes;
use super::origin::Origin;
use super::origins::Origins;
#[cfg(feature = "redis")]
use super::shared::{Shared, Update};
use std::sync::Arc;

/// The way to other processes. Without a store it does nothing.
#[derive(Clone, Debug)]
pub(super) struct Peers(#[cfg(feature = "redis")] Option<Arc<Shared>>);

#[cfg(feature = "redis")]
impl Peers {
    pub(super) fn of(origins: &Arc<Origins>) -> Self {
        let store = origins.settings.store.as_ref();
        Self(store.map(|store| Arc::new(Shared::new(store, origins.clone()))))
    }

    /// Starts listening for their updates.
    #[inline]
    pub(super) fn listen(&self) {
        self.0.iter().for_each(|shared| shared.start());
    }

    /// With no changes, this still tells them of the origin's demand.
    pub(super) fn tell(&self, origin: &Arc<Origin>, changes: &Changes) {
        match changes {
            Changes { has_shared_estimate: true, .. } => self.send(origin, Update::Estimate),
            Changes { has_wait: true, .. } => self.send(origin, Update::Hold),
            _ => self.send(origin, Update::None),
        }
    }

    pub(super) fn tell_cleared(&self, origin: &Arc<Origin>) {
        self.send(origin, Update::Clear);
    }

    fn send(&self, origin: &Arc<Origin>, update: Update) {
        // A channel's number means nothing in another process.
        if let Some(shared) = self.0.as_ref().filter(|_| !crate::util::key::is_channel(&origin.key))
        {
            shared.tell(origin, update);
        }
    }
}

#[cfg(not(feature = "redis"))]
impl Peers {
    pub(super) fn of(_: &Arc<Origins>) -> Self {
        Self()
    }

    pub(super) fn listen(&self) {}

    pub(super) fn tell(&self, _: &Arc<Origin>, _: &Changes) {}

    pub(super) fn tell_cleared(&self, _: &Arc<Origin>) {}
}
