//! Lets the requests of a healthy origin leave without its lock, so that threads do not queue for it.
//!
//! A direct attempt grants a lease if the origin is healthy and the user has set no limits. Until
//! that ends, others only count themselves here.
//!
//! Whoever takes the lock ends the lease, and moves its counts into the gate.

use super::control::Sent;
use super::gate::Gate;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Times are the bits of an `f64`.
#[derive(Default)]
pub(super) struct Lease {
    /// Zero if there is no lease.
    until: AtomicU64,
    /// The number of the request that granted it.
    first_number: AtomicU64,
    last_sent_at: AtomicU64,
    sent: AtomicU32,
    succeeded: AtomicU32,
}

impl Lease {
    /// Call it under the origin's lock, once `first` has left.
    pub(super) fn grant(&self, first: Sent, until: f64) {
        self.first_number.store(first.number, SeqCst);
        self.until.store(until.to_bits(), SeqCst);
    }

    /// Counts a request that leaves, unless the lease is over.
    #[inline]
    pub(super) fn send(&self, now: f64) -> Option<Sent> {
        if now >= f64::from_bits(self.until.load(SeqCst)) {
            return None;
        }
        self.last_sent_at.store(now.to_bits(), Relaxed);
        // In this order, a lease that begins in between cannot make the number too high.
        let first = self.first_number.load(SeqCst);
        let number = first + u64::from(self.sent.fetch_add(1, SeqCst)) + 1;
        // A healthy origin has no window, so this request cannot have tried one.
        Some(Sent { at: now, number, in_flight: 1, app_limited: true })
    }

    /// Whether nothing has taken the lock since the origin was found healthy.
    #[inline]
    pub(super) fn is_granted(&self) -> bool {
        self.until.load(SeqCst) != 0
    }

    #[inline]
    pub(super) fn count_success(&self) {
        self.succeeded.fetch_add(1, SeqCst);
    }

    /// Call it under the origin's lock. A count that comes too late is moved the next time.
    #[inline]
    pub(super) fn end(&self, gate: &mut Gate) {
        if self.is_granted() {
            self.until.store(0, SeqCst);
        }
        // Successes first, so that none is taken without its request.
        let (succeeded, sent) = (take(&self.succeeded), take(&self.sent));
        if sent > 0 {
            gate.add_leased(sent, f64::from_bits(self.last_sent_at.load(Relaxed)));
        }
        gate.release(succeeded);
    }
}

/// A load is much cheaper than a swap, and most origins have nothing to take.
#[inline]
fn take(count: &AtomicU32) -> u32 {
    if count.load(SeqCst) == 0 { 0 } else { count.swap(0, SeqCst) }
}
