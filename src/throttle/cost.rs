//! What a request says that it will take from a quota.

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
///     .extension(Cost::new(1200))
///     .body(())?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost(pub(super) u32);

impl Cost {
    /// A cost in the quota's own units.
    pub const fn new(units: u32) -> Self {
        Self(units)
    }
}

/// What the throttle knows of a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub(super) group: crate::util::scope::Group,
    pub(super) cost: Option<Cost>,
}
