//! Everything that the layer can be told.

use super::ResumeEvent;
use crate::backoff::Schedule;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

type Hook = dyn Fn(ResumeEvent<'_>) + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) max_retries: u32,
    pub(super) schedule: Schedule,
    pub(super) max_retry_after: Duration,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) hooks: Vec<Arc<Hook>>,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("max_retries", &self.max_retries)
            .field("schedule", &self.schedule)
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}
