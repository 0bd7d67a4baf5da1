//! Which bytes of which version of a file a response holds.

use crate::hint;
use crate::util::headers::{ContentRange, codings, sole};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG};
use http::header::{LAST_MODIFIED, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use std::time::{Duration, SystemTime};

/// Why a download cannot be continued.
pub(super) type Obstacle = &'static str;

/// RFC 9110, 8.8.2.2, trusts a date only if the gap to `Date` makes clock skew irrelevant.
const MIN_AGE: Duration = Duration::from_secs(60);

/// One version of a file, by which a later process can go on with a download. Within a process,
/// [`ResumeLayer`](super::ResumeLayer) does this itself.
///
/// ```
/// use http::Response;
/// use tower_http_retry::resume::Version;
///
/// let first = Response::builder().header("etag", "\"a\"").header("content-length", 10).body(())?;
/// let version = Version::of(&first).expect("the tag is strong");
///
/// // The answer to `Range: bytes=4-`, with `version.validator()` in `If-Range`.
/// let reply = Response::builder().status(206).header("content-range", "bytes 4-9/10");
/// assert!(version.is_rest(&reply.header("etag", "\"a\"").body(())?, 4));
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Version {
    validator: HeaderValue,
    pub(super) size: Option<u64>,
    encoding: String,
}

impl Version {
    /// `None` unless the response holds a file, or one range of it, with a strong validator.
    pub fn of<B>(response: &Response<B>) -> Option<Self> {
        let span = Span::of(response.status(), response.headers())?;
        Self::of_head(response.headers(), span.total)
    }

    /// A version whose parts were stored.
    pub fn new(validator: HeaderValue, size: Option<u64>, encoding: &str) -> Self {
        let header = encoding.parse().map(|value| (CONTENT_ENCODING, value));
        Self { validator, size, encoding: codings(&header.into_iter().collect()) }
    }

    /// Its strong `ETag`, or else its `Last-Modified`: the value for `If-Range`.
    pub fn validator(&self) -> &HeaderValue {
        &self.validator
    }

    /// The size of the whole file, if the server named it.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Its `Content-Encoding`, which is empty if it has none.
    pub fn encoding(&self) -> &str {
        &self.encoding
    }

    /// Whether the reply is a 206 with all of this very version from `offset` on.
    pub fn is_rest<B>(&self, reply: &Response<B>, offset: u64) -> bool {
        reply.status() == StatusCode::PARTIAL_CONTENT
            && (self.check(reply.status(), reply.headers()))
                .is_ok_and(|span| span.start == offset && span.end == span.total)
    }

    pub(super) fn of_head(headers: &HeaderMap, size: Option<u64>) -> Option<Self> {
        // Even a weak tag forbids the use of a date (RFC 9110, 13.1.5).
        let name = if headers.contains_key(ETAG) { ETAG } else { LAST_MODIFIED };
        let validator = sole(headers, &name)?;
        let is_strong = if name == ETAG {
            // Azure Blob Storage leaves out the quotes.
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
            !validator.is_empty() && validator.iter().all(is_plain)
                || matches!(validator, [b'"', .., b'"'])
        } else {
            date(sole(headers, &DATE)?)?.saturating_sub(date(validator)?) >= MIN_AGE
        };
        // A copy, because the original keeps the connection's whole read buffer alive.
        let validator = HeaderValue::from_bytes(validator).ok().filter(|_| is_strong)?;
        Some(Self { validator, size, encoding: codings(headers) })
    }

    /// The part of this version that a reply holds. It must repeat the validator: a 206 alone proves
    /// nothing, as `If-Range` can be ignored.
    pub(super) fn check(&self, status: StatusCode, reply: &HeaderMap) -> Result<Span, Obstacle> {
        // A date has colons, which a tag can have only within its quotes.
        let is_date = matches!(self.validator.as_bytes(), [first, rest @ ..] if *first != b'"' && rest.contains(&b':'));
        let name = if is_date { LAST_MODIFIED } else { ETAG };
        if !reply.contains_key(&name) {
            return Err("the reply does not say which version of the file it holds");
        }
        if sole(reply, &name) != Some(self.validator.as_bytes()) {
            return Err("the file has changed on the server");
        }
        let span = Span::of(status, reply);
        let sizes = self.size.zip(span.and_then(|span| span.total));
        // A part need not repeat the coding (RFC 9110, 15.3.7), if its total shows the same bytes.
        let may_omit_coding = status == StatusCode::PARTIAL_CONTENT
            && sizes.is_some_and(|(known, stated)| known == stated)
            && !reply.contains_key(CONTENT_ENCODING);
        if codings(reply) != self.encoding && !may_omit_coding {
            return Err("the reply has another Content-Encoding");
        }
        if sizes.is_some_and(|(known, stated)| known != stated) {
            return Err(SIZE_CHANGED);
        }
        span.ok_or("the reply has no valid Content-Range")
    }
}

pub(super) const SIZE_CHANGED: Obstacle = "the file's size has changed on the server";

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    /// The offset after the last byte. Only a 200 can leave it unknown.
    pub(super) end: Option<u64>,
    /// The size of the whole file.
    pub(super) total: Option<u64>,
}

impl Span {
    /// `None` unless this is a 200 of a whole file, or a 206 with one valid range.
    pub(super) fn of(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let length = content_length(headers);
        let stated = |ContentRange { range, total, .. }| {
            let (start, end) =
                range.and_then(|(first, last)| Some((first, last.checked_add(1)?)))?;
            let is_valid = start < end
                && total.is_none_or(|total| end <= total)
                && length.is_none_or(|length| length <= end - start);
            is_valid.then_some(Self { start, end: Some(end), total })
        };
        match (status, byte_range(headers)) {
            (StatusCode::OK, None) => Some(Self { start: 0, end: length, total: length }),
            // Some servers honour a range and still say 200.
            (StatusCode::OK, Some(range)) => {
                stated(range).filter(|span| span.start == 0 && span.end == span.total)
            }
            (StatusCode::PARTIAL_CONTENT, range) => stated(range?),
            _ => None,
        }
    }
}

pub(super) fn byte_range(headers: &HeaderMap) -> Option<ContentRange> {
    ContentRange::parse(sole(headers, &CONTENT_RANGE)?).filter(|range| range.counts_bytes)
}

fn content_length(headers: &HeaderMap) -> Option<u64> {
    let length = str::from_utf8(sole(headers, &CONTENT_LENGTH)?).ok()?;
    // A proxy may have joined repeats, which the client has already found equal.
    let length = length.split(',').next()?.trim().parse().ok();
    length.filter(|_| !headers.contains_key(TRANSFER_ENCODING))
}

fn date(text: &[u8]) -> Option<Duration> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    hint::unix_time(&str::from_utf8(text).ok()?.replace(',', " ").to_ascii_lowercase(), now)
}
