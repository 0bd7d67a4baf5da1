//! Everything that the layer can be told.

use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) limit: usize,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) error_body_wait: Duration,
}
