//! The key that a retry layer has made for a write.

use crate::util::unique_bits;
use http::{HeaderValue, Response};
use std::fmt;
use std::sync::Arc;

/// An `Idempotency-Key` that was
/// [generated](crate::RetryLayer::generate_idempotency_keys) for a request. Keep it to look the
/// operation up, or to send it again later.
///
/// Read it with [`IdempotencyKey::of`] or [`Error::idempotency_key`](crate::Error::idempotency_key).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdempotencyKey(Arc<str>);

impl IdempotencyKey {
    /// The key in a response's extensions. A request that brought its own key leaves none.
    pub fn of<B>(response: &Response<B>) -> Option<&Self> {
        response.extensions().get()
    }

    /// The header's value, which is a UUID.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A version 4 UUID. It never comes from the seeded generator, or two runs would share keys.
    pub(crate) fn generate() -> Self {
        let bits = unique_bits() & !(0xf << 76 | 0x3 << 62) | (0x4 << 76 | 0x2 << 62);
        let hex = format!("{bits:032x}");
        Self([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
    }

    pub(crate) fn to_header(&self) -> HeaderValue {
        self.0.parse().expect("hex digits and hyphens are valid in a header")
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
