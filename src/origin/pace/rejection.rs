//! How rejections begin a wave, and how its end measures the limit.

use super::estimator::{Cycle, Estimate, Measurement, Trials};
use super::wave::Wave;
use super::window::Window;
use super::{Pace, Pressure, START_RATE, Sent, State, TRUST};
use crate::origin::outage::rejection_patience;
use crate::origin::scope::{Scope, Traits};

/// The seconds of live traffic that may be kept waiting for a rate that no trial has given yet.
const UNTRIED_QUEUE: f64 = 4.0;

impl Pace {
    /// Takes in a rejection, and says whether it is one of a wave.
    pub(in crate::origin) fn on_reject(
        &mut self,
        traits: Traits,
        sent: Sent,
        stops_all: bool,
        sent_at: f64,
        now: f64,
    ) -> bool {
        let weight = self.weight();
        self.recent.add(-weight, now);
        self.usual.add(-1.0, now);

        let is_of_this_cycle = self.cycle.as_ref().is_none_or(|cycle| sent_at >= cycle.began);
        if sent.number > 0 && is_of_this_cycle {
            self.cycle.iter_mut().for_each(|cycle| cycle.accepted -= weight);
            self.lead.0 -= weight;
        }
        if traits.is_repeat() && !self.is_in_wave() || !is_of_this_cycle {
            self.spacing.refund(if sent.number > 0 { 1.0 / self.rate() } else { 0.0 });
            return false;
        }
        let number = if sent.number > 0 { sent.number } else { self.evidence.number(true) };
        self.widen_to(Scope::group(traits), number, now);
        if let State::Wave(wave) = self.state {
            self.add_to_wave(wave, sent_at, now);
            return !traits.is_repeat();
        }
        // Requests overtake each other, so a later one may have taken its slot.
        let in_flight = sent.in_flight.max(self.in_flight + 1);
        self.window =
            self.window.filter(|_| !stops_all).and_then(|window| window.after_rejection(in_flight));
        // Live traffic shows a limit by itself, when the queue of the hold leaves at once.
        let is_wave = stops_all && !(self.callers.are_live && self.is_open())
            || self.window.is_none() && self.evidence.shows_limit(number, sent.was_probing);
        if is_wave {
            self.begin_wave(sent, stops_all, sent_at, now);
        } else {
            self.spacing.refund(1.0 / self.rate());
        }
        is_wave || self.window.is_some()
    }

    fn widen_to(&mut self, group: Scope, number: u64, now: f64) {
        if self.is_open() && self.evidence.is_clear_at(number) {
            self.scope = group;
        } else if !self.scope.covers(group) && !self.scope.is_apart_from(group) {
            // What was measured for the narrower scope is too little for this one.
            (self.scope, self.estimate, self.cycle) = (self.scope.joined(group), None, None);
            if let State::Steady { .. } = self.state {
                self.search_from(self.recent.rate(now).max(self.total_rate()), now);
            }
        }
    }

    fn begin_wave(&mut self, sent: Sent, stops_all: bool, sent_at: f64, now: f64) {
        let mut rate = self.total_rate();
        if self.is_open() {
            // The first sign of a limit, which may be one on concurrency.
            self.window = Some(Window::new(self.in_flight));
            self.lead = (self.recent.count(now), now);
            rate = self.recent.rate(now).max(START_RATE);
        } else if stops_all && self.burst == 0.0 {
            // A cautious start has not seen the burst, and would take it for part of the rate.
            self.burst = START_RATE;
        }
        self.spacing.restart(now);
        self.state = State::Wave(Wave {
            began: now,
            last_rejected: sent_at,
            rate,
            was_paced: sent.was_paced,
            stops_all,
            lead: self.lead.0,
            rejections: 1.0,
            scout: None,
            patience: rejection_patience(now - sent_at),
        });
    }

    fn add_to_wave(&mut self, mut wave: Wave, sent_at: f64, now: f64) {
        wave.rejections += self.weight();
        wave.last_rejected = wave.last_rejected.max(sent_at);
        wave.patience = rejection_patience(now - sent_at);
        if sent_at <= wave.began {
            wave.lead -= self.weight();
            self.window = self.window.map(|_| Window::new(self.in_flight));
        } else {
            wave.scout = None;
        }
        self.state = State::Wave(wave);
    }

    /// Measures the cycle, and starts the next.
    pub(super) fn end_wave(&mut self, wave: Wave, pressure: Pressure) {
        if wave.is_certain() {
            self.trust = TRUST;
        }
        if wave.stops_all && self.trust == 0 && self.callers.are_live {
            // These may be strays, and under a pace their holds would leave a backlog for good.
            self.evidence.after_wave(false);
            return self.open();
        }
        let has_found_limit = self.revise(&wave, pressure);
        self.evidence.after_wave(has_found_limit);
        // A wave in a burst shows its size. A paced one may have found the bucket part empty.
        self.burst = wave.lead.max(if wave.was_paced { self.burst } else { self.burst / 2.0 });
        self.callers.count(pressure.queued + self.in_flight as usize + wave.rejections as usize);

        let end = wave.end();
        match self.estimate {
            Some(estimate) => self.state = State::Steady { estimate, progress: 0.0 },
            // The first wave begins before its requests' fates are known, so its rate is too high.
            None if self.window.is_some() => {
                self.search_from(wave.rate.min(wave.lead).max(START_RATE), end)
            }
            None => self.search_from(wave.rate, end),
        }
        self.cycle = Some(Cycle::after(&wave, self.longest_lull(), self.weight()));
        self.lead = (0.0, end);
        self.spacing.restart(end);
    }

    /// Revises the estimate, and says whether the wave looks like a real limit's.
    fn revise(&mut self, wave: &Wave, pressure: Pressure) -> bool {
        // A pace that was delaying nothing has measured only our own demand.
        let Some(mut cycle) =
            self.cycle.take().filter(|_| wave.was_paced || self.estimate.is_none())
        else {
            return false;
        };
        cycle.accepted -= self.weight();
        let is_first = !std::mem::replace(&mut self.has_measured, true);
        // A mean closes in on the limit safely, but takes many waves, and the first has a slow start in it.
        let burst = (is_first || wave.stops_all).then_some(self.burst);
        let mut measurement = Measurement::new(&cycle, wave, self.estimate, burst);
        if let Some(known) = self.estimate.filter(|_| wave.stops_all && !wave.is_certain()) {
            match self.trust {
                0 => measurement.rate = measurement.rate.max(known.base),
                _ => self.trust -= u32::from(measurement.rate < 0.9 * known.base),
            }
        }

        let Trials { last_rate, is_confirmed, .. } = measurement.trials;
        // A batch loses little by a pace that is too low. Live traffic is left with a queue.
        let is_hasty = self.callers.are_live
            && !is_confirmed
            && !wave.stops_all
            && (!is_first || pressure.are_giving_up);
        let queued = pressure.queued as f64;
        let haste = match last_rate {
            // A pace that empties the queue within a second.
            _ if pressure.are_giving_up => queued,
            None => (queued / UNTRIED_QUEUE - measurement.rate).max(0.0),
            Some(_) => 0.0,
        };
        self.estimate = Some(Estimate::new(&measurement, wave, is_hasty.then_some(haste)));
        is_confirmed || is_first
    }
}
