//! Kinds of traffic that have a name. The benchmark prints them, and the tests bound them.

use super::scenario::Answer::{Bare, RefusedConnection, Wait};
use super::scenario::Cause::{Always, Flapping, InFlight, Outage, Stray};
use super::scenario::{Limit, Limiter, Part, Patience, Scenario};

/// Requests a second in live traffic.
pub const RATE: f64 = 20.0;

fn live() -> Scenario {
    Scenario::live(RATE, 65.0)
}

fn at_share_of_limit(share: f64) -> Scenario {
    live().limited(Limit::new(Limiter::Bucket, RATE / share, 0.6), Wait(429, 1))
}

pub fn near_the_limit() -> Scenario {
    at_share_of_limit(0.8)
}

pub fn over_the_limit() -> Scenario {
    Scenario { patience: Patience::Timeout(5.0), ..at_share_of_limit(1.2) }
}

pub fn far_over_the_limit() -> Scenario {
    Scenario { patience: Patience::Deadline(3.0), ..at_share_of_limit(1.5) }
}

pub fn strays() -> Scenario {
    live().with(Part::All, Stray(0.03), Bare(429))
}

pub fn one_id_rejected() -> Scenario {
    live().with(Part::OneId(0.08), Always, Bare(429))
}

pub fn one_token_spent() -> Scenario {
    Scenario { tokens: 2, ..live() }.with(Part::Tokens(1), Always, Wait(429, 900))
}

pub fn writes_told_to_wait() -> Scenario {
    Scenario { writes: 0.2, ..live() }.with(Part::Writes, Always, Wait(503, 30))
}

pub fn flapping() -> Scenario {
    live().with(Part::All, Flapping { down: 2.0, every: 30.0 }, Bare(503))
}

pub fn one_node_of_three_down() -> Scenario {
    live().with(Part::All, Stray(1.0 / 3.0), Bare(503))
}

pub fn a_minutes_outage() -> Scenario {
    Scenario::live(RATE, 100.0).with(Part::All, Outage { from: 20.0, to: 80.0 }, RefusedConnection)
}

pub fn batch_at_a_bare_limit() -> Scenario {
    Scenario::batch(24, 1400).limited(Limit::new(Limiter::Bucket, 35.0, 0.06), Bare(503))
}

pub fn batch_at_a_limit_in_flight() -> Scenario {
    Scenario::batch(24, 1400).with(Part::All, InFlight(7), Bare(429))
}

pub fn batch_across_an_outage() -> Scenario {
    Scenario::batch(12, 1200).with(Part::All, Outage { from: 5.0, to: 305.0 }, Bare(503))
}
