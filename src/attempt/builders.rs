//! Makes a history by hand, for a test of code that reads one.

use super::{Attempt, Ending, ErrorClass, ErrorKind, History, Stop};
use http::StatusCode;
use std::time::Duration;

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
}

impl Attempt {
    /// An attempt that got a response, for [`History::new`].
    pub fn from_status(status: StatusCode) -> Self {
        Self::new(1, Ending::Response(status))
    }

    /// An attempt that got no response, for [`History::new`].
    pub fn from_error(kind: ErrorKind, class: ErrorClass) -> Self {
        Self::new(1, Ending::Error(kind, class))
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
}
