//! The sleep between two attempts.

use crate::util::clock;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};

/// A future that sleeps until the next attempt is due.
///
/// The wait counts from the moment that the value is made. Making one needs no runtime;
/// awaiting it needs tokio's timer.
#[derive(Debug)]
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct Backoff {
    duration: Duration,
    due: Instant,
    sleep: Option<Pin<Box<Sleep>>>,
}

impl Backoff {
    /// How long the whole sleep is.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    pub(crate) fn lasting(duration: Duration) -> Self {
        Self { duration, due: clock::after(Instant::now(), duration), sleep: None }
    }
}

impl Future for Backoff {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let due = self.due;
        self.sleep.get_or_insert_with(|| Box::pin(sleep_until(due))).as_mut().poll(cx)
    }
}
