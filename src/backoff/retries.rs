//! Whether and when to try again, for a loop that no retry layer runs.

use super::Schedule;
use std::time::Duration;

/// A schedule with its limits, for a loop of your own, such as a queue of jobs.
///
/// ```
/// use std::time::Duration;
/// use tower_http_retry::backoff::{GiveUp, Retries, Schedule};
///
/// let second = Duration::from_secs(1);
/// let retries = Retries::new(Schedule::constant(second), 2, 60 * second);
/// assert_eq!(retries.wait(1, None), Ok(second));
/// assert_eq!(retries.wait(2, Some(9 * second)), Ok(9 * second));
/// assert_eq!(retries.wait(2, Some(90 * second)), Err(GiveUp::WaitTooLong));
/// assert_eq!(retries.wait(3, None), Err(GiveUp::Exhausted));
/// ```
#[derive(Clone, Debug)]
pub struct Retries {
    pub(crate) schedule: Schedule,
    pub(crate) max_retries: u32,
    pub(crate) max_retry_after: Duration,
}

/// Why [`Retries`] allows no further one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GiveUp {
    /// All have been used.
    Exhausted,
    /// The server named a wait over the maximum.
    WaitTooLong,
}

impl Retries {
    /// `max_retries` of `u32::MAX` is unlimited. `max_retry_after` is the longest wait that a server
    /// may name.
    pub fn new(schedule: Schedule, max_retries: u32, max_retry_after: Duration) -> Self {
        Self { schedule, max_retries, max_retry_after }
    }

    /// The wait before retry number `retry`, from 1: the one that the server has `named`, with
    /// jitter, or else the schedule's.
    ///
    /// # Errors
    ///
    /// If a limit rules the retry out.
    pub fn wait(&self, retry: u32, named: Option<Duration>) -> Result<Duration, GiveUp> {
        let schedule = &self.schedule;
        // A wait of zero falls to the schedule, or a server could make us spin.
        match named.filter(|wait| !wait.is_zero()) {
            _ if retry > self.max_retries => Err(GiveUp::Exhausted),
            Some(wait) if wait > self.max_retry_after => Err(GiveUp::WaitTooLong),
            Some(wait) => {
                Ok(wait.saturating_add(schedule.hint_jitter(wait, retry, schedule.draw())))
            }
            None => Ok(schedule.delay(retry, None, schedule.draw())),
        }
    }
}
