//! Goes on with a download from an earlier run, with `--continue`.

use crate::partial_file::{self, PartialFile};
use http::header::{CONTENT_ENCODING, CONTENT_RANGE, DATE, ETAG, IF_RANGE, LAST_MODIFIED, RANGE};
use http::{HeaderMap, HeaderName, Response, StatusCode};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::Duration;
use tower::BoxError;

/// RFC 9110, 8.8.2.2: a file may change again within the second that a younger date names.
const MIN_AGE: Duration = Duration::from_secs(60);

pub struct Continuation {
    pub partial: PartialFile,
    /// A digest.
    url: String,
    /// What the kept bytes are a part of, and how many there are.
    kept: Option<(State, u64)>,
}

#[derive(Serialize, Deserialize)]
struct State {
    url: String,
    /// A strong `ETag`, or else a `Last-Modified`.
    validator: String,
    size: Option<u64>,
    encoding: Option<String>,
}

impl Continuation {
    pub fn open(path: &Path, url: &str) -> Result<Self, BoxError> {
        let (partial, url) =
            (PartialFile::open(path, "http-retry-fetch")?, partial_file::digest(url));
        // One byte is fetched again, so that even a whole file gets a 206 that names its version.
        let offset = partial.file.metadata()?.len().saturating_sub(1);
        let state = partial.load::<State>()?.filter(|state| state.url == url && offset > 0);
        Ok(Self { partial, url, kept: state.map(|state| (state, offset)) })
    }

    /// Makes a request ask for the rest, if there is anything to go on with.
    pub fn ask(&self, request: &mut HeaderMap) -> Result<(), BoxError> {
        if let Some((state, offset)) = &self.kept {
            request.insert(RANGE, format!("bytes={offset}-").parse()?);
            request.insert(IF_RANGE, state.validator.parse()?);
        }
        Ok(())
    }

    /// Whether the answer to [`ask`](Self::ask) is of no use, so that all must be asked for.
    pub fn must_start_over<B>(&mut self, response: &Response<B>) -> bool {
        let is_about_range = matches!(response.status().as_u16(), 206 | 412 | 416)
            || response.status() == StatusCode::OK
                && response.headers().contains_key(CONTENT_RANGE);
        is_about_range && self.offset_of(response).is_none() && self.kept.take().is_some()
    }

    /// Readies the file for a 2xx's body, and says what became of the earlier run's bytes.
    pub fn begin<B>(
        &mut self,
        response: &Response<B>,
        size: Option<u64>,
    ) -> Result<Option<String>, BoxError> {
        if let Some(offset) = self.offset_of(response) {
            self.partial.truncate(offset)?;
            return Ok(Some(format!("continuing at byte {offset}")));
        }
        let had_bytes = self.partial.file.metadata()?.len() > 0;
        self.kept = None;
        self.partial.truncate(0)?;
        let headers = response.headers();
        if let Some(validator) = validator(headers) {
            let encoding = text(headers, CONTENT_ENCODING).map(String::from);
            self.partial.save(&State {
                url: self.url.clone(),
                validator: validator.into(),
                size,
                encoding,
            })?;
        }
        Ok(had_bytes.then(|| "starting over: the server did not continue the same file".into()))
    }

    /// Where the response begins, if it is all the rest of the very same file. A server may ignore
    /// `If-Range`, so a 206 alone proves nothing.
    pub fn offset_of<B>(&self, response: &Response<B>) -> Option<u64> {
        let ((state, offset), headers) = (self.kept.as_ref()?, response.headers());
        let range = text(headers, CONTENT_RANGE)?.to_ascii_lowercase();
        let numbers = range.strip_prefix("bytes")?.trim_start_matches([' ', '=']).split(['-', '/']);
        let numbers: Option<Vec<u64>> = numbers.map(|number| number.trim().parse().ok()).collect();
        let [first, last, size] = numbers?[..] else { return None };
        let encoding = text(headers, CONTENT_ENCODING);
        let is_same_file = text(headers, ETAG).or(text(headers, LAST_MODIFIED))
            == Some(&state.validator)
            && state.size.is_none_or(|known| known == size)
            && (encoding == state.encoding.as_deref()
                || encoding.is_none() && state.size.is_some());
        let is_rest = first == *offset && first <= last && Some(last) == size.checked_sub(1);
        (response.status() == StatusCode::PARTIAL_CONTENT && is_same_file && is_rest)
            .then_some(first)
    }
}

fn validator(headers: &HeaderMap) -> Option<&str> {
    // Even a weak tag forbids the use of a date (RFC 9110, 13.1.5).
    if headers.contains_key(ETAG) {
        return text(headers, ETAG).filter(|tag| !tag.is_empty() && !tag.starts_with(['W', 'w']));
    }
    let date = |name| httpdate::parse_http_date(text(headers, name)?).ok();
    let age = date(DATE)?.duration_since(date(LAST_MODIFIED)?).ok()?;
    text(headers, LAST_MODIFIED).filter(|_| age >= MIN_AGE)
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}
