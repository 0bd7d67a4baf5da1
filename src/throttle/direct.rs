//! An attempt that leaves for a healthy origin with its head unread.

use super::control::Sent;
use super::cost::Demand;
use super::feedback::Feedback;
use super::gate::Ticket;
use super::origin::Origin;
use super::permit::Permit;
use super::service::Throttle;
use crate::attempt::Snapshot;
use crate::error::Error;
use http::Response;
use std::sync::Arc;

/// Counts as in flight until it is settled or dropped. It is cheaper to move than a [`Permit`], and
/// becomes one only if its result is no plain success, or the origin is no longer healthy.
pub(crate) struct DirectPermit {
    /// `None` once it is settled.
    origin: Option<Arc<Origin>>,
    sent: Sent,
}

impl<S> Throttle<S> {
    /// Lets a request leave unread if its origin is healthy, and so treats all requests alike.
    #[inline]
    pub(crate) fn admit_direct(&self, head: &Snapshot) -> Option<DirectPermit> {
        if self.origins.settings.key.is_some() {
            return None;
        }
        self.peers.listen();
        let (scheme, authority) = (head.scheme.as_ref(), head.authority.as_ref());
        let origin = self.origins.of_address(scheme, authority, self.channel)?;
        let sent = origin.send_if_healthy()?;
        Some(DirectPermit { origin: Some(origin), sent })
    }

    /// Like [`Permit::settle`].
    #[inline]
    pub(crate) fn settle_direct<B>(
        &self,
        permit: &mut DirectPermit,
        head: &Snapshot,
        result: &mut Result<Response<B>, Error>,
    ) {
        let Some(origin) = permit.origin.take() else { return };
        if !origin.settle_if_plain(result) {
            self.settle_by_head(origin, permit.sent, head, result);
        }
    }

    #[inline(never)]
    fn settle_by_head<B>(
        &self,
        origin: Arc<Origin>,
        sent: Sent,
        head: &Snapshot,
        result: &mut Result<Response<B>, Error>,
    ) {
        let demand = origin.demand(&head.extensions, || head.group());
        let ticket = Ticket { demand, sent, pacer_id: None };
        Permit::new(origin, self.peers.clone(), ticket).learn(result);
    }
}

impl Drop for DirectPermit {
    #[inline]
    fn drop(&mut self) {
        if let Some(origin) = &self.origin {
            // That only lowers the demand, which other processes learn at the next exchange.
            let ticket = Ticket { demand: Demand::default(), sent: self.sent, pacer_id: None };
            let mut nothing = Feedback::NONE;
            origin.settle(&ticket, &mut nothing);
        }
    }
}
