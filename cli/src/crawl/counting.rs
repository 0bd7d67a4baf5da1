//! Counts towards the interrupt.
//!
//! The block layer would count a response until its `Retry-After` is over. The crawl sends nothing
//! before then, so a site that always names a wait would never get past a count of one.

use super::options::Options;
use http::{Response, Uri};
use std::time::Duration;
use tower_http_retry::Error;
use tower_http_retry::block::{Counters, Lane};

#[derive(Clone)]
pub struct Counting {
    counters: Counters,
    lane: Lane,
    window: Duration,
    /// How many waits lie between the first flagged response and the one that interrupts.
    waits: u32,
}

impl Counting {
    pub fn new(counters: Counters, options: &Options) -> Self {
        let waits = options.interrupt_count.map_or(0, |count| count.saturating_sub(1));
        Self { counters, lane: Lane::new("direct"), window: options.window(), waits }
    }

    pub fn record<B>(&self, uri: &Uri, result: &Result<Response<B>, Error>) {
        match result {
            Ok(response) if response.status().is_success() => {
                self.counters.record_success(uri, &self.lane);
            }
            Ok(_) => {}
            Err(error) => {
                let Some(blocked) = error.blocked() else { return };
                let waiting = error.retry_after().unwrap_or_default().saturating_mul(self.waits);
                let window = self.window.saturating_add(waiting);
                self.counters.record_flagged(uri, &self.lane, blocked.status(), Some(window));
            }
        }
    }
}
