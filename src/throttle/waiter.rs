//! A request in an origin's queue.

use super::gate::Changes;
use super::origin::{Inner, Origin, seconds};
use super::peers::Peers;
use super::permit::Permit;
use super::queue::{Place, Turn};
use super::refusal::{self, Waiting};
use crate::error::Error;
use crate::telemetry;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use tokio::time::{Sleep, sleep_until};

/// Seconds that a waiter may leave its turn unused before the others go past it. It may be a
/// future that its owner has set aside.
const FRONT_TIMEOUT: f64 = 0.1;

/// The resolution of tokio's timer.
const TICK: f64 = 0.001;

/// Takes its place at the first poll, and gives it up when dropped.
pub(super) struct Waiter {
    origin: Arc<Origin>,
    peers: Peers,
    request: Waiting,
    /// It is a breaker's probe, which waits for the server but not for other requests.
    is_probe: bool,
    place: Option<Place>,
    /// When to look whether the turn is being used.
    next_look: f64,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Waiter {
    pub(super) fn new(origin: Arc<Origin>, peers: Peers, request: Waiting, is_probe: bool) -> Self {
        Self {
            origin,
            peers,
            request,
            is_probe,
            place: None,
            next_look: request.since,
            timer: None,
        }
    }

    /// Ready when this request may leave.
    pub(super) fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            let origin = self.origin.clone();
            let (mut passed_over, is_new) = (Vec::new(), self.place.is_none());
            let due = origin
                .update(|inner| self.stand(inner, cx.waker(), &mut passed_over, origin.now()))?;
            passed_over.into_iter().for_each(Waker::wake);
            if is_new {
                self.peers.tell(&origin, &Changes::default());
            }
            let Some(due) = due else { return Poll::Ready(Ok(())) };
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
        inner: &mut Inner,
        waker: &Waker,
        passed_over: &mut Vec<Waker>,
        now: f64,
    ) -> Result<Option<f64>, Error> {
        let (settings, Waiting { demand, since, .. }) = (&self.origin.settings, self.request);
        let is_new = self.place.is_none();
        let expected =
            refusal::check(settings, inner, &self.request, is_new && !self.is_probe, now)?;
        let Inner { gate, queue, .. } = inner;
        let delay = |demand| gate.delay(&settings.limits, demand, now);
        if self.is_probe {
            return Ok(delay(demand)
                .map(|delay| delay.until.min(now + FRONT_TIMEOUT.max((now - since) / 4.0))));
        }
        let place = *self.place.get_or_insert_with(|| queue.reserve());
        let due = match queue.stand((place, demand, waker), delay, now) {
            Turn::Now => return Ok(None),
            Turn::At(time) => time,
            Turn::Behind(Some(called_at)) if now >= called_at + FRONT_TIMEOUT => {
                *passed_over = queue.drain_wakers();
                f64::INFINITY
            }
            Turn::Behind(called_at) => {
                if is_new {
                    // If all goes as expected, this request leaves before it has to look.
                    self.next_look = expected + FRONT_TIMEOUT;
                } else if let Some(called_at) = called_at {
                    self.next_look = called_at + FRONT_TIMEOUT + TICK;
                } else if now + TICK >= self.next_look {
                    self.next_look = now + FRONT_TIMEOUT.max((now - since) / 4.0);
                }
                self.next_look
            }
        };
        Ok(Some(due.min(refusal::next_check(settings, inner, &self.request).max(now + TICK))))
    }

    /// Lets others have their turn while this request waits for the inner service.
    pub(super) fn step_aside(&mut self) {
        if let Some(place) = self.place {
            self.origin.update(|inner| inner.queue.step_out(place));
        }
    }

    /// Leaves the queue, unless something keeps the request back again.
    pub(super) fn depart(&mut self) -> Option<Permit> {
        let (limits, now) = (&self.origin.settings.limits, self.origin.now());
        let Waiting { demand, since, .. } = self.request;
        let ticket = self.origin.update(|Inner { gate, queue, .. }| {
            gate.delay(limits, demand, now).is_none().then(|| {
                self.place.take().into_iter().for_each(|place| queue.leave(place));
                gate.on_send(limits, demand, since, now)
            })
        });
        Some(Permit::new(self.origin.clone(), self.peers.clone(), ticket?))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        telemetry::queued_for(seconds(self.origin.now() - self.request.since));
        if let Some(place) = self.place {
            self.origin.update(|inner| inner.queue.leave(place));
        }
    }
}
