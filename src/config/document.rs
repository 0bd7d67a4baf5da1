//! The whole configuration.

use super::limits::{Breaker, Throttle, Timeouts};
use super::replicas::{Endpoint, Failover, Hedge};
use super::retry::Retry;
use crate::standard::StandardLayer;
use crate::util::SettingError;
use http::Uri;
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
    failover: Failover,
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

    /// The URLs of the `endpoints`, in order of preference.
    pub fn endpoints(&self) -> impl Iterator<Item = &Uri> {
        self.0.endpoints.iter().flatten().map(Endpoint::url)
    }

    /// Whether it turns hedging on.
    pub fn hedges(&self) -> bool {
        self.0.hedge.as_ref().is_some_and(Hedge::is_enabled)
    }

    /// Changes what this configuration names, and leaves the rest of `layer` as it is, with its
    /// holds and all that it has learned. [`reconfigure`](StandardLayer::reconfigure) then gives the
    /// settings to the services that are running.
    ///
    /// # Errors
    ///
    /// If a part of the layer refuses a setting. Deserialisation has already reported any that
    /// the default parts refuse.
    pub fn apply<M>(&self, mut layer: StandardLayer<M>) -> Result<StandardLayer<M>, SettingError> {
        let Sections { preset, retry, timeouts, breaker, throttle, hedge, failover, endpoints } =
            &self.0;
        if let Some(Preset::Llm) = preset {
            layer = layer.with_llm_preset();
        }
        if let Some(hedge) = hedge {
            layer.hedge = hedge.apply(layer.hedge)?;
        }
        layer.failover = failover.apply(endpoints.as_deref(), layer.failover)?;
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
        if let Some(key) = misplaced_list(&tree) {
            return Err(D::Error::custom(format_args!("{key}: it takes no list")));
        }
        if !is_list_of_tables(&tree["endpoints"]) {
            return Err(D::Error::custom(
                "endpoints: expected a list of tables, each with a `url`",
            ));
        }
        let config = Self(serde_path_to_error::deserialize(tree).map_err(D::Error::custom)?);
        config.layer().map(|_| config).map_err(D::Error::custom)
    }
}

/// serde's own message would repeat a bare URL, which may hold a password.
fn is_list_of_tables(value: &serde_json::Value) -> bool {
    value.as_array().map_or(value.is_null(), |items| items.iter().all(|item| item.is_object()))
}

/// serde would read a section from a list too, by position.
fn misplaced_list(table: &serde_json::Value) -> Option<String> {
    table.as_object()?.iter().find_map(|(key, value)| match key.as_str() {
        "statuses" | "methods" | "endpoints" => None,
        _ if value.is_array() => Some(key.clone()),
        _ => misplaced_list(value).map(|inner| format!("{key}.{inner}")),
    })
}
