//! What an origin's record knows of a request, and the extensions by which a user adds to that.

use super::scope::Traits;
use crate::util::{clock, hash};
use std::time::Duration;

/// A timer set for a time in seconds may fire this much short of it, after conversion both ways.
pub(super) const ROUNDING: f64 = 1e-7;

pub(super) fn seconds(time: f64) -> Duration {
    clock::scale(Duration::from_secs(1), time.max(0.0))
}

/// A request extension: how much the request takes from a quota that does not count requests,
/// such as an LLM API's tokens.
///
/// The throttle keeps the request back until the server's quota headers leave room for it. Without
/// this, the cost is estimated from how fast the quota falls.
///
/// ```
/// use tower_http_retry::throttle::Cost;
///
/// let request = http::Request::post("https://api.example.com/v1/chat")
///     .extension(Cost::new(1200).of("input", 1000).of("output", 200))
///     .body(())?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    pub(super) units: u32,
    named: [Option<(&'static str, u32)>; 4],
}

impl Cost {
    /// A cost in the quota's own units. Where several quotas count different things, the throttle
    /// learns what share of it each one takes.
    pub const fn new(units: u32) -> Self {
        Self { units, named: [None; 4] }
    }

    /// Names the cost for the quotas whose header has `word` in its name, in lower case. Of up to
    /// four names, the last that fits counts. A fifth replaces the first.
    #[must_use]
    pub const fn of(self, word: &'static str, units: u32) -> Self {
        let [newest, second, third, _] = self.named;
        Self { named: [Some((word, units)), newest, second, third], ..self }
    }

    pub(super) fn named_for(&self, quota: &str) -> Option<u32> {
        let mut named = self.named.into_iter().flatten();
        named.find(|(word, _)| quota.contains(word)).map(|(_, units)| units)
    }
}

/// A request extension: who goes first when requests queue for an origin.
///
/// A higher priority goes first, but one turn in eight is offered to the lower ones, so none starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For a call that a person waits for.
    High,
    /// That of a request without the extension.
    #[default]
    Normal,
    /// For work in the background.
    Low,
}

/// A request extension: on whose behalf the request is made.
///
/// Within one [`Priority`], tenants take turns in an origin's queue. Without this extension each
/// credential is a tenant. Only a hash of the name is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tenant(pub(super) u64);

impl Tenant {
    /// The tenant of this name.
    pub fn new(name: impl AsRef<[u8]>) -> Self {
        Self(hash(0, name.as_ref()))
    }
}

crate::util::opaque_debug!(Tenant);

/// What a request will do with its turn.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stage {
    #[default]
    Send,
    /// It has waited, so its hooks run again first.
    Prepare,
    /// It has had its turn and is prepared, so only the spacing of the sends keeps it back.
    Prepared,
}

/// A request that asks for leave.
#[derive(Clone, Default)]
pub(super) struct Demand {
    pub(super) traits: Traits,
    /// With content, two requests for one URL are not the same.
    pub(super) has_content: bool,
    pub(super) cost: Option<Box<Cost>>,
    /// Whether it asks a throttle, and whether it asks a breaker.
    pub(super) is_throttled: bool,
    pub(super) is_broken_off: bool,
    pub(super) stage: Stage,
    pub(super) is_retry: bool,
    /// It retries an attempt that timed out after so many seconds, and so needs the budget.
    pub(super) timed_out_after: Option<f64>,
    pub(super) has_alternative: bool,
    /// It can go on to that alternative after a timeout here.
    pub(super) survives_timeout: bool,
    /// In place of the throttle's least seconds between two requests.
    pub(super) interval: Option<f64>,
    /// When it began to ask.
    pub(super) since: f64,
    pub(super) deadline: Option<f64>,
    /// It goes elsewhere if it cannot leave by then.
    pub(super) latest: Option<f64>,
    /// For how long it waits out an outage, and from when at the earliest that counts.
    pub(super) outage_wait: (f64, f64),
}
