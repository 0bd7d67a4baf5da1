//! The record of a request's attempts.

use super::{Activity, ErrorClass, ErrorKind, Journey, Step};
use http::{Request, Response, StatusCode};
use std::fmt;
use std::time::Duration;

/// The attempts made for one request, and why they ended.
///
/// Every error and every response of 400 or above that a retry layer returns carries one, as does
/// a success that needed a retry, had to wait, or came from a second endpoint. Read it with
/// [`History::of`] or [`Error::history`](crate::Error::history).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// Never empty.
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) stop: Stop,
    pub(crate) write_may_have_succeeded: bool,
}

impl History {
    /// The history in a response's extensions. A success that came at once has none.
    pub fn of<B>(response: &Response<B>) -> Option<&Self> {
        response.extensions().get()
    }

    /// The attempts in order. Beyond 64, the first 32 and the latest 32 are kept.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// How many attempts were made.
    pub fn attempt_count(&self) -> u32 {
        self.attempts.last().map_or(0, Attempt::number)
    }

    /// Why no further attempt was made.
    pub fn stop(&self) -> Stop {
        self.stop
    }

    /// The time in an origin's queue. Each attempt's [`steps`](Attempt::steps) say what for.
    pub fn time_queued(&self) -> Duration {
        self.time_in(Activity::is_queued)
    }

    /// The time in the waits between attempts.
    pub fn time_in_backoff(&self) -> Duration {
        self.attempts.iter().filter_map(Attempt::wait).sum()
    }

    /// The time spent waiting for tokens and hooks.
    pub fn time_preparing(&self) -> Duration {
        self.time_in(|activity| matches!(activity, Activity::Token | Activity::Hook))
    }

    /// The time from each send to the head of its response.
    pub fn time_on_wire(&self) -> Duration {
        self.time_in(|activity| activity == Activity::Wire)
    }

    fn time_in(&self, is_counted: impl Fn(Activity) -> bool) -> Duration {
        self.attempts.iter().map(|attempt| attempt.time_in(&is_counted)).sum()
    }

    /// The wait that was asked for after the last attempt.
    pub fn retry_after(&self) -> Option<Duration> {
        self.attempts.last()?.retry_after
    }

    /// Whether the last response may refuse a write only because an earlier attempt, whose outcome
    /// is unknown, has already carried it out.
    ///
    /// That is so for a 409 or a 412, as to a PUT with `If-None-Match: *`, and for a 404 or a 410
    /// to a DELETE. Read the resource to find out.
    pub fn write_may_have_succeeded(&self) -> bool {
        self.write_may_have_succeeded
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.attempt_count();
        write!(f, "{count} attempt{}; {}", if count == 1 { "" } else { "s" }, self.stop)?;
        match self.retry_after() {
            Some(wait) if self.stop == Stop::RetryAfterTooLong => write!(f, ": {wait:.0?}"),
            _ => Ok(()),
        }
    }
}

/// One attempt: how it ended, and the wait that followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) number: u32,
    pub(crate) ending: Ending,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) wait: Option<Duration>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Response(StatusCode),
    Error(ErrorKind, ErrorClass),
}

impl Attempt {
    /// The attempt's number, from 1.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The status, if the attempt got a response.
    pub fn status(&self) -> Option<StatusCode> {
        match self.ending {
            Ending::Response(status) => Some(status),
            Ending::Error(..) => None,
        }
    }

    /// The class of the error, if the attempt got no response.
    pub fn error_class(&self) -> Option<ErrorClass> {
        match self.ending {
            Ending::Response(_) => None,
            Ending::Error(_, class) => Some(class),
        }
    }

    /// The kind of the error, if the attempt got no response.
    pub fn error_kind(&self) -> Option<ErrorKind> {
        match self.ending {
            Ending::Response(_) => None,
            Ending::Error(kind, _) => Some(kind),
        }
    }

    /// The wait that the server, a classifier or an inner layer asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The wait before the next attempt, if there was to be one.
    pub fn wait(&self) -> Option<Duration> {
        self.wait
    }

    /// Where the attempt's time went, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Under failover, the origin of the endpoint at which the attempt ended.
    pub fn endpoint(&self) -> Option<&str> {
        self.steps.last()?.endpoint()
    }

    /// For a layer inside the retry layer: the number of the attempt that this request is, from 1.
    pub fn number_of<B>(request: &Request<B>) -> u32 {
        let previous = Journey::of(request.extensions()).and_then(|journey| journey.previous);
        previous.map_or(1, |previous| previous.number.saturating_add(1))
    }

    pub(crate) fn new(number: u32, ending: Ending) -> Self {
        Self { number, ending, retry_after: None, wait: None, steps: Vec::new() }
    }

    pub(crate) fn time_in(&self, is_counted: impl Fn(Activity) -> bool) -> Duration {
        self.steps.iter().filter(|step| is_counted(step.activity)).map(Step::duration).sum()
    }

    pub(crate) fn error_label(&self) -> Option<&'static str> {
        self.error_kind().map(ErrorKind::label)
    }
}

/// For example `attempt 1: 503 Service Unavailable, retrying in 0.37s`.
impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt {}: ", self.number)?;
        match self.ending {
            Ending::Response(status) => write!(f, "{status}")?,
            Ending::Error(kind, _) => f.write_str(kind.description())?,
        }
        match self.wait {
            Some(wait) => write!(f, ", retrying in {:.2}s", wait.as_secs_f64()),
            None => Ok(()),
        }
    }
}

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
    /// A clone of the request body does not give all of its bytes again, as when the clones
    /// share one stream.
    BodyShared,
    /// The stack was [closed](crate::StandardLayer::close).
    ShutDown,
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
            Self::ShutDown => ("shut_down", "the client is shutting down"),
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
