//! The limits on a request's wait, and the errors beyond them.

use super::demand::{Demand, ROUNDING, seconds};
use super::record::Record;
use crate::attempt::{Activity, ErrorClass, ErrorKind, Outcome, Verdict};
use crate::error::Error;

/// Why a request may not wait. Times are the seconds that it should stay away.
pub(super) enum Refusal {
    HeldTooLong(f64),
    QueueFull(usize),
    CircuitOpen(f64),
    NothingAccepted(f64),
    /// Such requests have been turned away for longer than any caller waits, while others work.
    Hopeless(ErrorKind, f64),
    /// It would rather go elsewhere than wait this long.
    Elsewhere(f64),
    /// With the time to its turn, and to its deadline.
    TooLate(f64, f64),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        use ErrorKind::{CircuitOpen, Throttled};
        let (kind, wait, message) = match refusal {
            Refusal::HeldTooLong(wait) => (
                Throttled,
                wait,
                format!("the server asked for no requests for another {:.0?}", seconds(wait)),
            ),
            Refusal::QueueFull(limit) => (
                Throttled,
                0.0,
                format!("the throttle's queue for this origin is full, at {limit} requests"),
            ),
            Refusal::CircuitOpen(wait) => (
                CircuitOpen,
                wait,
                format!(
                    "the origin keeps failing, so its circuit is open for another {:.0?}",
                    seconds(wait)
                ),
            ),
            Refusal::NothingAccepted(wait) => {
                (Throttled, wait, "the server keeps rejecting every request".into())
            }
            Refusal::Hopeless(kind, wait) => {
                (kind, wait, "the server keeps turning such requests away".into())
            }
            Refusal::Elsewhere(wait) => (Throttled, wait, "the request would have to wait".into()),
            Refusal::TooLate(wait, _) => {
                (Throttled, wait, "the request's turn would come too late for its deadline".into())
            }
        };
        let wait = (wait > 0.0).then(|| seconds(wait));
        let mut error =
            Error::new(kind, ErrorClass::NeverSent).with_retry_after(wait).with_message(message);
        let outcome = Outcome::of(&error);
        match refusal {
            Refusal::CircuitOpen(_) | Refusal::NothingAccepted(_) => {
                error.attach(Outcome { is_waited_out: true, ..outcome });
            }
            Refusal::TooLate(_, left) => {
                error.attach(
                    outcome.with_verdict(Verdict::retry_unprocessed().exactly(seconds(left))),
                );
            }
            Refusal::Hopeless(..) => error.attach(outcome.with_verdict(Verdict::stop())),
            Refusal::Elsewhere(_) => error.attach(Outcome { can_queue: true, ..outcome }),
            _ => {}
        }
        error
    }
}

/// Refuses a request that may not wait any longer with so many ahead of it. Otherwise returns when
/// that may change.
pub(super) fn check(
    record: &Record,
    demand: &Demand,
    ahead: usize,
    now: f64,
) -> Result<f64, Refusal> {
    let (limits, held_until) = (&record.settings.limits, record.held_until(demand, now));
    if let Some(hold) =
        held_until.map(|until| until - now).filter(|it| seconds(*it) > limits.max_retry_after)
    {
        return Err(Refusal::HeldTooLong(hold));
    }
    let mut next_check = f64::INFINITY;
    if let Some(outage) =
        record.restraint(demand, now).filter(|it| it.is_confirmed && it.probe_at > now + ROUNDING)
    {
        let (patience, waiting_since) = demand.outage_wait;
        // While the rest of the origin works, calls that wait in turn would take up all of a batch's tasks.
        let waiting_since = if outage.is_set_apart { 0.0 } else { waiting_since };
        let gives_up_at = outage.since.max(waiting_since) + patience;
        if now + ROUNDING >= gives_up_at
            && (outage.is_circuit || outage.named_until.is_none() || patience > 0.0)
        {
            let wait = outage.named_until.unwrap_or(outage.probe_at) - now;
            return Err(if outage.is_set_apart && patience > 0.0 && !demand.has_alternative {
                Refusal::Hopeless(
                    if outage.is_circuit { ErrorKind::CircuitOpen } else { ErrorKind::Throttled },
                    wait,
                )
            } else if outage.is_circuit {
                Refusal::CircuitOpen(wait)
            } else {
                Refusal::NothingAccepted(wait)
            });
        }
        next_check = Some(gives_up_at).filter(|time| *time > now).unwrap_or(next_check);
    }
    // Only what is certain counts against a deadline: a probe may end an outage, and a learned rate may rise.
    let delay = record.delay(demand, now).filter(|delay| delay.until.is_finite());
    let is_certain = |reason| matches!(reason, Activity::GivenLimit | Activity::Hold);
    let first_turn = delay.filter(|it| is_certain(it.reason)).map_or(now, |it| it.until);
    if let Some(deadline) = demand.deadline {
        let turn = first_turn.max(held_until.unwrap_or(now))
            + ahead as f64 * record.given_interval(demand);
        if turn + record.latency >= deadline && (turn > now || demand.since < now) {
            return Err(Refusal::TooLate(turn - now, deadline - now));
        }
        next_check = next_check.min(deadline - record.latency);
    }
    if let Some(latest) = demand.latest {
        let is_full = record.delay(demand, now).is_some_and(|delay| delay.until.is_infinite());
        let first_turn = delay.map_or(now, |it| it.until).max(held_until.unwrap_or(now));
        let turn = first_turn + (ahead + usize::from(is_full)) as f64 * record.interval(demand);
        if turn > latest || now >= latest {
            return Err(Refusal::Elsewhere(turn - now));
        }
        next_check = next_check.min(latest);
    }
    Ok(next_check)
}
