//! An origin's outages, and which of them a request belongs to.
//!
//! Bad answers in a row share an outage, for what their requests have in common. That scope is a
//! guess, so probes keep leaving and one acceptance within it ends the outage. An acceptance
//! elsewhere shows that the trouble is no wider, and the outage is set apart to grow no more.

use super::{CircuitState, Effect, MAX_KEPT, Outage, Restraint, Rounds, Setback, SetbackKind};
use super::{Thresholds, surprise};
use crate::origin::demand::Demand;
use crate::origin::scope::{Scope, Traits};

/// Bad answers that are further apart than this are not one outage.
const MEMORY: f64 = 300.0;

#[derive(Default)]
pub(in crate::origin) struct Outages {
    /// The last takes in all setbacks that no other covers, unless it was set apart.
    all: Vec<Outage>,
    is_last_growing: bool,
    /// Of recent first attempts.
    share_failed: f64,
}

impl Outages {
    #[inline]
    pub(in crate::origin) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(in crate::origin) fn iter(&self) -> impl Iterator<Item = &Outage> {
        self.all.iter()
    }

    /// The state for requests to a path, or for the origin if nothing has shown it to be up.
    pub(in crate::origin) fn state(&self, path: Option<&str>, now: f64) -> CircuitState {
        let relevant = self.all.iter().enumerate().filter(|(place, outage)| {
            self.is_growing(*place) || path.is_some_and(|path| outage.scope.touches(path))
        });
        let mut states = relevant.map(|(_, outage)| outage.state(now));
        states.find(|state| *state != CircuitState::Closed).unwrap_or(CircuitState::Closed)
    }

    /// The strictest restraint on a request.
    #[inline]
    pub(in crate::origin) fn on(
        &self,
        demand: &Demand,
        thresholds: &Thresholds,
        now: f64,
    ) -> Option<Restraint> {
        let each =
            (0..self.all.len()).filter_map(|place| self.restraint(place, demand, thresholds, now));
        each.max_by(|a, b| a.probe_at.total_cmp(&b.probe_at))
    }

    fn restraint(
        &self,
        place: usize,
        demand: &Demand,
        thresholds: &Thresholds,
        now: f64,
    ) -> Option<Restraint> {
        let outage = &self.all[place];
        if outage.scope.contains(demand.traits) {
            let is_set_apart =
                !self.is_growing(place) && outage.named_until <= outage.rounds[1].latest;
            return outage
                .restraint(demand, thresholds, now)
                .map(|it| Restraint { is_set_apart, ..it });
        }
        // A new wait may cover more than it has shown, so other requests find out one at a time.
        let is_in_doubt = !outage.scope.is_apart_from(Scope::group(demand.traits))
            && demand.is_throttled
            && self.is_growing(place)
            && outage.named_until > now;
        let probe_at = outage.next_scout(is_in_doubt.then(Rounds::default)?, now)?;
        let (scope, since) = (Scope::ORIGIN, outage.since);
        Some(Restraint {
            probe_at,
            scope,
            since,
            is_circuit: false,
            is_confirmed: false,
            is_set_apart: false,
            named_until: None,
        })
    }

    /// Says whether the request is an open circuit's probe.
    #[inline]
    pub(in crate::origin) fn on_send(
        &mut self,
        demand: &Demand,
        thresholds: &Thresholds,
        now: f64,
    ) -> bool {
        let mut probes_circuit = false;
        for place in 0..self.all.len() {
            if let Some(restraint) = self.restraint(place, demand, thresholds, now) {
                self.all[place].probe = Some((now, demand.traits));
                probes_circuit |= restraint.is_circuit;
            }
        }
        probes_circuit
    }

    /// `thresholds` is `None` where no breaker counts failures.
    pub(in crate::origin) fn on_setback(
        &mut self,
        setback: Setback,
        thresholds: Option<&Thresholds>,
        now: f64,
    ) -> Effect {
        let (traits, is_origins) = (setback.traits, setback.kind == SetbackKind::Unreachable);
        self.forget(|outage| now - outage.rounds[1].latest.max(outage.named_until) > MEMORY);
        let leniency = 1.0 / surprise(self.share_failed);
        self.count(traits, setback.kind != SetbackKind::Answer);

        let scope = if is_origins { Scope::ORIGIN } else { Scope::group(traits) };
        let place = self.all.iter().rposition(|outage| outage.scope.covers(scope));
        let place = place.unwrap_or_else(|| {
            let is_answer = matches!(setback.kind, SetbackKind::Answer | SetbackKind::Error);
            self.is_last_growing &=
                !(is_answer && self.all.last().is_some_and(|it| it.scope.is_apart_from(scope)));
            if !std::mem::replace(&mut self.is_last_growing, true) {
                self.push(Outage::new(scope, leniency, now));
            }
            self.all.len() - 1
        });
        let outage = &mut self.all[place];
        outage.scope = outage.scope.joined(scope);
        outage.add(setback, thresholds, now)
    }

    /// Ends the outages that cover the request, and returns the most serious.
    #[inline]
    pub(in crate::origin) fn on_accept(&mut self, traits: Traits, sent_at: f64) -> Option<Outage> {
        self.count(traits, false);
        let is_older = |outage: &Outage| sent_at < outage.since;
        self.is_last_growing &= self.all.last().is_some_and(is_older);
        // An older request says nothing of a limit that was reached since, but the server is up.
        let covers = |outage: &Outage| outage.scope.contains(traits);
        self.all
            .iter_mut()
            .filter(|outage| covers(outage))
            .for_each(|outage| outage.failures.0 = 0);
        let ended =
            self.forget(|outage| covers(outage) && (!is_older(outage) || outage.was_open()));
        if ended.is_none() {
            self.on_no_answer(sent_at);
        }
        ended
    }

    /// Lets another request be the probe, since this one ended with nothing to tell.
    pub(in crate::origin) fn on_no_answer(&mut self, sent_at: f64) {
        for outage in &mut self.all {
            outage.probe.take_if(|(probe, _)| *probe == sent_at);
        }
    }

    /// Takes back what began with a rejection that has proved to be about its request alone.
    pub(in crate::origin) fn retract(&mut self, traits: Traits) {
        self.forget(|outage| outage.scope.contains(traits) && !outage.was_open());
    }

    /// Takes in a wait that another process has found to cover a scope.
    #[cfg(feature = "redis")]
    pub(in crate::origin) fn adopt(&mut self, scope: Scope, until: f64, now: f64) {
        let rounds = [Rounds { count: 2.0 * super::CONFIRMING_ROUNDS, latest: now }; 2];
        self.forget(|outage| outage.scope == scope);
        self.push(Outage {
            named_until: until,
            rounds,
            tried: None,
            ..Outage::new(scope, 1.0, now)
        });
        self.is_last_growing = false;
    }

    /// Whether none like this request is accepted, while others are.
    #[inline]
    pub(in crate::origin) fn singles_out(&self, traits: Traits) -> bool {
        let mut apart = self.all.iter().take(self.all.len() - usize::from(self.is_last_growing));
        apart.any(|outage| outage.is_confirmed() && outage.scope.contains(traits))
    }

    /// Whether only probes are being sent.
    #[inline]
    pub(in crate::origin) fn is_total(&self) -> bool {
        self.is_last_growing && self.all.last().is_some_and(Outage::is_confirmed)
    }

    fn is_growing(&self, place: usize) -> bool {
        self.is_last_growing && place + 1 == self.all.len()
    }

    #[inline]
    fn count(&mut self, traits: Traits, has_failed: bool) {
        if !traits.is_repeat() && !self.all.iter().any(Outage::was_open) {
            self.share_failed += (f64::from(has_failed) - self.share_failed) / 64.0;
        }
    }

    fn push(&mut self, outage: Outage) {
        if self.all.len() > MAX_KEPT {
            let ages = self.all.iter().map(|outage| outage.rounds[1].latest).enumerate();
            self.all.remove(ages.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(place, _)| place));
        }
        self.all.push(outage);
    }

    /// Returns the most serious of those that it forgets.
    #[inline]
    fn forget(&mut self, is_over: impl Fn(&Outage) -> bool) -> Option<Outage> {
        self.is_last_growing &= !self.all.last().is_some_and(&is_over);
        self.all.extract_if(.., |outage| is_over(outage)).max_by_key(Outage::was_open)
    }
}
