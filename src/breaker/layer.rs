//! The layer, and its settings as builder methods.

use super::circuit::Settings;
use super::circuits::Circuits;
use super::{Breaker, CircuitState};
use crate::util::SettingError;
use http::Uri;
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
        Self::of(Settings {
            failure_threshold: 10,
            first_interval: Duration::from_secs(1),
            max_interval: Duration::from_secs(300),
        })
    }

    /// How many failures in a row open a circuit; 10 by default. `u32::MAX` in effect turns the
    /// breaker off.
    ///
    /// # Errors
    ///
    /// If `failures` is zero.
    pub fn failure_threshold(self, failures: u32) -> Result<Self, SettingError> {
        SettingError::check_nonzero("failure_threshold", failures as usize)?;
        Ok(Self::of(Settings { failure_threshold: failures, ..self.circuits.settings }))
    }

    /// How long a circuit stays open at first, and at most; 1 s and 5 minutes by default.
    ///
    /// # Errors
    ///
    /// If `first` is zero or over `max`.
    pub fn open_intervals(self, first: Duration, max: Duration) -> Result<Self, SettingError> {
        if first.is_zero() || first > max {
            let problem = format!("the first, {first:?}, must be above zero and at most {max:?}");
            return Err(SettingError::new("open_intervals", problem));
        }
        Ok(Self::of(Settings {
            first_interval: first,
            max_interval: max,
            ..self.circuits.settings
        }))
    }

    /// The state of the circuit for a URL's origin. Text that is no URL has a closed one.
    pub fn state(&self, url: &str) -> CircuitState {
        url.parse::<Uri>().map_or(CircuitState::Closed, |uri| self.circuits.state(&uri))
    }

    fn of(settings: Settings) -> Self {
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
        Breaker { inner, circuits: self.circuits.clone() }
    }
}
