//! Goes on with a download from an earlier run, with `--continue`.

use crate::partial_file::{self, PartialFile};
use http::header::{CONTENT_RANGE, IF_RANGE, RANGE};
use http::{HeaderMap, Response, StatusCode};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tower::BoxError;
use tower_http_retry::resume::Version;

pub struct Continuation {
    pub partial: PartialFile,
    /// A digest.
    url: String,
    /// What the kept bytes are a part of, and how many there are.
    kept: Option<(Version, u64)>,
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
        let kept = state.and_then(|State { validator, size, encoding, .. }| {
            Some((
                Version::new(validator.parse().ok()?, size, &encoding.unwrap_or_default()),
                offset,
            ))
        });
        Ok(Self { partial, url, kept })
    }

    /// Makes a request ask for the rest, if there is anything to go on with.
    pub fn ask(&self, request: &mut HeaderMap) -> Result<(), BoxError> {
        if let Some((version, offset)) = &self.kept {
            request.insert(RANGE, format!("bytes={offset}-").parse()?);
            request.insert(IF_RANGE, version.validator().clone());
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
    pub fn begin<B>(&mut self, response: &Response<B>) -> Result<Option<String>, BoxError> {
        if let Some(offset) = self.offset_of(response) {
            self.partial.truncate(offset)?;
            return Ok(Some(format!("continuing at byte {offset}")));
        }
        let had_bytes = self.partial.file.metadata()?.len() > 0;
        self.kept = None;
        self.partial.truncate(0)?;
        if let Some(version) = Version::of(response)
            && let Ok(validator) = version.validator().to_str()
        {
            self.partial.save(&State {
                url: self.url.clone(),
                validator: validator.into(),
                size: version.size(),
                encoding: Some(version.encoding().to_owned()).filter(|it| !it.is_empty()),
            })?;
        }
        Ok(had_bytes.then(|| "starting over: the server did not continue the same file".into()))
    }

    /// Where the response begins, if it is all the rest of the very same file.
    pub fn offset_of<B>(&self, response: &Response<B>) -> Option<u64> {
        let (version, offset) = self.kept.as_ref()?;
        version.is_rest(response, *offset).then_some(*offset)
    }
}
