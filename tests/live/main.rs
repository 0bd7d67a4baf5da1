//! The default stack does no harm to live traffic, and finds a limit that gives no hint.

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod model;
#[path = "../support/mod.rs"]
mod support;

use model::Answer::{Bare, RefusedConnection, TrueWait, Wait};
use model::Cause::{Always, Fragile, Outage, Stray};
use model::Limiter::{Bucket, FixedWindow, SlidingWindow, StatedWindow};
use model::{Cause, Comparison, Limit, Limiter, Part, Scenario, Tally, kinds};
use tower::Layer;
use tower_http_retry::StandardLayer;

const SEED: u64 = 6585;

/// A test for each row: no figure is above its bound, and no attempt is early.
macro_rules! bounded {
    ($($name:ident: $scenario:expr => { $($figure:ident: $most:expr),+ })+) => {$(
        #[test]
        fn $name() {
            for scenario in $scenario {
                let outcome = model::standard(&scenario, SEED);
                let is_within = outcome.server.early == 0 $(&& outcome.$figure() <= $most)+;
                assert!(is_within, "{outcome}\n{scenario:?}");
            }
        }
    )+};
}

// A success takes up to 0.15 s. `failed` is a percentage, and `rejections` are for 100 requests.
bounded! {
    traffic_below_the_limit_builds_no_queue:
        [kinds::near_the_limit()] => { failed: 0.0, p99: 2.0 }
    // A sixth cannot be served.
    callers_who_give_up_lose_only_the_excess_over_a_limit:
        [kinds::over_the_limit()] => { failed: 20.0, rejections: 15.0 }
    // A third cannot be served.
    an_overload_serves_what_it_can_and_spares_the_server:
        [kinds::far_over_the_limit()] => { failed: 35.0, rejections: 22.0 }
    stray_429s_build_no_queue:
        [kinds::strays()] => { failed: 0.0, p99: 1.0 }
    an_id_that_gets_429_harms_no_other:
        [kinds::one_id_rejected()] => { failed: 0.0, p99: 1.0 }
    a_route_that_gets_429_harms_no_other:
        [Scenario::live(10.0, 60.0).with(Part::Route(0.05), Always, Bare(429))]
        => { failed: 0.0, p99: 0.5 }
    a_spent_token_harms_no_other:
        [kinds::one_token_spent()] => { failed: 0.0, p99: 0.5, rejections: 4.0 }
    writes_that_are_told_to_wait_harm_no_read:
        [kinds::writes_told_to_wait()] => { failed: 0.0, p99: 0.5 }
    two_seconds_of_503_in_every_thirty_fail_nothing:
        [kinds::flapping()] => { failed: 0.0, p99: 5.0 }
    // One request in 243 meets that node five times.
    one_node_of_three_that_answers_503_builds_no_queue:
        [kinds::one_node_of_three_down()] => { failed: 1.0, p99: 7.0 }
    the_backlog_of_an_outage_leaves_at_a_pace:
        [kinds::a_minutes_outage()] => { failed: 0.0, busiest_second: 4.0 * kinds::RATE }
    a_server_that_has_just_come_back_stays_up:
        [Scenario::live(100.0, 75.0)
            .with(Part::All, Outage { from: 5.0, to: 65.0 }, Bare(500))
            .with(Part::All, Fragile { limit: 500, down: 10.0 }, RefusedConnection)]
        => { crashes: 0.0, failed: 0.0 }
    a_good_token_is_served_after_two_spent_ones:
        [Scenario { tokens: 3, ..Scenario::batch(1, 30) }
            .with(Part::Tokens(2), Always, Wait(429, 3000))]
        => { failed: 0.0, p99: 0.5 }
    // So it looks to the stack when a client beneath it follows redirects to a dead host.
    a_healthy_url_is_served_after_ten_whose_connections_are_refused:
        [1, 10].map(|tasks| Scenario::batch(tasks, 11).with(Part::First(10), Always, RefusedConnection))
        => { failed: 0.0, p99: 1.5 }
    calls_whose_429_no_wait_cures_harm_no_other:
        [Bare(429), Wait(429, 20)].map(|it| Scenario::live(5.0, 60.0).with(Part::First(10), Always, it))
        => { failed: 0.0, p99: 8.0 }

    // Each wait holds all the traffic, and a pace would leave its backlog for good.
    stray_waits_for_the_only_url_build_no_queue:
        [Scenario::live(20.0, 120.0).with(Part::OneId(1.0), Stray(0.01), Wait(429, 1))]
        => { failed: 0.0, p99: 4.0 }
    // A fortieth of all requests cannot be served.
    an_id_with_a_limit_of_its_own_loses_only_its_excess:
        [Scenario::live(20.0, 60.0).with(Part::OneId(0.1), Cause::Limit(Limit::new(Bucket, 1.5, 3.0)), TrueWait(429))]
        => { failed: 2.5, rejections: 17.0 }
    // Its reset is rounded up, so waiting for it would leave the next window half unused.
    a_stated_window_of_one_second_is_used_in_full:
        [Scenario::batch(16, 1000).limited(Limit::new(StatedWindow, 20.0, 1.0), Bare(429))]
        => { failed: 0.0, seconds: 1.2 * 50.0, rejections: 15.0 }
    // The ideal time is 40 s.
    a_batch_for_one_url_finds_a_limit_whose_every_wait_holds_it_all:
        [Scenario::batch(32, 2000).with(Part::OneId(1.0), Cause::Limit(Limit::new(Bucket, 50.0, 0.2)), Wait(429, 1))]
        => { failed: 0.0, seconds: 1.35 * 40.0, rejections: 5.0 }

    // The ideal times are 40 s, 20 s and 310 s.
    a_batch_finds_a_limit_that_answers_503:
        [kinds::batch_at_a_bare_limit()] => { failed: 0.0, seconds: 1.35 * 40.0, rejections: 10.0 }
    a_batch_finds_a_limit_on_concurrency:
        [kinds::batch_at_a_limit_in_flight()] => { failed: 0.0, seconds: 1.2 * 20.0, rejections: 10.0 }
    a_batch_outlasts_an_outage:
        [kinds::batch_across_an_outage()] => { failed: 2.5, seconds: 1.1 * 310.0 }

    // The limit alone would let it end after 150 s.
    a_long_spell_of_rejections_does_not_undo_a_known_limit:
        [0.0, 1.0].map(|share| Scenario::batch(16, 3000)
            .with(Part::All, Outage { from: 30.0, to: 130.0 }, Wait(429, 1))
            .with(Part::All, Cause::Limit(Limit::new(Bucket, 20.0, 0.5)), Wait(429, 1))
            .with(Part::OneId(share), Stray(0.0), Bare(429)))
        => { seconds: 1.3 * 250.0 }

    // Each of these batches would ideally take 100 s.
    a_steady_limit_is_found:
        batches(1000, |it| it) => { failed: 0.0, seconds: 115.0, rejections: 35.0 }
    a_limit_that_halves_is_followed:
        batches(750, |it| Limit { change: (50.0, 0.5), ..it }).step_by(3)
        => { failed: 0.3, seconds: 110.0, rejections: 30.0 }
    a_limit_that_doubles_is_followed:
        batches(1500, |it| Limit { change: (50.0, 2.0), ..it }).step_by(3)
        => { failed: 0.0, seconds: 125.0, rejections: 15.0 }
    a_rival_does_not_collapse_the_rate:
        batches(700, |it| Limit { rival: 0.3, ..it }).step_by(3) => { failed: 0.0, seconds: 110.0, rejections: 32.0 }
    strays_beside_a_limit_do_not_collapse_the_rate:
        batches(1000, |it| it).step_by(3).map(|it| it.with(Part::All, Stray(0.01), Bare(429)))
        => { failed: 0.0, seconds: 140.0, rejections: 15.0 }
    // The ideal time is 10 s.
    a_high_limit_is_found_although_each_wave_rejects_many:
        [Scenario::batch(100, 4000).limited(Limit::new(FixedWindow, 400.0, 1.0), Bare(429))]
        => { failed: 0.0, seconds: 1.35 * 10.0, rejections: 10.0 }
    a_stated_quota_is_used_up_and_not_exceeded:
        [Scenario::batch(16, 1000).limited(Limit::new(StatedWindow, 10.0, 10.0), TrueWait(429))]
        => { failed: 0.0, seconds: 105.0, rejections: 1.0 }
}

/// Against ten requests a second, by each kind of limiter, with and without a named wait.
fn batches(requests: usize, vary: fn(Limit) -> Limit) -> impl Iterator<Item = Scenario> {
    let limiters: [(Limiter, f64); 3] = [(Bucket, 0.5), (FixedWindow, 5.0), (SlidingWindow, 5.0)];
    limiters.into_iter().flat_map(move |(kind, span)| {
        let limit = vary(Limit::new(kind, 10.0, span));
        [Bare(429), TrueWait(429)].map(|it| Scenario::batch(16, requests).limited(limit, it))
    })
}

/// An unlucky start looks like a low limit, which the pace has to leave behind.
#[test]
fn strays_that_are_taken_for_a_limit_build_no_lasting_queue() {
    for seed in SEED + 3..SEED + 7 {
        let outcome = model::standard(&kinds::one_node_of_three_down(), seed);
        assert!(outcome.p99() < 12.0, "{seed}: {outcome}");
    }
}

#[test]
fn a_long_spike_draws_too_few_rejections_for_a_ban() {
    let scenario = Scenario::live(90.0, 65.0).limited(Limit::new(Bucket, 50.0, 1.0), Wait(429, 1));
    for seed in SEED..SEED + 3 {
        let outcome = model::standard(&scenario, seed);
        let worst = outcome.worst_minute();
        assert!(outcome.failed() == 0.0 && worst <= 50.0, "{seed}: {worst} in a minute, {outcome}");
    }
}

#[test]
fn a_model_that_answers_529_harms_no_other() {
    let scenario = Scenario::live(10.0, 60.0).with(Part::Model(0.5), Always, Bare(529));
    let llm = model::play(&scenario, SEED, |_, server| StandardLayer::llm().layer(server));
    for (stack, outcome) in [("llm", llm), ("default", model::standard(&scenario, SEED))] {
        assert!(outcome.failed() == 0.0 && outcome.p99() < 2.5, "{stack}: {outcome}");
    }
}

/// The bounds are wider than the aims, because so few draws measure a share only roughly.
#[test]
fn random_traffic_fares_no_worse_than_with_retries_alone() {
    let (mut tally, mut harmed) = (Tally::default(), String::new());
    for seed in SEED..SEED + 30 {
        let scenario = model::draw(seed, 300.0);
        let (ours, plain) = (model::standard(&scenario, seed), model::retry_alone(&scenario, seed));
        let comparison = Comparison::new(&ours, &plain);
        if comparison.harms || ours.server.early > 0 {
            harmed += &format!("{seed}: {scenario:.2?}\n  {ours}\n  alone: {plain}\n");
        }
        tally.0.push(comparison);
    }
    let (harm, severe) = (tally.percent(|it| it.harms), tally.percent(|it| it.is_severe));
    assert!(harm < 11.0 && severe < 4.0 && tally.early() == 0, "{harm}%, {severe}%\n{harmed}");
    let (help, rejections) = (tally.percent(|it| it.helps), tally.rejection_ratio());
    assert!(help > 13.0 && rejections < 0.55, "helps in {help}%, {rejections} of the rejections");
}
