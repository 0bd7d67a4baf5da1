//! What changes the recent counts. Processes that see the same events agree.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// A way of fetching that is counted apart, such as `direct` or `browser`.
///
/// Set it for a layer with [`BlockLayer::lane`](crate::BlockLayer::lane), or for one request by
/// inserting it into the request's extensions. The default is named `default`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane(pub(super) Arc<str>);

impl Lane {
    /// The lane of this name.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl Default for Lane {
    fn default() -> Self {
        Self::new("default")
    }
}

/// A threshold was reached. [`Counters::interrupted`](super::Counters::interrupted) gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interrupt {
    pub(super) origin: Option<Arc<str>>,
    pub(super) count: u32,
}

impl Interrupt {
    /// The origin, such as `https://example.com`, or `None` for the overall threshold.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// How many recent flagged responses there were.
    pub fn count(&self) -> u32 {
        self.count
    }
}

impl fmt::Display for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.count == 1 { "" } else { "s" };
        write!(f, "{} flagged response{plural} within the window", self.count)?;
        self.origin().map_or(Ok(()), |origin| write!(f, " from {origin}"))
    }
}

/// Microseconds since the counters were built. What others did before that is negative.
pub(super) type Micros = i64;

pub(super) fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// Where a response came from, and how.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) origin: Arc<str>,
    pub(super) lane: Arc<str>,
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    Flag { source: Source, window: Micros },
    Clear(Source),
    Suspend { lane: Arc<str>, window: Micros },
    Interrupt(Interrupt),
}

/// The most that is kept for a store that cannot be reached.
const MAX_UNSENT: usize = 10_000;

/// What a store has yet to be told.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) events: VecDeque<(Micros, Event)>,
    /// The latest successes. They clear what others flagged earlier, once that is heard of.
    pub(super) successes: HashMap<Source, Micros>,
}

impl Outbox {
    pub(super) fn push(&mut self, at: Micros, event: Event) {
        if self.events.len() >= MAX_UNSENT {
            self.events.pop_front();
        }
        self.events.push_back((at, event));
    }

    pub(super) fn note_success(&mut self, at: Micros, source: &Source) {
        if self.successes.len() >= MAX_UNSENT {
            self.successes.clear();
        }
        self.successes.insert(source.clone(), at);
    }
}
