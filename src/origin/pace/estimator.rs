//! What rejections say about a limit. Everything here is arithmetic on counts and times.

use std::f64::consts::LN_2;

/// The least share of stray rejections that is reckoned with.
const MIN_STRAYS: f64 = 0.001;
/// The share of strays is a mean over about this many requests.
const STRAY_MEMORY: f64 = 32.0;
/// The log-likelihood ratio at which rejections show a limit that nobody expected,
const PROOF: f64 = 9.0;
/// and one that the pace is climbing towards.
const EXPECTED_PROOF: f64 = 6.0;
/// The pace starts this share below what is proven.
const HEADROOM: f64 = 0.02;
/// A plateau has at most this many requests for each that the wave has cost,
const PLATEAU_PER_LOSS: f64 = 90.0;
/// and at least this many.
const MIN_PLATEAU: f64 = 3.0;
/// After a wait that held all the traffic, a plateau lasts this many times as long.
const HELD_PLATEAU: f64 = 10.0;
/// The requests that an old rate is worth beside a cycle that contradicts it.
const PRIOR: f64 = 10.0;
/// Below this share of what is proven, a cycle contradicts it.
const SHORTFALL: f64 = 0.8;
/// One request a minute, so that a queue always moves.
pub(super) const MIN_RATE: f64 = 1.0 / 60.0;
/// More than any process sends, so that the arithmetic stays finite.
pub(super) const MAX_RATE: f64 = 1e7;

/// Tells a limit's rejections from strays: Page's CUSUM test over the results in the order of
/// sending, between the known share of strays and a share halfway from that to all.
#[derive(Default)]
pub(super) struct Evidence {
    pub(super) strays: f64,
    score: f64,
    /// The highest number among the rejected requests.
    latest: u64,
    /// The rejections behind the score. They were strays if it drains away.
    unexplained: f64,
}

impl Evidence {
    /// Whether the rejections before this request have been outweighed by acceptances.
    pub(super) fn is_clear_at(&self, number: u64) -> bool {
        self.score <= number.saturating_sub(self.latest + 1) as f64 * LN_2
    }

    /// Takes in the rejection of the request with this number, and says whether a limit has shown.
    pub(super) fn shows_limit(&mut self, number: u64, is_expected: bool) -> bool {
        // Rejections come back first, so the requests in between count as accepted. One that
        // proves not to have been is taken back.
        let accepted = if number > self.latest { (number - self.latest - 1) as f64 } else { -1.0 };
        self.score -= accepted * LN_2;
        if self.score <= 0.0 {
            self.settle(true);
        }
        self.strays *= (-accepted.max(0.0) / STRAY_MEMORY).exp();
        let strays = self.strays.max(MIN_STRAYS);
        self.score += ((1.0 + strays) / (2.0 * strays)).ln();
        (self.latest, self.unexplained) = (self.latest.max(number), self.unexplained + 1.0);
        let is_shown = self.score >= if is_expected { EXPECTED_PROOF } else { PROOF };
        if is_shown {
            // Limits that keep showing where none was expected are strays that come in runs.
            self.settle(!is_expected);
        }
        is_shown
    }

    /// Takes in the end of a wave, whose requests up to this number were not accepted.
    pub(super) fn after_wave(&mut self, number: u64, rejected_scouts: f64) {
        // A longer run is a spent window.
        (self.latest, self.unexplained) = (number, rejected_scouts.min(2.0));
        self.settle(true);
    }

    fn settle(&mut self, were_strays: bool) {
        if were_strays {
            self.strays = 1.0 - (1.0 - self.strays) * (-self.unexplained / STRAY_MEMORY).exp();
        }
        (self.score, self.unexplained) = (0.0, 0.0);
    }
}

/// The time from the end of one wave of rejections to the end of the next.
pub(super) struct Cycle {
    pub(super) accepted: f64,
    /// The requests that had to wait. The others show only our own demand.
    pub(super) delayed: f64,
    pub(super) seconds: f64,
    /// The pace that met the wave. `None` if it was delaying nothing.
    pub(super) pace: Option<f64>,
    pub(super) rejections: f64,
    /// The seconds that the wave lasted.
    pub(super) stall: f64,
    /// What [`sustained`] gave, if the wave's wait held all the traffic.
    pub(super) before_hold: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// The highest rate that the server has lately been seen to sustain.
    pub(super) proven: f64,
    /// Halfway from there to the pace that was rejected.
    pub(super) guess: f64,
    /// The requests in which the pace climbs from the one to the other.
    pub(super) plateau: f64,
}

impl Estimate {
    #[cfg(feature = "redis")]
    pub(super) fn starting_at(pace: f64, plateau: f64) -> Self {
        let proven = pace * HEADROOM.exp();
        Self { proven, guess: proven, plateau }
    }

    pub(super) fn is_near(&self, pace: f64) -> bool {
        SHORTFALL * pace < self.proven
    }

    /// The pace after a share of the plateau: the convex half of CUBIC's curve (RFC 9438).
    pub(super) fn pace(&self, progress: f64) -> f64 {
        let climb = HEADROOM + (self.guess / self.proven).ln();
        (self.proven * (climb * progress.powi(3) - HEADROOM).exp()).min(MAX_RATE)
    }
}

/// The estimate after another cycle. `None` if nothing has measured a rate yet.
pub(super) fn revise(known: Option<Estimate>, cycle: &Cycle) -> Option<Estimate> {
    // The mean is only a lower bound: it may be our own demand, or our own pace.
    let mean = (cycle.accepted.max(1.0) / cycle.seconds).max(MIN_RATE);
    let Some(pace) = cycle.pace else {
        return known.map(|it| Estimate {
            proven: it.proven.max(mean),
            guess: it.guess.max(mean),
            ..it
        });
    };
    let earlier = known.map_or(0.0, |Estimate { proven, .. }| {
        // A short cycle says little, so it is pooled with a few requests at the old rate.
        // A busy cycle runs at least near what is proven, unless the server no longer allows that.
        let has_fallen_short = cycle.delayed >= cycle.accepted
            && cycle.accepted < SHORTFALL * proven * (cycle.seconds - cycle.stall);
        if pace > proven && !has_fallen_short {
            proven
        } else {
            (PRIOR + cycle.accepted) / (PRIOR / proven + cycle.seconds)
        }
    });
    let proven = earlier.max(mean).min(pace).max(MIN_RATE);
    let guess = (proven * pace).sqrt().max(proven);
    // Such a wave costs its whole wait, so it is measured closely and not soon tried again.
    if let Some(sustained) = cycle.before_hold.filter(|it| *it > mean) {
        let proven = sustained.min(pace);
        let plateau = cycle.delayed.max(HELD_PLATEAU * proven * cycle.stall).max(MIN_PLATEAU);
        return Some(Estimate { proven, guess: guess.clamp(proven, proven / SHORTFALL), plateau });
    }
    let loss = cycle.rejections + cycle.stall * proven;
    // A rough estimate is tried again soon, but not more than once a second.
    let plateau = cycle.delayed.min(PLATEAU_PER_LOSS * loss).max(MIN_PLATEAU).max(proven);
    Some(Estimate { proven, guess, plateau })
}

/// The highest rate that any stretch of these sends, up to the last, kept up beyond a burst.
pub(super) fn sustained(times: &[f64], burst: f64) -> f64 {
    let rate = |(back, time): (usize, &f64)| {
        (back as f64 - burst) / (times[times.len() - 1] - time).max(1e-3)
    };
    // In a shorter stretch, an error in the burst would count for too much.
    times.iter().rev().enumerate().skip(2 * burst as usize + 10).map(rate).fold(0.0, f64::max)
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
