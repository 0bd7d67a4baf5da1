//! What makes a request safe to send twice.

use http::HeaderMap;

/// RFC 9110, section 9.2.2, and `QUERY`, which is defined as safe.
pub(crate) const IDEMPOTENT_METHODS: [&str; 7] =
    ["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY"];

pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// A blank key, as from an unset variable, gives the server nothing to match on.
pub(crate) fn is_idempotency_key(name: &[u8], value: &[u8]) -> bool {
    name == IDEMPOTENCY_KEY.as_bytes() && !matches!(value.trim_ascii(), b"" | b"\"\"")
}

pub(crate) fn has_idempotency_key(headers: &HeaderMap) -> bool {
    headers.iter().any(|(name, value)| is_idempotency_key(name.as_ref(), value.as_bytes()))
}
