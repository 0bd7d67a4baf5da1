//! Notices a body that has stopped arriving.

use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::Error;
use crate::util::clock;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};

/// Counts only the time spent waiting for the peer, so a slow reader is no stall.
#[derive(Debug)]
pub(crate) struct Stall {
    limit: Option<Duration>,
    /// Made at the first wait, and reused.
    timer: Option<Pin<Box<Sleep>>>,
    is_waiting: bool,
}

impl Stall {
    pub(crate) const fn new(limit: Option<Duration>) -> Self {
        Self { limit, timer: None, is_waiting: false }
    }

    /// Passes on the result of a poll, or an error once polls have been pending for too long.
    pub(crate) fn watch<T>(
        &mut self,
        cx: &mut Context<'_>,
        polled: Poll<T>,
    ) -> Poll<Result<T, Error>> {
        let (Poll::Pending, Some(limit)) = (&polled, self.limit) else {
            self.is_waiting = false;
            return polled.map(Ok);
        };
        let due = || clock::after(Instant::now(), limit);
        if let (false, Some(timer)) = (self.is_waiting, &mut self.timer) {
            timer.as_mut().reset(due());
        }
        self.is_waiting = true;
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due())));
        ready!(timer.as_mut().poll(cx));
        self.is_waiting = false;
        Poll::Ready(Err(Error::new(ErrorKind::Stalled, ErrorClass::MaybeProcessed)))
    }
}
