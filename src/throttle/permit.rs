//! A request that has left, until its result is known.

use super::feedback::Feedback;
use super::gate::{Changes, Ticket};
use super::origin::{Origin, seconds};
use super::peers::Peers;
use crate::attempt::{Load, Outcome, Paced};
use crate::error::Error;
use http::Response;
use std::sync::Arc;

/// Counts as in flight until it is settled or dropped.
pub(super) struct Permit {
    origin: Arc<Origin>,
    peers: Peers,
    ticket: Option<Ticket>,
}

impl Permit {
    #[inline]
    pub(super) fn new(origin: Arc<Origin>, peers: Peers, ticket: Ticket) -> Self {
        Self { origin, peers, ticket: Some(ticket) }
    }

    /// Tells the origin of the result, and the outer layers of what the throttle will do about it.
    #[inline]
    pub(super) fn settle<B>(&mut self, result: &mut Result<Response<B>, Error>) {
        self.ticket.take_if(|it| it.pacer_id.is_none() && self.origin.settle_if_plain(result));
        if self.ticket.is_some() {
            self.learn(result);
        }
    }

    /// Settles it in full, with no shortcut for a plain success.
    #[inline(never)]
    pub(super) fn learn<B>(&mut self, result: &mut Result<Response<B>, Error>) {
        let Some(ticket) = self.ticket.take() else { return };
        let mut feedback = Feedback::of(result, self.origin.settings.statuses.as_ref());
        let named_wait = feedback.wait;
        let changes = self.report(&ticket, &mut feedback);
        let feedback = feedback.without_quotas();
        let Ok(response) = result else { return };
        if feedback.wait.is_some() {
            response.extensions_mut().insert(Paced);
        }
        if feedback.is_success {
            return;
        }
        let mut outcome = Outcome::of(&*response);
        if feedback.wait != named_wait {
            outcome.retry_after = feedback.wait.map(seconds);
        }
        outcome.is_waited_out |=
            changes.was_probe && feedback.load == Load::Rejected && named_wait.is_none();
        outcome.attach_to(response);
    }

    #[inline(never)]
    fn report(&self, ticket: &Ticket, feedback: &mut Feedback<'_>) -> Changes {
        let origin = &self.origin;
        let changes = origin.settle(ticket, feedback);
        if let (Some(scope), Some(wait)) = (changes.hold, feedback.wait.map(seconds)) {
            origin.announce_hold(scope, feedback.reason(), wait);
        }
        if let Some((scope, rate)) = changes.cut {
            origin.announce_cut(scope, feedback.reason(), rate);
        }
        self.peers.tell(origin, &changes);
        changes
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            let mut nothing = Feedback::NONE;
            self.report(&ticket, &mut nothing);
        }
    }
}
