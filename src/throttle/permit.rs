//! A request that has left, until its result is known.

use super::feedback::Feedback;
use super::origins::Origin;
use super::pacing::Ticket;
use crate::error::Error;
use crate::telemetry;
use http::Response;
use std::sync::Arc;
use tokio::time::Instant;

/// Counts as in flight until it is settled or dropped.
pub(super) struct Permit {
    origin: Arc<Origin>,
    ticket: Option<Ticket>,
}

impl Permit {
    pub(super) fn new(origin: Arc<Origin>, ticket: Ticket) -> Self {
        Self { origin, ticket: Some(ticket) }
    }

    #[inline]
    pub(super) fn read<B>(&self, result: &Result<Response<B>, Error>) -> Feedback {
        Feedback::of(result, &self.origin.rejections)
    }

    #[inline]
    pub(super) fn settle(&mut self, feedback: &Feedback) {
        let Some(ticket) = self.ticket.take() else { return };
        if feedback.is_plain_success() && self.origin.update(|gate| gate.settle_if_healthy(&ticket))
        {
            return;
        }
        let now = self.origin.time(Instant::now());
        if self.origin.update(|gate| gate.settle(&ticket, feedback, now)) {
            telemetry::holding(feedback.retry_after.unwrap_or_default());
        }
        self.origin.share(now);
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.settle(&Feedback::default());
        }
    }
}
