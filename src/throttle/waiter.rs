//! A request in an origin's queue.

use super::gate::{Gate, Turn};
use super::origins::{Origin, Origins};
use super::permit::Permit;
use super::queue::{Attention, Place};
use crate::attempt::{ErrorClass, ErrorKind, Outcome, Verdict};
use crate::error::Error;
use crate::telemetry;
use crate::util::{clock, lock};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};

/// Seconds that the front may leave its turn unused before those behind go past it.
const NEGLECT: f64 = 0.25;
/// Seconds that a request waits for an origin that rejects everything.
const FUTILE_WAIT: f64 = 120.0;

/// Takes its place at the first poll, and gives it up when dropped.
pub(super) struct Waiter {
    origins: Arc<Origins>,
    origin: Arc<Origin>,
    place: Option<Place>,
    since: f64,
    /// When to look whether the front is still attended to.
    next_look: f64,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Waiter {
    pub(super) fn new(origins: Arc<Origins>, origin: Arc<Origin>) -> Self {
        let since = origin.time(Instant::now());
        Self { origins, origin, place: None, since, next_look: since, timer: None }
    }

    /// Ready when this request is first in the queue and may leave.
    pub(super) fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let settings = &self.origins.settings;
        loop {
            let now = self.origin.time(Instant::now());
            let mut gate = lock(&self.origin.gate);
            self.check_limits(&gate, now)?;
            let is_new = self.place.is_none();
            let place = *self.place.get_or_insert_with(|| gate.queue.reserve());
            let (is_front, turn) = (gate.queue.stand(place, cx.waker()), gate.turn(settings, now));
            let mut roll = Vec::new();
            if is_front {
                gate.queue.attention =
                    if turn == Turn::Now { Attention::Shown } else { Attention::Unknown };
            } else if is_new {
                // If all goes as expected, this request leaves before it has to look.
                let expected = gate.queue.len() as f64 / gate.pacer.rate(&settings.pacing);
                self.next_look = gate.pacer.due(&settings.pacing).max(now) + expected + NEGLECT;
            } else if now >= self.next_look - NEGLECT / 2.0 {
                self.next_look = now + NEGLECT;
                match (turn, gate.queue.attention) {
                    (Turn::Now, Attention::Unknown) => {
                        gate.queue.attention = Attention::Doubted(now)
                    }
                    (Turn::Now, Attention::Doubted(since)) if now - since > NEGLECT / 2.0 => {
                        roll = gate.queue.call_roll()
                    }
                    (Turn::Now, Attention::Doubted(_)) => {}
                    _ => self.next_look += (now - self.since) / 2.0,
                }
            }
            drop(gate);
            roll.into_iter().for_each(Waker::wake);
            if is_new {
                // Waiting makes this process one of those that split the origin's rate.
                self.origin.share(now);
            }

            let due = match turn {
                _ if !is_front => self.next_look,
                Turn::Now => return Poll::Ready(Ok(())),
                Turn::At(f64::INFINITY) => return Poll::Pending,
                Turn::At(due) => due,
            };
            let due = clock::after(self.origin.start, clock::scale(Duration::from_secs(1), due));
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due)));
            if timer.deadline() != due {
                timer.as_mut().reset(due);
            }
            ready!(timer.as_mut().poll(cx));
        }
    }

    /// Leaves the queue, unless a hold has begun since `poll_turn`.
    pub(super) fn depart(&mut self) -> Option<Permit> {
        let (settings, now) = (&self.origins.settings, self.origin.time(Instant::now()));
        let ticket = self.origin.update(|gate| {
            let Turn::Now = gate.turn(settings, now) else { return None };
            gate.queue.leave(self.place.take()?);
            Some(gate.depart(settings, now, true))
        });
        Some(Permit::new(self.origin.clone(), ticket?))
    }

    fn check_limits(&self, gate: &Gate, now: f64) -> Result<(), Error> {
        let (settings, hold) = (&self.origins.settings, gate.hold(now));
        if let Some(hold) = hold.filter(|hold| *hold > settings.max_retry_after) {
            return Err(refusal(
                format!("the server asked for no requests for another {hold:.0?}"),
                Some(hold),
            ));
        }
        if self.place.is_none() && gate.queue.len() >= settings.max_queue {
            let message = format!(
                "the throttle's queue for this origin is full, at {} requests",
                settings.max_queue
            );
            return Err(refusal(message, hold));
        }
        if gate.rejects_all_since().is_some_and(|start| now - start.max(self.since) > FUTILE_WAIT) {
            // A retry would only queue again.
            let mut error =
                refusal("the server has rejected every request for two minutes".into(), hold);
            error.attach(Outcome::of(&error).with_verdict(Verdict::stop()));
            return Err(error);
        }
        Ok(())
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        telemetry::queued_for(Duration::from_secs_f64(
            (self.origin.time(Instant::now()) - self.since).max(0.0),
        ));
        if let Some(place) = self.place {
            self.origin.update(|gate| gate.queue.leave(place));
        }
    }
}

pub(super) fn refusal(message: String, retry_after: Option<Duration>) -> Error {
    Error::new(ErrorKind::Throttled, ErrorClass::NeverSent)
        .with_retry_after(retry_after)
        .with_message(message)
}
