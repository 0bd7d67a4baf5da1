//! Logs, under OpenTelemetry's names where it has them, and metrics. A URL's query and user info
//! never appear, and its path only as a gRPC method's name.

mod catalog;
#[cfg(feature = "grpc")]
pub(crate) mod grpc;
mod labels;
mod meters;
mod replicas;
mod tokens;

pub(crate) use replicas::{failing_over, hedging, holding_endpoint};
pub(crate) use tokens::token_fetched;

use crate::attempt::{Attempt, ErrorKind, Stop};
use catalog::{GIVE_UPS, RATE_CUTS, RESUMES, RETRIES, TRANSITIONS};
use http::{Method, Uri};
use std::time::Duration;
use tracing::Level;

/// A hold that grows by less is not logged again, or each rejection of a burst would be.
pub(crate) const NOTABLY_LONGER: Duration = Duration::from_secs(1);

macro_rules! attempt_event {
    ($level:expr, $method:expr, $uri:expr, $attempt:expr, $($rest:tt)+) => {
        tracing::event!(
            target: "tower_http_retry::retry",
            $level,
            http.request.method = $method.as_str(),
            server.address = $uri.host(),
            server.port = $uri.port_u16(),
            http.request.resend_count = $attempt.number() - 1,
            http.response.status_code = $attempt.status().map(|status| status.as_u16()),
            "error.type" = $attempt.error_label(),
            $($rest)+
        )
    };
}

#[inline]
pub(crate) fn attempt_begun() {
    meters::count_attempt();
}

pub(crate) fn retrying(method: &Method, uri: &Uri, attempt: &Attempt) {
    let wait = attempt.wait().unwrap_or_default();
    attempt_event!(
        Level::INFO,
        method,
        uri,
        attempt,
        retry.wait_seconds = wait.as_secs_f64(),
        "retrying"
    );
    let reason = labels::failure_reason(attempt.status(), attempt.error_kind());
    meters::count(RETRIES, "reason", reason);
    meters::wait("backoff", wait);
}

pub(crate) fn stopped(method: &Method, uri: &Uri, attempt: &Attempt, stop: Stop) {
    if stop.gave_up() {
        attempt_event!(Level::WARN, method, uri, attempt, retry.stop = stop.label(), "giving up");
    } else {
        attempt_event!(Level::DEBUG, method, uri, attempt, retry.stop = stop.label(), "finished");
    }
    if stop != Stop::Succeeded {
        meters::count(GIVE_UPS, "reason", stop.label());
    }
}

pub(crate) fn resuming(uri: &Uri, error: ErrorKind, offset: u64, wait: Duration) {
    tracing::info!(
        target: "tower_http_retry::resume",
        {
            server.address = uri.host(),
            server.port = uri.port_u16(),
            "error.type" = error.label(),
            resume.offset = offset,
            retry.wait_seconds = wait.as_secs_f64(),
        },
        "resuming"
    );
    meters::count(RESUMES, "reason", error.label());
}

pub(crate) fn holding(origin: &str, scope: &'static str, reason: &'static str, wait: Duration) {
    tracing::info!(
        target: "tower_http_retry::throttle",
        { throttle.origin = origin, throttle.scope = scope, throttle.reason = reason, retry.wait_seconds = wait.as_secs_f64() },
        "holding requests"
    );
    meters::count_hold();
}

pub(crate) fn rate_cut(origin: &str, scope: &'static str, reason: &'static str, rate: f64) {
    tracing::info!(
        target: "tower_http_retry::throttle",
        { throttle.origin = origin, throttle.scope = scope, throttle.reason = reason, throttle.rate = rate },
        "lowering the rate"
    );
    meters::count(RATE_CUTS, "reason", reason);
}

pub(crate) fn queued_for(wait: Duration) {
    meters::wait("throttle", wait);
}

/// A circuit has opened for an interval, or closed.
pub(crate) fn circuit_changed(host: Option<&str>, open_for: Option<Duration>) {
    match open_for {
        Some(wait) => tracing::warn!(
            target: "tower_http_retry::breaker",
            { server.address = host, retry.wait_seconds = wait.as_secs_f64() },
            "circuit open"
        ),
        None => {
            tracing::info!(target: "tower_http_retry::breaker", { server.address = host }, "circuit closed")
        }
    }
    meters::count(TRANSITIONS, "state", if open_for.is_some() { "open" } else { "closed" });
}

pub(crate) fn circuit_probed() {
    meters::count(TRANSITIONS, "state", "half_open");
}

/// Counts in the gauge of open circuits for as long as it exists, so that eviction is counted too.
#[derive(Debug)]
pub(crate) struct OpenCircuit(());

impl OpenCircuit {
    pub(crate) fn new() -> Self {
        meters::add_open_circuits(1.0);
        Self(())
    }
}

impl Drop for OpenCircuit {
    fn drop(&mut self) {
        meters::add_open_circuits(-1.0);
    }
}
