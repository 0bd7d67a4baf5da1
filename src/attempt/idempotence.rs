//! Which requests may be sent twice, and the keys that make a write one of them.

use super::{AttemptResult, Outcome, Redirected, RetryOverride};
use crate::util::unique_bits;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use std::fmt;
use std::sync::Arc;

/// RFC 9110, section 9.2.2, and `QUERY`, which is defined as safe.
const IDEMPOTENT_METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY"];

pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// Why a request may be sent again although it may have been carried out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeatable {
    No,
    /// Only where the key is known, which another endpoint's store need not be.
    ByKey,
    Anywhere,
}

/// A retry layer's rules, or by default the ones that it starts with.
#[derive(Clone)]
pub(crate) struct Idempotence {
    pub(crate) methods: Arc<dyn Fn(&Method) -> bool + Send + Sync>,
    pub(crate) writes_on_429: bool,
}

impl Idempotence {
    pub(crate) fn of(&self, request: &Parts) -> Repeatable {
        let own = request.extensions.get::<RetryOverride>().and_then(|own| own.idempotent);
        if own.unwrap_or_else(|| (self.methods)(&request.method)) {
            Repeatable::Anywhere
        } else if own.is_none() && has_idempotency_key(&request.headers) {
            Repeatable::ByKey
        } else {
            Repeatable::No
        }
    }

    /// Whether the server is known not to have acted on a request that failed so.
    pub(crate) fn is_unprocessed(&self, result: AttemptResult<'_>, outcome: &Outcome) -> bool {
        let is_rejected = result.response().is_some_and(|response| {
            response.status() == StatusCode::TOO_MANY_REQUESTS
                && response.extensions().get::<Redirected>().is_none()
        });
        outcome.verdict.unprocessed || self.writes_on_429 && is_rejected
    }
}

impl Default for Idempotence {
    fn default() -> Self {
        let methods = Arc::new(|method: &Method| IDEMPOTENT_METHODS.contains(&method.as_str()));
        Self { methods, writes_on_429: false }
    }
}

impl fmt::Debug for Idempotence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Idempotence").finish_non_exhaustive()
    }
}

/// Whether a failed attempt, or another copy of it, may have been carried out. A 4xx says that it
/// was not.
pub(crate) fn is_effect_unknown(result: AttemptResult<'_>, outcome: &Outcome) -> bool {
    let is_refused = result.response().is_some_and(|it| it.status().is_client_error());
    outcome.copy_may_have_run || !is_refused && !outcome.verdict.unprocessed
}

/// Whether a write gets this status when it has been carried out before.
pub(crate) fn answers_a_repeat(method: &Method, status: StatusCode) -> bool {
    match status {
        StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED => !method.is_safe(),
        StatusCode::NOT_FOUND | StatusCode::GONE => method == Method::DELETE,
        _ => false,
    }
}

pub(crate) fn is_read(method: &Method) -> bool {
    method.is_safe() || method == "QUERY"
}

/// Whether the request has content, as far as its head shows.
pub(crate) fn has_content(request: &Parts) -> bool {
    let Parts { method, headers, .. } = request;
    match headers.get(CONTENT_LENGTH) {
        Some(length) => length != "0",
        None => !method.is_safe() && method != Method::DELETE || headers.contains_key(CONTENT_TYPE),
    }
}

/// A blank key, as from an unset variable, gives the server nothing to match on.
pub(crate) fn has_idempotency_key(headers: &HeaderMap) -> bool {
    let mut keys = headers.get_all(IDEMPOTENCY_KEY).iter();
    keys.any(|key| !matches!(key.as_bytes().trim_ascii(), b"" | b"\"\""))
}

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
