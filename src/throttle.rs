//! Sends each origin no more than it will take.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use std::time::Duration;
//! use tower::ServiceBuilder;
//! use tower_http_retry::{RetryLayer, ThrottleLayer};
//!
//! let throttle = ThrottleLayer::new().max_concurrency(16)?;
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .layer(throttle.clone())
//!     .timeout(Duration::from_secs(30)) // inside the throttle, so that queueing does not count
//!     .service(Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>());
//!
//! assert_eq!(throttle.state("https://api.example.com"), None);
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! With the defaults, an origin that has never pushed back is not delayed. After that:
//!
//! - **Holds.** A wait that a response names binds every request that is the same, for 24 hours at
//!   most. Others leave one at a time, and wait too for as long as none is accepted.
//! - **Rate and concurrency.** Rejections, with or without `Retry-After`, teach the throttle the
//!   server's limit. It runs just below that, and now and then tries whether the limit has risen.
//! - **Quotas.** Headers such as `X-RateLimit-Remaining` are read on every response. Requests
//!   leave at full speed until those in flight would use up what is left. See [`Cost`].
//! - **Turns.** Requests that wait go by [`Priority`], and within one priority each [`Tenant`] in turn.

pub use crate::origin::{Cost, Priority, ResponseFuture, Tenant};

use crate::attempt::StatusSet;
use crate::backoff::MAX_RETRY_AFTER;
use crate::error::Error;
use crate::origin::{Desk, Gate, KeyFn, Limits, OriginSnapshot, Table};
use crate::telemetry::Name;
use crate::util::{SettingError, take_ready};
use http::request::Parts;
use http::{Request, Response, StatusCode};
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tower::{BoxError, Layer, Service};

/// Paces requests to each origin. See the [module](self).
///
/// Clones of the layer and all the services that they make share one state, so keep a clone to
/// [read](Self::state) or [clear](Self::clear) it. A setter keeps that state. Its setting takes
/// effect for all of them when the layer next makes a service.
#[derive(Clone, Default)]
#[must_use]
pub struct ThrottleLayer {
    pub(crate) table: Arc<Table>,
    limits: Limits,
    key: Option<Arc<KeyFn>>,
    pub(crate) name: Name,
}

impl ThrottleLayer {
    /// A throttle that delays nothing until an origin pushes back.
    pub fn new() -> Self {
        Self::default()
    }

    /// Spaces requests evenly, at most `requests` in each `period` for each origin. Rejections
    /// can still lower the rate.
    ///
    /// # Errors
    ///
    /// If `requests` or `period` is zero.
    pub fn rate(self, requests: u32, period: Duration) -> Result<Self, SettingError> {
        let interval = SettingError::interval(requests, period)?;
        Ok(self.with(|limits| limits.interval = interval))
    }

    /// Lets up to this many requests leave at once after a lull, while the mean stays within the
    /// [`rate`](Self::rate). The default is 1.
    ///
    /// # Errors
    ///
    /// If `requests` is zero.
    pub fn burst(self, requests: u32) -> Result<Self, SettingError> {
        SettingError::check_nonzero("burst", requests as usize)?;
        Ok(self.with(|limits| limits.burst = requests))
    }

    /// Limits the requests to one origin that are waiting for the head of their response. In a
    /// [`StandardLayer`](crate::StandardLayer), a stream such as `text/event-stream` keeps its
    /// place until its body ends.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    pub fn max_concurrency(self, limit: usize) -> Result<Self, SettingError> {
        SettingError::check_nonzero("max_concurrency", limit)?;
        Ok(self.with(|limits| limits.max_concurrency = limit))
    }

    /// Opens each new origin at 8 requests a second, and speeds up as it answers. For crawlers.
    pub fn cautious_start(self, cautious: bool) -> Self {
        self.with(|limits| limits.cautious_start = cautious)
    }

    /// Replaces the statuses that mean "too fast". The default is 429, a 403 that shows a rate limit,
    /// and a 503 or a 529 while other requests are accepted.
    pub fn statuses(self, is_rejection: impl Fn(StatusCode) -> bool) -> Self {
        self.with(|limits| limits.statuses = Some(Box::new(StatusSet::matching(is_rejection))))
    }

    /// Keeps the state under a key of your own, such as an API token or a route, where the
    /// function gives one, and under the origin where it does not. A key is exact: its waits and
    /// its rate apply to all of its requests. It is only kept as a hash. Under failover, a key has
    /// its own state at each endpoint.
    ///
    /// ```
    /// # use tower_http_retry::ThrottleLayer;
    /// let layer = ThrottleLayer::new()
    ///     .key(|request| Some(request.headers.get("x-api-key")?.to_str().ok()?.to_owned()));
    /// ```
    pub fn key(self, key: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { key: Some(Arc::new(key)), ..self }
    }

    /// Makes the first named wait hold the whole origin, and keeps one rate for it. For crawlers,
    /// to which every path of a site is one limit. It is off by default, so that one route's or
    /// credential's trouble delays no other.
    pub fn hold_whole_origin(self, hold: bool) -> Self {
        self.with(|limits| limits.holds_whole_origin = hold)
    }

    /// The longest hold that requests wait through; 120 s by default. While more than this is
    /// left, they fail at once with an error whose [`retry_after`](crate::Error::retry_after) has
    /// the time.
    pub fn max_retry_after(self, maximum: Duration) -> Self {
        self.with(|limits| limits.max_retry_after = maximum)
    }

    /// How many requests may wait for one origin; 100,000 by default. Any more fail at once.
    pub fn max_queue(self, limit: usize) -> Self {
        self.with(|limits| limits.max_queue = limit)
    }

    /// How many origins are remembered; 50,000 by default. Idle ones make room for new ones. One
    /// that has requests waiting or in flight is always remembered, and an evicted one keeps its hold.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    pub fn max_origins(self, limit: usize) -> Result<Self, SettingError> {
        SettingError::check_nonzero("max_origins", limit)?;
        Ok(self.with(|limits| limits.max_origins = limit))
    }

    /// Shares holds and learned rates with every process that uses the same store. Each takes a
    /// part of an origin's learned rate, in proportion to its requests that wait or are in flight.
    /// The other settings, a given
    /// [`rate`](Self::rate) too, count for each process alone.
    ///
    /// Await [`RedisStore::flush`](crate::store::RedisStore::flush) before the first request, to
    /// hear of holds that began earlier.
    #[cfg(feature = "redis")]
    pub fn store(self, store: crate::store::RedisStore) -> Self {
        self.table.share(&store);
        self
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// The state of a URL's origin or of a [key](Self::key), if the throttle has one.
    pub fn state(&self, url_or_key: &str) -> Option<OriginSnapshot> {
        self.table.find(url_or_key).first().map(|origin| origin.snapshot(None))
    }

    /// The state of every origin, sorted by name.
    pub fn snapshot(&self) -> Vec<OriginSnapshot> {
        self.table.snapshot()
    }

    /// Forgets the holds, the quotas and the learned rate of a URL's origin or of a key.
    pub fn clear(&self, url_or_key: &str) {
        self.table.find_or_add(url_or_key).iter().for_each(|origin| origin.forget());
    }

    /// Puts the settings in force.
    pub(crate) fn desk(&self) -> Desk {
        self.table.set_limits(&self.limits);
        self.table.set_name(self.name);
        Desk {
            table: self.table.clone(),
            key: self.key.clone(),
            is_throttle: true,
            is_breaker: false,
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }
}

impl fmt::Debug for ThrottleLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThrottleLayer").field("limits", &self.limits).finish_non_exhaustive()
    }
}

impl<S> Layer<S> for ThrottleLayer {
    type Service = Throttle<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Throttle { inner, gate: Gate::alone(vec![self.desk()], MAX_RETRY_AFTER) }
    }
}

/// A service that paces the requests of the service within. Made by [`ThrottleLayer`].
///
/// A request waits in its future, because `poll_ready` cannot see where it is going.
#[derive(Clone, Debug)]
pub struct Throttle<S> {
    inner: S,
    gate: Arc<Gate>,
}

impl<S> Throttle<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Throttle<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        ResponseFuture::new(&self.gate, take_ready(&mut self.inner), request)
    }
}
