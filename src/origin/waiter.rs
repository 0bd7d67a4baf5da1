//! A request that has to wait: its place in the queue, and its timer.

use super::demand::{Demand, Stage};
use super::outage::Outage;
use super::queue::{Place, Turn};
use super::record::Ticket;
use super::refusal::{Refusal, check};
use super::table::{Origin, State};
use crate::attempt::Activity;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tokio::time::{Sleep, sleep_until};

/// A waiter looks this many seconds after it expects to have left, in case none before it is polled.
const LOOK_AFTER: f64 = 0.1;
/// The resolution of tokio's timer.
const TICK: f64 = 0.001;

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
        demand.outage_wait.1 += record.held_until(&demand, now).map_or(0.0, |until| until - now);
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
                // A whole origin has been held, so its queue must not leave at once.
                if self.reason == Activity::Hold && record.is_exact && queue.has_line() {
                    record.pace.expect_limit(now);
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
            let is_overloaded =
                !record.pace.is_returning() && !record.outages.iter().any(Outage::was_open);
            if is_overloaded && self.demand.latest.is_none_or(|latest| now < latest) {
                queue.note_giving_up(now - self.demand.since, now);
                // The pace has cost a call and now has nothing to do, so the load was no overload.
                if queue.len() == 0 && self.reason == Activity::LearnedLimit {
                    record.pace.forget();
                }
            }
        });
    }
}
