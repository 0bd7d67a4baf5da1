//! A short soak. `cargo bench --all-features --bench soak` runs the long one.
//!
//! It counts the whole process's heap and sockets, so it must stay this program's only test.

#[path = "../support/mod.rs"]
mod support;

mod harness;

use std::time::Duration;

#[test]
fn the_full_stack_keeps_its_promises_under_faults() {
    let timeout = Duration::from_millis(500);
    let report = harness::run(harness::Plan { seed: 9110, rounds: 4, round_size: 2500, timeout });
    println!("{report}");
    report.check();
}
