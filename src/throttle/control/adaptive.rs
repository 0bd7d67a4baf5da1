//! The controller: it climbs until the server pushes back, works out the limit, and stays there.

use super::bucket::Accepted;
use super::density::Density;
use super::noise::Noise;
use super::wave::{Measurement, Wave, Waves};
use super::window::Window;
use super::{Controller, Meter, RateEstimate, Rejection, Sent, TUNING};

/// Beyond any client, and keeps the arithmetic finite.
const MAX_RATE: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// No limit has shown. The rate climbs quickly, and stray rejections do not lower it.
    Open,
    /// A limit is expected. The rate climbs gently, and the first wave halves it, as TCP's does.
    SlowStart,
    /// There is a limit. The rate climbs quickly until the next wave measures it.
    Search,
    /// The rate starts just below `limit`, passes it when `progress` is 1, and then speeds up.
    Steady { limit: f64, plateau: f64, progress: f64 },
}

impl State {
    /// The state and the rate at the start of a plateau.
    fn steady(limit: f64, plateau: f64) -> (Self, f64) {
        (Self::Steady { limit, plateau, progress: 0.0 }, limit * (1.0 - TUNING.headroom))
    }

    /// The seconds until the rate passes the limit.
    fn plateau_left(self) -> f64 {
        match self {
            Self::Steady { plateau, progress, .. } => plateau * (1.0 - progress).max(0.0),
            Self::Open | Self::SlowStart | Self::Search => 0.0,
        }
    }
}

#[derive(Debug)]
pub(in crate::throttle) struct RateController {
    state: State,
    rate: f64,
    window: Option<Window>,
    accepted: Accepted,
    density: Density,
    noise: Option<Noise>,
    waves: Waves,
    /// How things stood before the latest wave. Each of its rejections starts from that again, so
    /// that the wave changes the rate once.
    before_wave: (State, f64),
    /// The highest rate that the server has sustained, since rejections were last taken for noise.
    sustained: f64,
    /// How many requests the latest stood for.
    weight: f64,
}

impl RateController {
    /// Starts at the rate that `meter` has seen up to the request sent at `latest`.
    pub(in crate::throttle) fn new(meter: &Meter, latest: f64) -> Self {
        Self {
            state: State::Open,
            rate: meter.rate(latest).max(TUNING.start_rate),
            window: None,
            accepted: Accepted::from(meter, latest),
            density: Density::default(),
            noise: None,
            waves: Waves::default(),
            before_wave: (State::Open, 0.0),
            // A burst can double the count of one second.
            sustained: meter.sustained() / 2.0,
            weight: 1.0,
        }
    }

    /// Adds a rejection to the latest wave, or begins a new one.
    fn add_to_wave(&mut self, rejection: &Rejection, was_in_flight: bool) -> &mut Wave {
        match self.waves.latest_mut() {
            Some(wave) if was_in_flight => wave.accepted.remove(rejection.sent.at, self.weight),
            Some(wave) if rejection.is_repeat => {
                wave.was_repeated = true;
                wave.accepted_during = self.accepted.count() - wave.accepted.count();
            }
            _ => {
                self.before_wave = (self.state, self.sustained);
                self.waves.push(Wave::new(
                    &self.accepted,
                    self.rate,
                    rejection.at,
                    rejection.resume_at,
                ));
            }
        }
        self.waves.latest_mut().expect("a wave has begun")
    }

    /// Sets the state and the rate that follow from the waves so far.
    fn conclude(&mut self, rejection: &Rejection) {
        let wave = self.waves.latest().expect("a wave has begun");
        let (state, sustained) = self.before_wave;
        let search = (State::Search, rejection.recent_rate.max(TUNING.start_rate));
        // Further rejections can make a regular wave irregular, which must not undo its cut.
        let is_stray = self.state == State::Open && !wave.is_dense && !self.waves.are_regular();
        self.sustained = sustained;
        (self.state, self.rate) = match self.waves.measure() {
            _ if state == State::Open && is_stray => (State::Open, wave.rate),
            // The first sign of a limit, which may be one on concurrency.
            _ if state == State::Open => {
                // Slow answers make a wave look repeated, while the server is full of our requests.
                let may_be_full = !wave.was_repeated || rejection.in_flight >= TUNING.min_samples;
                self.window = may_be_full.then(|| Window::new(rejection.in_flight));
                search
            }
            // The limit was spent before we came, or the server is down. Our rate says nothing.
            _ if state == State::SlowStart
                && (wave.was_repeated || wave.accepted.count() < f64::from(TUNING.min_samples)) =>
            {
                search
            }
            // To climb again would meet the same wave, and two alike measure nothing.
            _ if state == State::SlowStart => {
                let (half, count) = (wave.rate / 2.0, wave.accepted.count());
                settle_on(Measurement { mean: half, count, low: half, high: half }, wave, state)
            }
            // Slowing down has not ended them, so they are noise.
            _ if !wave.is_dense && wave.rate < TUNING.noise_share * sustained => {
                self.sustained = 0.0;
                let requests = self.accepted.count();
                self.noise = self.waves.spacing().and_then(|it| Noise::new(it, requests));
                match self.noise {
                    Some(_) => State::steady(sustained, TUNING.min_plateau),
                    None => (State::Open, wave.rate.max(TUNING.start_rate)),
                }
            }
            _ if self.waves.is_first_repeat() => return,
            None => search,
            Some(measurement) => {
                if measurement.count >= f64::from(TUNING.min_samples) {
                    // A spent window shows the limit, which may have fallen.
                    let before = if wave.was_repeated { 0.0 } else { sustained };
                    self.sustained = before.max(measurement.mean);
                }
                settle_on(measurement, wave, state)
            }
        };
    }

    /// Whether the known noise explains a rejection, so that it leaves a known limit as it is.
    fn is_noise(&mut self) -> bool {
        let requests = self.accepted.count();
        self.noise.take_if(|noise| !noise.is_current(requests));
        self.noise.as_mut().is_some_and(|noise| noise.explains(requests)) && self.has_found_limit()
    }
}

/// The plateau that follows a wave, which came in the state `before`.
fn settle_on(measurement: Measurement, wave: &Wave, before: State) -> (State, f64) {
    let Measurement { low, high, count, .. } = measurement;
    let limit = (low * high).sqrt();
    // What the server's burst makes up for after a pause is not lost.
    let burst_time = wave.accepted.depth(limit).min(count) / limit;
    let lost = (wave.resume_at - wave.began - burst_time).max(0.0);
    // A rough estimate is tried again sooner.
    let certainty = (low / high).sqrt();
    // At a high rate a wave rejects many, which is no reason to trust its estimate for longer.
    let rejections = wave.rejections.min(TUNING.min_samples);
    let for_rejections = TUNING.requests_per_rejection * f64::from(rejections);
    let for_loss = (TUNING.plateau_per_lost_second * lost).max(before.plateau_left());
    let plateau = (for_loss * certainty)
        .max(for_rejections.min(TUNING.plateau_growth * count) / limit)
        .max(TUNING.min_plateau);
    State::steady(limit, plateau)
}

impl Controller for RateController {
    fn rate(&self) -> f64 {
        self.rate
    }

    fn window(&self) -> u32 {
        self.window.map_or(u32::MAX, |window| window.size())
    }

    fn has_found_limit(&self) -> bool {
        self.state != State::Open
    }

    fn estimate(&self) -> RateEstimate {
        match self.state {
            State::Steady { limit, .. } => RateEstimate {
                rate: self.rate,
                requests_until_probe: Some(limit * self.state.plateau_left()),
            },
            _ => RateEstimate { rate: self.rate, requests_until_probe: None },
        }
    }

    fn expect_limit(&mut self) {
        self.state = State::SlowStart;
    }

    fn on_send(&mut self, sent: Sent, weight: f64) {
        self.weight = weight;
        self.accepted.add(sent.at, weight);
        // If the rate rose while a wider window was tried, a rejection would fit both.
        if sent.app_limited || self.window.is_some_and(|it| it.is_probed_by(sent.in_flight)) {
            return;
        }
        if let State::Steady { limit, plateau, progress } = &mut self.state {
            *progress += weight / (self.rate * *plateau);
            let climbed = progress.powi(TUNING.climb_power);
            self.rate = *limit * (1.0 - TUNING.headroom).powf(1.0 - climbed);
            if self.rate > TUNING.stale_factor * *limit {
                self.rate = TUNING.stale_factor * *limit;
                self.state = State::Search;
            }
        } else {
            let (per_request, share) = TUNING.search_growth;
            let is_slow = self.state == State::SlowStart;
            let per_request = if is_slow { TUNING.slow_start_growth } else { per_request };
            let gain = per_request.min(share * self.rate);
            self.rate = (self.rate + weight * gain).min(MAX_RATE);
        }
    }

    fn on_accept(&mut self, sent: Sent) {
        if let Some(window) = &mut self.window {
            window.on_accept(sent.in_flight);
        }
    }

    fn on_reject(&mut self, rejection: Rejection) -> bool {
        let Rejection { sent, .. } = rejection;
        self.accepted.remove(sent.at, self.weight);
        let is_dense = self.density.add(sent.number);
        let was_in_flight = self.waves.latest().is_some_and(|wave| sent.at < wave.began);
        if !was_in_flight {
            // Requests overtake each other, so a later one may have taken its slot.
            let in_flight = sent.in_flight.max(rejection.in_flight + 1);
            self.window = self.window.and_then(|window| window.after_rejection(in_flight));
            if self.window.is_some() {
                return false;
            }
            if self.is_noise() && !is_dense && !rejection.is_repeat {
                return false;
            }
        }
        let before = (self.state, self.rate);
        let wave = self.add_to_wave(&rejection, was_in_flight);
        wave.count_rejection(sent);
        wave.is_dense |= is_dense;
        wave.resume_at = wave.resume_at.max(rejection.resume_at);
        self.conclude(&rejection);
        before != (self.state, self.rate)
    }

    fn on_hold(&mut self, sent: Sent, recent_rate: f64) {
        if self.state == State::Open && sent.app_limited {
            self.rate = self.rate.min(recent_rate.max(TUNING.start_rate));
        }
    }

    #[cfg(feature = "redis")]
    fn adopt(&mut self, estimate: RateEstimate, now: f64, resume_at: f64) {
        // Another's wave is a point to measure from, unless we were in it ourselves.
        if self.waves.latest().is_none_or(|wave| wave.resume_at + TUNING.min_plateau / 10.0 < now) {
            self.before_wave = (self.state, self.sustained);
            self.waves.push(Wave::new(&self.accepted, self.rate, now, resume_at));
        }
        self.rate = estimate.rate.clamp(TUNING.min_rate, MAX_RATE);
        self.state = match estimate.requests_until_probe {
            Some(requests) => {
                let (limit, plateau) = (self.rate / (1.0 - TUNING.headroom), requests / self.rate);
                State::Steady { limit, plateau: plateau.max(TUNING.min_plateau), progress: 0.0 }
            }
            None if self.has_found_limit() => State::Search,
            None => State::Open,
        };
    }
}
