//! One limit, as a response reports it.

use std::time::Duration;

/// One of the limits that a server applies to its client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Quota {
    /// Tells this quota from the others in the same response.
    pub(crate) name: String,
    pub(crate) remaining: u64,
    /// The size of the quota when it is full.
    pub(crate) limit: Option<u64>,
    pub(crate) reset: Option<Duration>,
}
