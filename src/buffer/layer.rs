//! The layer, and its settings as builder methods.

use super::BufferResponse;
use super::settings::Settings;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Reads a response's body, up to a limit, before it returns the head. See the [module](super).
#[derive(Clone, Debug)]
#[must_use]
pub struct BufferResponseLayer {
    settings: Arc<Settings>,
}

impl BufferResponseLayer {
    /// Holds up to `limit` bytes of each response.
    pub fn new(limit: usize) -> Self {
        let idle_timeout = Some(Duration::from_secs(30));
        let settings = Settings { limit, idle_timeout, error_body_wait: Duration::from_secs(1) };
        Self { settings: Arc::new(settings) }
    }

    /// How long a body may send nothing before it counts as stalled; 30 s by default. It does not
    /// apply to what lies past the limit.
    pub fn idle_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        Arc::make_mut(&mut self.settings).idle_timeout = timeout.into();
        self
    }

    /// How long in all to wait for the body of a response that is not a 2xx; 1 s by default.
    /// After that the response is returned with its body still arriving, unseen by classifiers.
    ///
    /// Keep it well below any attempt timeout, which would hide the status and `Retry-After`.
    pub fn error_body_wait(mut self, wait: Duration) -> Self {
        Arc::make_mut(&mut self.settings).error_body_wait = wait;
        self
    }
}

impl<S> Layer<S> for BufferResponseLayer {
    type Service = BufferResponse<S>;

    fn layer(&self, inner: S) -> Self::Service {
        BufferResponse { inner, settings: self.settings.clone() }
    }
}
