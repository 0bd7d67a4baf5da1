//! What rejections do to the pace: they begin a wave, whose end measures the limit.

use super::estimator::{Cycle, revise, sustained};
use super::wave::Wave;
use super::window::Window;
use super::{Pace, Pressure, START_RATE, Sent, State};
use crate::origin::outage::rejection_patience;
use crate::origin::scope::{Scope, Traits};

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
        let weight = 1.0 + self.peer_weight;
        self.recent.add(-weight, now);
        self.usual.add(-1.0, now);
        let is_of_this_cycle = self.cycle.is_none_or(|(began, _)| sent_at >= began);
        if sent.number > 0 && is_of_this_cycle {
            self.cycle.iter_mut().for_each(|(_, accepted)| *accepted -= weight);
            self.lead.0 -= weight;
        }
        if traits.is_repeat() && !self.is_in_wave() || !is_of_this_cycle {
            self.spacing.refund(if sent.number > 0 { 1.0 / self.rate() } else { 0.0 });
            return false;
        }
        let number = if sent.number > 0 { sent.number } else { self.sent + 1 };
        self.widen_to(Scope::group(traits), number, now);
        if let State::Wave(wave) = &mut self.state {
            if wave.add(weight, sent_at, now) {
                self.window = self.window.map(|_| Window::new(self.in_flight));
            }
            return !traits.is_repeat();
        }
        let stops_all = stops_all && !self.is_live;
        // Requests overtake each other, so a later one may have taken its slot.
        let in_flight = sent.in_flight.max(self.in_flight + 1);
        self.window =
            self.window.filter(|_| !stops_all).and_then(|window| window.after_rejection(in_flight));
        let is_wave = stops_all && sent.was_paced
            || self.window.is_none() && self.evidence.shows_limit(number, sent.was_probing);
        if is_wave {
            self.begin_wave(sent, stops_all, now - sent_at, now);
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

    fn begin_wave(&mut self, sent: Sent, stops_all: bool, rejection_time: f64, now: f64) {
        let accepted = self.recent.rate(now);
        if self.is_open() {
            // The first sign of a limit, which may be one on concurrency.
            self.window = Some(Window::new(self.in_flight));
            self.lead = (self.recent.count(now), now);
        }
        self.spacing.restart(now);
        self.state = State::Wave(Wave {
            began: now,
            rate: if self.is_open() { accepted.max(START_RATE) } else { self.total_rate() },
            was_paced: sent.was_paced,
            stops_all,

            lead: self.lead.0,
            rejections: 1.0,
            rejected_scouts: 0.0,
            scout: None,
            patience: rejection_patience(rejection_time),
        });
    }

    /// Measures the cycle, and starts the next.
    pub(super) fn end_wave(&mut self, wave: Wave, pressure: Pressure) {
        let (end, weight) = (wave.scout.unwrap_or(wave.began), 1.0 + self.peer_weight);
        let mut sends = Vec::from(std::mem::take(&mut self.sends));
        sends.truncate(sends.len().saturating_sub((wave.rejections / weight) as usize));
        if let Some((began, accepted)) = self.cycle {
            let cycle = Cycle {
                accepted: accepted - weight,
                seconds: (end - began).max(1e-3),
                pace: wave.was_paced.then_some(wave.rate),
                delayed: self.delayed,
                rejections: wave.rejections,
                stall: end - wave.began,
                before_hold: wave
                    .stops_all
                    .then(|| weight * sustained(&sends, self.burst / weight)),
            };
            self.estimate = revise(self.estimate, &cycle);
        }
        // A limit lets the next scout through, unless haste has taken the pace far beyond it.
        let was_near = !wave.was_paced || self.estimate.is_some_and(|it| it.is_near(wave.rate));
        let strays = if was_near || !pressure.are_giving_up { wave.rejected_scouts } else { 0.0 };
        self.evidence.after_wave(self.sent.saturating_sub(1), strays);
        // A wave in a burst shows its size. A paced one may have found the bucket part empty.
        self.burst = wave.lead.max(if wave.was_paced { self.burst } else { 0.0 });
        // A batch has no more callers than these, so a longer queue is live traffic.
        let callers = pressure.queued + self.in_flight as usize + wave.rejections as usize + 1;
        (self.cycle, self.lead, self.delayed) = (Some((end, weight)), (0.0, end), 0.0);
        self.callers.get_or_insert(callers);
        self.spacing.restart(end);
        match self.estimate {
            Some(estimate) => self.state = State::Steady { estimate, progress: 0.0 },
            // The first wave begins before its requests' fates are known, so its rate is too high.
            None if self.window.is_some() => {
                self.search_from(wave.rate.min(wave.lead).max(START_RATE), end)
            }
            None => self.search_from(wave.rate, end),
        }
    }
}
