//! The sections `timeouts`, `breaker` and `throttle`.

use super::values::{Status, Time, Timeout, named, rate, set};
use crate::breaker::BreakerLayer;
use crate::standard::StandardLayer;
use crate::throttle::ThrottleLayer;
use crate::util::SettingError;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Timeouts {
    attempt: Option<Timeout>,
    idle: Option<Timeout>,
}

impl Timeouts {
    pub(super) fn apply<M>(&self, layer: StandardLayer<M>) -> StandardLayer<M> {
        let layer = set(layer, self.attempt.map(|it| it.0), StandardLayer::attempt_timeout);
        set(layer, self.idle.map(|it| it.0), StandardLayer::idle_timeout)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Breaker {
    failure_threshold: Option<u32>,
    open_intervals: Option<Intervals>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { first = "1s", max = "15s" }"#)]
struct Intervals {
    first: Time,
    max: Time,
}

impl Breaker {
    pub(super) fn apply(&self, mut layer: BreakerLayer) -> Result<BreakerLayer, SettingError> {
        if let Some(failures) = self.failure_threshold {
            layer =
                layer.failure_threshold(failures).map_err(named("breaker.failure_threshold"))?;
        }
        if let Some(Intervals { first, max }) = self.open_intervals {
            layer =
                layer.open_intervals(first.0, max.0).map_err(named("breaker.open_intervals"))?;
        }
        Ok(layer)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Throttle {
    rate: Option<u32>,
    per: Option<Time>,
    burst: Option<u32>,
    max_concurrency: Option<usize>,
    cautious_start: Option<bool>,
    hold_whole_origin: Option<bool>,
    statuses: Option<Vec<Status>>,
    max_retry_after: Option<Time>,
    max_queue: Option<usize>,
    max_origins: Option<usize>,
}

impl Throttle {
    pub(super) fn apply(&self, mut layer: ThrottleLayer) -> Result<ThrottleLayer, SettingError> {
        if let Some((requests, period)) = rate(self.rate, self.per, "throttle.per")? {
            layer = layer.rate(requests, period).map_err(named("throttle.rate"))?;
        }
        if let Some(requests) = self.burst {
            layer = layer.burst(requests).map_err(named("throttle.burst"))?;
        }
        if let Some(limit) = self.max_concurrency {
            layer = layer.max_concurrency(limit).map_err(named("throttle.max_concurrency"))?;
        }
        if let Some(limit) = self.max_origins {
            layer = layer.max_origins(limit).map_err(named("throttle.max_origins"))?;
        }
        let layer = set(layer, self.cautious_start, ThrottleLayer::cautious_start);
        let layer = set(layer, self.max_retry_after.map(|it| it.0), ThrottleLayer::max_retry_after);
        let layer = set(layer, self.hold_whole_origin, ThrottleLayer::hold_whole_origin);
        let layer = set(layer, self.max_queue, ThrottleLayer::max_queue);
        Ok(set(layer, self.statuses.as_ref(), |layer, listed| {
            layer.statuses(|status| listed.contains(&Status(status)))
        }))
    }
}
