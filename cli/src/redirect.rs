//! What `fetch` and `crawl` need to follow a redirect.

use crate::address;
use http::header::{ACCEPT, ACCEPT_ENCODING, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE};
use http::header::{IF_RANGE, LOCATION, RANGE, USER_AGENT};
use http::{HeaderMap, HeaderName, Response};
use std::time::{Duration, SystemTime};
use tower_http_retry::hint;
use url::Url;

const MAX_REDIRECTS: usize = 20;

/// Any other header might be a credential: API keys go by many names.
const HARMLESS: [HeaderName; 8] = [
    ACCEPT,
    ACCEPT_ENCODING,
    ACCEPT_LANGUAGE,
    CONTENT_LENGTH,
    CONTENT_TYPE,
    IF_RANGE,
    RANGE,
    USER_AGENT,
];

/// A place in a chain of redirects.
#[derive(Clone)]
pub struct Hop {
    pub url: Url,
    redirects: usize,
    /// Whether the chain has been at another origin, which then chose what follows.
    has_left_origin: bool,
}

impl Hop {
    pub fn first(url: Url) -> Self {
        Self { url, redirects: 0, has_left_origin: false }
    }

    /// Where this hop's response leads, if it is a redirect.
    pub fn next<B>(&self, response: &Response<B>) -> Result<Option<Self>, String> {
        let Some(location) = location(response) else { return Ok(None) };
        if self.redirects == MAX_REDIRECTS {
            return Err(format!("it redirects more than {MAX_REDIRECTS} times"));
        }
        let url = (address::parse(&String::from_utf8_lossy(location), Some(&self.url)))
            .map_err(|cause| format!("it redirects to a bad URL: {cause}"))?;
        let has_left_origin = self.has_left_origin || url.origin() != self.url.origin();
        Ok(Some(Self { url, redirects: self.redirects + 1, has_left_origin }))
    }

    /// The start of a new chain at the same origin.
    pub fn at_path(&self, path: &str) -> Self {
        let mut url = self.url.clone();
        url.set_path(path);
        url.set_query(None);
        Self { url, redirects: 0, ..*self }
    }

    /// Those of the first request's headers that may go here.
    pub fn headers(&self, first: &HeaderMap) -> HeaderMap {
        let sent =
            first.iter().filter(|(name, _)| !self.has_left_origin || HARMLESS.contains(name));
        sent.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

/// The wait that a redirect asks for before it is followed (RFC 9110, 10.2.3).
pub fn wait<B>(response: &Response<B>) -> Option<Duration> {
    location(response)?;
    hint::retry_after(response.headers(), SystemTime::now()).filter(|wait| !wait.is_zero())
}

pub fn describe_wait(wait: Duration) -> String {
    format!("waiting {:.1}s: a redirect asks for it with Retry-After", wait.as_secs_f64())
}

fn location<B>(response: &Response<B>) -> Option<&[u8]> {
    let location = response.headers().get(LOCATION)?.as_bytes();
    matches!(response.status().as_u16(), 301..=303 | 307 | 308).then_some(location)
}
