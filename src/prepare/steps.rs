//! The tokens and hooks of a layer, and the order in which they run.

use super::Outgoing;
use super::token::{Lease, Token, within};
use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::Error;
use http::request::Parts;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tower::BoxError;

pub(super) type Work<T, E> = Pin<Box<dyn Future<Output = Result<T, E>> + Send>>;
type Hook = dyn Fn(Outgoing) -> Work<Outgoing, BoxError> + Send + Sync;

#[derive(Clone)]
pub(super) struct Steps {
    pub(super) tokens: Vec<Token>,
    pub(super) hooks: Vec<Arc<Hook>>,
    pub(super) timeout: Option<Duration>,
}

impl Steps {
    /// Tokens come first, so that a signature covers them and does not age while one is fetched.
    pub(super) async fn run(
        self: Arc<Self>,
        mut attempt: Outgoing,
    ) -> Result<(Parts, Vec<Lease>), Error> {
        let mut leases = Vec::new();
        for token in &self.tokens {
            if token.is_for(&attempt.head) {
                let lease = token.add_to(&mut attempt, self.timeout).await;
                leases.push(lease.map_err(|cause| {
                    unprepared(cause).with_message("the token could not be fetched")
                })?);
            }
        }
        for hook in &self.hooks {
            attempt = within(self.timeout, hook(attempt)).await.map_err(unprepared)?;
        }
        Ok((attempt.head, leases))
    }
}

/// Permanent, so that a token server's outage is not taken for the origin's.
fn unprepared(cause: BoxError) -> Error {
    Error::new(ErrorKind::Prepare, ErrorClass::Permanent).with_source(cause)
}

impl fmt::Debug for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steps").field("tokens", &self.tokens).finish_non_exhaustive()
    }
}
