//! What one origin has told Redis and heard from it.

use super::wire;
use crate::throttle::control::{RateEstimate, TUNING};
use crate::throttle::feedback::MAX_HOLD;
use crate::throttle::gate::Gate;
use crate::util::scope::Scope;

/// An idle origin repeats its holds this often, in seconds, in case Redis has lost them.
const REPEAT: f64 = 5.0;
/// A hold is heard a little later each time. Up to this many seconds longer, it is the same one.
const SAME_HOLD: f64 = 0.05;
/// A process keeps a hundredth of the rate, however long the others' queues are.
const MAX_PEER_WEIGHT: f64 = 99.0;

/// What has happened since the last exchange. An estimate includes any hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::throttle) enum Update {
    #[default]
    None,
    Hold,
    Estimate,
    Clear,
}

#[derive(Debug, Default)]
pub(in crate::throttle) struct Link {
    /// A clear goes out by itself, ahead of any update that came after it.
    is_cleared: bool,
    update: Update,
    /// The version of the last estimate heard. Zero for an origin that was never shared.
    seen: u64,
    reported_at: f64,
    /// The requests that others believe to be waiting or in flight here.
    reported_demand: usize,
    pub(super) is_watched: bool,
}

/// One origin's part of a request to the script: the update, the version seen, the holds, the
/// estimate and the demand.
pub(super) type Report = (&'static str, u64, String, String, usize);

/// One origin's part of the script's reply: its key, its holds, the estimate's version, the
/// estimate, and the demand of the other processes.
pub(super) type Row = (String, String, u64, String, u64);

/// What a reply from Redis has changed here.
#[derive(Default)]
pub(super) struct Heard {
    /// The new ones, with their seconds.
    pub(super) holds: Vec<(Scope, f64)>,
    /// The scope whose rate is now lower.
    pub(super) cut: Option<Scope>,
}

impl Link {
    pub(in crate::throttle) fn tell(&mut self, update: Update) {
        if update == Update::Clear {
            self.update = Update::None;
        }
        self.retell(update);
    }

    /// Also puts back an update that did not reach Redis.
    pub(super) fn retell(&mut self, update: Update) {
        match update {
            Update::Clear => self.is_cleared = true,
            _ => self.update = self.update.max(update),
        }
    }

    pub(super) fn has_update(&self) -> bool {
        self.is_cleared || self.update != Update::None
    }

    /// Whether there is anything to tell, now or later. A healthy origin has nothing.
    pub(super) fn needs_watch(&self, gate: &Gate, demand: usize, now: f64) -> bool {
        let shares_rate = self.seen > 0 && gate.pacer.controller.is_some();
        self.has_update()
            || gate.holds.active(now).any(|hold| hold.is_own)
            || shares_rate && demand + self.reported_demand > 0
    }

    pub(super) fn report(
        &mut self,
        gate: &Gate,
        demand: usize,
        now: f64,
    ) -> Option<(Update, Report)> {
        if demand + self.reported_demand == 0
            && !self.has_update()
            && now - self.reported_at < REPEAT
        {
            return None;
        }
        (self.reported_at, self.reported_demand) = (now, demand);
        if std::mem::take(&mut self.is_cleared) {
            return Some((
                Update::Clear,
                ("clear", self.seen, String::new(), String::new(), demand),
            ));
        }
        let update = std::mem::take(&mut self.update);
        // Echoing others' holds would lengthen each by a round trip, again and again.
        let own = || gate.holds.active(now).filter(|hold| hold.is_own);
        let holds = wire::write_holds(own().map(|hold| (hold.scope, hold.until - now)));
        // An empty estimate stands for a clear, so a hold always comes with one.
        let start = RateEstimate { rate: TUNING.start_rate, requests_until_probe: None };
        let estimate = gate.pacer.estimate().or_else(|| Some((start, own().next()?.scope)));
        let (estimate, scope) = estimate?;
        let word = ["none", "hold", "lesson"][update as usize];
        Some((update, (word, self.seen, holds, wire::write_estimate(estimate, scope), demand)))
    }

    /// With `is_exact`, the origin has no narrower scopes here, so those of others cover all of it.
    pub(super) fn hear(
        &mut self,
        gate: &mut Gate,
        row: &Row,
        demand: usize,
        is_exact: bool,
        now: f64,
    ) -> Heard {
        let widened = |scope| if is_exact { Scope::ORIGIN } else { scope };
        let (_, holds, version, estimate, others_demand) = row;
        if self.is_cleared {
            return Heard::default();
        }
        // What we have yet to tell is newer than anything in this reply.
        let is_new = *version != self.seen && self.update < Update::Estimate;
        if is_new && estimate.is_empty() && !self.has_update() {
            gate.forget();
        }
        let (rate_before, mut resume_at, mut heard) = (gate.pacer.rate(), now, Heard::default());
        for (scope, left) in wire::read_holds(holds) {
            let scope = widened(scope);
            let until = now + left.min(MAX_HOLD.as_secs_f64());
            resume_at = resume_at.max(until);
            let is_same = |known: Scope| known.encode() == scope.encode();
            if !gate.holds.active(now).any(|it| it.until + SAME_HOLD >= until && is_same(it.scope))
            {
                gate.holds.insert(scope, until, false, now);
                gate.pacer.reach_to(scope, until);
                heard.holds.push((scope, until - now));
            }
        }
        if is_new {
            self.seen = *version;
            if let Some((estimate, scope)) = wire::read_estimate(estimate) {
                gate.pacer.reach_to(widened(scope), resume_at).adopt(estimate, now, resume_at);
                heard.cut = (gate.pacer.rate() < rate_before).then_some(widened(scope));
            }
        }
        gate.pacer.peer_weight =
            (*others_demand as f64 / demand.max(1) as f64).min(MAX_PEER_WEIGHT);
        heard
    }
}
