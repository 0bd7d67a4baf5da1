//! The gRPC status of a response or an error.

use crate::attempt::ErrorKind;
use crate::error::{Error, chain};
use http::{HeaderMap, StatusCode};
use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Code, Status, TimeoutExpired};
use tower::BoxError;

/// In the order of their numbers.
pub(super) const CODE_NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

pub(super) fn name(code: Code) -> &'static str {
    CODE_NAMES[code as usize]
}

/// What `grpc-retry-pushback-ms` says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pushback {
    After(Duration),
    Stop,
}

pub(super) fn pushback(headers: &HeaderMap) -> Option<Pushback> {
    let values = headers.get_all("grpc-retry-pushback-ms").into_iter();
    let millis =
        values.map(|value| value.to_str().ok()?.trim().parse::<i32>().ok()?.try_into().ok());
    // Of repeated values, a refusal counts, and else the longest.
    Some(match millis.reduce(|one: Option<u64>, other| Some(one?.max(other?)))? {
        Some(millis) => Pushback::After(Duration::from_millis(millis)),
        None => Pushback::Stop,
    })
}

/// The status in trailers, or in the head of a response that has nothing else.
pub(super) fn code_in(headers: &HeaderMap) -> Option<Code> {
    headers.get("grpc-status").map(|value| Code::from_bytes(value.as_bytes()))
}

/// `None` for response headers, which commit the call. A proxy's answer has only an HTTP status.
pub(super) fn code_of_head(status: StatusCode, headers: &HeaderMap) -> Option<Code> {
    code_in(headers).or(match status.as_u16() {
        200 => None,
        400 => Some(Code::Internal),
        401 => Some(Code::Unauthenticated),
        403 => Some(Code::PermissionDenied),
        404 => Some(Code::Unimplemented),
        429 | 502..=504 => Some(Code::Unavailable),
        _ => Some(Code::Unknown),
    })
}

pub(super) fn code_of_error(error: &Error) -> Code {
    if let Some(code) = chain(error).find_map(code_of_link) {
        return code;
    }
    match error.kind() {
        ErrorKind::Deadline | ErrorKind::Timeout | ErrorKind::Stalled => Code::DeadlineExceeded,
        ErrorKind::InvalidRequest | ErrorKind::InvalidResponse => Code::Internal,
        ErrorKind::Other => Code::Unknown,
        _ => Code::Unavailable,
    }
}

fn code_of_link(link: &(dyn StdError + 'static)) -> Option<Code> {
    // A timeout of the socket or of a keep-alive ping is a lost connection.
    if link.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::TimedOut) {
        return Some(Code::Unavailable);
    }
    #[cfg(feature = "hyper")]
    if link.downcast_ref().is_some_and(hyper::Error::is_timeout) {
        return Some(Code::Unavailable);
    }
    #[cfg(feature = "h2")]
    if let Some(reset) = link.downcast_ref::<h2::Error>().filter(|error| error.is_reset()) {
        return Some(match reset.reason()? {
            h2::Reason::REFUSED_STREAM => Code::Unavailable,
            h2::Reason::CANCEL => Code::Cancelled,
            h2::Reason::ENHANCE_YOUR_CALM => Code::ResourceExhausted,
            h2::Reason::INADEQUATE_SECURITY => Code::PermissionDenied,
            _ => Code::Internal,
        });
    }
    if link.is::<TimeoutExpired>() {
        return Some(Code::DeadlineExceeded);
    }
    // tonic wraps what it does not know in `Unknown`, and the cause may tell more.
    link.downcast_ref().map(Status::code).filter(|code| *code != Code::Unknown)
}

/// The status for an error of any layer, with an [`Error`](crate::Error) as its source.
///
/// [`GrpcLayer`](super::GrpcLayer) does this itself. Use it in `map_err` around layers that stand
/// further out, whose errors tonic would call `UNKNOWN`.
pub fn to_status(error: impl Into<BoxError>) -> Status {
    let error = Error::wrap(error);
    let code = code_of_error(&error);
    let given = chain(&error).find_map(|link| link.downcast_ref::<Status>());
    let mut status = match given.filter(|given| given.code() == code) {
        Some(given) => given.clone(),
        None => Status::new(code, error.to_string()),
    };
    status.set_source(Arc::new(error));
    status
}
