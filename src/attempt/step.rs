//! The parts of an attempt's time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// What an attempt was doing, or waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// Queued until the end of a wait that the server named.
    Hold,
    /// Queued while the server accepts nothing and only probes are sent.
    Outage,
    /// Queued until a quota that the server reported has room.
    Quota,
    /// Queued for its turn under a rate or a concurrency that the throttle has learned.
    LearnedLimit,
    /// Queued for its turn under the throttle's `rate` or `max_concurrency`, or for an inner
    /// service that is not ready.
    GivenLimit,
    /// Queued because too many requests are being retried after timeouts.
    RetryBudget,
    /// Waiting for a token to be fetched.
    Token,
    /// Waiting for a hook.
    Hook,
    /// Sent, and waiting for the head of the response.
    Wire,
}

impl Activity {
    /// Whether this is time in an origin's queue.
    pub const fn is_queued(self) -> bool {
        !matches!(self, Self::Token | Self::Hook | Self::Wire)
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hold => "queued for a wait that the server named",
            Self::Outage => "queued in an outage",
            Self::Quota => "queued for a quota",
            Self::LearnedLimit => "queued for a learned limit",
            Self::GivenLimit => "queued for a given limit",
            Self::RetryBudget => "queued for the retry budget",
            Self::Token => "waiting for a token",
            Self::Hook => "waiting for a hook",
            Self::Wire => "on the wire",
        })
    }
}

/// A stretch of an attempt's time. See [`Attempt::steps`](super::Attempt::steps).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub(super) activity: Activity,
    pub(super) duration: Duration,
    pub(super) endpoint: Option<Arc<str>>,
}

impl Step {
    /// What the time was spent on.
    pub fn activity(&self) -> Activity {
        self.activity
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Under failover, the endpoint's origin, such as `https://eu.example.com`.
    pub fn endpoint(&self) -> Option<&str> {
        self.endpoint.as_deref()
    }
}

/// For example `2.50s queued for a quota`, or `0.08s on the wire at https://eu.example.com`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}s {}", self.duration.as_secs_f64(), self.activity)?;
        self.endpoint.iter().try_for_each(|endpoint| write!(f, " at {endpoint}"))
    }
}
