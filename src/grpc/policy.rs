//! The settings that a call follows.

use std::collections::HashMap;
use std::time::Duration;
use tonic::Code;

/// A set of status codes, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Codes(u32);

impl Codes {
    pub(super) fn with(self, code: Code) -> Self {
        Self(self.0 | 1 << code as u32)
    }

    pub(super) fn contains(self, code: Code) -> bool {
        self.with(code) == self
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) max_attempts: u32,
    /// The retryable codes, or for hedging the non-fatal ones.
    pub(super) codes: Codes,
    pub(super) spacing: Spacing,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Spacing {
    Retry { initial: Duration, multiplier: f64, max: Duration },
    Hedge { delay: Duration },
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MethodConfig {
    pub(super) policy: Option<Policy>,
    pub(super) timeout: Option<Duration>,
}

/// In thousandths of a token.
#[derive(Clone, Copy, Debug)]
pub(super) struct Throttling {
    pub(super) max_tokens: u32,
    pub(super) token_ratio: u32,
}

#[derive(Debug, Default)]
pub(super) struct ServiceConfig {
    /// By `SERVICE/METHOD`, by `SERVICE`, and the default under an empty name.
    pub(super) methods: HashMap<String, MethodConfig>,
    pub(super) throttling: Option<Throttling>,
}

impl ServiceConfig {
    /// The most specific entry for a request's path, which may begin with a prefix.
    pub(super) fn method(&self, path: &str) -> MethodConfig {
        let (front, _) = path.rsplit_once('/').unwrap_or_default();
        let start = front.rfind('/').map_or(0, |slash| slash + 1);
        let names = [&path[start..], &front[start..], ""];
        names.into_iter().find_map(|name| self.methods.get(name)).copied().unwrap_or_default()
    }
}

/// The client's own limits, which no service config can raise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) max_attempts: u32,
    pub(super) max_retry_after: Duration,
    pub(super) replay_bytes: usize,
}
