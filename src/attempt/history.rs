//! The record of a request's attempts.

use super::{ErrorClass, ErrorKind, Stop};
use http::{Response, StatusCode};
use std::fmt;
use std::time::Duration;

/// The attempts made for one request, and why they ended.
///
/// Every error and every response of 400 or above that a retry layer returns carries one, as does
/// a success that needed a retry. Read it with [`History::of`] or
/// [`Error::history`](crate::Error::history).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// Never empty.
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) stop: Stop,
    pub(crate) write_may_have_succeeded: bool,
}

impl History {
    /// A history of one attempt, for a test of code that reads one.
    ///
    /// ```
    /// use http::StatusCode;
    /// use std::time::Duration;
    /// use tower_http_retry::retry::{Attempt, History, Stop};
    ///
    /// let busy = Attempt::from_status(StatusCode::SERVICE_UNAVAILABLE);
    /// let history = History::new(busy.clone().with_wait(Duration::from_secs(1)), Stop::Exhausted)
    ///     .followed_by(busy);
    /// let response = http::Response::builder().status(503).extension(history).body(())?;
    /// assert_eq!(History::of(&response).map(History::attempt_count), Some(2));
    /// # Ok::<(), http::Error>(())
    /// ```
    pub fn new(first: Attempt, stop: Stop) -> Self {
        Self { attempts: Vec::new(), stop, write_may_have_succeeded: false }.followed_by(first)
    }

    /// Adds an attempt, and gives it the next number.
    #[must_use]
    pub fn followed_by(mut self, next: Attempt) -> Self {
        self.attempts.push(Attempt { number: self.attempt_count().saturating_add(1), ..next });
        self
    }

    /// Sets what [`write_may_have_succeeded`](Self::write_may_have_succeeded) says.
    #[must_use]
    pub fn with_write_may_have_succeeded(self, write_may_have_succeeded: bool) -> Self {
        Self { write_may_have_succeeded, ..self }
    }

    /// The history in a response's extensions. A success at the first attempt has none.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Response(StatusCode),
    Error(ErrorKind, ErrorClass),
}

impl Attempt {
    /// An attempt that got a response, for [`History::new`].
    pub fn from_status(status: StatusCode) -> Self {
        Self { number: 1, ending: Ending::Response(status), retry_after: None, wait: None }
    }

    /// An attempt that got no response, for [`History::new`].
    pub fn from_error(kind: ErrorKind, class: ErrorClass) -> Self {
        Self { number: 1, ending: Ending::Error(kind, class), retry_after: None, wait: None }
    }

    /// Sets the wait that was asked for.
    #[must_use]
    pub fn with_retry_after(self, wait: impl Into<Option<Duration>>) -> Self {
        Self { retry_after: wait.into(), ..self }
    }

    /// Sets the wait that followed.
    #[must_use]
    pub fn with_wait(self, wait: impl Into<Option<Duration>>) -> Self {
        Self { wait: wait.into(), ..self }
    }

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
