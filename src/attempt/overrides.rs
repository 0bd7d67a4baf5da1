//! Settings for a single request.

use crate::backoff::Schedule;
use std::time::Duration;

/// A request extension that changes how that one request is retried. What it leaves unset comes
/// from the layer.
///
/// ```
/// use tower_http_retry::retry::RetryOverride;
///
/// // A search is a read, although it is sent as a POST.
/// let request = http::Request::post("https://api.example.com/search")
///     .extension(RetryOverride::new().idempotent(true).max_retries(2))
///     .body(())?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RetryOverride {
    pub(crate) off: bool,
    pub(crate) idempotent: Option<bool>,
    pub(crate) max_retries: Option<u32>,
    pub(crate) max_retry_after: Option<Duration>,
    pub(crate) max_outage_wait: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) schedule: Option<Schedule>,
    /// `Some(None)` lifts the limit.
    pub(crate) attempt_timeout: Option<Option<Duration>>,
    pub(crate) idle_timeout: Option<Option<Duration>>,
}

impl RetryOverride {
    /// An override that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// One attempt, whatever happens.
    pub fn off() -> Self {
        Self { off: true, ..Self::default() }
    }

    /// Declares whether the request may be sent twice, whatever its method and headers say.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.idempotent = Some(idempotent);
        self
    }

    /// Replaces [`RetryLayer::max_retries`](crate::RetryLayer::max_retries), and caps the retries
    /// of block pages too.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.max_retries = Some(retries);
        self
    }

    /// As [`RetryLayer::unlimited_retries`](crate::RetryLayer::unlimited_retries).
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// Replaces [`RetryLayer::max_retry_after`](crate::RetryLayer::max_retry_after).
    pub fn max_retry_after(mut self, maximum: Duration) -> Self {
        self.max_retry_after = Some(maximum);
        self
    }

    /// Replaces [`RetryLayer::max_outage_wait`](crate::RetryLayer::max_outage_wait).
    pub fn max_outage_wait(mut self, maximum: Duration) -> Self {
        self.max_outage_wait = Some(maximum);
        self
    }

    /// Replaces [`RetryLayer::deadline`](crate::RetryLayer::deadline).
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Replaces [`StandardLayer::attempt_timeout`](crate::StandardLayer::attempt_timeout). `None`
    /// is no limit.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tower_http_retry::retry::RetryOverride;
    /// let report = RetryOverride::new().deadline(Duration::from_secs(600)).attempt_timeout(None);
    /// ```
    pub fn attempt_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.attempt_timeout = Some(limit.into());
        self
    }

    /// Replaces [`StandardLayer::idle_timeout`](crate::StandardLayer::idle_timeout), and the same
    /// setting of [`BufferResponseLayer`](crate::BufferResponseLayer) and
    /// [`ResumeLayer`](crate::ResumeLayer). `None` is no limit.
    pub fn idle_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.idle_timeout = Some(limit.into());
        self
    }

    /// Replaces [`RetryLayer::schedule`](crate::RetryLayer::schedule).
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = Some(schedule);
        self
    }

    /// This override, with what it leaves unset taken from `wider`.
    #[cfg(feature = "reqwest")]
    pub(crate) fn or(self, wider: &Self) -> Self {
        Self {
            off: self.off || wider.off && self.max_retries.is_none(),
            idempotent: self.idempotent.or(wider.idempotent),
            max_retries: self.max_retries.or(wider.max_retries),
            max_retry_after: self.max_retry_after.or(wider.max_retry_after),
            max_outage_wait: self.max_outage_wait.or(wider.max_outage_wait),
            deadline: self.deadline.or(wider.deadline),
            schedule: self.schedule.or_else(|| wider.schedule.clone()),
            attempt_timeout: self.attempt_timeout.or(wider.attempt_timeout),
            idle_timeout: self.idle_timeout.or(wider.idle_timeout),
        }
    }
}
