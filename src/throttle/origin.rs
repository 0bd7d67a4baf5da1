//! One origin's state, behind its lock.

use super::cost::Demand;
use super::gate::Gate;
use super::queue::Queue;
use super::settings::Settings;
use super::state::OriginState;
use crate::telemetry;
use crate::util::key::shown;
use crate::util::scope::{Group, Scope};
use crate::util::{clock, lock};
use http::Extensions;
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
    pub(super) inner: Mutex<Inner>,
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
        Self { key, is_exact, settings, start, inner: Mutex::default() }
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

    /// Reads the clock under the lock. An earlier reading could lie before another thread's latest
    /// send, which would look like a slot that is not yet due.
    #[inline]
    pub(super) fn lock_with_time(&self) -> (MutexGuard<'_, Inner>, f64) {
        (lock(&self.inner), self.now())
    }

    pub(super) fn instant(&self, time: f64) -> Option<Instant> {
        clock::if_ever(self.start, seconds(time))
    }

    /// Changes the state, and wakes the waiters that can leave sooner for it.
    #[inline]
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let mut inner = lock(&self.inner);
        let result = change(&mut inner);
        if inner.queue.has_line() {
            let (Inner { gate, queue, .. }, now) = (&mut *inner, self.now());
            let wakers = queue.wakers(|demand| gate.delay(&self.settings.limits, demand, now), now);
            drop(inner);
            wakers.into_iter().for_each(Waker::wake);
        }
        result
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
        let wakers = lock(&self.inner).queue.all_wakers();
        wakers.into_iter().for_each(Waker::wake);
    }

    pub(super) fn state(&self) -> OriginState {
        let (Inner { gate, queue, .. }, now) = (&*lock(&self.inner), self.now());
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
