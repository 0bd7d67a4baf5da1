//! The layer, and its settings as builder methods.

use super::settings::Settings;
use super::{Resume, ResumeEvent};
use crate::backoff::Schedule;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Continues downloads that are cut or stall. See the [module](super).
///
/// The request's body type must be `Default`, which gives the empty body of each further request.
#[derive(Clone, Debug)]
#[must_use]
pub struct ResumeLayer {
    settings: Arc<Settings>,
}

impl ResumeLayer {
    /// A layer with the default settings.
    pub fn new() -> Self {
        let settings = Settings {
            max_retries: 4,
            schedule: Schedule::new(),
            max_retry_after: Duration::from_secs(120),
            idle_timeout: Some(Duration::from_secs(30)),
            hooks: Vec::new(),
        };
        Self { settings: Arc::new(settings) }
    }

    /// How many resumes in a row may bring no new byte. The default is 4; `u32::MAX` is unlimited.
    ///
    /// Those that a breaker or a throttle keeps back are counted apart, to the same limit.
    /// When an inner retry layer gives up on a resume, so does this one, so that the two do not
    /// multiply attempts.
    pub fn max_retries(self, retries: u32) -> Self {
        self.with(|settings| settings.max_retries = retries)
    }

    /// Resumes for as long as it takes.
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// The delays before resumes. They start over whenever the download has advanced.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.with(|settings| settings.schedule = schedule)
    }

    /// The longest wait that a server may ask for; 120 s by default. If it asks for more, the body
    /// fails, and [`Error::retry_after`](crate::Error::retry_after) has the time.
    pub fn max_retry_after(self, maximum: Duration) -> Self {
        self.with(|settings| settings.max_retry_after = maximum)
    }

    /// How long a body that can be resumed may send nothing before it is resumed; 30 s by default.
    /// A request's [`RetryOverride::idle_timeout`](crate::retry::RetryOverride::idle_timeout)
    /// replaces it.
    ///
    /// To limit the wait for a reply's head, put a timeout inside this layer.
    pub fn idle_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.idle_timeout = timeout.into())
    }

    /// Adds a hook that runs before each wait.
    pub fn on_resume(self, hook: impl Fn(ResumeEvent<'_>) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.hooks.push(Arc::new(hook)))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }
}

impl Default for ResumeLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for ResumeLayer {
    type Service = Resume<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Resume { inner, settings: self.settings.clone() }
    }
}
