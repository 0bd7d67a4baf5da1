//! What a request has met at the endpoints so far, and what to do if none takes it.

use crate::attempt::{ErrorKind, Outcome};
use crate::error::Error;
use http::Response;
use std::time::Duration;

/// A queue this short is no slower than a retry's backoff.
const SHORT_WAIT: Duration = Duration::from_secs(1);

pub(super) type Answer<B> = Result<Response<B>, Error>;

/// Why an endpoint did not serve the request.
#[derive(Clone, Copy)]
pub(super) struct Setback {
    /// Set if one of our layers kept the request back, so that nothing was sent.
    pub(super) refusal: Option<ErrorKind>,
    wait: Duration,
    is_error: bool,
    is_unprocessed: bool,
}

impl Setback {
    pub(super) fn of<B>(result: &Answer<B>, outcome: &Outcome) -> Self {
        let refusal = result.as_ref().err().map(Error::kind).filter(|kind| kind.is_refusal());
        let wait = outcome.least_wait().unwrap_or_default();
        Self {
            refusal,
            wait,
            is_error: result.is_err(),
            is_unprocessed: outcome.verdict.unprocessed,
        }
    }

    /// Lower is better to return: a failure before a refusal, then the shorter wait, and then the
    /// one that got further, so that the caller does not think that nothing was sent.
    fn rank(self) -> (bool, Duration, bool, bool) {
        (self.refusal.is_some(), self.wait, self.is_error, self.is_unprocessed)
    }
}

pub(super) struct Setbacks<B> {
    best: Option<(Setback, Answer<B>)>,
    /// The shortest wait of a failure that a server gave.
    failure_wait: Option<Duration>,
    /// The shortest wait in a throttle, and its endpoint.
    shortest_queue: Option<(Duration, usize)>,
}

impl<B> Setbacks<B> {
    pub(super) fn new() -> Self {
        Self { best: None, failure_wait: None, shortest_queue: None }
    }

    pub(super) fn note(&mut self, index: usize, Setback { refusal, wait, .. }: Setback) {
        match refusal {
            None => keep_least(&mut self.failure_wait, wait),
            Some(ErrorKind::Throttled) => keep_least(&mut self.shortest_queue, (wait, index)),
            Some(_) => {}
        }
    }

    /// The endpoint to wait for, unless a retry at one that failed is likely to be quicker. A
    /// failure that names no wait may be a stray one, but on a retry it no longer gets that credit.
    pub(super) fn queue_to_join(&self, is_retry: bool) -> Option<usize> {
        let (queue_wait, index) = self.shortest_queue?;
        let is_quickest = self
            .failure_wait
            .is_none_or(|wait| queue_wait <= wait.max(SHORT_WAIT) || wait.is_zero() && is_retry);
        is_quickest.then_some(index)
    }

    pub(super) fn keep(&mut self, setback: Setback, result: Answer<B>) {
        if self.best.as_ref().is_none_or(|(best, _)| setback.rank() < best.rank()) {
            self.best = Some((setback, result));
        }
    }

    /// The best of this result and those that were kept.
    pub(super) fn best_with(&mut self, setback: Setback, result: Answer<B>) -> Answer<B> {
        self.keep(setback, result);
        self.best.take().expect("one was just kept").1
    }
}

fn keep_least<T: Ord>(least: &mut Option<T>, value: T) {
    if least.as_ref().is_none_or(|least| value < *least) {
        *least = Some(value);
    }
}
