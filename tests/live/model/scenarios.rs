//! The scenarios that the benchmark plays. The tests play some of them.

use super::server::{ONE_WAY, Trouble, WORK};

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Requests arrive at random times, whether or not earlier ones were answered.
    Live { rate: f64, seconds: f64 },
    /// Each task waits for its answer before it takes the next request.
    Batch { tasks: usize, requests: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub name: &'static str,
    pub load: Load,
    pub trouble: Trouble,
    pub deadline: Option<f64>,
}

impl Scenario {
    const fn live(name: &'static str, rate: f64, trouble: Trouble) -> Self {
        Self { name, load: Load::Live { rate, seconds: 720.0 }, trouble, deadline: None }
    }

    const fn batch(name: &'static str, requests: usize, trouble: Trouble) -> Self {
        Self { name, load: Load::Batch { tasks: 24, requests }, trouble, deadline: None }
    }

    /// The time of a batch for a client that knows the trouble beforehand.
    pub fn ideal_seconds(&self) -> Option<f64> {
        let Load::Batch { tasks, requests } = self.load else { return None };
        let requests = requests as f64;
        let unhindered = requests / tasks as f64 * (WORK + 2.0 * ONE_WAY);
        Some(unhindered.max(match self.trouble {
            Trouble::Bucket { rate, burst } | Trouble::Bucket503 { rate, burst } => {
                (requests - burst) / rate
            }
            // As many in flight as the limit allows: the client cannot see when a place frees.
            Trouble::InFlight { limit } => requests / f64::from(limit) * (WORK + 2.0 * ONE_WAY),
            Trouble::Outage { from, to, .. } => unhindered + to - from,
            _ => unhindered,
        }))
    }
}

const LIMIT: Trouble = Trouble::Bucket { rate: 35.0, burst: 14.0 };

pub const HEALTHY: Scenario = Scenario::live("No trouble", 27.0, Trouble::None);
pub const BAD_ROUTE: Scenario =
    Scenario::live("1% go to a route that answers 429", 27.0, Trouble::BadRoute { share: 0.01 });
pub const SPENT_TOKEN: Scenario =
    Scenario::live("One token of two is used up", 27.0, Trouble::SpentToken { wait: 900 });
pub const STRAY: Scenario = Scenario::live("3% stray 429s", 27.0, Trouble::Stray { share: 0.03 });
pub const NEAR_LIMIT: Scenario = Scenario::live("80% of the limit", 28.0, LIMIT);
pub const OVER_LIMIT: Scenario = Scenario {
    deadline: Some(3.0),
    ..Scenario::live("1.5 times the limit, 3 s deadline", 52.5, LIMIT)
};
pub const OUTAGE: Scenario = Scenario::live(
    "Connections refused for 5 minutes",
    27.0,
    Trouble::Outage { from: 95.0, to: 395.0, status: None },
);

pub const BATCH_OUTAGE: Scenario = Scenario::batch(
    "503 for 5 minutes",
    9000,
    Trouble::Outage { from: 17.0, to: 317.0, status: Some(503) },
);
pub const BATCH_503: Scenario =
    Scenario::batch("35/s, answers 503", 2500, Trouble::Bucket503 { rate: 35.0, burst: 2.0 });
pub const BATCH_IN_FLIGHT: Scenario =
    Scenario::batch("7 at a time, answers 429", 2500, Trouble::InFlight { limit: 7 });
