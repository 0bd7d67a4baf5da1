//! The section `retry`.

use super::values::{MethodName, Retries, Status, Time, Timeout, named, set};
use crate::backoff::{Jitter, Schedule};
use crate::retry::RetryLayer;
use crate::util::SettingError;
use serde::Deserialize;
use std::time::Duration;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct Retry {
    max_retries: Option<Retries>,
    max_retry_after: Option<Time>,
    max_outage_wait: Option<Time>,
    clamp_retry_after: Option<bool>,
    deadline: Option<Timeout>,
    statuses: Option<Vec<Status>>,
    methods: Option<Vec<MethodName>>,
    retry_writes_on_429: Option<bool>,
    generate_idempotency_keys: Option<bool>,
    backoff: Option<Backoff>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct Backoff {
    base: Option<Time>,
    factor: Option<f64>,
    cap: Option<Time>,
    #[serde(with = "JitterName")]
    jitter: Jitter,
}

#[derive(Deserialize)]
#[serde(remote = "Jitter", rename_all = "lowercase")]
enum JitterName {
    None,
    Full,
    Equal,
    Decorrelated,
}

impl Retry {
    pub(super) fn schedule(&self) -> Result<Option<Schedule>, SettingError> {
        let Some(Backoff { base, factor, cap, jitter }) = &self.backoff else { return Ok(None) };
        let base = base.map_or(Duration::from_millis(500), |base| base.0);
        let cap = cap.map_or(Duration::from_secs(30).max(base), |cap| cap.0);
        let schedule = if base.is_zero() {
            Ok(Schedule::constant(base))
        } else {
            Schedule::exponential(base, factor.unwrap_or(2.0), cap)
        };
        schedule.map(|schedule| Some(schedule.jitter(*jitter))).map_err(|error| {
            let is_cap = error.setting() == "cap";
            named(if is_cap { "retry.backoff.cap" } else { "retry.backoff.factor" })(error)
        })
    }

    pub(super) fn apply<M>(
        &self,
        layer: RetryLayer<M>,
        schedule: Option<Schedule>,
    ) -> RetryLayer<M> {
        let layer = set(layer, schedule, RetryLayer::schedule);
        let layer = set(layer, self.max_retries.map(|it| it.0), RetryLayer::max_retries);
        let layer = set(layer, self.max_retry_after.map(|it| it.0), RetryLayer::max_retry_after);
        let layer = set(layer, self.max_outage_wait.map(|it| it.0), RetryLayer::max_outage_wait);
        let layer = set(layer, self.clamp_retry_after, RetryLayer::clamp_retry_after);
        let layer = set(layer, self.deadline.map(|it| it.0), RetryLayer::optional_deadline);
        let layer = set(layer, self.retry_writes_on_429, RetryLayer::retry_writes_on_429);
        let layer =
            set(layer, self.generate_idempotency_keys, RetryLayer::generate_idempotency_keys);
        let layer = set(layer, self.statuses.as_ref(), |layer, listed| {
            layer.statuses(|status| listed.contains(&Status(status)))
        });
        set(layer, self.methods.clone(), |layer, listed| {
            layer.methods(move |method| listed.iter().any(|name| name.0 == method))
        })
    }
}
