//! One origin's state, behind its lock.

use super::control::Sent;
use super::cost::Demand;
use super::feedback::{Feedback, is_plain_success};
use super::gate::{Changes, Gate, Ticket};
use super::lease::Lease;
use super::queue::Queue;
use super::settings::Settings;
use super::state::OriginState;
use crate::error::Error;
use crate::telemetry;
use crate::util::key::shown;
use crate::util::scope::{Group, Scope};
use crate::util::{clock, lock};
use http::{Extensions, Response};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;
use tokio::time::Instant;

/// One origin, or one of the user's keys.
pub(super) struct Origin {
    pub(super) key: Box<str>,
    /// It has no narrower scopes.
    pub(super) is_exact: bool,
    pub(super) settings: Arc<Settings>,
    /// The zero of the gate's times.
    start: Instant,
    inner: Mutex<Inner>,
    lease: Lease,
}

#[derive(Default)]
pub(super) struct Inner {
    pub(super) gate: Gate,
    pub(super) queue: Queue,
    #[cfg(feature = "redis")]
    pub(super) link: super::shared::Link,
}

impl Inner {
    /// The requests that wait or are in flight.
    #[cfg(feature = "redis")]
    pub(super) fn demand(&self) -> usize {
        self.queue.len() + self.gate.in_flight as usize
    }
}

impl Origin {
    pub(super) fn new(
        key: Box<str>,
        is_exact: bool,
        settings: Arc<Settings>,
        start: Instant,
    ) -> Self {
        Self { key, is_exact, settings, start, inner: Mutex::default(), lease: Lease::default() }
    }

    #[inline]
    pub(super) fn demand(&self, request: &Extensions, group: impl FnOnce() -> Group) -> Demand {
        let group = if self.is_exact { Group::default() } else { group() };
        Demand { group, cost: request.get().copied() }
    }

    #[inline]
    pub(super) fn time(&self, instant: Instant) -> f64 {
        instant.saturating_duration_since(self.start).as_secs_f64()
    }

    #[inline]
    pub(super) fn now(&self) -> f64 {
        self.time(Instant::now())
    }

    /// Ends the lease, so that the state is whole.
    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        let mut inner = lock(&self.inner);
        self.lease.end(&mut inner.gate);
        inner
    }

    /// Reads the clock under the lock. An earlier reading could lie before another thread's latest
    /// send, which would look like a slot that is not yet due.
    #[inline]
    pub(super) fn lock_with_time(&self) -> (MutexGuard<'_, Inner>, f64) {
        (self.lock(), self.now())
    }

    pub(super) fn instant(&self, time: f64) -> Option<Instant> {
        clock::if_ever(self.start, seconds(time))
    }

    /// Changes the state, and wakes the waiters that can leave sooner for it.
    #[inline]
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let mut inner = self.lock();
        let result = change(&mut inner);
        if inner.queue.has_line() {
            let (Inner { gate, queue, .. }, now) = (&mut *inner, self.now());
            let wakers = queue.wakers(|demand| gate.delay(&self.settings.limits, demand, now), now);
            drop(inner);
            wakers.into_iter().for_each(Waker::wake);
        }
        result
    }

    /// Lets a request leave unread if the origin is healthy, and so treats all requests alike.
    #[inline]
    pub(super) fn send_if_healthy(&self) -> Option<Sent> {
        self.lease.send(self.now()).or_else(|| self.send_and_grant_lease())
    }

    fn send_and_grant_lease(&self) -> Option<Sent> {
        let (limits, any) = (&self.settings.limits, Demand::default());
        let (mut inner, now) = self.lock_with_time();
        let Inner { gate, queue, .. } = &mut *inner;
        if !gate.is_healthy() || queue.has_line() || gate.delay(limits, any, now).is_some() {
            return None;
        }
        let sent = gate.on_send(limits, any, now, now).sent;
        if limits.are_none() {
            self.lease.grant(sent, gate.pacer.lease_end());
        }
        Some(sent)
    }

    /// Takes in a plain success if the origin is healthy. That needs no clock, which is slow to read.
    #[inline]
    pub(super) fn settle_if_plain<B>(&self, result: &Result<Response<B>, Error>) -> bool {
        let statuses = self.settings.statuses.as_ref();
        result.as_ref().is_ok_and(|it| is_plain_success(it.into(), statuses))
            && self.settle_if_healthy()
    }

    #[inline]
    fn settle_if_healthy(&self) -> bool {
        if !self.lease.is_granted() {
            return self.update(|it| it.gate.is_healthy().then(|| it.gate.release(1)).is_some());
        }
        self.lease.count_success();
        // If the lease has ended just now, another request may wait for this one's place.
        if !self.lease.is_granted() {
            self.update(|_| ());
        }
        true
    }

    pub(super) fn settle(&self, ticket: &Ticket, feedback: &mut Feedback<'_>) -> Changes {
        self.update(|it| it.gate.settle(ticket, feedback, self.is_exact, self.now()))
    }

    pub(super) fn announce_cut(&self, scope: Scope, reason: &'static str, rate: f64) {
        telemetry::rate_cut(&shown(&self.key), scope.label(), reason, rate);
    }

    /// Logs a new hold, and turns the waiters away if it is too long for them.
    pub(super) fn announce_hold(&self, scope: Scope, reason: &'static str, wait: Duration) {
        telemetry::holding(&shown(&self.key), scope.label(), reason, wait);
        if wait > self.settings.max_retry_after {
            self.wake_all();
        }
    }

    /// Lets every waiter see a change that may end its wait with an error.
    pub(super) fn wake_all(&self) {
        let wakers = self.lock().queue.all_wakers();
        wakers.into_iter().for_each(Waker::wake);
    }

    pub(super) fn state(&self) -> OriginState {
        let (Inner { gate, queue, .. }, now) = (&*self.lock(), self.now());
        let rates = gate.pacers().map(|pacer| pacer.rate());
        let rate = rates.fold(1.0 / self.settings.limits.interval, f64::min);
        OriginState {
            hold: gate.holds.active(now).map(|hold| seconds(hold.until - now)).max(),
            rate: rate.is_finite().then_some(rate),
            queued: queue.len(),
            in_flight: gate.in_flight as usize,
        }
    }
}

pub(super) fn seconds(time: f64) -> Duration {
    clock::scale(Duration::from_secs(1), time.max(0.0))
}
