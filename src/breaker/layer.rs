//! The layer, and its settings as builder methods.

use super::circuits::Circuits;
use super::settings::Settings;
use super::{Breaker, CircuitState};
use crate::util::SettingError;
use crate::util::key::{Channel, sorted_by_name};
use http::request::Parts;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// A circuit breaker for each origin. See the [module](super).
///
/// Clones of the layer and all the services that they make share one state. Changing a setting
/// starts a new, empty state.
#[derive(Clone, Debug)]
#[must_use]
pub struct BreakerLayer {
    circuits: Arc<Circuits>,
}

impl BreakerLayer {
    /// A breaker with the default settings.
    pub fn new() -> Self {
        Self { circuits: Circuits::new(Settings::default()) }
    }

    /// How many failures in a row open a circuit; 10 by default. `u32::MAX` in effect turns the
    /// breaker off.
    ///
    /// # Errors
    ///
    /// If `failures` is zero.
    pub fn failure_threshold(self, failures: u32) -> Result<Self, SettingError> {
        SettingError::check_nonzero("failure_threshold", failures as usize)?;
        Ok(self.with(|settings| settings.thresholds.failures = failures))
    }

    /// How long a circuit stays open at first, and at most; 1 s and 15 s by default.
    ///
    /// # Errors
    ///
    /// If `first` is zero or over `max`.
    pub fn open_intervals(self, first: Duration, max: Duration) -> Result<Self, SettingError> {
        if first.is_zero() || first > max {
            let problem = format!("the first, {first:?}, must be above zero and at most {max:?}");
            return Err(SettingError::new("open_intervals", problem));
        }
        Ok(self.with(|Settings { thresholds, .. }| {
            (thresholds.first_interval, thresholds.max_interval) = (first, max)
        }))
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
        self.with(|settings| settings.key = Some(Arc::new(key)))
    }

    /// The state of the circuit for a URL's origin or route, or for a [key](Self::key). Anything
    /// else has a closed one.
    pub fn state(&self, url_or_key: &str) -> CircuitState {
        self.circuits.state(url_or_key)
    }

    /// The state of every origin with recent failures, by name. A [key](Self::key) is named by the
    /// start of its hash, which is for display only: it is not unique, and [`state`](Self::state)
    /// needs the key itself.
    pub fn states(&self) -> Vec<(String, CircuitState)> {
        sorted_by_name(self.states_by_key())
    }

    pub(crate) fn states_by_key(&self) -> Vec<(String, CircuitState)> {
        self.circuits.states()
    }

    fn with(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.circuits.settings.clone();
        change(&mut settings);
        Self { circuits: Circuits::new(settings) }
    }
}

impl Default for BreakerLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for BreakerLayer {
    type Service = Breaker<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Breaker { inner, circuits: self.circuits.clone(), channel: Channel::new() }
    }
}
