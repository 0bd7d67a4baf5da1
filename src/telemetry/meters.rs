//! Every metric, and the calls into the `metrics` crate, which do nothing without the feature. Labels are `'static`,
//! so their number is bounded.
#![cfg_attr(not(feature = "metrics"), allow(dead_code, unused_variables))]

use std::time::Duration;
#[cfg(feature = "metrics")]
use {
    metrics::{Key, Label, Level, Metadata, Recorder, Unit},
    std::{cell::Cell, sync::Mutex},
};

/// The name that a user has given a layer, if any. Without the feature it takes no room.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Name {
    /// That of the attempts, which every request counts, so it is made only once.
    #[cfg(feature = "metrics")]
    key: Option<&'static Key>,
}

#[cfg(not(feature = "metrics"))]
impl Name {
    pub(crate) fn new(name: &'static str) -> Self {
        Self {}
    }

    pub(crate) fn or(self, other: Self) -> Self {
        self
    }

    #[inline]
    pub(crate) fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    pub(super) fn in_scope() -> Self {
        Self {}
    }
}

#[cfg(feature = "metrics")]
tokio::task_local!(static IN_SCOPE: Name);

#[cfg(feature = "metrics")]
impl Name {
    pub(crate) fn new(name: &'static str) -> Self {
        static KEYS: Mutex<Vec<&Key>> = Mutex::new(Vec::new());
        let key = Key::from_parts(ATTEMPTS.name, vec![Label::from_static_parts("layer", name)]);
        let mut keys = crate::util::lock(&KEYS);
        if !keys.contains(&&key) {
            keys.push(Box::leak(Box::new(key.clone())));
        }
        Self { key: keys.iter().copied().find(|known| **known == key) }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self { key: self.key.or(other.key) }
    }

    /// Says whose circuits those are that open during `work`. An origin's record knows no layer.
    #[inline]
    pub(crate) fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        if self.key.is_some() { IN_SCOPE.sync_scope(self, work) } else { work() }
    }

    pub(super) fn in_scope() -> Self {
        IN_SCOPE.try_with(|name| *name).unwrap_or_default()
    }

    fn key(self, metric: Metric, label: Option<(&'static str, &'static str)>) -> Key {
        let own = self.key.into_iter().flat_map(Key::labels).cloned();
        let label = label.map(|(label, value)| Label::from_static_parts(label, value));
        Key::from_parts(metric.name, Vec::from_iter(own.chain(label)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Metric {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
}

pub(super) const WAITS: Metric = Metric {
    name: "tower_http_retry_wait_seconds",
    description: "Time that requests waited, before a retry or in a throttle's queue",
};

pub(super) const OPEN_CIRCUITS: Metric = Metric {
    name: "tower_http_retry_open_circuits",
    description: "Circuits that are open or half-open",
};

/// Lists each counter as it defines it, so that none goes undescribed.
macro_rules! counters {
    ($($constant:ident = $name:literal: $description:literal,)+) => {
        $(pub(super) const $constant: Metric =
            Metric { name: concat!("tower_http_retry_", $name), description: $description };)+
        pub(super) const COUNTERS: &[Metric] = &[$($constant),+];
    };
}

counters! {
    ATTEMPTS = "attempts_total": "Attempts that a retry layer began, first ones included",
    RETRIES = "retries_total": "Retries, by the failure that caused them",
    GIVE_UPS = "give_ups_total": "Requests that failed for good, by why no retry followed",
    HOLDS = "holds_total": "Waits named by a server that began to hold other requests back",
    RATE_CUTS = "rate_cuts_total": "Times that a throttle lowered a rate, by the cause",
    TRANSITIONS = "circuit_transitions_total": "Changes of a circuit's state, by the new state",
    HEDGES = "hedges_total": "Copies sent while an attempt was unanswered, by what made them due",
    FAILOVERS = "failovers_total": "Moves to another endpoint, by the failure that caused them",
    RESUMES = "resumes_total": "Resumes of a download after a failure, by that failure",
    TOKEN_FETCHES = "token_fetches_total": "Fetches of a token, by their result",
    GRPC_ATTEMPTS = "grpc_attempts_total": "Attempts that a gRPC layer began, by their kind",
}

#[inline]
pub(crate) fn count_attempt(layer: Name) {
    #[cfg(feature = "metrics")]
    {
        static UNNAMED: Key = Key::from_static_name(ATTEMPTS.name);
        let key = layer.key.unwrap_or(&UNNAMED);
        with_recorder(|recorder| recorder.register_counter(key, &METADATA).increment(1));
    }
}

pub(super) fn count_hold(layer: Name) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| it.register_counter(&layer.key(HOLDS, None), &METADATA).increment(1));
}

pub(super) fn count(layer: Name, metric: Metric, label: &'static str, value: &'static str) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| {
        it.register_counter(&layer.key(metric, Some((label, value))), &METADATA).increment(1)
    });
}

pub(super) fn wait(layer: Name, place: &'static str, wait: Duration) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| {
        it.register_histogram(&layer.key(WAITS, Some(("in", place))), &METADATA).record(wait)
    });
}

pub(super) fn add_open_circuits(layer: Name, change: f64) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| {
        it.register_gauge(&layer.key(OPEN_CIRCUITS, None), &METADATA).increment(change)
    });
}

#[cfg(feature = "metrics")]
static METADATA: Metadata<'_> = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

/// Describes the metrics to a recorder before it gets one. A recorder can be installed at any time
/// and for one thread alone, so each thread remembers the address of the last that it has used.
#[cfg(feature = "metrics")]
#[inline]
fn with_recorder(record: impl FnOnce(&dyn Recorder)) {
    thread_local!(static DESCRIBED_TO: Cell<usize> = const { Cell::new(0) });
    metrics::with_recorder(|recorder| {
        let address = std::ptr::from_ref(recorder).addr();
        if DESCRIBED_TO.get() != address {
            DESCRIBED_TO.set(address);
            describe(recorder);
        }
        record(recorder);
    });
}

#[cfg(feature = "metrics")]
#[cold]
fn describe(recorder: &dyn Recorder) {
    for Metric { name, description } in COUNTERS.iter().copied() {
        recorder.describe_counter(name.into(), Some(Unit::Count), description.into());
    }
    let Metric { name, description } = OPEN_CIRCUITS;
    recorder.describe_gauge(name.into(), Some(Unit::Count), description.into());
    let Metric { name, description } = WAITS;
    recorder.describe_histogram(name.into(), Some(Unit::Seconds), description.into());
}
