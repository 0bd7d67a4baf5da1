//! gRPC in headers: statuses, waits and timeouts, and what they mean to the other layers.

use crate::attempt::{AttemptResult, ErrorKind, Health, Load, Outcome, Verdict};
use crate::classify::Classify;
use crate::error::{Error, chain};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Code, Status, TimeoutExpired, metadata::MetadataMap};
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

/// A value that is negative, unreadable or one of several is a refusal.
pub(super) fn pushback(headers: &HeaderMap) -> Option<Pushback> {
    let mut values = headers.get_all("grpc-retry-pushback-ms").into_iter();
    let text = values.next()?.to_str().ok().filter(|_| values.next().is_none());
    let millis = text.and_then(|text| text.trim().parse::<i32>().ok()?.try_into().ok());
    Some(millis.map_or(Pushback::Stop, |millis| Pushback::After(Duration::from_millis(millis))))
}

/// The longest delay of a `google.rpc.RetryInfo` among the details of a `google.rpc.Status`.
pub(super) fn retry_info(headers: &HeaderMap) -> Option<Duration> {
    const DETAILS: HeaderName = HeaderName::from_static("grpc-status-details-bin");
    let alone = HeaderMap::from_iter([(DETAILS, headers.get(DETAILS)?.clone())]);
    let status = MetadataMap::from_headers(alone).get_bin(DETAILS.as_str())?.to_bytes().ok()?;
    let delays = fields(&status, 3).filter_map(|detail| {
        fields(detail, 1).last().filter(|kind| kind.ends_with(b"/google.rpc.RetryInfo"))?;
        let delay = fields(fields(detail, 2).last()?, 1).last()?;
        let [seconds, nanos] = [1, 2].map(|number| {
            let value = fields(delay, number).last().and_then(|mut value| varint(&mut value));
            // The highest bit makes it negative.
            value.filter(|value| value >> 63 == 0).unwrap_or(0)
        });
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanos))
    });
    delays.max()
}

/// The values of one field in a protobuf message, up to the first that is malformed. A library for
/// this would bring a proc-macro.
fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    let all = std::iter::from_fn(move || {
        let key = varint(&mut message)?;
        let length = match key & 7 {
            0 => message.iter().position(|byte| *byte < 0x80)? + 1,
            1 => 8,
            2 => varint(&mut message)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        Some((key >> 3, message.split_off(..length)?))
    });
    all.filter_map(move |(found, value)| (found == number).then_some(value))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
    let digits = bytes.split_off(..length)?;
    Some(digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}

/// gRPC also gives `RESOURCE_EXHAUSTED` to a message that is too large, and only the words tell.
fn is_about_size(headers: &HeaderMap) -> bool {
    let message = headers.get("grpc-message").map(|text| text.as_bytes().to_ascii_lowercase());
    let message = String::from_utf8_lossy(message.as_deref().unwrap_or_default());
    let has_any = |words: &[&str]| words.iter().any(|word| message.contains(word));
    has_any(&["large", "big", "size", "length"])
        && !has_any(&["quota", "queue", "pool", "rate"])
        && pushback(headers).is_none()
        && retry_info(headers).is_none()
}

/// The status in trailers, or in the head of a response that has nothing else.
pub(super) fn code_in(headers: &HeaderMap) -> Option<Code> {
    headers.get("grpc-status").map(|value| Code::from_bytes(value.as_bytes().trim_ascii()))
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

/// Reads a trailers-only status for the breaker, the throttle and the retry layer, to which it
/// would look like any other 200. [The manual](crate::_documentation::grpc#with-the-other-layers)
/// has the table.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct GrpcClassifier;

impl GrpcClassifier {
    /// The classifier. It has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl Classify for GrpcClassifier {
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome {
        // One connection carries every call, so its end fails many at once. If the server is down,
        // the next connection shows it.
        let kind = result.error().map(|error| Error::like(error).kind());
        if matches!(kind, Some(ErrorKind::Closed | ErrorKind::StreamRefused)) {
            return default.with_health(Health::Unknown);
        }
        let Some(headers) = result.response().map(|it| it.headers()) else { return default };
        let (health, load) = match code_in(headers) {
            None | Some(Code::Ok) => return default,
            Some(Code::Unavailable) => (Health::Failing, Load::Unavailable),
            Some(Code::ResourceExhausted) if !is_about_size(headers) => {
                (Health::Up, Load::Rejected)
            }
            Some(Code::Unknown | Code::Internal | Code::DeadlineExceeded | Code::Cancelled) => {
                (Health::Unknown, Load::Unknown)
            }
            Some(_) => (Health::Up, Load::Accepted),
        };
        let outcome = default.with_success(false).with_health(health).with_load(load);
        if !matches!(load, Load::Unavailable | Load::Rejected) {
            return outcome;
        }
        let outcome = outcome.with_retry_after(default.retry_after().max(retry_info(headers)));
        match pushback(headers) {
            None => outcome.with_verdict(Verdict::retry()),
            Some(Pushback::After(wait)) => outcome
                .with_verdict(Verdict::retry().exactly(wait))
                .with_retry_after(outcome.retry_after().max(Some(wait))),
            // What no retry cures, no slower pace cures either.
            Some(Pushback::Stop) => outcome.with_verdict(Verdict::stop()).with_load(Load::Unknown),
        }
    }
}

const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const MAX_VALUE: u128 = 99_999_999;
/// With their lengths in nanoseconds, finest first.
const UNITS: [(char, u64); 6] = [
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('S', 1_000_000_000),
    ('M', 60_000_000_000),
    ('H', 3_600_000_000_000),
];

pub(super) fn read_timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(TIMEOUT)?.to_str().ok()?.trim();
    UNITS.into_iter().find_map(|(unit, nanos)| {
        Duration::from_nanos(nanos).checked_mul(text.strip_suffix(unit)?.parse().ok()?)
    })
}

/// Rounds up, so that no other timer ends the call before ours does.
pub(super) fn write_timeout(headers: &mut HeaderMap, left: Duration) {
    let mut values =
        UNITS.into_iter().map(|(unit, nanos)| (left.as_nanos().div_ceil(nanos.into()), unit));
    let (value, unit) = values.find(|(value, _)| *value <= MAX_VALUE).unwrap_or((MAX_VALUE, 'H'));
    let value = HeaderValue::try_from(format!("{value}{unit}")).expect("digits and a letter");
    headers.insert(TIMEOUT, value);
}
