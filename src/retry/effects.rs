//! What an attempt may have done on the server, and how that shows in a later one.

use http::{Method, StatusCode};

pub(super) use crate::attempt::is_effect_unknown;

/// Whether a write gets this status when it has been carried out before.
pub(super) fn answers_a_repeat(method: &Method, status: StatusCode) -> bool {
    match status {
        StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED => !method.is_safe(),
        StatusCode::NOT_FOUND | StatusCode::GONE => method == Method::DELETE,
        _ => false,
    }
}
