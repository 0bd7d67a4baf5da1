//! Random scenarios. `docs/benchmarks.md` lists the ranges.

use super::scenario::{Answer, Cause, Limit, Limiter, Load, Part, Patience, Scenario, Trouble};
use rand::{RngExt, SeedableRng, rngs::SmallRng};

/// It has about so many `requests`, unless it would then be too short or too long.
pub fn draw(seed: u64, requests: f64) -> Scenario {
    let mut dice = Dice(SmallRng::seed_from_u64(seed));
    let (rate, latency) = (dice.between(2.0, requests / 20.0), dice.between(0.02, 0.8));
    let seconds = (requests / rate).clamp(45.0, 300.0);
    let every = dice.between(2.0, 20.0);
    let live = Load::Live { rate, seconds };
    let bursts = Load::Bursts { size: (rate * every) as usize, every, seconds };
    // Enough tasks for several times the rate, so that a limit near it is what slows the batch.
    let tasks = (rate * latency * dice.between(1.5, 8.0)).ceil() as usize;
    let batch = Load::Batch { tasks, requests: (rate * seconds) as usize };
    let load = dice.pick([live, live, live, bursts, batch, batch]);

    let limit = dice.between(2.0, 30.0) + 2.0 * latency;
    let patience = match load {
        Load::Batch { .. } => Patience::Endless,
        _ => dice.pick([Patience::Endless, Patience::Timeout(limit), Patience::Deadline(limit)]),
    };
    let (tokens, writes) = (dice.pick([1, 1, 2, 5]), dice.pick([0.0, 0.1, 0.4]));
    let mut scenario = Scenario { load, patience, latency, tokens, writes, troubles: Vec::new() };
    for _ in 0..dice.pick([1, 1, 1, 2, 2, 3]) {
        let trouble = dice.trouble(&scenario, rate, seconds);
        scenario.troubles.push(trouble);
    }
    scenario
}

struct Dice(SmallRng);

impl Dice {
    /// Each doubling is as likely as any other.
    fn between(&mut self, least: f64, most: f64) -> f64 {
        self.0.random_range(least.ln()..most.ln()).exp()
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.0.random_range(0..N)]
    }

    fn trouble(&mut self, scenario: &Scenario, rate: f64, seconds: f64) -> Trouble {
        let (narrow, narrow_share) = self.narrow_part(scenario);
        let (part, share) = self.pick([(Part::All, 1.0), (Part::All, 1.0), (narrow, narrow_share)]);
        let (rejection, failure) = (self.rejection(), self.failure());
        let either = self.pick([rejection, failure]);
        // From well under the demand to well over it.
        let capacity = rate * share * self.between(0.5, 2.5);
        let (part, cause, answer) = match self.0.random_range(0..10) {
            0..4 => (part, Cause::Limit(self.limit(capacity, seconds)), rejection),
            4 => (part, Cause::InFlight((capacity * scenario.latency).ceil() as usize), rejection),
            5 => (part, Cause::Stray(self.between(0.005, 0.35)), either),
            6 => (narrow, Cause::Always, either),
            7 => {
                let every = self.between(8.0, 40.0);
                (part, Cause::Flapping { down: every * self.between(0.03, 0.3), every }, failure)
            }
            _ => {
                let from = seconds * self.between(0.05, 0.4);
                (part, Cause::Outage { from, to: from + self.between(2.0, 90.0) }, failure)
            }
        };
        Trouble { part, cause, answer }
    }

    /// With the share of the requests that it has.
    fn narrow_part(&mut self, scenario: &Scenario) -> (Part, f64) {
        let share = self.between(0.01, 0.3);
        match self.0.random_range(0..4) {
            0 if scenario.writes > 0.0 => (Part::Writes, scenario.writes),
            1 if scenario.tokens > 1 => (Part::Tokens(1), 1.0 / scenario.tokens as f64),
            0 | 2 => (Part::Route(share), share),
            _ => (Part::OneId(share), share),
        }
    }

    fn limit(&mut self, rate: f64, seconds: f64) -> Limit {
        use Limiter::*;
        let kind = self.pick([Bucket, Bucket, FixedWindow, StatedWindow, SlidingWindow]);
        let span = match kind {
            Bucket => self.between(0.05, 5.0),
            _ => self.pick([1.0, 1.0, 5.0, 10.0, 30.0]),
        };
        let change = (seconds * self.between(0.2, 0.6), self.pick([1.0, 1.0, 1.0, 0.5, 2.0]));
        Limit { kind, rate, span, change, rival: self.pick([0.0, 0.0, 0.0, 0.3]) }
    }

    fn rejection(&mut self) -> Answer {
        let (status, wait) = (self.pick([429, 429, 429, 503]), self.pick([1, 1, 2, 5, 30]));
        self.pick([Answer::Bare(status), Answer::Wait(status, wait), Answer::TrueWait(status)])
    }

    fn failure(&mut self) -> Answer {
        let (bare, late) = (Answer::Bare(self.pick([500, 502, 503])), self.between(2.0, 20.0));
        self.pick([
            bare,
            bare,
            Answer::Wait(503, 2),
            Answer::Timeout(late),
            Answer::RefusedConnection,
        ])
    }
}
