//! Waves of rejections, and what the latest ones say about the limit.

use super::bucket::{Accepted, fit};
use super::{Sent, TUNING};

/// Two waves cannot tell a small fast bucket from a large slow one.
const FITTED_WAVES: usize = 3;

/// The rejections of all requests that left before the first of them came back, and of any that
/// follow with nothing accepted in between.
#[derive(Debug)]
pub(super) struct Wave {
    /// Up to the wave.
    pub(super) accepted: Accepted,
    /// What was accepted while it went on, which shows only later if answers are slow.
    pub(super) accepted_during: f64,
    pub(super) began: f64,
    pub(super) resume_at: f64,
    /// The rate that met it.
    pub(super) rate: f64,
    pub(super) rejections: u32,
    pub(super) is_dense: bool,
    /// It went on after the rate was cut, as a spent window or an outage does.
    pub(super) was_repeated: bool,
}

impl Wave {
    pub(super) fn new(accepted: &Accepted, rate: f64, began: f64, resume_at: f64) -> Self {
        Self {
            accepted: accepted.clone(),
            accepted_during: 0.0,
            began,
            resume_at,
            rate,
            rejections: 0,
            is_dense: false,
            was_repeated: false,
        }
    }

    /// The time that the rejected requests took to leave must not drain the bucket. It would do so
    /// by more in a burst than in a paced climb, and skew the fit.
    pub(super) fn count_rejection(&mut self, sent: Sent) {
        self.rejections += 1;
        if sent.app_limited {
            self.accepted.note_full_at(sent);
        } else if self.rejections == 1 {
            self.accepted.end_earlier(1.0 / self.rate);
        }
    }

    /// Whether the first few requests got through, and the burst behind them did not.
    fn shows_no_burst(&self) -> bool {
        let few = 1.0..f64::from(TUNING.min_samples);
        self.is_dense && !self.was_repeated && few.contains(&self.accepted.count())
    }

    /// The requests accepted up to its end.
    fn count(&self) -> f64 {
        self.accepted.count() + self.accepted_during
    }
}

/// The range in which the limit lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    /// What was accepted in a second since an earlier wave. No limiter gives more than its rate.
    pub(super) mean: f64,
    /// The requests that the mean rests on.
    pub(super) count: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

/// The latest comes last.
#[derive(Debug, Default)]
pub(super) struct Waves(Vec<Wave>);

impl Waves {
    pub(super) fn push(&mut self, wave: Wave) {
        if self.0.len() == TUNING.regular_waves {
            self.0.remove(0);
        }
        self.0.push(wave);
    }

    pub(super) fn latest(&self) -> Option<&Wave> {
        self.0.last()
    }

    pub(super) fn latest_mut(&mut self) -> Option<&mut Wave> {
        self.0.last_mut()
    }

    /// Whether the latest went on although the one before did not. That may be an outage.
    pub(super) fn is_first_repeat(&self) -> bool {
        let mut repeats = self.0.iter().rev().map(|wave| wave.was_repeated);
        repeats.next() == Some(true) && repeats.next() != Some(true)
    }

    /// Whether each pause let the same number through. A client with few requests in flight never
    /// sees dense rejections, since the first one stops it.
    pub(super) fn are_regular(&self) -> bool {
        let counts = self.0.windows(2).map(|pair| pair[1].count() - pair[0].count());
        let (least, most) =
            counts.fold((f64::MAX, 0.0f64), |(least, most), it| (least.min(it), most.max(it)));
        self.0.len() == TUNING.regular_waves
            && self.0.iter().all(|wave| wave.resume_at > wave.began)
            && most - least <= 1.0
    }

    /// The mean number of requests from one wave to the next.
    pub(super) fn spacing(&self) -> Option<f64> {
        let [first, .., last] = &self.0[..] else { return None };
        Some((last.count() - first.count()) / (self.0.len() - 1) as f64)
    }

    /// `None` before the second wave.
    pub(super) fn measure(&self) -> Option<Measurement> {
        let (wave, earlier) = self.0.split_last()?;
        let since = |(count, time): (f64, f64)| {
            let count = (wave.count() - count).max(1.0);
            (count, count / (wave.resume_at - time.min(wave.began)))
        };
        // A handful of requests says little, so the mean reaches back over more if it can.
        let mut ends = earlier.iter().rev().map(|it| since((it.count(), it.resume_at)));
        let mut long_enough =
            ends.clone().filter(|(count, _)| *count >= f64::from(TUNING.min_samples));
        let (mut count, mut mean) = long_enough.next().or(ends.next_back())?;
        // Before a long pause, most of what the server gave may have been spent still earlier.
        if wave.resume_at - wave.began > 0.5 * count / mean {
            let start = wave
                .accepted
                .start()
                .filter(|_| wave.was_repeated && self.0.len() < TUNING.regular_waves)
                .map(since);
            (count, mean) = long_enough
                .chain(start)
                .fold((count, mean), |best, it| if it.1 > best.1 { it } else { best });
        }
        let mean = mean.min(wave.rate).max(TUNING.min_rate);

        let mut fitted = self.0.iter().rev().take(FITTED_WAVES);
        let runs: Vec<_> = fitted.clone().map(|it| &it.accepted).collect();
        let (low, high) = if wave.was_repeated {
            // A bucket would have refilled, so this is a window, whose rate is the mean.
            (mean, mean)
        } else {
            fit(&runs, mean, wave.rate, fitted.any(Wave::shows_no_burst))
                .unwrap_or((mean, wave.rate.max(mean)))
        };
        Some(Measurement { mean, count, low, high })
    }
}
