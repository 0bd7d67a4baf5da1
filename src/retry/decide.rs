//! The one decision behind the layer and the policy. It reads no clock and draws no number.

use crate::attempt::{ErrorKind, Outcome, Stop, Timing};
use crate::backoff::Schedule;
use crate::util::clock::scale;
use std::time::Duration;

/// Callers that one of our layers turned away come back within this of the time that it named.
const MAX_REFUSAL_JITTER: Duration = Duration::from_secs(4);

/// The settings in force for one request.
pub(super) struct Limits<'a> {
    pub(super) off: bool,
    pub(super) schedule: &'a Schedule,
    pub(super) max_retries: u32,
    /// The request's own number, which caps the retries of block pages too.
    pub(super) own_max_retries: Option<u32>,
    pub(super) max_outage_wait: Duration,
    pub(super) max_retry_after: Duration,
    pub(super) clamp_retry_after: bool,
}

/// Where one request stands.
pub(super) struct Facts {
    pub(super) is_idempotent: bool,
    /// The attempts so far, without those that waited out an outage, which a breaker has spaced.
    pub(super) attempt: u32,
    /// Whether the limits on the number of retries leave room for this one.
    pub(super) has_retry_left: bool,
    /// A throttle spaces out the retries, so they need no jitter.
    pub(super) is_paced: bool,
    /// One of our layers kept the request back.
    pub(super) is_refusal: bool,
    pub(super) previous_wait: Option<Duration>,
    pub(super) until_deadline: Option<Duration>,
    /// A random number from 0 to 1.
    pub(super) draw: f64,
}

pub(super) struct Wait {
    pub(super) duration: Duration,
    /// Someone else chose the time, so the retry is not charged to the budget.
    pub(super) is_invited: bool,
}

pub(super) fn decide(limits: &Limits<'_>, outcome: &Outcome, facts: &Facts) -> Result<Wait, Stop> {
    if !outcome.verdict.retry {
        return Err(match outcome {
            _ if outcome.is_success => Stop::Succeeded,
            _ if outcome.is_explicit => Stop::Vetoed,
            _ => Stop::NotRetryable,
        });
    }
    if limits.off {
        return Err(Stop::Disabled);
    }
    if !facts.is_idempotent && !outcome.verdict.unprocessed {
        return Err(Stop::NotIdempotent);
    }
    if !facts.has_retry_left {
        return Err(Stop::Exhausted);
    }
    // A zero hint falls to the schedule, or a server could make us spin.
    let hint = outcome.least_wait().filter(|hint| !hint.is_zero());
    let duration = match (outcome.verdict.timing, hint) {
        (Timing::Exactly(wait), _) => Some(wait.max(hint.unwrap_or_default()))
            .filter(|wait| *wait <= limits.max_retry_after)
            .ok_or(Stop::RetryAfterTooLong)?,
        (_, Some(hint)) => hinted_wait(limits, hint, facts)?,
        (_, None) => limits.schedule.delay(facts.attempt, facts.previous_wait, facts.draw),
    };
    if facts.until_deadline.is_some_and(|left| duration >= left) {
        return Err(Stop::Deadline);
    }
    Ok(Wait { duration, is_invited: hint.is_some() })
}

fn hinted_wait(limits: &Limits<'_>, hint: Duration, facts: &Facts) -> Result<Duration, Stop> {
    if hint > limits.max_retry_after {
        // An inner layer that holds the request back would not let an early retry through.
        let may_clamp = limits.clamp_retry_after && !facts.is_paced && !facts.is_refusal;
        return if may_clamp { Ok(limits.max_retry_after) } else { Err(Stop::RetryAfterTooLong) };
    }
    if facts.is_paced {
        return Ok(hint);
    }
    let mut jitter = limits.schedule.hint_jitter(hint, facts.attempt, facts.draw);
    if facts.is_refusal {
        jitter = jitter.min(scale(MAX_REFUSAL_JITTER, facts.draw));
    }
    // Jitter alone must not cost a retry that the deadline has room for.
    let room = facts.until_deadline.map_or(Duration::MAX, |left| left.saturating_sub(hint) / 2);
    Ok(hint.saturating_add(jitter.min(room)))
}

/// How many retries a request has had, under each limit that applies to it.
#[derive(Clone, Debug, Default)]
pub(super) struct RetryCounts {
    ordinary: u32,
    /// Block pages bring a limit of their own.
    blocks: u32,
    /// After a throttle kept the request back, so that nothing was sent.
    refusals: u32,
    /// The retries that have waited out an outage.
    pub(super) waited_out: u32,
    renewals: u32,
    /// For each limit that a user's verdict has set, the retries under it.
    by_verdict: Vec<(u32, u32)>,
}

impl RetryCounts {
    /// Counts a retry after an attempt that ended so, and says whether the limits allow it.
    pub(super) fn count(
        &mut self,
        outcome: &Outcome,
        error: Option<ErrorKind>,
        time_in_outage: Duration,
        limits: &Limits<'_>,
    ) -> bool {
        let is_waited_out = outcome.is_waited_out
            && outcome.verdict.max_retries.or(outcome.block_retries).is_none()
            && (!limits.max_outage_wait.is_zero() || error == Some(ErrorKind::CircuitOpen));
        let has_time = time_in_outage < limits.max_outage_wait && limits.max_retries > 0;
        // The time between two rejections may have gone by in a queue that moves.
        if is_waited_out && (has_time || !outcome.is_in_wave) {
            self.waited_out = self.waited_out.saturating_add(1);
            return has_time || limits.max_retries == u32::MAX;
        }
        let (count, limit) = match outcome.block_retries {
            Some(own) => (&mut self.blocks, own.min(limits.own_max_retries.unwrap_or(u32::MAX))),
            None if error.is_some_and(ErrorKind::is_refusal) => {
                (&mut self.refusals, limits.max_retries)
            }
            None => (&mut self.ordinary, limits.max_retries),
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
