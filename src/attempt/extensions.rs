//! The extensions that layers put on requests and responses for each other.

use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use tokio::time::Instant;

/// Response extension: the whole body, read ahead so that a classifier can see it.
#[derive(Clone)]
pub(crate) struct Buffered(pub(crate) Bytes);

/// Response extension: a throttle spaces out the requests that follow, so a retry needs no jitter.
#[derive(Clone, Copy)]
pub(crate) struct Paced;

/// Request extension on every attempt but the first. It tells a retry layer further in to send
/// once, where a timeout between the two has swallowed the history that it would have left.
#[derive(Clone, Copy)]
pub(crate) struct Resent;

/// Request extension on a first attempt: an outer layer has the policy, so a retry layer sends once.
#[derive(Clone, Copy)]
pub(crate) struct RetriedOutside;

/// Response extension: the inner client followed a redirect, so the request itself was processed.
#[derive(Clone, Copy)]
pub(crate) struct Redirected;

/// Request extension: a layer further out will continue a cut response, if it accepts the head.
#[derive(Clone, Copy)]
pub(crate) struct Resumer {
    pub(crate) accepts: fn(&http::response::Parts) -> bool,
}

/// Request extension: a throttle refuses this attempt at once if it would have to wait.
#[derive(Clone, Copy)]
pub(crate) struct NoQueue;

/// Request extension: when the caller stops waiting, and whether this attempt has left by then.
/// It is one word, because every response future has room for one.
#[derive(Clone)]
pub(crate) struct Deadline(Arc<DeadlineState>);

struct DeadlineState {
    at: Instant,
    /// It only ever rises, because layers in between may send the attempt more than once.
    stage: AtomicU8,
}

impl Deadline {
    const QUEUED: u8 = 1;
    const SENT: u8 = 2;

    pub(crate) fn new(at: Instant) -> Self {
        Self(Arc::new(DeadlineState { at, stage: AtomicU8::default() }))
    }

    pub(crate) fn at(&self) -> Instant {
        self.0.at
    }

    pub(crate) fn mark_queued(&self) {
        self.0.stage.fetch_max(Self::QUEUED, Relaxed);
    }

    pub(crate) fn mark_sent(&self) {
        self.0.stage.fetch_max(Self::SENT, Relaxed);
    }

    /// Whether a throttle has kept the attempt back for all of its life.
    pub(crate) fn is_queued(&self) -> bool {
        self.0.stage.load(Relaxed) == Self::QUEUED
    }
}
