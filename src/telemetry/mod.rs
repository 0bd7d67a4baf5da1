//! Logs, under OpenTelemetry's names where it has them, and metrics. A URL's query and user info
//! never appear, and its path only as a gRPC method's name.

#[cfg(feature = "grpc")]
pub(crate) mod grpc;
mod meters;

pub(crate) use meters::{Name, count_attempt};

use crate::attempt::{Attempt, Ending, ErrorKind, Stop};
use crate::util::origin::origin;
use http::{Method, StatusCode, Uri};
use meters::{
    FAILOVERS, GIVE_UPS, HEDGES, RATE_CUTS, RESUMES, RETRIES, TOKEN_FETCHES, TRANSITIONS,
};
use std::time::Duration;
use tracing::{Level, Span, field::Empty};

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
pub(crate) fn attempt_begun(layer: Name, method: &Method, uri: &Uri, number: u32) -> Span {
    count_attempt(layer);
    tracing::info_span!(
        target: "tower_http_retry::attempt",
        "attempt",
        otel.name = method.as_str(),
        otel.kind = "client",
        otel.status_code = Empty,
        http.request.method = method.as_str(),
        server.address = uri.host(),
        server.port = uri.port_u16(),
        http.request.resend_count = number - 1,
        http.response.status_code = Empty,
        "error.type" = Empty,
    )
}

/// Closes the attempt's span.
#[inline]
pub(crate) fn attempt_ended(span: &mut Span, ending: Ending) {
    if !span.is_disabled() {
        record_ending(&std::mem::replace(span, Span::none()), ending);
    }
}

fn record_ending(span: &Span, ending: Ending) {
    let error = match &ending {
        Ending::Response(status) => {
            span.record("http.response.status_code", status.as_u16());
            crate::attempt::is_failure(*status).then(|| status.as_str())
        }
        Ending::Error(kind, _) => Some(kind.label()),
    };
    if let Some(error) = error {
        span.record("error.type", error).record("otel.status_code", "ERROR");
    }
}

pub(crate) fn retrying(layer: Name, method: &Method, uri: &Uri, attempt: &Attempt) {
    let wait = attempt.wait().unwrap_or_default();
    attempt_event!(
        Level::INFO,
        method,
        uri,
        attempt,
        retry.wait_seconds = wait.as_secs_f64(),
        "retrying"
    );
    let reason = failure_reason(attempt.status(), attempt.error_kind());
    meters::count(layer, RETRIES, "reason", reason);
    meters::wait(layer, "backoff", wait);
}

pub(crate) fn stopped(layer: Name, method: &Method, uri: &Uri, attempt: &Attempt, stop: Stop) {
    if stop.gave_up() {
        attempt_event!(Level::WARN, method, uri, attempt, retry.stop = stop.label(), "giving up");
    } else {
        attempt_event!(Level::DEBUG, method, uri, attempt, retry.stop = stop.label(), "finished");
    }
    if stop != Stop::Succeeded {
        meters::count(layer, GIVE_UPS, "reason", stop.label());
    }
}

pub(crate) fn resuming(layer: Name, uri: &Uri, error: ErrorKind, offset: u64, wait: Duration) {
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
    meters::count(layer, RESUMES, "reason", error.label());
}

/// What logs call an origin, and the layer that keeps its record.
pub(crate) struct OriginName {
    pub(crate) origin: String,
    pub(crate) layer: Name,
}

pub(crate) fn holding(
    name: &OriginName,
    scope: &'static str,
    reason: &'static str,
    wait: Duration,
) {
    let (origin, layer) = (&*name.origin, name.layer);
    tracing::info!(
        target: "tower_http_retry::throttle",
        { throttle.origin = origin, throttle.scope = scope, throttle.reason = reason, retry.wait_seconds = wait.as_secs_f64() },
        "holding requests"
    );
    meters::count_hold(layer);
}

pub(crate) fn rate_cut(name: &OriginName, scope: &'static str, reason: &'static str, rate: f64) {
    let (origin, layer) = (&*name.origin, name.layer);
    tracing::info!(
        target: "tower_http_retry::throttle",
        { throttle.origin = origin, throttle.scope = scope, throttle.reason = reason, throttle.rate = rate },
        "lowering the rate"
    );
    meters::count(layer, RATE_CUTS, "reason", reason);
}

pub(crate) fn queued_for(layer: Name, wait: Duration) {
    meters::wait(layer, "throttle", wait);
}

/// A circuit has opened for an interval, or closed.
pub(crate) fn circuit_changed(layer: Name, origin: Option<&Uri>, open_for: Option<Duration>) {
    let (host, port) = (origin.and_then(Uri::host), origin.and_then(Uri::port_u16));
    match open_for {
        Some(wait) => tracing::warn!(
            target: "tower_http_retry::breaker",
            { server.address = host, server.port = port, retry.wait_seconds = wait.as_secs_f64() },
            "circuit open"
        ),
        None => {
            tracing::info!(target: "tower_http_retry::breaker", { server.address = host, server.port = port }, "circuit closed")
        }
    }
    meters::count(layer, TRANSITIONS, "state", if open_for.is_some() { "open" } else { "closed" });
}

pub(crate) fn circuit_probed(layer: Name) {
    meters::count(layer, TRANSITIONS, "state", "half_open");
}

/// Counts in the gauge of open circuits for as long as it exists, so that eviction is counted too.
#[derive(Debug)]
pub(crate) struct OpenCircuit(Name);

impl OpenCircuit {
    pub(crate) fn new() -> Self {
        let layer = Name::in_scope();
        meters::add_open_circuits(layer, 1.0);
        Self(layer)
    }
}

impl Drop for OpenCircuit {
    fn drop(&mut self) {
        meters::add_open_circuits(self.0, -1.0);
    }
}

pub(crate) fn hedging(layer: Name, uri: &Uri, delay: Duration, is_learned: bool) {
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
    meters::count(layer, HEDGES, "reason", reason);
}

/// The failover layer keeps a wait that no throttle does. The reasons are the throttle's.
pub(crate) fn holding_endpoint(layer: Name, endpoint: &Uri, reason: &'static str, wait: Duration) {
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
    meters::count_hold(layer);
}

pub(crate) fn failing_over(
    layer: Name,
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
    meters::count(layer, FAILOVERS, "reason", reason);
}

/// `uri` is that of the request that needed the token. Neither the token nor the fetch's error
/// appears: either may be secret.
pub(crate) fn token_fetched(
    layer: Name,
    uri: &Uri,
    reason: &'static str,
    took: Duration,
    is_ok: bool,
) {
    macro_rules! fetch_event {
        ($level:expr, $message:literal) => {
            tracing::event!(
                target: "tower_http_retry::prepare",
                $level,
                server.address = uri.host(),
                server.port = uri.port_u16(),
                token.reason = reason,
                token.fetch_seconds = took.as_secs_f64(),
                $message
            )
        };
    }
    if is_ok {
        fetch_event!(tracing::Level::INFO, "fetched a token");
    } else {
        fetch_event!(tracing::Level::WARN, "could not fetch a token");
    }
    meters::count(layer, TOKEN_FETCHES, "result", if is_ok { "ok" } else { "failed" });
}

/// A server chooses the status, so only a fixed few get a label of their own.
fn failure_reason(status: Option<StatusCode>, error: Option<ErrorKind>) -> &'static str {
    const NAMED: [&str; 7] = ["403", "408", "429", "500", "502", "503", "504"];
    let named = status.and_then(|status| NAMED.into_iter().find(|name| *name == status.as_str()));
    named.or(error.map(ErrorKind::label)).unwrap_or("other_status")
}
