//! The default stack beside retries alone, in live traffic and in batches, as Markdown tables.

#[path = "../tests/live/model/mod.rs"]
mod model;
#[path = "../tests/support/mod.rs"]
mod support;

use model::scenarios::*;
use model::{Outcome, Stack, Trouble, play};

const SEEDS: std::ops::Range<u64> = 7301..7310;

type Column = (&'static str, fn(&Scenario, &Outcome) -> f64);

const FAILED: Column = ("Failed, %", |_, outcome| 100.0 * outcome.failed());
const REJECTED: Column = ("Rejected, %", |_, outcome| 100.0 * outcome.rejected());
const P99: Column = ("p99, s", |_, outcome| outcome.p99());
const ATTEMPTS: Column = ("Attempts / request", |_, outcome| outcome.attempts_per_request());
const TIME: Column =
    ("Time / ideal", |scenario, outcome| outcome.seconds() / scenario.ideal_seconds().unwrap());
const BACK: Column = ("Back after, s", |scenario, outcome| {
    let Trouble::Outage { to, .. } = scenario.trouble else { unreachable!() };
    outcome.back_after(to)
});

fn main() {
    let live = [HEALTHY, BAD_ROUTE, SPENT_TOKEN, STRAY, NEAR_LIMIT, OVER_LIMIT];
    table("Live traffic", &live, &[FAILED, P99, REJECTED]);
    table("Live outage", &[OUTAGE], &[FAILED, P99, ATTEMPTS, BACK]);
    table("Batch", &[BATCH_OUTAGE, BATCH_503, BATCH_IN_FLIGHT], &[FAILED, REJECTED, TIME]);
}

fn table(title: &str, scenarios: &[Scenario], columns: &[Column]) {
    let heads: Vec<_> = columns.iter().map(|(head, _)| *head).collect();
    println!("| {title} | Client | {} |\n|{}", heads.join(" | "), "---|".repeat(heads.len() + 2));
    for scenario in scenarios {
        for (name, client, stack) in [
            (scenario.name, "**`StandardLayer`**", Stack::Standard),
            ("", "`RetryLayer`", Stack::RetryAlone),
        ] {
            let outcomes: Vec<_> = SEEDS.map(|seed| play(*scenario, stack, seed)).collect();
            let cell = |(_, figure): &Column| {
                median_and_worst(outcomes.iter().map(|outcome| figure(scenario, outcome)).collect())
            };
            let cells: Vec<_> = columns.iter().map(cell).collect();
            println!("| {name} | {client} | {} |", cells.join(" | "));
        }
    }
    println!();
}

fn median_and_worst(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let show = |value: f64| match value {
        0.0 => "0".to_owned(),
        ..0.01 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        _ => format!("{value:.1}"),
    };
    format!("{} ({})", show(values[values.len() / 2]), show(values[values.len() - 1]))
}
