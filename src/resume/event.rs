//! What the `on_resume` hook is told.

use crate::error::Error;
use http::{Extensions, Request, Uri};
use std::fmt;
use std::time::Duration;

/// A download that is about to be resumed. See [`on_resume`](super::ResumeLayer::on_resume).
#[derive(Clone, Copy)]
pub struct ResumeEvent<'a> {
    pub(super) request: &'a Request<()>,
    pub(super) error: &'a Error,
    pub(super) offset: u64,
    pub(super) wait: Duration,
}

impl<'a> ResumeEvent<'a> {
    /// The request's URI. Its query may hold secrets.
    pub fn uri(&self) -> &'a Uri {
        self.request.uri()
    }

    /// The request's extensions.
    pub fn extensions(&self) -> &'a Extensions {
        self.request.extensions()
    }

    /// What ended the body, or the previous resume.
    pub fn error(&self) -> &'a Error {
        self.error
    }

    /// Where in the file the download goes on.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The wait that now begins.
    pub fn wait(&self) -> Duration {
        self.wait
    }
}

/// For example `the body was cut short, resuming at byte 4096 in 0.37s`.
impl fmt::Display for ResumeEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { error, offset, wait, .. } = self;
        write!(f, "{error}, resuming at byte {offset} in {:.2}s", wait.as_secs_f64())
    }
}

impl fmt::Debug for ResumeEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResumeEvent")
            .field("host", &self.uri().host())
            .field("offset", &self.offset)
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}
