//! The default stack and plain AIMD beside retries alone, in random traffic and in named kinds of it.
//!
//! The arguments are the number of scenarios to draw and the seed. Tables go to standard output, and
//! the scenarios that the default stack harms to standard error.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/live/model/mod.rs"]
mod model;
#[path = "../tests/support/mod.rs"]
mod support;

use model::{Comparison, Outcome, Scenario, Tally, kinds};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use support::secs;
use tokio::time::{Instant, sleep_until};
use tower::{Layer, ServiceExt, service_fn};

type Stack = (&'static str, fn(&Scenario, u64) -> Outcome);

const STANDARD: Stack = ("**`StandardLayer`**", model::standard);
const AIMD: Stack = ("Plain AIMD", aimd);
const RETRY_ALONE: Stack = ("`RetryLayer` alone", model::retry_alone);

/// About so many are in a random scenario.
const REQUESTS: f64 = 2000.0;
/// Each named kind is played this often.
const RUNS: u64 = 5;

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let mut numbers = arguments.map(|it| it.parse::<u32>().expect("usage: [SCENARIOS [SEED]]"));
    let (count, seed) = (numbers.next().unwrap_or(400), numbers.next().unwrap_or(1));
    let first_seed = u64::from(seed) << 32;
    random_traffic(first_seed..first_seed + u64::from(count));
    named_kinds(first_seed..first_seed + RUNS);
}

fn random_traffic(seeds: std::ops::Range<u64>) {
    let mut tallies = [STANDARD, AIMD].map(|stack| (stack, Tally::default()));
    for seed in seeds {
        let scenario = model::draw(seed, REQUESTS);
        let plain = model::retry_alone(&scenario, seed);
        for ((name, play), tally) in &mut tallies {
            let outcome = play(&scenario, seed);
            let comparison = Comparison::new(&outcome, &plain);
            if *name == STANDARD.0 && (comparison.harms || outcome.server.early > 0) {
                eprintln!("{seed}: {scenario:.2?}\n  {outcome}\n  alone: {plain}");
            }
            tally.0.push(comparison);
        }
    }
    println!("| Client | Harm | Severe harm | Help | Rejections, over plain retries' | Early |");
    println!("|---|---|---|---|---|---|");
    for ((name, _), tally) in tallies {
        println!(
            "| {name} | {:.1}% | {:.1}% | {:.1}% | {:.2} | {} |",
            tally.percent(|it| it.harms),
            tally.percent(|it| it.is_severe),
            tally.percent(|it| it.helps),
            tally.rejection_ratio(),
            tally.early(),
        );
    }
}

fn named_kinds(seeds: std::ops::Range<u64>) {
    println!(
        "\n| Traffic | Client | Failed, % | p99, s | Done after, s | Rejections in 100 | Busiest second |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (mut traffic, scenario) in [
        ("80% of the limit", kinds::near_the_limit()),
        ("20% over the limit; callers give up after 5 s", kinds::over_the_limit()),
        ("50% over the limit; a deadline of 3 s", kinds::far_over_the_limit()),
        ("3% stray 429s", kinds::strays()),
        ("8% are for one id that gets 429", kinds::one_id_rejected()),
        ("One token of two is used up", kinds::one_token_spent()),
        ("Writes get 503 with a wait", kinds::writes_told_to_wait()),
        ("Two seconds of 503 in every thirty", kinds::flapping()),
        ("One node of three answers 503", kinds::one_node_of_three_down()),
        ("Connections are refused for a minute", kinds::a_minutes_outage()),
        ("A batch; 35 a second, then a bare 503", kinds::batch_at_a_bare_limit()),
        ("A batch; 7 at a time, then a bare 429", kinds::batch_at_a_limit_in_flight()),
        ("A batch; 503 for five minutes", kinds::batch_across_an_outage()),
    ] {
        for (client, play) in [STANDARD, AIMD, RETRY_ALONE] {
            let outcomes: Vec<_> = seeds.clone().map(|seed| play(&scenario, seed)).collect();
            let median = |figure: fn(&Outcome) -> f64| {
                let mut values: Vec<_> = outcomes.iter().map(figure).collect();
                values.sort_by(f64::total_cmp);
                values[values.len() / 2]
            };
            println!(
                "| {} | {client} | {:.1} | {:.2} | {:.0} | {:.1} | {} |",
                std::mem::take(&mut traffic),
                median(Outcome::failed),
                median(Outcome::p99),
                median(Outcome::seconds),
                median(Outcome::rejections),
                median(Outcome::busiest_second),
            );
        }
    }
}

/// Retries around one rate for the origin, with a queue in the order of arrival.
fn aimd(scenario: &Scenario, seed: u64) -> Outcome {
    model::play(scenario, seed, |retry, server| {
        let next_turn = Arc::new(tokio::sync::Mutex::new(Instant::now()));
        let control = Arc::new(Mutex::new(Aimd::default()));
        retry.layer(service_fn(move |request| {
            let (server, next_turn, control) = (server.clone(), next_turn.clone(), control.clone());
            async move {
                let mut turn = next_turn.lock().await;
                if *turn > Instant::now() {
                    sleep_until(*turn).await;
                }
                let sent_at = server.now();
                *turn = Instant::now() + secs(control.lock().unwrap().on_send(sent_at));
                drop(turn);
                let response = server.clone().oneshot(request).await?;
                control.lock().unwrap().on_answer(
                    response.status().as_u16(),
                    sent_at,
                    server.now(),
                );
                Ok::<_, std::io::Error>(response)
            }
        }))
    })
}

/// Additive increase, multiplicative decrease, as in TCP (RFC 5681) but of a rate.
#[derive(Default)]
struct Aimd {
    /// `None` until the first rejection.
    rate: Option<f64>,
    cut_at: f64,
    last_second: VecDeque<f64>,
}

impl Aimd {
    /// Returns the seconds until the next request may leave.
    fn on_send(&mut self, now: f64) -> f64 {
        self.last_second.drain(..self.last_second.partition_point(|time| *time < now - 1.0));
        self.last_second.push_back(now);
        self.rate.map_or(0.0, f64::recip)
    }

    fn on_answer(&mut self, status: u16, sent_at: f64, now: f64) {
        match status {
            // One request a second more, each second.
            200 => self.rate = self.rate.map(|rate| rate + 1.0 / rate),
            429 | 503 if sent_at >= self.cut_at => {
                let rate = self.rate.unwrap_or(self.last_second.len() as f64);
                (self.rate, self.cut_at) = (Some((rate / 2.0).max(1.0)), now);
            }
            _ => {}
        }
    }
}
