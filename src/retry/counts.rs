//! How many retries a request has had, under each limit that applies to it.

use crate::attempt::Outcome;
use std::time::Duration;
use tokio::time::Instant;

const DEFAULT_MAX_RETRIES: u32 = 4;

/// The limits on the number of retries.
#[derive(Clone, Copy)]
pub(super) struct MaxRetries {
    pub(super) of_layer: Option<u32>,
    pub(super) of_request: Option<u32>,
    /// For how long an outage is waited out.
    pub(super) outage_wait: Duration,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RetryCounts {
    ordinary: u32,
    /// Block pages bring a limit of their own.
    blocks: u32,
    /// After a throttle kept the request back, so that nothing was sent.
    refusals: u32,
    /// When the request first met an open circuit, or was a probe.
    outage_since: Option<Instant>,
    /// The retries that have waited out that outage.
    pub(super) waited_out: u32,
    renewals: u32,
    /// For each limit that a user's verdict has set, the retries under it.
    by_verdict: Vec<(u32, u32)>,
}

impl RetryCounts {
    /// Counts a retry, and says whether the limits allow it.
    pub(super) fn count(&mut self, outcome: &Outcome, is_refusal: bool, max: MaxRetries) -> bool {
        let ordinary = max.of_request.or(max.of_layer).unwrap_or(DEFAULT_MAX_RETRIES);
        // A user who has chosen a number of attempts gets no more than that.
        let is_default = max.of_request.or(max.of_layer).is_none();
        let is_waited_out = outcome.is_waited_out
            && outcome.verdict.max_retries.or(outcome.block_retries).is_none()
            && (is_default || is_refusal && ordinary > 0);
        if is_waited_out
            && self.outage_since.get_or_insert_with(Instant::now).elapsed() < max.outage_wait
        {
            return increment(&mut self.waited_out, u32::MAX);
        }
        let (count, limit) = match outcome.block_retries {
            _ if is_waited_out => return ordinary == u32::MAX,
            Some(own) => (&mut self.blocks, own.min(max.of_request.unwrap_or(u32::MAX))),
            None if is_refusal => (&mut self.refusals, ordinary),
            None => (&mut self.ordinary, ordinary),
        };
        increment(count, limit)
            && match outcome.verdict.max_retries {
                Some(limit) if outcome.verdict.renews_token => increment(&mut self.renewals, limit),
                Some(limit) => increment(self.under(limit), limit),
                None => true,
            }
    }

    fn under(&mut self, limit: u32) -> &mut u32 {
        let place = self.by_verdict.iter().position(|(known, _)| *known == limit);
        let place = place.unwrap_or_else(|| {
            self.by_verdict.push((limit, 0));
            self.by_verdict.len() - 1
        });
        &mut self.by_verdict[place].1
    }
}

/// The count saturates, so a limit of `u32::MAX` is never passed.
fn increment(count: &mut u32, limit: u32) -> bool {
    *count = count.saturating_add(1);
    *count <= limit
}
