//! What makes a request safe to send twice.

use crate::util::unique_bits;
use http::{HeaderMap, HeaderValue};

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

/// A version 4 UUID. It never comes from the seeded generator, or two runs would share keys.
pub(crate) fn new_idempotency_key() -> HeaderValue {
    let bits = unique_bits() & !(0xf << 76 | 0x3 << 62) | (0x4 << 76 | 0x2 << 62);
    let hex = format!("{bits:032x}");
    let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
    HeaderValue::try_from(uuid).expect("hex digits and hyphens are valid in a header")
}
