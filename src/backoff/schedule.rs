//! The delays between attempts.

use super::{Backoff, Jitter};
use crate::hint;
use crate::util::SettingError;
use crate::util::clock::scale;
use crate::util::lock;
use fastrand::Rng;
use http::HeaderMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

/// Thirty seconds break any herd; more would only add to a long wait.
const MAX_HINT_SPREAD: Duration = Duration::from_secs(30);

/// The delays between attempts. The default is 0.5, 1, 2, 4 s and so on up to 30 s, each times a
/// random 0.5 to 1.
///
/// ```
/// use std::time::Duration;
/// use tower_http_retry::backoff::{Jitter, Schedule};
///
/// let schedule = Schedule::exponential(Duration::from_millis(100), 3.0, Duration::from_secs(5))?
///     .jitter(Jitter::None);
/// assert_eq!(schedule.backoff(&http::HeaderMap::new(), 3).duration(), Duration::from_millis(900));
/// # Ok::<(), tower_http_retry::SettingError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule {
    base: Duration,
    factor: f64,
    cap: Duration,
    jitter: Jitter,
    /// Shared, because a cloned generator would give every request the same delays.
    seeded: Option<Arc<Mutex<Rng>>>,
}

impl Schedule {
    /// The default schedule.
    pub const fn new() -> Self {
        Self::of(Duration::from_millis(500), 2.0, Duration::from_secs(30), Jitter::Equal)
    }

    /// Delays that start at `base` and grow by `factor` up to `cap`, with [`Jitter::Equal`].
    ///
    /// # Errors
    ///
    /// If `base` is zero, `factor` is not a finite number of at least 1, or `cap` is below `base`.
    pub fn exponential(base: Duration, factor: f64, cap: Duration) -> Result<Self, SettingError> {
        if base.is_zero() {
            return Err(SettingError::new(
                "base",
                "zero never grows; use `Schedule::constant` for no delay",
            ));
        }
        if !(factor.is_finite() && factor >= 1.0) {
            return Err(SettingError::new(
                "factor",
                format!("{factor} is not a finite number of at least 1"),
            ));
        }
        if cap < base {
            return Err(SettingError::new("cap", format!("{cap:?} is below the base of {base:?}")));
        }
        Ok(Self::of(base, factor, cap, Jitter::Equal))
    }

    /// The same delay every time, with [`Jitter::None`].
    pub const fn constant(delay: Duration) -> Self {
        Self::of(delay, 1.0, delay, Jitter::None)
    }

    /// Sets how delays are randomised.
    #[must_use]
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        self.jitter = jitter;
        self
    }

    /// Makes the jitter repeat from run to run. Clones draw from one sequence.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seeded = Some(Arc::new(Mutex::new(Rng::with_seed(seed))));
        self
    }

    /// The wait after attempt number `attempt`, from 1, was answered with these headers.
    pub fn backoff(&self, headers: &HeaderMap, attempt: u32) -> Backoff {
        let hint = hint::retry_after(headers, SystemTime::now()).filter(|hint| !hint.is_zero());
        Backoff::lasting(match hint {
            Some(hint) => hint.saturating_add(self.hint_jitter(hint, attempt, self.draw())),
            None => self.delay(attempt, None, self.draw()),
        })
    }

    const fn of(base: Duration, factor: f64, cap: Duration, jitter: Jitter) -> Self {
        Self { base, factor, cap, jitter, seeded: None }
    }

    /// A fresh random number from 0 to 1.
    pub(crate) fn draw(&self) -> f64 {
        match &self.seeded {
            Some(rng) => lock(rng).f64(),
            None => fastrand::f64(),
        }
    }

    /// The wait after `attempt` when the server named none.
    pub(crate) fn delay(&self, attempt: u32, previous: Option<Duration>, draw: f64) -> Duration {
        let nominal = self.nominal(attempt);
        let (shortest, longest) = match self.jitter {
            Jitter::None => return nominal,
            Jitter::Full => (Duration::ZERO, nominal),
            Jitter::Equal => (nominal / 2, nominal),
            Jitter::Decorrelated => {
                let previous = previous.unwrap_or_else(|| self.nominal(attempt.saturating_sub(1)));
                (self.base, previous.saturating_mul(3).clamp(self.base, self.cap))
            }
        };
        shortest.saturating_add(scale(longest - shortest, draw)).min(longest)
    }

    /// What to add to a server's wait: up to as much again, and more as rejections repeat.
    pub(crate) fn hint_jitter(&self, hint: Duration, attempt: u32, draw: f64) -> Duration {
        match self.jitter {
            Jitter::None => Duration::ZERO,
            _ => scale(hint.max(self.nominal(attempt)).min(MAX_HINT_SPREAD), draw),
        }
    }

    fn nominal(&self, attempt: u32) -> Duration {
        scale(self.base, self.factor.powf(f64::from(attempt.saturating_sub(1)))).min(self.cap)
    }
}

impl Backoff {
    /// The wait after a response with these headers, on the default [`Schedule`].
    ///
    /// `attempt` is the number of the attempt that failed, from 1. A server's wait is honoured
    /// however long it is, so check [`duration`](Self::duration) if you have a limit.
    pub fn new(headers: &HeaderMap, attempt: u32) -> Self {
        Schedule::new().backoff(headers, attempt)
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::new()
    }
}
