//! Calls into the `metrics` crate, which do nothing without the feature. Labels are `'static`,
//! so their number is bounded.
#![cfg_attr(not(feature = "metrics"), allow(unused_variables))]

use super::catalog::Metric;
use std::time::Duration;
#[cfg(feature = "metrics")]
use {
    super::catalog::{ATTEMPTS, COUNTERS, HOLDS, OPEN_CIRCUITS, WAITS},
    metrics::{Key, Label, Level, Metadata, Recorder, Unit},
    std::cell::Cell,
};

#[inline]
pub(super) fn count_attempt() {
    #[cfg(feature = "metrics")]
    {
        static KEY: Key = Key::from_static_name(ATTEMPTS.name);
        with_recorder(|recorder| recorder.register_counter(&KEY, &METADATA).increment(1));
    }
}

pub(super) fn count_hold() {
    #[cfg(feature = "metrics")]
    with_recorder(|it| it.register_counter(&HOLDS.name.into(), &METADATA).increment(1));
}

pub(super) fn count(metric: Metric, label: &'static str, value: &'static str) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| it.register_counter(&key(metric, label, value), &METADATA).increment(1));
}

pub(super) fn wait(place: &'static str, wait: Duration) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| it.register_histogram(&key(WAITS, "in", place), &METADATA).record(wait));
}

pub(super) fn add_open_circuits(change: f64) {
    #[cfg(feature = "metrics")]
    with_recorder(|it| it.register_gauge(&OPEN_CIRCUITS.name.into(), &METADATA).increment(change));
}

#[cfg(feature = "metrics")]
static METADATA: Metadata<'_> = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

#[cfg(feature = "metrics")]
fn key(metric: Metric, label: &'static str, value: &'static str) -> Key {
    Key::from_parts(metric.name, vec![Label::from_static_parts(label, value)])
}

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
