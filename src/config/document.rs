//! The whole configuration.

use super::limits::{Breaker, Throttle, Timeouts};
use super::replicas::{self, Endpoint, Hedge};
use super::retry::Retry;
use crate::standard::StandardLayer;
use crate::util::SettingError;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Settings for a [`StandardLayer`]. See the [module](super).
///
/// An unknown key, or a value that cannot work, fails deserialisation with a message that names
/// the key.
#[derive(Clone, Debug, Default)]
pub struct Config(Sections);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of settings")]
struct Sections {
    preset: Option<Preset>,
    retry: Retry,
    timeouts: Timeouts,
    breaker: Breaker,
    throttle: Throttle,
    hedge: Option<Hedge>,
    endpoints: Option<Vec<Endpoint>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Preset {
    Llm,
}

impl Config {
    /// A new layer with these settings, and the defaults for the rest.
    ///
    /// # Errors
    ///
    /// As [`apply`](Self::apply).
    pub fn layer(&self) -> Result<StandardLayer, SettingError> {
        self.apply(StandardLayer::new())
    }

    /// Changes what this configuration names, and leaves the rest of `layer` as it is.
    ///
    /// # Errors
    ///
    /// If a part of the layer refuses a setting. Deserialisation has already reported any that
    /// the default parts refuse.
    pub fn apply<M>(&self, mut layer: StandardLayer<M>) -> Result<StandardLayer<M>, SettingError> {
        let Sections { preset, retry, timeouts, breaker, throttle, hedge, endpoints } = &self.0;
        if let Some(Preset::Llm) = preset {
            layer = layer.with_llm_preset();
        }
        if let Some(hedge) = hedge {
            layer.hedge = hedge.apply(layer.hedge)?;
        }
        if let Some(endpoints) = endpoints {
            layer = layer.failover(replicas::failover(endpoints)?);
        }
        layer.breaker = breaker.apply(layer.breaker)?;
        layer.throttle = throttle.apply(layer.throttle)?;
        let schedule = retry.schedule()?;
        Ok(timeouts.apply(layer).map_retry(|layer| retry.apply(layer, schedule)))
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Formats differ in whether they name the key, and some quote a line that holds a secret.
        let tree = serde_json::Value::deserialize(deserializer)?;
        let config = Self(serde_path_to_error::deserialize(tree).map_err(D::Error::custom)?);
        config.layer().map(|_| config).map_err(D::Error::custom)
    }
}
