//! Hedges and failovers.

use super::catalog::{FAILOVERS, HEDGES};
use super::labels::failure_reason;
use super::meters;
use crate::attempt::{ErrorKind, Load, Outcome};
use crate::util::origin::origin;
use http::{StatusCode, Uri};
use std::time::Duration;

pub(crate) fn hedging(uri: &Uri, delay: Duration, is_learned: bool) {
    let reason = if is_learned { "learned_delay" } else { "fixed_delay" };
    tracing::info!(
        target: "tower_http_retry::hedge",
        {
            server.address = uri.host(),
            server.port = uri.port_u16(),
            hedge.reason = reason,
            hedge.delay_seconds = delay.as_secs_f64(),
        },
        "hedging"
    );
    meters::count(HEDGES, "reason", reason);
}

/// The failover layer keeps a wait that no throttle does. The reasons are the throttle's.
pub(crate) fn holding_endpoint(endpoint: &Uri, cause: &Outcome, wait: Duration) {
    let reason = match cause.load {
        _ if cause.is_success => "quota_spent",
        Load::Rejected => "rate_limited",
        Load::Unavailable => "unavailable",
        Load::Accepted | Load::Unknown => "retry_after",
    };
    tracing::info!(
        target: "tower_http_retry::failover",
        {
            server.address = endpoint.host(),
            server.port = endpoint.port_u16(),
            failover.reason = reason,
            retry.wait_seconds = wait.as_secs_f64(),
        },
        "holding an endpoint"
    );
    meters::count_hold();
}

pub(crate) fn failing_over(
    from: &Uri,
    to: &Uri,
    status: Option<StatusCode>,
    error: Option<ErrorKind>,
) {
    let reason = failure_reason(status, error);
    tracing::info!(
        target: "tower_http_retry::failover",
        {
            server.address = from.host(),
            server.port = from.port_u16(),
            http.response.status_code = status.map(|status| status.as_u16()),
            failover.reason = reason,
            failover.to = origin(to),
        },
        "failing over"
    );
    meters::count(FAILOVERS, "reason", reason);
}
