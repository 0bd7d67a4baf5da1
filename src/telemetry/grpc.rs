//! The attempts of a gRPC call. Its status says what the HTTP status, always 200, cannot.

use super::meters::{GIVE_UPS, GRPC_ATTEMPTS, HEDGES, RETRIES};
use super::{Name, meters};
use crate::attempt::{Attempt, Ending, Stop};
use http::Uri;
use std::time::Duration;
use tracing::{Level, Span, field::Empty};

/// tonic leaves the origin out of the URI unless it is told one, so the method names the call too.
macro_rules! call_event {
    ($level:expr, $uri:expr, $($rest:tt)+) => {
        tracing::event!(
            target: "tower_http_retry::grpc",
            $level,
            server.address = $uri.host(),
            server.port = $uri.port_u16(),
            rpc.method = $uri.path().trim_start_matches('/'),
            $($rest)+
        )
    };
}

macro_rules! attempt_event {
    ($level:expr, $uri:expr, $attempt:expr, $status:expr, $($rest:tt)+) => {
        call_event!(
            $level,
            $uri,
            http.request.resend_count = $attempt.number() - 1,
            grpc.status = $status,
            "error.type" = $attempt.error_label(),
            $($rest)+
        )
    };
}

/// Why an attempt is sent.
#[derive(Clone, Copy)]
pub(crate) enum AttemptKind {
    First,
    Retry,
    /// It repeats one that never reached the server's application.
    Transparent,
    /// After this delay, or else at another attempt's failure.
    Hedge(Option<Duration>),
}

/// These are counted apart from the retry layer's attempts, since a call may pass both layers.
pub(crate) fn attempt_begun(layer: Name, uri: &Uri, kind: AttemptKind, number: u32) -> Span {
    let label = match kind {
        AttemptKind::First => "first",
        AttemptKind::Retry => "retry",
        AttemptKind::Transparent => "transparent",
        AttemptKind::Hedge(delay) => {
            hedging(layer, uri, delay);
            "hedge"
        }
    };
    meters::count(layer, GRPC_ATTEMPTS, "kind", label);
    let method = uri.path().trim_start_matches('/');
    tracing::info_span!(
        target: "tower_http_retry::attempt",
        "attempt",
        otel.name = method,
        otel.kind = "client",
        otel.status_code = Empty,
        server.address = uri.host(),
        server.port = uri.port_u16(),
        rpc.method = method,
        http.request.resend_count = number - 1,
        grpc.status = Empty,
        "error.type" = Empty,
    )
}

/// `ending` is `Response` for an attempt that the server has answered with this status.
pub(crate) fn attempt_failed(span: &Span, status: &'static str, ending: Ending) {
    let error = match ending {
        Ending::Response(_) => status,
        Ending::Error(kind, _) => kind.label(),
    };
    span.record("grpc.status", status).record("error.type", error);
    span.record("otel.status_code", "ERROR");
}

fn hedging(layer: Name, uri: &Uri, delay: Option<Duration>) {
    let reason = if delay.is_some() { "fixed_delay" } else { "failure" };
    call_event!(
        Level::INFO,
        uri,
        hedge.reason = reason,
        hedge.delay_seconds = delay.map(|delay| delay.as_secs_f64()),
        "hedging"
    );
    meters::count(layer, HEDGES, "reason", reason);
}

pub(crate) fn retrying(layer: Name, uri: &Uri, attempt: &Attempt, status: &'static str) {
    let wait = attempt.wait().unwrap_or_default();
    let seconds = wait.as_secs_f64();
    attempt_event!(Level::INFO, uri, attempt, status, retry.wait_seconds = seconds, "retrying");
    meters::count(layer, RETRIES, "reason", attempt.error_label().unwrap_or(status));
    meters::wait(layer, "backoff", wait);
}

/// `status` is `None` if it has yet to come, in the trailers.
pub(crate) fn stopped(
    layer: Name,
    uri: &Uri,
    attempt: &Attempt,
    status: Option<&'static str>,
    stop: Stop,
) {
    if stop.gave_up() {
        attempt_event!(Level::WARN, uri, attempt, status, retry.stop = stop.label(), "giving up");
    } else {
        attempt_event!(Level::DEBUG, uri, attempt, status, retry.stop = stop.label(), "finished");
    }
    if stop != Stop::Succeeded {
        meters::count(layer, GIVE_UPS, "reason", stop.label());
    }
}
