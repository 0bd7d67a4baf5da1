//! Stops sending to an origin that is down, and notices when it is back.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::ServiceBuilder;
//! use tower_http_retry::{BreakerLayer, RetryLayer};
//!
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .layer(BreakerLayer::new().failure_threshold(20)?)
//!     .service(Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>());
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! Ten failures in a row open a circuit: connection errors, timeouts, 500, 502 to 504, 520 to 524
//! and 529. Any other response, a 429 too, shows that the origin is up. The circuit covers what the
//! failures have in common, from the writes on one route up to the whole origin. Probes keep
//! leaving, and any success closes it.
//!
//! Under a retry layer, a request [waits for that](crate::RetryLayer::max_outage_wait). Any other
//! is refused with an error that counts as never sent and
//! [carries its time](crate::Error::retry_after).

pub use crate::origin::{CircuitState, ResponseFuture};

use crate::error::Error;
use crate::origin::{Desk, Gate, KeyFn, Table, Thresholds};
use crate::telemetry::Name;
use crate::util::{SettingError, take_ready};
use http::request::Parts;
use http::{Request, Response, Uri};
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;
use tower::{BoxError, Layer, Service};

/// A circuit breaker for each origin. See the [module](self).
///
/// Clones of the layer and all the services that they make share one state. A setter keeps that
/// state. Its setting takes effect for all of them when the layer next makes a service.
#[derive(Clone, Default)]
#[must_use]
pub struct BreakerLayer {
    /// Chosen with the first service, so that a `StandardLayer` can lend its throttle's.
    pub(crate) table: Arc<OnceLock<Arc<Table>>>,
    thresholds: Thresholds,
    key: Option<Arc<KeyFn>>,
    pub(crate) name: Name,
}

impl BreakerLayer {
    /// A breaker with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many failures in a row open a circuit; 10 by default. `u32::MAX` in effect turns the
    /// breaker off.
    ///
    /// # Errors
    ///
    /// If `failures` is zero.
    pub fn failure_threshold(mut self, failures: u32) -> Result<Self, SettingError> {
        SettingError::check_nonzero("failure_threshold", failures as usize)?;
        self.thresholds.failures = failures;
        Ok(self)
    }

    /// How long a circuit stays open at first, and at most; 1 s and 15 s by default. Unless
    /// you set these, requests that wait for the outage to end probe at least once a second.
    ///
    /// # Errors
    ///
    /// If `first` is zero or over `max`.
    pub fn open_intervals(mut self, first: Duration, max: Duration) -> Result<Self, SettingError> {
        if first.is_zero() || first > max {
            let problem = format!("the first, {first:?}, must be above zero and at most {max:?}");
            return Err(SettingError::new("open_intervals", problem));
        }
        self.thresholds.intervals = (first.as_secs_f64(), max.as_secs_f64());
        self.thresholds.are_intervals_given = true;
        Ok(self)
    }

    /// Keeps one circuit for each key of your own, where the function gives one. A key is exact: it
    /// has no narrower circuits. It is only kept as a hash.
    ///
    /// ```
    /// # use tower_http_retry::BreakerLayer;
    /// let layer = BreakerLayer::new()
    ///     .key(|request| Some(request.headers.get("x-shard")?.to_str().ok()?.to_owned()));
    /// ```
    pub fn key(self, key: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { key: Some(Arc::new(key)), ..self }
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// The state of the circuit for a URL's origin or route, or for a [key](Self::key). Anything
    /// else has a closed one.
    pub fn state(&self, url_or_key: &str) -> CircuitState {
        let (table, url) = (self.table.get(), url_or_key.parse::<Uri>().ok());
        let origin = table.and_then(|table| table.find(url_or_key).pop());
        origin.map_or(CircuitState::Closed, |it| it.snapshot(url.as_ref().map(Uri::path)).circuit)
    }

    /// Puts the settings in force. The circuits are kept in the throttle's records if there is one
    /// and both go by the origin.
    pub(crate) fn desks(&self, throttle: Option<Desk>) -> Vec<Desk> {
        let host = throttle.as_ref().filter(|it| it.key.is_none() && self.key.is_none());
        let table = self.table.get_or_init(|| host.map(|it| it.table.clone()).unwrap_or_default());
        table.set_thresholds(self.thresholds);
        if let Some(host) = host.filter(|host| Arc::ptr_eq(&host.table, table)) {
            return vec![Desk { is_breaker: true, ..host.clone() }];
        }
        table.set_name(self.name);
        let own = Desk {
            table: table.clone(),
            key: self.key.clone(),
            is_throttle: false,
            is_breaker: true,
        };
        [own].into_iter().chain(throttle).collect()
    }
}

impl fmt::Debug for BreakerLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BreakerLayer").field("thresholds", &self.thresholds).finish_non_exhaustive()
    }
}

impl<S> Layer<S> for BreakerLayer {
    type Service = Breaker<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Breaker { inner, gate: Gate::alone(self.desks(None), Duration::ZERO) }
    }
}

/// A service that keeps requests from origins that are down. Made by [`BreakerLayer`].
#[derive(Clone, Debug)]
pub struct Breaker<S> {
    inner: S,
    gate: Arc<Gate>,
}

impl<S> Breaker<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Breaker<S>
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
