//! A time in which nothing is accepted: an outage, or a spent window that names no wait.

use super::probe::Probe;
use crate::util::scope::{Group, Scope};

/// Rejections in a row, each of a request that left after the one before came back. Noise gives two.
const MIN_ROUNDS: u32 = 3;
/// Probes are apart by this share of the time that it has lasted, so the end is noticed in
/// proportion,
const SPACING: f64 = 0.4;
/// and by this many seconds at the least and at the most.
const SPACING_RANGE: (f64, f64) = (0.25, 15.0);

#[derive(Clone, Copy, Debug)]
pub(super) struct Outage {
    pub(super) since: f64,
    /// What the rejected requests have in common. Others are not kept back, and can end it.
    pub(super) scope: Scope,
    rounds: u32,
    round_began: f64,
    probe: Probe,
}

impl Outage {
    /// Takes in a rejection, which continues `outage` or begins another.
    pub(super) fn after(outage: Option<Self>, group: Group, sent_at: f64, now: f64) -> Self {
        // A probe that outlasts a later request was accepted.
        let continued = outage.filter(|outage| !outage.probe.is_out_since_before(sent_at));
        let scope = Scope::group(group);
        let new =
            Self { since: now, scope, rounds: 0, round_began: f64::MIN, probe: Probe::default() };
        let mut outage = continued.unwrap_or(new);
        outage.scope = outage.scope.widened_to(group);
        if sent_at >= outage.round_began {
            (outage.rounds, outage.round_began) = (outage.rounds.saturating_add(1), now);
            outage.probe.on_reject(sent_at, now);
        }
        outage
    }

    pub(super) fn is_repeat(&self) -> bool {
        self.rounds > 1
    }

    /// Whether requests leave one at a time.
    pub(super) fn is_confirmed(&self) -> bool {
        self.rounds >= MIN_ROUNDS
    }

    /// When the next request in its scope may leave.
    pub(super) fn next_probe(&self) -> f64 {
        if !self.is_confirmed() {
            return 0.0;
        }
        let spacing = SPACING * (self.round_began - self.since);
        let due = self.round_began + spacing.clamp(SPACING_RANGE.0, SPACING_RANGE.1);
        due.max(self.probe.awaited_until())
    }

    /// Whether a request is out that may end it.
    pub(super) fn is_probing(&self) -> bool {
        self.probe.is_out_since_before(f64::INFINITY)
    }

    pub(super) fn on_send(&mut self, now: f64) {
        self.probe.on_send(now);
    }

    pub(super) fn on_answer(&mut self, sent_at: f64) {
        self.probe.on_answer(sent_at);
    }
}
