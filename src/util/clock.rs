//! Time arithmetic that no server-sent value can overflow.

use std::time::Duration;
use tokio::time::Instant;

/// Longer than any process lives, and safe to add to an `Instant` on every platform.
const FOREVER: Duration = Duration::from_secs(30 * 365 * 86_400);

/// The instant `wait` after `start`. Plain `+` panics on overflow.
pub(crate) fn after(start: Instant, wait: Duration) -> Instant {
    start + wait.min(FOREVER)
}

/// Like [`after`], but `None` for a time that never comes.
pub(crate) fn if_ever(start: Instant, wait: Duration) -> Option<Instant> {
    (wait < FOREVER).then(|| start + wait)
}

/// `duration` times a non-negative `factor`, saturating. `Duration::mul_f64` panics instead.
pub(crate) fn scale(duration: Duration, factor: f64) -> Duration {
    Duration::try_from_secs_f64(duration.as_secs_f64() * factor).unwrap_or(Duration::MAX)
}
