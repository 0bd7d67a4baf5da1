//! The controller by itself, with no queue and no clock.

use super::bucket::Accepted;
use super::wave::Wave;
use super::{Controller, Meter, RateController, Rejection, Sent};

/// A client that always wants to send, and is answered at once.
struct Client {
    controller: RateController,
    now: f64,
    number: u64,
    was_rejected: bool,
}

impl Client {
    fn new() -> Self {
        let controller = RateController::new(&Meter::default(), 0.0);
        Self { controller, now: 0.0, number: 0, was_rejected: false }
    }

    /// Returns the accepted requests in a second, and the share that was rejected.
    fn run(&mut self, requests: u32, mut accepts: impl FnMut(f64) -> bool) -> (f64, f64) {
        let (began, mut rejected) = (self.now, 0.0);
        for _ in 0..requests {
            (self.now, self.number) = (self.now + 1.0 / self.controller.rate(), self.number + 1);
            let sent = Sent { at: self.now, number: self.number, in_flight: 1, app_limited: false };
            self.controller.on_send(sent, 1.0);
            let is_accepted = accepts(self.now);
            if is_accepted {
                self.controller.on_accept(sent);
            } else {
                rejected += 1.0;
                self.controller.on_reject(rejection(sent, 0, self.was_rejected));
            }
            self.was_rejected = !is_accepted;
        }
        let requests = f64::from(requests);
        ((requests - rejected) / (self.now - began), rejected / requests)
    }
}

fn rejection(sent: Sent, in_flight: u32, is_repeat: bool) -> Rejection {
    let at = sent.at + 1e-6;
    Rejection { sent, at, resume_at: at, recent_rate: 0.0, in_flight, is_repeat }
}

fn bucket(rate: f64) -> impl FnMut(f64) -> bool {
    let (mut tokens, mut counted_at) = (5.0f64, 0.0);
    move |now| {
        (tokens, counted_at) = ((tokens + (now - counted_at) * rate).min(5.0), now);
        let is_accepted = tokens >= 1.0;
        tokens -= f64::from(is_accepted);
        is_accepted
    }
}

#[test]
fn it_settles_near_a_limit_and_follows_it_down_and_up() {
    let mut client = Client::new();
    for limit in [40.0, 7.0, 300.0] {
        let mut server = bucket(limit);
        client.run(5000, &mut server);
        let (rate, rejected) = client.run(5000, &mut server);
        assert!(rate > 0.9 * limit && rejected < 0.05, "{limit}: {rate}, {rejected}");
        assert!(client.controller.has_found_limit());
    }
}

#[test]
fn a_slow_start_halves_the_rate_at_its_first_rejection_and_stays_there() {
    let mut client = Client::new();
    client.controller.expect_limit();
    client.run(100, |_| true);
    let reached = client.controller.rate();
    client.run(1, |_| false);
    for _ in 0..2 {
        let share = client.controller.rate() / reached;
        assert!((0.45..0.55).contains(&share), "{share}");
        client.run(100, |_| true);
    }
}

#[test]
fn stray_rejections_show_no_limit() {
    let (mut client, mut random) = (Client::new(), fastrand::Rng::with_seed(1));
    client.run(2000, |_| random.f64() > 0.05);
    assert!(!client.controller.has_found_limit() && client.controller.rate() > 1000.0);
}

#[test]
fn a_limit_is_kept_among_stray_rejections() {
    for seed in 1..=5 {
        let (mut client, mut random) = (Client::new(), fastrand::Rng::with_seed(seed));
        let mut limit = bucket(60.0);
        let mut server = |now| random.f64() > 0.01 && limit(now);
        client.run(5000, &mut server);
        let (rate, rejected) = client.run(20_000, &mut server);
        assert!(rate > 0.8 * 60.0 && rejected < 0.04, "{seed}: {rate}, {rejected}");
    }
}

#[test]
fn a_limit_that_is_gone_is_left_behind() {
    let mut client = Client::new();
    client.run(2000, bucket(20.0));
    client.run(10_000, |_| true);
    assert!(client.controller.rate() > 1000.0);
}

#[test]
fn requests_that_the_rate_did_not_delay_do_not_raise_it() {
    let Client { mut controller, .. } = Client::new();
    let before = controller.rate();
    for number in 0..100 {
        controller
            .on_send(Sent { at: number as f64, number, in_flight: 1, app_limited: true }, 1.0);
    }
    assert_eq!(controller.rate(), before);
}

#[test]
fn a_burst_that_is_cut_short_sets_a_window_which_widens_as_answers_come() {
    let mut controller = after_a_burst(10);
    assert_eq!(controller.window(), 10);
    controller.on_accept(Sent { at: 0.0, number: 1, in_flight: 1, app_limited: true });
    assert_eq!(controller.window(), 11);
}

/// A controller that has had all but `accepted` of a burst of 30 rejected.
fn after_a_burst(accepted: u32) -> RateController {
    let Client { mut controller, .. } = Client::new();
    let sent =
        |number: u32| Sent { at: 0.0, number: number.into(), in_flight: number, app_limited: true };
    (1..=30).for_each(|number| controller.on_send(sent(number), 1.0));
    for number in (accepted + 1..=30).rev() {
        controller.on_reject(rejection(sent(number), number - 1, false));
    }
    controller
}

#[test]
fn the_first_estimate_is_close_however_long_the_opening_burst_took_to_leave() {
    for (limit, spread) in [(60.0, 0.0), (60.0, 0.02), (150.0, 0.0), (150.0, 0.02)] {
        let mut client = Client { number: 50, now: 1.0, ..Client::new() };
        let sent = |number: u32| {
            let at = spread * f64::from(number) / 50.0;
            Sent { at, number: number.into(), in_flight: number, app_limited: true }
        };
        (1..=50).for_each(|number| client.controller.on_send(sent(number), 1.0));
        for number in 6..=50 {
            let rejection =
                Rejection { at: 0.03, resume_at: 1.0, ..rejection(sent(number), 0, false) };
            client.controller.on_reject(rejection);
        }
        let mut server = bucket(limit);
        while !client.was_rejected {
            client.run(1, &mut server);
        }
        let share = client.controller.rate() / limit;
        assert!((0.93..1.03).contains(&share), "{limit} a second, {spread} s: {share}");
    }
}

#[test]
fn a_wave_shows_the_servers_burst_however_late_its_first_rejection_comes_back() {
    for (limit, demand) in [(60.0, 120.0), (150.0, 200.0), (150.0, 600.0)] {
        for round_trip in [0.02, 0.1, 0.5] {
            let (mut accepted, mut server) = (Accepted::default(), bucket(limit));
            let mut rejected = Vec::<Sent>::new();
            for number in 0.. {
                let at = number as f64 / demand;
                if rejected.first().is_some_and(|first| at > first.at + round_trip) {
                    break;
                }
                if server(at) {
                    accepted.add(at, 1.0);
                } else {
                    accepted.add(at, 0.0);
                    rejected.push(Sent { at, number, in_flight: 1, app_limited: true });
                }
            }
            let mut wave = Wave::new(&accepted, demand, 9.0, 10.0);
            rejected.into_iter().for_each(|sent| wave.count_rejection(sent));
            let depth = wave.accepted.depth(limit);
            assert!((3.5..6.5).contains(&depth), "{limit}, {demand}, {round_trip}: {depth}");
        }
    }
}

#[test]
fn a_limit_that_regular_waves_have_shown_outlasts_the_rest_of_the_last_wave() {
    let mut controller = RateController::new(&Meter::default(), 0.0);
    for wave in 0..5 {
        let sent = |place: u64| {
            let (at, number) = (2.0 * wave as f64 + 0.001 * place as f64, 30 * wave + place);
            Sent { at, number, in_flight: 1, app_limited: false }
        };
        (0..30).for_each(|place| controller.on_send(sent(place), 1.0));
        // Too far apart to be dense. The last wave has more than the others.
        for place in (10..30).step_by(4).take(if wave == 4 { 5 } else { 1 }) {
            let (at, resume_at) = (sent(30).at, sent(30).at + 1.0);
            controller.on_reject(Rejection { at, resume_at, ..rejection(sent(place), 0, false) });
            assert_eq!(controller.has_found_limit(), wave == 4, "wave {wave}, request {place}");
        }
    }
}

#[test]
fn a_request_that_tries_a_wider_window_does_not_raise_the_rate() {
    let mut controller = after_a_burst(10);
    let before = controller.rate();
    controller.on_send(Sent { at: 1.0, number: 31, in_flight: 11, app_limited: false }, 1.0);
    assert_eq!(controller.rate(), before);
    controller.on_send(Sent { at: 2.0, number: 32, in_flight: 10, app_limited: false }, 1.0);
    assert!(controller.rate() > before);
}

#[test]
fn a_window_that_rejections_keep_narrowing_is_given_up() {
    let (mut controller, mut number, mut narrowest) = (after_a_burst(20), 30, 20);
    while controller.window() != u32::MAX {
        narrowest = controller.window();
        // The accepted requests come between two tries of a wider window.
        for is_rejected in [false; 100].into_iter().chain([true]) {
            number += 1;
            let sent = Sent { at: number as f64, number, in_flight: narrowest, app_limited: true };
            controller.on_send(sent, 1.0);
            if is_rejected {
                controller.on_reject(rejection(sent, narrowest - 1, false));
            } else {
                controller.on_accept(sent);
            }
        }
    }
    assert_eq!(narrowest, 16);
}

#[test]
fn a_server_that_allows_no_burst_is_measured_near_the_rate_that_it_rejects() {
    let mut client = Client { controller: after_a_burst(1), number: 30, ..Client::new() };
    client.now = 2.0;
    client.run(30, |_| true);
    let reached = client.controller.rate();
    client.run(1, |_| false);
    let share = client.controller.rate() / reached;
    assert!((0.7..1.0).contains(&share), "{share}");
}

#[test]
fn rejections_that_go_on_set_a_window_only_while_many_answers_are_due() {
    for (in_flight, window) in [(20, 20), (1, u32::MAX)] {
        let Client { mut controller, .. } = Client::new();
        for number in 1..=6 {
            let sent =
                Sent { at: number as f64, number, in_flight: in_flight + 1, app_limited: true };
            controller.on_send(sent, 1.0);
            controller.on_reject(rejection(sent, in_flight, number > 1));
        }
        assert!(controller.has_found_limit());
        assert_eq!(controller.window(), window);
    }
}
