//! How many retries a request has had, under each limit that applies to it.

use crate::attempt::Outcome;

/// The limits on the number of retries.
#[derive(Clone, Copy)]
pub(super) struct MaxRetries {
    pub(super) of_layer: u32,
    pub(super) of_request: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RetryCounts {
    ordinary: u32,
    /// Block pages bring a limit of their own.
    blocks: u32,
    /// After a breaker or a throttle kept the request back, so that nothing was sent.
    refusals: u32,
    /// For each limit that a verdict has set, the retries under it.
    by_verdict: Vec<(u32, u32)>,
}

impl RetryCounts {
    /// Counts a retry, and says whether the limits allow it.
    pub(super) fn count(&mut self, outcome: &Outcome, is_refusal: bool, max: MaxRetries) -> bool {
        let ordinary = max.of_request.unwrap_or(max.of_layer);
        let (count, limit) = match outcome.block_retries {
            Some(own) => (&mut self.blocks, own.min(max.of_request.unwrap_or(u32::MAX))),
            None if is_refusal => (&mut self.refusals, ordinary),
            None => (&mut self.ordinary, ordinary),
        };
        increment(count, limit)
            && outcome.verdict.max_retries.is_none_or(|limit| increment(self.under(limit), limit))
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
