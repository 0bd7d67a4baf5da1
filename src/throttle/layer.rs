//! The layer, and its settings as builder methods.

use super::origins::Origins;
use super::peers::Peers;
use super::settings::Settings;
use super::{OriginState, Throttle};
use crate::attempt::StatusSet;
use crate::util::SettingError;
use crate::util::key::{Channel, sorted_by_name};
use http::StatusCode;
use http::request::Parts;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Paces requests to each origin. See the [module](super).
///
/// Clones of the layer and all the services that they make share one state, so keep a clone to
/// [read](Self::state) or [clear](Self::clear) it. Changing a setting starts a new, empty state.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThrottleLayer {
    origins: Arc<Origins>,
    peers: Peers,
}

impl ThrottleLayer {
    /// A throttle that delays nothing until an origin pushes back.
    pub fn new() -> Self {
        Self::of(Settings::default())
    }

    /// Spaces requests evenly, at most `requests` in each `period` for each origin. Rejections
    /// can still lower the rate.
    ///
    /// # Errors
    ///
    /// If `requests` or `period` is zero.
    pub fn rate(self, requests: u32, period: Duration) -> Result<Self, SettingError> {
        if requests == 0 || period.is_zero() {
            return Err(SettingError::new(
                "rate",
                format!("{requests} in {period:?}: neither may be zero"),
            ));
        }
        Ok(self
            .with(|settings| settings.limits.interval = period.as_secs_f64() / f64::from(requests)))
    }

    /// Limits the requests to one origin that are waiting for the head of their response.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    pub fn max_concurrency(self, limit: usize) -> Result<Self, SettingError> {
        SettingError::check_nonzero("max_concurrency", limit)?;
        Ok(self.with(|settings| settings.limits.max_concurrency = limit))
    }

    /// Opens each new origin at 8 requests a second, and speeds up as it answers. For crawlers.
    pub fn cautious_start(self, cautious: bool) -> Self {
        self.with(|settings| settings.limits.cautious_start = cautious)
    }

    /// Replaces the statuses that mean "too fast". The default is 429, a 403 that shows a rate limit,
    /// and a 503 or a 529 while other requests are accepted.
    pub fn statuses(self, is_rejection: impl Fn(StatusCode) -> bool) -> Self {
        self.with(|settings| settings.statuses = Some(StatusSet::matching(is_rejection)))
    }

    /// Keeps the state under a key of your own, such as an API token or a route, where the
    /// function gives one, and under the origin where it does not. A key is exact: its waits and
    /// its rate apply to all of its requests. It is only kept as a hash.
    ///
    /// ```
    /// # use tower_http_retry::ThrottleLayer;
    /// let layer = ThrottleLayer::new()
    ///     .key(|request| Some(request.headers.get("x-api-key")?.to_str().ok()?.to_owned()));
    /// ```
    pub fn key(self, key: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.key = Some(Arc::new(key)))
    }

    /// Makes the first named wait hold the whole origin, and keeps one rate for it. For crawlers,
    /// to which every path of a site is one limit. It is off by default, so that one route's or
    /// credential's trouble delays no other.
    pub fn hold_whole_origin(self, hold: bool) -> Self {
        self.with(|settings| settings.holds_whole_origin = hold)
    }

    /// The longest hold that requests wait through; 120 s by default. While more than this is
    /// left, they fail at once with an error whose [`retry_after`](crate::Error::retry_after) has
    /// the time. If it is over 120 s, it is also how long they wait while nothing is accepted.
    pub fn max_retry_after(self, maximum: Duration) -> Self {
        self.with(|settings| settings.max_retry_after = maximum)
    }

    /// How many requests may wait for one origin; 100,000 by default. Any more fail at once.
    pub fn max_queue(self, limit: usize) -> Self {
        self.with(|settings| settings.max_queue = limit)
    }

    /// How many origins are remembered; 50,000 by default. Idle ones make room for new ones. If
    /// all are busy or on hold, a request to a new origin fails at once.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    pub fn max_origins(self, limit: usize) -> Result<Self, SettingError> {
        SettingError::check_nonzero("max_origins", limit)?;
        Ok(self.with(|settings| settings.max_origins = limit))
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
        self.with(|settings| settings.store = Some(store))
    }

    /// The state of a URL's origin or of a [key](Self::key), if the throttle has one.
    pub fn state(&self, url_or_key: &str) -> Option<OriginState> {
        self.origins.find(url_or_key).map(|origin| origin.state())
    }

    /// The state of every origin, by name. A [key](Self::key) is named by the start of its hash,
    /// which is for display only: it is not unique, and other methods need the key itself.
    pub fn states(&self) -> Vec<(String, OriginState)> {
        sorted_by_name(self.states_by_key())
    }

    pub(crate) fn states_by_key(&self) -> Vec<(String, OriginState)> {
        self.origins.all().into_iter().map(|(key, origin)| (key, origin.state())).collect()
    }

    /// Forgets the hold, the quotas and the learned rate of a URL's origin or of a key.
    pub fn clear(&self, url_or_key: &str) {
        if let Some(origin) = self.origins.find(url_or_key) {
            origin.update(|inner| inner.gate.forget());
            self.peers.tell_cleared(&origin);
        }
    }

    fn with(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::clone(&self.origins.settings);
        change(&mut settings);
        Self::of(settings)
    }

    fn of(settings: Settings) -> Self {
        let origins = Origins::new(settings);
        Self { peers: Peers::of(&origins), origins }
    }
}

impl Default for ThrottleLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for ThrottleLayer {
    type Service = Throttle<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Throttle {
            inner,
            origins: self.origins.clone(),
            peers: self.peers.clone(),
            channel: Channel::new(),
        }
    }
}
