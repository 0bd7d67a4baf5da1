//! Which requests a layer inside the retry layer may send twice.

use super::has_idempotency_key;
use super::{AttemptResult, IDEMPOTENT_METHODS, Outcome, Redirected, RetryOverride};
use http::request::Parts;
use http::{Method, StatusCode};
use std::fmt;
use std::sync::Arc;

/// A retry layer's rules, or by default the ones that it starts with.
#[derive(Clone)]
pub(crate) struct Idempotence {
    pub(crate) methods: Arc<dyn Fn(&Method) -> bool + Send + Sync>,
    pub(crate) writes_on_429: bool,
}

impl Idempotence {
    /// Whether the request may be sent again, whatever became of it.
    pub(crate) fn allows_copy(&self, request: &Parts) -> bool {
        let own = request.extensions.get::<RetryOverride>();
        !is_off(request)
            && own.and_then(|own| own.idempotent).unwrap_or_else(|| {
                (self.methods)(&request.method) || has_idempotency_key(&request.headers)
            })
    }

    /// Whether the request may be sent again after this failure.
    pub(crate) fn allows_repeat(
        &self,
        request: &Parts,
        result: AttemptResult<'_>,
        outcome: &Outcome,
    ) -> bool {
        let is_rejected = result.response().is_some_and(|response| {
            response.status() == StatusCode::TOO_MANY_REQUESTS
                && response.extensions().get::<Redirected>().is_none()
        });
        let is_unprocessed = outcome.verdict.unprocessed || self.writes_on_429 && is_rejected;
        self.allows_copy(request) || is_unprocessed && !is_off(request)
    }
}

fn is_off(request: &Parts) -> bool {
    request.extensions.get::<RetryOverride>().is_some_and(|own| own.off)
}

/// Whether a failed attempt may have been carried out. A 4xx says that it was not.
pub(crate) fn is_effect_unknown(result: AttemptResult<'_>, outcome: &Outcome) -> bool {
    let is_refused = result.response().is_some_and(|it| it.status().is_client_error());
    !is_refused && !outcome.verdict.unprocessed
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
