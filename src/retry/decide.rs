//! The one decision behind the layer and the policy. It reads no clock and draws no number.

use crate::attempt::{Outcome, Stop, Timing};
use crate::backoff::Schedule;
use crate::util::clock::scale;
use std::time::Duration;

/// Callers that one of our layers turned away come back within this of the time that it named. An
/// open circuit names 15 s at most, so an origin is used within 20 s of its return.
const MAX_REFUSAL_JITTER: Duration = Duration::from_secs(4);

/// The settings in force for one request.
pub(super) struct Limits<'a> {
    pub(super) off: bool,
    pub(super) schedule: &'a Schedule,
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
