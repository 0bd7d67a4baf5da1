//! The sections `hedge`, `failover` and `endpoints`.

use super::values::{Time, named, rate, set};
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
    writes: Option<bool>,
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
        Ok(Some(set(layer, self.writes, HedgeLayer::writes)).filter(|_| self.is_enabled()))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`")]
pub(super) struct Endpoint {
    #[serde(deserialize_with = "url")]
    url: failover::Endpoint,
    #[serde(default, deserialize_with = "credentials")]
    credentials: HeaderMap,
    rate: Option<u32>,
    per: Option<Time>,
}

impl Endpoint {
    pub(super) fn url(&self) -> &Uri {
        &self.url.url
    }

    fn build(&self) -> Result<failover::Endpoint, SettingError> {
        let endpoint = self.credentials.iter().fold(self.url.clone(), |endpoint, (name, value)| {
            endpoint.credential(name.clone(), value.clone())
        });
        match rate(self.rate, self.per, "endpoints.per")? {
            Some((requests, period)) => {
                endpoint.rate(requests, period).map_err(named("endpoints.rate"))
            }
            None => Ok(endpoint),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Failover {
    shared_idempotency_keys: Option<bool>,
}

impl Failover {
    /// New endpoints start from the defaults, since the old ones' shared keys say nothing of them.
    pub(super) fn apply(
        &self,
        endpoints: Option<&[Endpoint]>,
        mut layer: Option<FailoverLayer>,
    ) -> Result<Option<FailoverLayer>, SettingError> {
        if let Some(endpoints) = endpoints {
            let endpoints: Result<Vec<_>, _> = endpoints.iter().map(Endpoint::build).collect();
            layer = Some(FailoverLayer::new(endpoints?)?);
        }
        Ok(layer.map(|it| {
            set(it, self.shared_idempotency_keys, FailoverLayer::shared_idempotency_keys)
        }))
    }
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
