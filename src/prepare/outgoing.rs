//! What a hook is given.

use crate::attempt::{Journey, Outcome, Previous};
use bytes::Bytes;
use http::request::Parts;
use std::fmt;
use std::time::Duration;
use tokio::time::Instant;

/// An attempt that is about to be sent. A [hook](super::PrepareLayer::hook) takes it and gives it
/// back.
pub struct Outgoing {
    pub(super) head: Parts,
    pub(super) body: Option<Bytes>,
}

impl Outgoing {
    /// The method, URI, headers and extensions. After a failover, they are the endpoint's.
    pub fn head(&self) -> &Parts {
        &self.head
    }

    /// The head, to change for this attempt alone.
    pub fn head_mut(&mut self) -> &mut Parts {
        &mut self.head
    }

    /// The whole body, which is empty if the request has none.
    ///
    /// It is `None` for a body that cannot be had without waiting or cannot be read twice: a
    /// stream, or one that is over the [replay limit](crate::RetryLayer::replay_bodies).
    pub fn body(&self) -> Option<&[u8]> {
        self.body.as_deref()
    }

    /// The attempt's number, from 1, as in the [`History`](crate::History). A hedge or a failover
    /// has the number of the attempt that it is part of.
    pub fn number(&self) -> u32 {
        self.previous().map_or(1, |previous| previous.number.saturating_add(1))
    }

    /// How the attempt before this one ended.
    pub fn last_outcome(&self) -> Option<Outcome> {
        self.previous().map(|previous| previous.outcome)
    }

    /// What is left until the [deadline](crate::RetryLayer::deadline), if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        let deadline = Journey::of(&self.head.extensions)?.deadline?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    fn previous(&self) -> Option<Previous> {
        Journey::of(&self.head.extensions)?.previous
    }
}

impl fmt::Debug for Outgoing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outgoing")
            .field("method", &self.head.method)
            .field("host", &self.head.uri.host())
            .field("number", &self.number())
            .finish_non_exhaustive()
    }
}
