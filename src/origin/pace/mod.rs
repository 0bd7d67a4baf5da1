//! Finds the rate and the concurrency that a server allows. `docs/throttling.md` has the model.
//!
//! The pace counts accepted requests, so a rejected one gives its turn back. Strays then cost no
//! throughput, whatever the pace, and a real limit soon shows as rejections in a row: a wave.

mod estimator;
mod evidence;
mod rejection;
mod spacing;
mod wave;
mod window;

pub(super) use spacing::Spacing;

use super::demand::{Demand, ROUNDING, Stage};
use super::scope::{Scope, Traits};
use estimator::{Cycle, Estimate, MAX_RATE, Meter};
use evidence::Evidence;
use wave::Wave;
use window::Window;

/// Where a search starts at the least. It delays light traffic by an eighth of a second.
const START_RATE: f64 = 8.0;
/// What each request adds to the rate in a search, up to a quarter of it.
const SEARCH_GROWTH: f64 = 2.0;

/// A request that leaves within this many slots of its own has waited for the pace, unless for a window.
const LATE: f64 = 3.0;
/// The pace climbs this many times as fast while callers give up.
const HASTE: f64 = 3.0;

/// At this multiple of the guess the limit is gone, and a search begins.
const GONE: f64 = 2.0;
/// The backlog of an outage leaves at this multiple of the usual rate.
const RETURN_FACTOR: f64 = 2.4;
/// The seconds after which a search that has met no wave ends, and an unused estimate is doubted.
const MEMORY: f64 = 60.0;
/// After a certain wave, this many single rejections that hold all the traffic may lower the rate.
const TRUST: u32 = 3;

#[derive(Clone, Copy, Default)]
enum State {
    /// No limit is known, and nothing is delayed.
    #[default]
    Open,
    /// Rejections have shown a limit. Requests leave one at a time until one is accepted.
    Wave(Wave),
    /// The rate climbs quickly, until the next wave measures the limit.
    Search { rate: f64, until: f64 },
    /// The rate starts just below its base, passes the guess when `progress` is 1, and speeds up.
    Steady { estimate: Estimate, progress: f64 },
    /// The backlog of an outage is being let out.
    Return { rate: f64, until: f64 },
}

/// How things stood when a request left.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    /// Its place among the requests that count as evidence. Zero if the pace did not cover it.
    number: u64,
    /// The requests in flight, with this one.
    in_flight: u32,
    was_paced: bool,
    /// It moved the pace up, so its rejection is our doing.
    pub(super) was_climbing: bool,
    /// That pace was above the measured rate, where a wave is expected.
    was_probing: bool,
}

/// How hard the callers press.
#[derive(Clone, Copy)]
pub(super) struct Pressure {
    pub(super) queued: usize,
    pub(super) are_giving_up: bool,
}

/// Tells live traffic from a batch, which has a fixed number of callers.
#[derive(Default)]
struct Callers {
    most_in_flight: u32,
    /// The longest queue that a batch can make, as the first wave showed it.
    longest_queue: Option<usize>,
    /// The queue has outgrown that, or callers have given up.
    are_live: bool,
}

impl Callers {
    /// Some are between two requests, so a quarter is added.
    fn count(&mut self, seen: usize) {
        self.longest_queue.get_or_insert((seen + 1).max(self.most_in_flight as usize) * 5 / 4);
    }
}

#[derive(Default)]
pub(super) struct Pace {
    /// What the rejected requests have in common. Only those are paced.
    scope: Scope,
    state: State,
    evidence: Evidence,
    estimate: Option<Estimate>,
    window: Option<Window>,
    spacing: Spacing,
    in_flight: u32,
    cycle: Option<Cycle>,
    /// How far the accepted requests are ahead of the estimate, and when the last one left.
    lead: (f64, f64),
    /// The requests that the server takes at once after a lull.
    burst: f64,
    /// How often a single rejection that holds all the traffic may still lower the rate.
    trust: u32,
    callers: Callers,
    /// A wave has given an estimate since the pace was last open.
    has_measured: bool,
    recent: Meter<1>,
    usual: Meter<10>,
    /// When a request in the scope last left or was answered.
    pub(super) last_event: f64,
    /// For each of our requests, how many other processes send under the same limit.
    pub(super) peer_weight: f64,
}

impl Pace {
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, State::Open)
    }

    #[inline]
    pub(super) fn is_returning(&self) -> bool {
        matches!(self.state, State::Return { .. })
    }

    #[inline]
    pub(super) fn is_in_wave(&self) -> bool {
        matches!(self.state, State::Wave(_))
    }

    #[inline]
    pub(super) fn scope_of(&self, traits: Traits) -> Option<Scope> {
        Some(self.scope).filter(|scope| !self.is_open() && scope.contains(traits))
    }

    /// This process's part of the rate; infinite if there is none.
    #[inline]
    pub(super) fn rate(&self) -> f64 {
        self.total_rate() / self.weight()
    }

    /// What one of our requests stands for.
    #[inline]
    fn weight(&self) -> f64 {
        1.0 + self.peer_weight
    }

    #[inline]
    fn total_rate(&self) -> f64 {
        match self.state {
            State::Open => f64::INFINITY,
            State::Wave(Wave { rate, .. })
            | State::Search { rate, .. }
            | State::Return { rate, .. } => rate,
            State::Steady { estimate, progress } => estimate.pace(progress),
        }
    }

    /// The share of rejections that no pace has cured.
    pub(super) fn strays(&self) -> f64 {
        self.evidence.strays()
    }

    /// The earliest time that the rate allows.
    pub(super) fn due(&self, stage: Stage) -> f64 {
        match self.state {
            State::Wave(Wave { scout: Some(sent_at), patience, .. }) => sent_at + patience,
            _ => self.spacing.due(stage, 1.0 / self.rate()),
        }
    }

    pub(super) fn is_window_full(&self, preparing: u32) -> bool {
        self.window.is_some_and(|window| self.in_flight + preparing >= window.size())
    }

    /// The rate at which requests have been accepted over the last ten seconds or so.
    pub(super) fn usual_rate(&self, now: f64) -> f64 {
        self.usual.rate(now)
    }

    /// Makes the changes that only take time.
    #[inline]
    pub(super) fn advance(&mut self, pressure: Pressure, now: f64) {
        match self.state {
            State::Wave(wave)
                if wave.scout.is_some_and(|sent_at| now + ROUNDING >= sent_at + wave.patience) =>
            {
                self.end_wave(wave, pressure);
            }
            State::Search { until, .. }
                if now >= until && self.estimate.is_none() && pressure.queued == 0 =>
            {
                self.forget()
            }
            State::Return { until, .. } if now >= until => self.forget(),
            State::Steady { estimate, .. }
                if now - self.last_event > MEMORY + estimate.plateau / estimate.base =>
            {
                self.search_from(estimate.base, now);
            }
            _ => {}
        }
    }

    /// Begins a search, unless there is a pace.
    pub(super) fn expect_limit(&mut self, now: f64) {
        if self.is_open() {
            (self.scope, self.cycle, self.trust) = (Scope::ORIGIN, Some(Cycle::new(now)), TRUST);
            self.search_from(self.recent.rate(now).max(START_RATE), now);
        }
    }

    /// Lets the backlog of an outage out at a pace. `usual` is the rate of the traffic around it.
    pub(super) fn on_return(&mut self, scope: Scope, usual: f64, lasted: f64, now: f64) {
        // Whatever was rejected meanwhile says nothing of a limit.
        (self.cycle, self.window) = (Some(Cycle::new(now)), None);
        self.spacing.restart(now);
        self.state = match self.estimate {
            Some(estimate) if self.scope.covers(scope) => State::Steady { estimate, progress: 1.0 },
            _ => {
                (self.scope, self.estimate) = (scope, None);
                State::Return { rate: (RETURN_FACTOR * usual).max(START_RATE), until: now + lasted }
            }
        };
    }

    pub(super) fn forget(&mut self) {
        self.open();
        self.callers = Callers::default();
    }

    fn open(&mut self) {
        (self.state, self.scope, self.estimate, self.window, self.cycle) = Default::default();
        self.has_measured = false;
    }

    /// Takes the turn of a request that will be prepared again before it is sent.
    pub(super) fn on_turn(&mut self, demand: &Demand, now: f64) {
        if self.scope_of(demand.traits).is_some() {
            self.spacing.take(Stage::Prepare, 1.0 / self.rate(), self.burst(), true, now);
        }
    }

    #[inline]
    pub(super) fn on_send(&mut self, demand: &Demand, pressure: Pressure, now: f64) -> Sent {
        self.recent.add(self.weight(), now);
        self.usual.add(1.0, now);
        if !self.scope.contains(demand.traits) {
            return Sent::default();
        }
        (self.in_flight, self.last_event) = (self.in_flight + 1, now);
        self.callers.most_in_flight = self.callers.most_in_flight.max(self.in_flight);
        let number = self.evidence.number(!demand.traits.is_repeat() && !self.is_in_wave());
        let sent = Sent { number, in_flight: self.in_flight, ..Sent::default() };
        if self.is_open() { sent } else { self.on_paced_send(demand, sent, pressure, now) }
    }

    fn on_paced_send(&mut self, demand: &Demand, sent: Sent, pressure: Pressure, now: f64) -> Sent {
        let was_paced = self.take_slot(demand, now);
        let is_outgrown = self.callers.longest_queue.is_some_and(|it| pressure.queued > it);
        if pressure.are_giving_up || is_outgrown {
            self.go_live();
        }
        // If the rate rose while a wider window was tried, a rejection would fit both.
        let climbs = was_paced && !self.window.is_some_and(|it| it.is_probed_by(sent.in_flight));
        let (was_climbing, was_probing) = match self.state {
            State::Wave(wave) => {
                self.state = State::Wave(wave.with_scout(now));
                (false, false)
            }
            State::Search { rate, until } if climbs => {
                self.climb_search(rate, until);
                // In a search, a wave is always expected.
                (true, true)
            }
            State::Steady { estimate, progress } if climbs => {
                (true, self.climb_steady(estimate, progress, pressure, now))
            }
            _ => (false, false),
        };
        Sent { was_paced, was_climbing, was_probing, ..sent }
    }

    /// Counts a send, and says whether it had to wait for the pace.
    fn take_slot(&mut self, demand: &Demand, now: f64) -> bool {
        let (interval, weight) = (1.0 / self.rate(), self.weight());
        let due = self.spacing.due(demand.stage, interval);
        let slots = if self.window.is_some() { 0.0 } else { LATE };
        let was_paced = demand.since < now && now - due < (slots * interval).max(0.01);
        self.spacing.take(demand.stage, interval, self.burst(), was_paced, now);
        let (longest_lull, is_in_wave) = (self.longest_lull(), self.is_in_wave());
        if let Some(cycle) = &mut self.cycle {
            if !is_in_wave {
                cycle.advance(longest_lull, now);
            }
            cycle.accepted += weight;
            cycle.delayed += weight * f64::from(was_paced);
        }
        let leak = self.estimate.map_or(self.total_rate(), |it| it.base) * (now - self.lead.1);
        self.lead = ((self.lead.0 - leak).max(0.0) + weight, now);
        was_paced
    }

    /// The seconds after which the server's burst has come back.
    fn longest_lull(&self) -> f64 {
        let requests = self.burst + 2.0 * self.weight();
        if self.window.is_some() { f64::INFINITY } else { requests / self.total_rate() }
    }

    /// Only a batch can afford a long plateau, or a window's idle slot in each round trip.
    fn go_live(&mut self) {
        if let (false, State::Steady { estimate, .. }) = (self.callers.are_live, &mut self.state) {
            estimate.plateau = estimate.plateau.min(estimate.base.max(1.0));
        }
        (self.callers.are_live, self.window) = (true, None);
    }

    fn climb_search(&mut self, rate: f64, until: f64) {
        let rate = (rate + self.weight() * SEARCH_GROWTH.min(rate / 4.0)).min(MAX_RATE);
        self.state = State::Search { rate, until };
    }

    /// Says whether a wave is expected.
    fn climb_steady(
        &mut self,
        estimate: Estimate,
        progress: f64,
        pressure: Pressure,
        now: f64,
    ) -> bool {
        let steps = self.weight() * if pressure.are_giving_up { HASTE } else { 1.0 };
        let progress = progress + steps / estimate.plateau;
        let pace = estimate.pace(progress);
        self.state = State::Steady { estimate, progress };
        if pace > GONE * estimate.guess {
            self.estimate = None;
            self.search_from(pace, now);
        }
        pace > estimate.measured
    }

    /// For a request that ended, whichever way.
    #[inline]
    pub(super) fn release(&mut self, sent: Sent, now: f64) {
        if sent.number > 0 {
            (self.in_flight, self.last_event) = (self.in_flight.saturating_sub(1), now);
        }
    }

    #[inline]
    pub(super) fn on_accept(&mut self, sent: Sent, sent_at: f64, pressure: Pressure) {
        if let Some(window) = self.window.as_mut().filter(|_| sent.number > 0) {
            window.on_accept(sent.in_flight);
        }
        match self.state {
            State::Wave(wave) if wave.scout == Some(sent_at) => self.end_wave(wave, pressure),
            _ => {}
        }
    }

    fn search_from(&mut self, rate: f64, now: f64) {
        self.state = State::Search { rate, until: now + MEMORY };
    }

    fn burst(&self) -> f64 {
        // Other processes may have used it, or be released at the same moment.
        if self.peer_weight > 0.0 { 0.0 } else { (self.burst - 1.0).max(0.0) }
    }

    /// The scope and the rate, if they rest on a measurement, with the requests left of the plateau.
    pub(super) fn lesson(&self) -> Option<(Scope, f64, Option<f64>)> {
        let left = match self.state {
            State::Open => return None,
            State::Steady { estimate, progress } => {
                Some(estimate.plateau * (1.0 - progress).max(0.0))
            }
            _ => None,
        };
        Some((self.scope, self.total_rate(), left))
    }

    /// When the last wave ended, which tells one lesson from the next.
    #[inline]
    pub(super) fn cycle_began(&self) -> Option<f64> {
        self.cycle.as_ref().map(|cycle| cycle.began)
    }

    /// Goes on from another process's lesson.
    #[cfg(feature = "redis")]
    pub(super) fn adopt(&mut self, scope: Scope, rate: f64, plateau: Option<f64>, now: f64) {
        let rate = rate.clamp(estimator::MIN_RATE, MAX_RATE);
        self.scope = if self.is_open() { scope } else { self.scope.joined(scope) };
        (self.cycle, self.window) = (Some(Cycle::new(now)), None);
        self.estimate = plateau.map(|plateau| Estimate::starting_at(rate, plateau.max(1.0)));
        match self.estimate {
            Some(estimate) => self.state = State::Steady { estimate, progress: 0.0 },
            None => self.search_from(rate, now),
        }
    }
}
