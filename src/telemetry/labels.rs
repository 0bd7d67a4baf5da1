//! Labels from a fixed set.

use crate::attempt::ErrorKind;
use http::StatusCode;

/// A server chooses the status, so only a fixed few get a label of their own.
pub(super) fn failure_reason(status: Option<StatusCode>, error: Option<ErrorKind>) -> &'static str {
    const NAMED: [&str; 7] = ["403", "408", "429", "500", "502", "503", "504"];
    let named = status.and_then(|status| NAMED.into_iter().find(|name| *name == status.as_str()));
    named.or(error.map(ErrorKind::label)).unwrap_or("other_status")
}
