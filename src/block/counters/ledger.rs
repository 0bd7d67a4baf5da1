//! The state behind counters. The same code applies this process's events and those of others.

use super::event::{Event, Interrupt, Lane, Micros, Outbox, Source, micros};
use super::totals::{OTHER, Snapshot, Totals};
use super::windows::{MAX_ORIGINS, MAX_RECENT, MAX_RECENT_PER_ORIGIN, MAX_WINDOW, Window, Windows};
use crate::util::origin::origin;
use http::{StatusCode, Uri};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

const MAX_LANES: usize = 64;
/// Above the longest name in DNS with a scheme and a port.
const MAX_ORIGIN_LENGTH: usize = 300;

/// The window and the thresholds.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) window: Duration,
    pub(super) overall: Option<u32>,
    pub(super) per_origin: Option<u32>,
    pub(super) lanes: HashMap<Arc<str>, u32>,
}

impl Default for Limits {
    fn default() -> Self {
        let window = Duration::from_secs(300);
        Self { window, overall: None, per_origin: None, lanes: HashMap::new() }
    }
}

pub(super) struct Ledger {
    limits: Limits,
    built: Instant,
    last_stamp: Micros,
    lane_names: HashSet<Arc<str>>,
    overall: Window,
    origins: Windows,
    lanes: Windows,
    suspended_until: HashMap<Arc<str>, Micros>,
    pub(super) interrupts: watch::Sender<Vec<Interrupt>>,
    /// The origins of `interrupts`, so that a flag need not search them.
    interrupted: HashSet<Option<Arc<str>>>,
    /// What this process has counted.
    pub(super) own: Totals,
    /// The part of `own` that no store has confirmed. With `stored`, it is the whole.
    pub(super) unsent: Totals,
    pub(super) stored: Totals,
    /// Set if there is a store.
    pub(super) outbox: Option<Outbox>,
}

impl Ledger {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            lane_names: limits.lanes.keys().cloned().collect(),
            limits,
            built: Instant::now(),
            last_stamp: -1,
            overall: Window::default(),
            origins: Windows::default(),
            lanes: Windows::default(),
            suspended_until: HashMap::new(),
            interrupts: watch::Sender::default(),
            interrupted: HashSet::new(),
            own: Totals::default(),
            unsent: Totals::default(),
            stored: Totals::default(),
            outbox: None,
        }
    }

    pub(super) fn now(&self) -> Micros {
        micros(self.built.elapsed())
    }

    pub(super) fn record_flagged(
        &mut self,
        uri: &Uri,
        lane: &Lane,
        status: StatusCode,
        retry_after: Option<Duration>,
    ) {
        let (at, source) = (self.stamp(), self.source(uri, lane));
        *self.unsent.entry((source.clone(), status)) += 1;
        if self.outbox.is_some() {
            *self.own.entry((source.clone(), status)) += 1;
        }
        let window = retry_after.filter(|wait| !wait.is_zero()).unwrap_or(self.limits.window);
        self.publish(at, Event::Flag { source, window: micros(window.min(MAX_WINDOW)) });
    }

    /// Says whether there was anything to clear.
    pub(super) fn record_success(&mut self, uri: &Uri, lane: &Lane) -> bool {
        let (at, source) = (self.stamp(), self.source(uri, lane));
        if let Some(outbox) = &mut self.outbox {
            outbox.note_success(at, &source);
        }
        self.succeed(at, source)
    }

    /// Only a success that clears something is worth telling others about.
    pub(super) fn succeed(&mut self, at: Micros, source: Source) -> bool {
        let has_cleared = self.clear(at, &source);
        if has_cleared {
            self.publish(at, Event::Clear(source));
        }
        has_cleared
    }

    pub(super) fn dismiss(&mut self, Interrupt { origin, .. }: &Interrupt) {
        self.interrupted.remove(origin);
        self.interrupts.send_modify(|standing| standing.retain(|other| other.origin != *origin));
    }

    pub(super) fn suspension(&self, lane: &Lane) -> Option<Duration> {
        let left = self.suspended_until.get(lane.name())? - self.now();
        (left > 0).then(|| Duration::from_micros(left.unsigned_abs()))
    }

    pub(super) fn snapshot(&mut self) -> Snapshot {
        let (now, mut snapshot) = (self.now(), Snapshot::default());
        for (row, count) in self.stored.0.iter().chain(&self.unsent.0) {
            snapshot.add(row, *count);
        }
        snapshot.overall.recent = self.overall.count(now);
        for (origin, count) in self.origins.counts(now) {
            snapshot.origins.entry(origin.clone()).or_default().recent = count;
        }
        snapshot
    }

    pub(super) fn apply(&mut self, at: Micros, event: Event) {
        match event {
            Event::Flag { source, window } => self.flag(at, source, window),
            Event::Clear(source) => _ = self.clear(at, &source),
            Event::Suspend { lane, window } => {
                let lane = self.lane_name(&lane);
                let until = self.suspended_until.entry(lane).or_default();
                *until = at.saturating_add(window).max(*until);
            }
            Event::Interrupt(interrupt) if self.is_new(at, &interrupt) => {
                self.interrupted.insert(interrupt.origin.clone());
                self.interrupts.send_modify(|standing| standing.push(interrupt));
            }
            Event::Interrupt(_) => {}
        }
    }

    /// The name under which a lane is counted.
    fn lane_name(&mut self, lane: &Arc<str>) -> Arc<str> {
        if self.lane_names.len() < MAX_LANES {
            self.lane_names.insert(lane.clone());
        }
        self.lane_names.get(lane).cloned().unwrap_or_else(|| OTHER.into())
    }

    fn flag(&mut self, at: Micros, source: Source, window: Micros) {
        let (now, end) = (self.now(), at.saturating_add(window));
        if end <= now {
            return;
        }
        let lane = self.lane_name(&source.lane);
        let in_lane = self.lanes.add(&lane, at, end, now, MAX_RECENT);
        let of_origin = self.origins.add(&source.origin, at, end, now, MAX_RECENT_PER_ORIGIN);
        let in_all = self.overall.add(at, end, now, MAX_RECENT);
        if self.limits.lanes.get(&lane).is_some_and(|limit| in_lane >= *limit) {
            self.publish(at, Event::Suspend { lane, window });
        }
        for (limit, interrupt) in [
            (self.limits.per_origin, Interrupt { origin: Some(source.origin), count: of_origin }),
            (self.limits.overall, Interrupt { origin: None, count: in_all }),
        ] {
            if limit.is_some_and(|limit| interrupt.count >= limit) && self.is_new(at, &interrupt) {
                self.publish(at, Event::Interrupt(interrupt));
            }
        }
    }

    fn clear(&mut self, at: Micros, source: &Source) -> bool {
        self.overall.clear(at)
            | self.origins.clear(&source.origin, at)
            | self.lanes.clear(&source.lane, at)
    }

    /// An interrupt from before these counters were built is not: a restart deserves a try.
    fn is_new(&self, at: Micros, interrupt: &Interrupt) -> bool {
        at >= 0
            && self.interrupted.len() < MAX_ORIGINS
            && !self.interrupted.contains(&interrupt.origin)
    }

    fn publish(&mut self, at: Micros, event: Event) {
        if let Some(outbox) = &mut self.outbox {
            outbox.push(at, event.clone());
        }
        self.apply(at, event);
    }

    /// The time for an event. With a store no two are equal, for successes are applied twice.
    fn stamp(&mut self) -> Micros {
        self.last_stamp = self.now().max(self.last_stamp + Micros::from(self.outbox.is_some()));
        self.last_stamp
    }

    fn source(&mut self, uri: &Uri, lane: &Lane) -> Source {
        let origin = origin(uri);
        let origin = if origin.len() > MAX_ORIGIN_LENGTH { OTHER } else { &origin };
        Source { origin: origin.into(), lane: self.lane_name(&lane.0) }
    }
}
