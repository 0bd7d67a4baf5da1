//! What an attempt may have done on the server, and how that shows in a later one.

use crate::attempt::{AttemptResult, Outcome};
use http::{Method, StatusCode};

/// Whether a failed attempt may have been carried out. A 4xx says that it was not.
pub(super) fn is_effect_unknown(result: AttemptResult<'_>, outcome: &Outcome) -> bool {
    let is_refused = result.response().is_some_and(|it| it.status().is_client_error());
    !is_refused && !outcome.verdict.unprocessed
}

/// Whether a write gets this status when it has been carried out before.
pub(super) fn answers_a_repeat(method: &Method, status: StatusCode) -> bool {
    match status {
        StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED => !method.is_safe(),
        StatusCode::NOT_FOUND | StatusCode::GONE => method == Method::DELETE,
        _ => false,
    }
}
