//! Which responses have their body read ahead, for the classifier to see.

use crate::attempt::Buffered;
use crate::buffer::{Reading, Settings};
use crate::hint;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{Response, StatusCode};
use http_body::Body;
use std::time::{Duration, SystemTime};
use tower::BoxError;

/// A small body comes with its head, or one round trip later.
const READ_TIME: Duration = Duration::from_secs(1);
/// Until the reading ends, a wait that the head names holds no other request.
const READ_TIME_BESIDE_A_WAIT: Duration = Duration::from_millis(100);

/// Whether this is a 403 or a 429 whose body may be a small piece of JSON, and is yet unread.
#[inline]
pub(super) fn is_worth_reading(response: &Response<impl Body>) -> bool {
    matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS)
        && !response.body().is_end_stream()
        && response.body().size_hint().lower() <= hint::MAX_BODY_SIZE as u64
        && response.extensions().get::<Buffered>().is_none()
        && response.headers().get(CONTENT_ENCODING).is_none_or(|coding| coding == "identity")
        && response.headers().get(CONTENT_TYPE).is_none_or(|media_type| {
            media_type.as_bytes().windows(4).any(|word| word.eq_ignore_ascii_case(b"json"))
        })
}

pub(super) fn read<B: Body<Error: Into<BoxError>>>(response: Response<B>) -> Reading<B> {
    let names_wait = hint::retry_after(response.headers(), SystemTime::now()).is_some();
    let error_body_wait = if names_wait { READ_TIME_BESIDE_A_WAIT } else { READ_TIME };
    Reading::new(
        response,
        &Settings { limit: hint::MAX_BODY_SIZE, idle_timeout: None, error_body_wait },
    )
}
