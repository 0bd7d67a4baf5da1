//! The sections `hedge` and `endpoints`.

use super::values::{Time, named, set};
use crate::failover::{self, FailoverLayer};
use crate::hedge::HedgeLayer;
use crate::util::SettingError;
use http::{HeaderMap, Uri};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Hedge {
    enabled: Option<bool>,
    delay: Option<Time>,
    budget: Option<f64>,
}

impl Hedge {
    pub(super) fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub(super) fn apply(
        &self,
        layer: Option<HedgeLayer>,
    ) -> Result<Option<HedgeLayer>, SettingError> {
        let mut layer =
            set(layer.unwrap_or_default(), self.delay.map(|it| it.0), HedgeLayer::delay);
        if let Some(share) = self.budget {
            layer = layer.budget(share).map_err(named("hedge.budget"))?;
        }
        Ok(Some(layer).filter(|_| self.is_enabled()))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`")]
pub(super) struct Endpoint {
    #[serde(deserialize_with = "url")]
    url: failover::Endpoint,
    #[serde(default, deserialize_with = "credentials")]
    credentials: HeaderMap,
}

impl Endpoint {
    pub(super) fn url(&self) -> &Uri {
        &self.url.url
    }
}

pub(super) fn failover(endpoints: &[Endpoint]) -> Result<FailoverLayer, SettingError> {
    FailoverLayer::new(endpoints.iter().map(|Endpoint { url, credentials }| {
        let credentials = credentials.iter();
        credentials
            .fold(url.clone(), |url, (name, value)| url.credential(name.clone(), value.clone()))
    }))
}

fn url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<failover::Endpoint, D::Error> {
    failover::Endpoint::new(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// serde's own messages would repeat a value of the wrong type, which here is a secret.
fn credentials<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let header = |(name, value): (&String, &Value)| {
        let mut value: http::HeaderValue = value.as_str()?.trim().parse().ok()?;
        value.set_sensitive(true);
        Some((name.parse::<http::HeaderName>().ok()?, value))
    };
    (Value::deserialize(deserializer)?.as_object())
        .and_then(|table| table.iter().map(header).collect())
        .ok_or_else(|| {
            D::Error::custom(r#"expected headers, as in { authorization = "Bearer 123" }"#)
        })
}
