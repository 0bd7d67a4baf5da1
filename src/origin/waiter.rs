//! A request that has to wait: its place in the queue, its timer, and the limits on its wait.

use super::demand::{Demand, Stage};
use super::outage::Outage;
use super::{K,k};
static FORGET: K = k("FORGET", 1.0);
use super::queue::{Place, Turn};
use super::record::{ROUNDING, Record, Ticket};
use super::table::{Origin, State, seconds};
use crate::attempt::{Activity, ErrorClass, ErrorKind, Outcome, Verdict};
use crate::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tokio::time::{Sleep, sleep_until};

/// A waiter looks this many seconds after it expects to have left, in case none before it is polled.
const LOOK_AFTER: f64 = 0.1;
/// The resolution of tokio's timer.
const TICK: f64 = 0.001;

/// Why a request may not wait. Times are the seconds that it should stay away.
pub(super) enum Refusal {
    HeldTooLong(f64),
    QueueFull(usize),
    CircuitOpen(f64),
    NothingAccepted(f64),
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
            return Err(if outage.is_circuit {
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

/// Gives its place up when it is dropped.
pub(super) struct Waiter {
    pub(super) origin: Arc<Origin>,
    pub(super) demand: Demand,
    /// `None` once it has left.
    place: Option<Place>,
    /// When to look even if nobody wakes it.
    next_look: f64,
    /// What has kept it back lately.
    pub(super) reason: Activity,
    is_preparing: bool,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Waiter {
    /// Takes a place, or refuses the request.
    pub(super) fn new(
        origin: &Arc<Origin>,
        state: &mut State,
        mut demand: Demand,
        mut place: Place,
        now: f64,
    ) -> Result<Self, Refusal> {
        let State { record, queue, .. } = state;
        // Waiting for a named time is not waiting out an outage.
        demand.outage_wait.1 =
            demand.outage_wait.1.max(record.held_until(&demand, now).unwrap_or(0.0));
        let ahead = queue.ahead_of(place, &demand, now);
        check(record, &demand, ahead, now)?;
        let max_queue = record.settings.limits.max_queue;
        if queue.len() >= max_queue {
            return Err(Refusal::QueueFull(max_queue));
        }
        let delay = record.delay(&demand, now);
        let first_turn = delay.map(|it| it.until).filter(|it| it.is_finite()).unwrap_or(now);
        let next_look = first_turn + queue.len() as f64 * record.interval(&demand) + LOOK_AFTER;
        place.number = queue.reserve();
        let reason = delay.map_or(Activity::GivenLimit, |delay| delay.reason);
        let origin = origin.clone();
        Ok(Self {
            origin,
            demand,
            place: Some(place),
            next_look,
            reason,
            is_preparing: false,
            timer: None,
        })
    }

    /// Ready when it is this request's turn.
    pub(super) fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        loop {
            let origin = self.origin.clone();
            let Some(due) = origin.update(|state, now| self.stand(state, cx, now))? else {
                return Poll::Ready(Ok(()));
            };
            // A timer for an earlier time would fire again and again once a paused clock got there.
            let Some(due) = origin.instant(due) else { return Poll::Pending };
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due)));
            if timer.deadline() != due {
                timer.as_mut().reset(due);
            }
            ready!(timer.as_mut().poll(cx));
        }
    }

    /// When to look again, or `None` if it is this request's turn.
    fn stand(
        &mut self,
        state: &mut State,
        cx: &Context<'_>,
        now: f64,
    ) -> Result<Option<f64>, Refusal> {
        let (State { record, queue, .. }, demand) = (state, &self.demand);
        record.preparing -= u32::from(std::mem::take(&mut self.is_preparing));
        let place = self.place.expect("a waiter that has left is not polled");
        let turn = queue.stand(place, demand, cx.waker(), |it| record.delay(it, now), now);
        let next_check = match (check(record, demand, 0, now), &turn) {
            (Err(Refusal::Elsewhere(_)), Turn::Now) => now,
            (checked, _) => checked?,
        };
        self.reason = record.delay(demand, now).map_or(self.reason, |delay| delay.reason);
        if now + TICK >= self.next_look {
            self.next_look = now + (now - demand.since).max(LOOK_AFTER);
        }
        Ok(match turn {
            Turn::Now => None,
            Turn::At(time) => Some(time.min(next_check.max(now + TICK))),
            Turn::Behind => Some(self.next_look.min(next_check.max(now + TICK))),
        })
    }

    /// Lets others have their turn while this request waits for the inner service.
    pub(super) fn step_aside(&mut self) {
        if let Some(place) = self.place {
            self.origin.update(|state, _| state.queue.step_out(place, false));
        }
    }

    /// Uses the turn to be prepared again. The request then comes back ahead of all others.
    pub(super) fn prepare(&mut self) {
        let Some(place) = &mut self.place else { return };
        self.origin.update(|State { record, queue, .. }, now| {
            queue.step_out(*place, true);
            if self.demand.stage == Stage::Prepare {
                record.on_turn(&self.demand, now);
            } else {
                record.preparing += 1;
            }
        });
        (place.rank, place.tenant) = (0, 0);
        (self.demand.stage, self.is_preparing) = (Stage::Prepared, true);
    }

    /// Leaves the queue, unless something keeps the request back again.
    pub(super) fn depart(&mut self) -> Option<Ticket> {
        self.origin.update(|State { record, queue, .. }, now| {
            record.delay(&self.demand, now).is_none().then(|| {
                let place = self.place.take().expect("a waiter leaves once");
                queue.step_out(place, true);
                queue.leave(place);
                if self.reason == Activity::Hold && queue.has_line() && self.demand.is_throttled {
                    record.pace.expect_limit(super::scope::Scope::group(self.demand.traits), now);
                }
                record.on_send(&self.demand, queue.pressure(now), now)
            })
        })
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let Some(place) = self.place else { return };
        self.origin.update(|State { record, queue, .. }, now| {
            record.preparing -= u32::from(self.is_preparing);
            queue.leave(place);
            // The backlog of an outage shrinks, so its oldest can still be served.
            let is_overloaded = !record.pace.is_returning() && !record.outages.iter().any(Outage::was_open);
            if is_overloaded && self.demand.latest.is_none_or(|latest| now < latest) {
                queue.note_giving_up(now - self.demand.since, now);
                // The pace has cost a call and now has nothing to do, so the load was no overload.
                if (queue.len() == 0 || *FORGET > 1.0) && self.reason == Activity::LearnedLimit && *FORGET > 0.0 {
                    record.pace.forget();
                }
            }
        });
    }
}
