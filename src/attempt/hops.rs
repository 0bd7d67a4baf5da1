//! The extensions that tell an attempt of the request's other attempts.

use super::Outcome;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Request extension on a retry: the attempt before it.
#[derive(Clone, Copy)]
pub(crate) struct Previous {
    pub(crate) number: u32,
    pub(crate) outcome: Outcome,
}

impl Previous {
    /// The attempt that has just ended, given the one before that.
    pub(crate) fn following(earlier: Option<Self>, outcome: Outcome) -> Self {
        Self { number: earlier.map_or(1, |earlier| earlier.number.saturating_add(1)), outcome }
    }
}

/// Request extension on a hedge. It is sent to one server at most.
#[derive(Clone, Copy)]
pub(crate) struct IsHedge;

/// Request extension that an attempt shares with its hedge: the endpoint that the first is using.
#[derive(Clone, Default)]
pub(crate) struct EndpointInUse(Arc<AtomicUsize>);

impl EndpointInUse {
    pub(crate) fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(crate) fn set(&self, index: usize) {
        self.0.store(index, Relaxed);
    }
}

/// Response extension: a hedge or a failover sent another copy, which may have been carried out.
#[derive(Clone, Copy)]
pub(crate) struct CopyMayHaveRun;
