//! Many requests through the full stack, against servers that fail in every way.
//!
//! `SOAK_REQUESTS=1000000 cargo bench --all-features --bench soak` sends a million in place of
//! 100,000, in whole rounds of 10,000. `SOAK_SEED` picks other requests and faults.

#[path = "../tests/soak/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

const ROUND_SIZE: u64 = 10_000;

fn main() {
    let seed = setting("SOAK_SEED", 9110);
    // A leak shows only against the first round.
    let rounds = setting("SOAK_REQUESTS", 100_000).div_ceil(ROUND_SIZE).max(2);
    let timeout = Duration::from_millis(250);
    let report = harness::run(harness::Plan { seed, rounds, round_size: ROUND_SIZE, timeout });
    println!("{report}");
    report.check();
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}
