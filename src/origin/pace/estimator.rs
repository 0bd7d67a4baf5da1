//! What a cycle says about the rate of a limit. Everything here is arithmetic on counts and times.

use super::wave::Wave;

/// The pace starts this share below its base, and is as far above its guess after one plateau.
const HEADROOM: f64 = 0.02;
/// A plateau has at most this many requests for each that the wave has cost,
const PLATEAU_PER_LOSS: f64 = 90.0;
/// and at least this many.
const MIN_PLATEAU: f64 = 3.0;
/// After a wait that held all the traffic, a plateau lasts this many times as long.
const HELD_PLATEAU: f64 = 10.0;
/// A cycle is pooled with this many requests at the old rate, so that a short one changes little.
const PRIOR: f64 = 16.0;
/// A stretch counts if it has this many requests more than two bursts.
const MIN_STRETCH: f64 = 8.0;
/// Cycles are added up to a trial of at least this many requests, which gives a rate by itself.
const MIN_TRIAL: f64 = 30.0;
/// How far a guess lies from the measured rate towards the pace that was rejected. It is less after a
/// wave that held all the traffic, because the next will cost as much.
const GUESS: (f64, f64) = (0.5, 0.1);
/// Two trials that differ by less than this share, and one request, agree.
const TOLERANCE: f64 = 0.03;
/// One request a minute, so that a queue always moves.
pub(super) const MIN_RATE: f64 = 1.0 / 60.0;
/// More than any process sends, so that the arithmetic stays finite.
pub(super) const MAX_RATE: f64 = 1e7;

/// The requests from one wave's last rejection to the next. At both ends the server has no room.
///
/// Its clock skips what is left of a lull once the server's burst has come back, since that time
/// says nothing of the rate.
#[derive(Default)]
pub(super) struct Cycle {
    /// When its first request left.
    pub(super) began: f64,
    pub(super) accepted: f64,
    /// Those that had to wait.
    pub(super) delayed: f64,
    seconds: f64,
    last_sent: f64,
    /// Earlier values of `accepted` and `seconds`, ever further apart.
    marks: Vec<(f64, f64)>,
}

impl Cycle {
    pub(super) fn new(began: f64) -> Self {
        Self { began, last_sent: began, ..Self::default() }
    }

    /// The one that begins with this wave's accepted scout.
    pub(super) fn after(wave: &Wave, longest_lull: f64, scout: f64) -> Self {
        let mut cycle = Self::new(wave.last_rejected);
        cycle.advance(longest_lull, wave.end());
        Self { began: wave.end(), accepted: scout, ..cycle }
    }

    /// Moves the clock on to a send.
    pub(super) fn advance(&mut self, longest_lull: f64, now: f64) {
        self.seconds += (now - self.last_sent).clamp(0.0, longest_lull);
        self.last_sent = now;
        if self.marks.last().is_none_or(|(count, _)| self.accepted > count * (1.0 + TOLERANCE)) {
            self.marks.push((self.accepted, self.seconds));
        }
    }
}

/// Tells a real limit, which gives the same rate in one trial after another however far the pace is
/// above it. Among strays, the rate follows the pace.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trials {
    /// Of the trial that is running.
    accepted: f64,
    seconds: f64,
    /// What the last one gave.
    pub(super) last_rate: Option<f64>,
    pub(super) is_confirmed: bool,
}

impl Trials {
    /// Adds a cycle. If that ends a trial which confirms the limit, returns its rate.
    fn add(&mut self, accepted: f64, seconds: f64, wave: &Wave) -> Option<f64> {
        (self.accepted, self.seconds) = (self.accepted + accepted, self.seconds + seconds);
        if self.accepted < MIN_TRIAL {
            return None;
        }
        let rate = self.accepted / self.seconds.max(1e-3);
        let agrees = |last: f64| (rate / last).ln().abs() < TOLERANCE + 1.0 / self.accepted;
        let was_above = wave.was_paced && wave.rate > rate * (1.0 + TOLERANCE);
        let is_confirmed = self.last_rate.is_some_and(agrees) && (was_above || self.is_confirmed);
        *self = Self { last_rate: Some(rate), is_confirmed, ..Self::default() };
        is_confirmed.then_some(rate)
    }
}

pub(super) struct Measurement {
    pub(super) rate: f64,
    pub(super) trials: Trials,
    delayed: f64,
}

impl Measurement {
    /// The cycle's mean or, if the server's `burst` is given, the highest rate that a stretch up to
    /// the wave kept up beyond it.
    pub(super) fn new(
        cycle: &Cycle,
        wave: &Wave,
        known: Option<Estimate>,
        burst: Option<f64>,
    ) -> Self {
        let accepted = cycle.accepted.max(0.0);
        let seconds = cycle.seconds + (wave.last_rejected - cycle.last_sent).max(0.0);
        let (prior, old) = known.map_or((1.0, wave.rate), |known| (PRIOR, known.base));
        let mean = (accepted + prior) / (seconds + prior / old);
        let best = burst.map_or(mean, |burst| {
            let stretches =
                cycle.marks.iter().map(|(count, time)| (accepted - count, seconds - time));
            // In a shorter stretch, an error in the burst would count for too much.
            let long = stretches.filter(|(count, _)| *count >= 2.0 * burst + MIN_STRETCH);
            long.map(|(count, time)| (count - burst) / time.max(1e-3)).fold(mean, f64::max)
        });
        let mut trials = known.map_or_else(Trials::default, |known| known.trials);
        let rate = match trials.add(accepted, seconds, wave) {
            Some(confirmed) if accepted < MIN_TRIAL => confirmed,
            _ => best.min(wave.rate),
        };
        // One long spell of rejections may be an outage, and must not undo what a trial has shown.
        let floor = known
            .filter(|it| it.trials.last_rate.is_some())
            .map_or(MIN_RATE, |it| it.measured / 2.0);
        Self { rate: rate.max(floor).clamp(MIN_RATE, MAX_RATE), trials, delayed: cycle.delayed }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// What the last cycle showed. Above it, a wave is expected.
    pub(super) measured: f64,
    /// Where the pace starts.
    pub(super) base: f64,
    /// Part of the way from the measured rate to the pace that was rejected.
    pub(super) guess: f64,
    /// The requests in which the pace climbs from the one to the other.
    pub(super) plateau: f64,
    trials: Trials,
}

impl Estimate {
    /// With `haste`, which live traffic has until a limit is confirmed, the pace starts at the guess.
    /// Its value is the rate that callers need beyond the measured one.
    pub(super) fn new(measurement: &Measurement, wave: &Wave, haste: Option<f64>) -> Self {
        let (measured, stall) = (measurement.rate, wave.end() - wave.began);
        let gap = wave.rate.max(measured + haste.unwrap_or(0.0)) / measured;
        // A hold of all the traffic costs its whole wait, so it is not soon tried again.
        let (share, held) = if wave.is_one_hold() { (GUESS.1, stall) } else { (GUESS.0, 0.0) };
        let guess = measured * gap.powf(share);
        let loss = wave.rejections + stall * measured;
        // A rough estimate is tried again soon, but not more than once a second.
        let shortest = (measured * (1.0 + HELD_PLATEAU * held)).max(MIN_PLATEAU);
        let plateau = measurement.delayed.min(PLATEAU_PER_LOSS * loss).max(shortest);
        let base = if haste.is_some() { guess } else { measured };
        Self { measured, base, guess, plateau, trials: measurement.trials }
    }

    #[cfg(feature = "redis")]
    pub(super) fn starting_at(pace: f64, plateau: f64) -> Self {
        let base = pace * HEADROOM.exp();
        Self { measured: base, base, guess: base, plateau, trials: Trials::default() }
    }

    /// The pace after a share of the plateau. Beyond it, only the cubic term goes on, as in
    /// CUBIC (RFC 9438).
    pub(super) fn pace(&self, progress: f64) -> f64 {
        let towards_guess = (self.guess / self.base).ln() * progress.min(1.0).powi(2);
        let beyond = HEADROOM * (2.0 * progress.powi(3) - 1.0);
        (self.base * (towards_guess + beyond).exp()).min(MAX_RATE)
    }
}

/// A count that fades over `SECONDS`, and so measures a rate.
#[derive(Clone, Copy, Default)]
pub(super) struct Meter<const SECONDS: u32> {
    count: f64,
    at: f64,
}

impl<const SECONDS: u32> Meter<SECONDS> {
    #[inline]
    pub(super) fn add(&mut self, count: f64, now: f64) {
        (self.count, self.at) = ((self.count(now) + count).max(0.0), now);
    }

    #[inline]
    pub(super) fn count(&self, now: f64) -> f64 {
        self.count / (1.0 + (now - self.at) / f64::from(SECONDS))
    }

    /// The origin is `now` seconds old, so a young one has counted for less than `SECONDS`.
    pub(super) fn rate(&self, now: f64) -> f64 {
        let span = f64::from(SECONDS);
        self.count(now) / (span * (1.0 - (-now / span).exp())).max(1.0)
    }
}
