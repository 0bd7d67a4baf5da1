//! Fetches of a token. Neither the token nor the fetch's error appears: either may be secret.

use super::catalog::TOKEN_FETCHES;
use super::meters;
use http::Uri;
use std::time::Duration;

/// `uri` is that of the request that needed the token.
pub(crate) fn token_fetched(uri: &Uri, reason: &'static str, took: Duration, is_ok: bool) {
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
    meters::count(TOKEN_FETCHES, "result", if is_ok { "ok" } else { "failed" });
}
