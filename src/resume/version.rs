//! Tells whether two responses carry the very same bytes.

use crate::hint;
use http::header::{CONTENT_ENCODING, DATE, ETAG, LAST_MODIFIED};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::time::{Duration, SystemTime};

/// Why a download cannot be continued.
pub(super) type Obstacle = &'static str;

/// RFC 9110, 8.8.2.2, trusts a date only if the gap to `Date` makes clock skew irrelevant.
const MIN_AGE: Duration = Duration::from_secs(60);

pub(super) struct Version {
    /// The header that holds the strong validator.
    name: HeaderName,
    pub(super) validator: HeaderValue,
    codings: Vec<Vec<u8>>,
}

impl Version {
    /// `None` without a strong validator.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        // Even a weak tag forbids the use of a date (RFC 9110, 13.1.5).
        let name = if headers.contains_key(ETAG) { ETAG } else { LAST_MODIFIED };
        let validator = sole(headers, &name)?;
        let is_strong = if name == ETAG {
            // Azure Blob Storage leaves out the quotes.
            let is_bare = !validator.is_empty()
                && validator
                    .iter()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte));
            is_bare || matches!(validator, [b'"', .., b'"'])
        } else {
            date(sole(headers, &DATE)?)?.saturating_sub(date(validator)?) >= MIN_AGE
        };
        // A copy, because the original keeps the connection's whole read buffer alive.
        let validator = HeaderValue::from_bytes(validator).ok().filter(|_| is_strong)?;
        Some(Self { name, validator, codings: codings(headers) })
    }

    /// A reply must repeat the validator: a 206 alone proves nothing, as `If-Range` can be ignored.
    /// It need not repeat the coding (RFC 9110, 15.3.7), if its total shows the same bytes.
    pub(super) fn check(
        &self,
        reply: &HeaderMap,
        is_part_of_same_size: bool,
    ) -> Result<(), Obstacle> {
        let may_omit_coding = is_part_of_same_size && !reply.contains_key(CONTENT_ENCODING);
        if !reply.contains_key(&self.name) {
            Err("the reply does not say which version of the file it holds")
        } else if sole(reply, &self.name) != Some(self.validator.as_bytes()) {
            Err("the file has changed on the server")
        } else if codings(reply) != self.codings && !may_omit_coding {
            Err("the reply has another Content-Encoding")
        } else {
            Ok(())
        }
    }
}

/// A header's value, unless it is missing or is repeated with different values.
pub(super) fn sole<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a [u8]> {
    let mut values = headers.get_all(name).into_iter().map(|value| value.as_bytes().trim_ascii());
    values.next().filter(|first| values.all(|other| other == *first))
}

fn date(text: &[u8]) -> Option<Duration> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    hint::unix_time(&str::from_utf8(text).ok()?.replace(',', " ").to_ascii_lowercase(), now)
}

fn codings(headers: &HeaderMap) -> Vec<Vec<u8>> {
    (headers.get_all(CONTENT_ENCODING).into_iter())
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(|coding| coding.trim_ascii().to_ascii_lowercase())
        .filter(|coding| !coding.is_empty() && coding != b"identity")
        .collect()
}
