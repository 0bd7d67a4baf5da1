//! What the `on_retry` hook is told.

use crate::attempt::Attempt;
use http::{Extensions, Method, Uri};
use std::fmt;

/// A failed attempt that is about to be retried. See [`on_retry`](super::RetryLayer::on_retry).
#[derive(Clone, Copy)]
pub struct RetryEvent<'a> {
    pub(super) method: &'a Method,
    pub(super) uri: &'a Uri,
    pub(super) extensions: &'a Extensions,
    pub(super) attempt: &'a Attempt,
}

impl<'a> RetryEvent<'a> {
    /// The request's method.
    pub fn method(&self) -> &'a Method {
        self.method
    }

    /// The request's URI. Its query may hold secrets.
    pub fn uri(&self) -> &'a Uri {
        self.uri
    }

    /// The request's extensions.
    pub fn extensions(&self) -> &'a Extensions {
        self.extensions
    }

    /// The attempt that failed, with the wait that now begins.
    pub fn attempt(&self) -> &'a Attempt {
        self.attempt
    }
}

impl fmt::Debug for RetryEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryEvent")
            .field("method", self.method)
            .field("host", &self.uri.host())
            .field("attempt", self.attempt)
            .finish_non_exhaustive()
    }
}
