//! The waits that an origin has named, and how far each one reaches.
//!
//! A wait holds its own group. While it is in doubt whether it covers more, other groups send one
//! request at a time, a scout. An accepted scout frees what it shares with the held group, and a
//! rejected one holds it.

use super::probe::Probe;
use crate::util::scope::{Group, Scope};

/// With more holds than this at one origin, the one that ends first is forgotten.
const MAX_HOLDS: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Hold {
    pub(super) scope: Scope,
    pub(super) until: f64,
    /// This process was told of it by the server.
    pub(super) is_own: bool,
    began: f64,
    /// The wider scopes that it is known not to cover. There are three at most.
    ruled_out: Vec<Scope>,
}

impl Hold {
    /// The wider scope that would take in `group`, if the hold may cover it.
    fn doubt(&self, group: Group, now: f64) -> Option<Scope> {
        let wider = self.scope.widened_to(group);
        let is_open = !self.ruled_out.iter().any(|out| wider.covers(*out));
        (self.until > now && wider != self.scope && is_open).then_some(wider)
    }
}

#[derive(Debug, Default)]
pub(super) struct Holds {
    holds: Vec<Hold>,
    scout: Probe,
    /// The scope to which a wait last spread, and that wait.
    last_spread: Option<(Scope, f64)>,
}

impl Holds {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.holds.is_empty()
    }

    pub(super) fn active(&self, now: f64) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(move |hold| hold.until > now)
    }

    /// The longest hold on a group.
    pub(super) fn on(&self, group: Group, now: f64) -> Option<&Hold> {
        let covering = self.active(now).filter(|hold| hold.scope.contains(group));
        covering.max_by(|a, b| a.until.total_cmp(&b.until))
    }

    /// Until when a request of this group waits for a scout.
    pub(super) fn scouted_until(&self, group: Group, now: f64) -> f64 {
        if self.is_in_doubt(group, now) { self.scout.awaited_until() } else { 0.0 }
    }

    pub(super) fn on_send(&mut self, group: Group, now: f64) {
        self.holds.retain(|hold| hold.until > now);
        if self.is_in_doubt(group, now) {
            self.scout.on_send(now);
        }
    }

    /// Takes in an answer that names no wait.
    pub(super) fn on_answer(&mut self, group: Group, sent_at: f64, is_accepted: bool, now: f64) {
        self.scout.on_answer(sent_at);
        for hold in self.holds.iter_mut().filter(|hold| is_accepted && sent_at >= hold.began) {
            hold.ruled_out.extend(hold.doubt(group, now));
        }
    }

    /// Takes in a named wait, and returns the widest scope that it holds. With `is_limit`, the
    /// origin is known to have a limit, so a wait like the last needs no scout.
    pub(super) fn on_wait(
        &mut self,
        group: Group,
        sent_at: f64,
        wait: f64,
        is_limit: bool,
        now: f64,
    ) -> Scope {
        self.scout.on_reject(sent_at, now);
        let until = now + wait;
        // What two groups have in common is held for the shorter of their waits.
        let mut spread: Vec<_> = (self.holds.iter())
            .filter_map(|hold| Some((hold.doubt(group, now)?, hold.until.min(until))))
            .collect();
        let known = self.last_spread.filter(|(_, last)| is_limit && wait <= 2.0 * last);
        spread.extend(
            known.filter(|(scope, _)| scope.contains(group)).map(|(scope, _)| (scope, until)),
        );
        spread.push((Scope::group(group), until));

        let mut widest = Scope::group(group);
        for (scope, until) in spread {
            self.insert(scope, until, true, now);
            if scope != widest && scope.covers(widest) {
                widest = scope;
                self.last_spread =
                    Some((scope, known.map_or(until - now, |(_, last)| last.max(until - now))));
            }
        }
        widest
    }

    /// Holds a scope that is known to be the whole of what the server meant.
    pub(super) fn insert_exact(&mut self, scope: Scope, until: f64, is_own: bool, now: f64) {
        if let Some(hold) = self.insert(scope, until, is_own, now) {
            hold.ruled_out = vec![scope];
        }
    }

    pub(super) fn insert(
        &mut self,
        scope: Scope,
        until: f64,
        is_own: bool,
        now: f64,
    ) -> Option<&mut Hold> {
        let is_covered = |hold: &Hold| hold.scope.covers(scope) && hold.until >= until;
        if self.holds.iter().any(|hold| is_covered(hold) && (hold.is_own || !is_own)) {
            return None;
        }
        self.holds.retain(|hold| {
            let is_replaced =
                scope.covers(hold.scope) && hold.until <= until && (is_own || !hold.is_own);
            hold.until > now && !is_replaced
        });
        if self.holds.len() >= MAX_HOLDS {
            let ends = self.holds.iter().map(|hold| hold.until).enumerate();
            self.holds.swap_remove(ends.min_by(|a, b| a.1.total_cmp(&b.1))?.0);
        }
        self.holds.push(Hold { scope, until, is_own, began: now, ruled_out: Vec::new() });
        self.holds.last_mut()
    }

    fn is_in_doubt(&self, group: Group, now: f64) -> bool {
        self.holds.iter().any(|hold| hold.doubt(group, now).is_some())
    }
}
