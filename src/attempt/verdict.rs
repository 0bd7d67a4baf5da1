//! Whether to try again, and when.

use std::time::Duration;

/// Whether another attempt is called for, and when.
///
/// No verdict makes a retry leave before a wait that the server named is over.
///
/// ```
/// use std::time::Duration;
/// use tower_http_retry::classify::Verdict;
///
/// let once_more = Verdict::retry().at_once().at_most(1);
/// let on_the_dot = Verdict::retry_unprocessed().exactly(Duration::from_millis(300));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) retry: bool,
    pub(crate) unprocessed: bool,
    pub(crate) timing: Timing,
    pub(crate) max_retries: Option<u32>,
    /// A token was refused, and the retry gets the next. It shares no count with a user's verdicts.
    pub(crate) renews_token: bool,
    /// This endpoint cannot serve the request, and another may.
    pub(crate) is_for_elsewhere: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    Schedule,
    AtLeast(Duration),
    Exactly(Duration),
}

impl Verdict {
    /// Return this result to the caller.
    pub const fn stop() -> Self {
        Self {
            retry: false,
            unprocessed: false,
            timing: Timing::Schedule,
            max_retries: None,
            renews_token: false,
            is_for_elsewhere: false,
        }
    }

    /// Try again, if the request is idempotent and the limits allow it.
    pub const fn retry() -> Self {
        Self { retry: true, ..Self::stop() }
    }

    /// Try again whatever the method, because the server did not act on the request.
    pub const fn retry_unprocessed() -> Self {
        Self { unprocessed: true, ..Self::retry() }
    }

    /// Not here; try elsewhere. The server did not act on the request and will not, as with a spent
    /// account. [Failover](crate::failover) sends it to another endpoint, whatever the method.
    /// If there is none, the caller gets this result.
    pub const fn elsewhere() -> Self {
        Self { unprocessed: true, is_for_elsewhere: true, ..Self::stop() }
    }

    /// The server refused the request's [`Token`](crate::prepare::Token), as it does with a 401.
    /// The token is fetched again, and the request is retried once, whatever its method.
    pub const fn renew_token() -> Self {
        Self { renews_token: true, ..Self::retry_unprocessed().at_once().at_most(1) }
    }

    /// Wait as if the server had sent this `Retry-After`: with jitter, and after a failure with a
    /// throttle holding other requests too.
    #[must_use]
    pub const fn after(self, wait: Duration) -> Self {
        Self { timing: Timing::AtLeast(wait), ..self }
    }

    /// Wait just this long, with no jitter. No other request waits.
    #[must_use]
    pub const fn exactly(self, wait: Duration) -> Self {
        Self { timing: Timing::Exactly(wait), ..self }
    }

    /// Do not wait, as when a token has been renewed.
    #[must_use]
    pub const fn at_once(self) -> Self {
        self.exactly(Duration::ZERO)
    }

    /// Allow one request at most this many retries under verdicts with this limit. They count
    /// against [`max_retries`](crate::RetryLayer::max_retries) too.
    #[must_use]
    pub const fn at_most(self, retries: u32) -> Self {
        Self { max_retries: Some(retries), ..self }
    }

    /// Whether this verdict calls for another attempt.
    pub const fn is_retry(&self) -> bool {
        self.retry
    }

    /// Whether the server is known not to have acted on the request.
    pub const fn is_unprocessed(&self) -> bool {
        self.unprocessed
    }

    /// The wait given with [`after`](Self::after).
    pub(crate) fn least_wait(&self) -> Option<Duration> {
        match self.timing {
            Timing::AtLeast(wait) => Some(wait),
            Timing::Schedule | Timing::Exactly(_) => None,
        }
    }

    /// Makes this one retry wait at least so long.
    pub(crate) fn not_before(self, wait: Option<Duration>) -> Self {
        match (self.timing, wait) {
            (_, None) => self,
            (Timing::Schedule, Some(wait)) => self.after(wait),
            (Timing::AtLeast(own), Some(wait)) => self.after(own.max(wait)),
            (Timing::Exactly(own), Some(wait)) => self.exactly(own.max(wait)),
        }
    }
}
