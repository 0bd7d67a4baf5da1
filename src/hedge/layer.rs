//! The layer, and its settings as builder methods.

use super::Hedge;
use super::origins::{Origins, Settings};
use crate::attempt::Idempotence;
use crate::util::SettingError;
use crate::util::key::Channel;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Hedges slow requests. See the [module](super).
///
/// In a [`StandardLayer`](crate::StandardLayer), the retry layer's settings say which requests are
/// idempotent. Alone it has the retry layer's defaults, and reads a
/// [`RetryOverride`](crate::retry::RetryOverride).
///
/// Clones of the layer and all the services that they make share one state, for up to 1,000
/// origins. Changing a setting starts a new, empty state.
#[derive(Clone, Debug)]
#[must_use]
pub struct HedgeLayer {
    origins: Arc<Origins>,
    idempotence: Idempotence,
}

impl HedgeLayer {
    /// A layer that learns each origin's delay: the 97.5th percentile of its last 1,000 successes.
    /// It hedges nothing until it has seen 40.
    pub fn new() -> Self {
        Self::of(Settings { delay: None, budget: 0.05 })
    }

    /// Hedges after this time, and learns nothing.
    pub fn delay(self, delay: Duration) -> Self {
        Self::of(Settings { delay: Some(delay), ..self.origins.settings })
    }

    /// The hedges that an origin may get for each idempotent request; 0.05 by default. It starts
    /// with one and saves up at most ten. A learned delay is set to use half of the budget.
    ///
    /// # Errors
    ///
    /// Unless `share` is above 0 and at most 1.
    pub fn budget(self, share: f64) -> Result<Self, SettingError> {
        if !(share > 0.0 && share <= 1.0) {
            let problem = format!("{share} is not above 0 and at most 1; 5% is 0.05");
            return Err(SettingError::new("budget", problem));
        }
        Ok(Self::of(Settings { budget: share, ..self.origins.settings }))
    }

    pub(crate) fn following(&self, idempotence: Idempotence) -> Self {
        Self { origins: self.origins.clone(), idempotence }
    }

    fn of(settings: Settings) -> Self {
        Self { origins: Origins::new(settings), idempotence: Idempotence::default() }
    }
}

impl Default for HedgeLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for HedgeLayer {
    type Service = Hedge<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Hedge {
            inner,
            origins: self.origins.clone(),
            channel: Channel::new(),
            idempotence: self.idempotence.clone(),
        }
    }
}
