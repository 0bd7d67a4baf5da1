//! 100,000 requests through the full stack, against servers that fail in every way.
//!
//! `SOAK_SEED=7 cargo bench --all-features --bench soak` picks other requests and faults.

#[path = "../tests/soak/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

fn main() {
    let seed = std::env::var("SOAK_SEED")
        .map_or(9110, |seed| seed.parse().expect("SOAK_SEED must be a whole number"));
    let timeout = Duration::from_millis(250);
    let report = harness::run(harness::Plan { seed, rounds: 10, round_size: 10_000, timeout });
    println!("{report}");
    report.check();
}
