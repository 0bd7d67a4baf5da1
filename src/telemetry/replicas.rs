//! Hedges and failovers.

use super::labels::failure_reason;
use super::meters;
use crate::attempt::ErrorKind;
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
    meters::count("tower_http_retry_hedges_total", "reason", reason);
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
            failover.to = to.authority().map(|authority| authority.as_str()),
        },
        "failing over"
    );
    meters::count("tower_http_retry_failovers_total", "reason", reason);
}
