//! The attempt timeout, which starts again whenever the upload moves.

use crate::attempt::{ErrorClass, ErrorKind, Health, Outcome};
use crate::body::{Progress, Upload};
use crate::error::Error;
use crate::util::clock;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};

pin_project! {
    pub(super) struct AttemptTimer {
        // Set at the first wait, so that an immediate answer reads no clock.
        #[pin]
        sleep: Option<Sleep>,
        upload: Option<Progress>,
    }
}

impl AttemptTimer {
    #[inline]
    pub(super) fn new(upload: Option<Progress>) -> Self {
        Self { sleep: None, upload }
    }

    pub(super) fn poll_expired(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        limit: Duration,
        waits_for_source: bool,
    ) -> Poll<Error> {
        let mut this = self.project();
        if this.sleep.is_none() {
            this.sleep.set(Some(sleep_until(clock::after(Instant::now(), limit))));
        }
        let mut sleep = this.sleep.as_pin_mut().expect("it was just set");
        loop {
            ready!(sleep.as_mut().poll(cx));
            let upload = this.upload.as_ref().map(Progress::get).unwrap_or_default();
            let (now, is_sources_turn) =
                (Instant::now(), matches!(upload, Upload::AwaitingSource(_)));
            let start =
                if is_sources_turn && waits_for_source { Some(now) } else { upload.last_moved() };
            match start.map(|start| clock::after(start, limit)).filter(|due| *due > now) {
                Some(due) => sleep.as_mut().reset(due),
                None => return Poll::Ready(timeout(is_sources_turn)),
            }
        }
    }
}

fn timeout(is_sources_turn: bool) -> Error {
    let mut error = Error::new(ErrorKind::Timeout, ErrorClass::MaybeProcessed);
    if !is_sources_turn {
        return error;
    }
    // The server was waiting too, so this must not open its circuit.
    error.attach(Outcome::of(&error).with_health(Health::Unknown));
    error.with_message("timed out while waiting for more of the request body")
}
