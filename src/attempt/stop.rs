//! The reasons for making no further attempt.

use std::fmt;

/// Why no further attempt was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The last attempt succeeded.
    Succeeded,
    /// The failure is not one that another attempt would cure.
    NotRetryable,
    /// The server or a classifier said not to retry.
    Vetoed,
    /// Retries were turned off for this request.
    Disabled,
    /// The request may have had an effect, and is not idempotent.
    NotIdempotent,
    /// The allowed number of retries was used up.
    Exhausted,
    /// The server asked for a longer wait than the maximum.
    RetryAfterTooLong,
    /// The deadline passed, or would have passed during the next wait.
    Deadline,
    /// The retry budget is empty.
    Budget,
    /// More of the request body was sent than the replay limit holds.
    BodyTooLarge,
    /// The source of the request body failed.
    BodyFailed,
    /// The clones of the request body share one stream, which an attempt has read.
    BodyShared,
}

impl Stop {
    /// Whether a retry was called for and not made.
    pub(crate) fn gave_up(self) -> bool {
        !matches!(self, Self::Succeeded | Self::NotRetryable)
    }

    pub(crate) const fn label(self) -> &'static str {
        self.words().0
    }

    const fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Succeeded => ("succeeded", "succeeded"),
            Self::NotRetryable => ("not_retryable", "a retry would not help"),
            Self::Vetoed => ("vetoed", "the server or a classifier ruled out a retry"),
            Self::Disabled => ("disabled", "retries are off for this request"),
            Self::NotIdempotent => {
                ("not_idempotent", "the request is not idempotent and may have had an effect")
            }
            Self::Exhausted => ("exhausted", "no retries are left"),
            Self::RetryAfterTooLong => {
                ("retry_after_too_long", "the wait asked for is over the maximum")
            }
            Self::Deadline => ("deadline", "the deadline leaves no time for a retry"),
            Self::Budget => ("budget", "the retry budget is empty"),
            Self::BodyTooLarge => ("body_too_large", "the request body is over the replay limit"),
            Self::BodyFailed => ("body_failed", "the request body could not be read"),
            Self::BodyShared => (
                "body_shared",
                "the request body's clones share one stream; use `RetryLayer::replay_bodies`",
            ),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().1)
    }
}
