//! What to ask for, and on which terms.

use super::excerpt::Secrets;
use super::origins::{self, Origins};
use super::query::{self, Pair};
use super::{Error, ErrorKind};
use crate::util::SettingError;
use http::header::{ACCEPT, ACCEPT_ENCODING, ACCEPT_LANGUAGE, USER_AGENT};
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Request};
use std::fmt;
use url::Url;

/// Any other header might be a credential: API keys go by many names.
const HARMLESS: [HeaderName; 4] = [ACCEPT, ACCEPT_ENCODING, ACCEPT_LANGUAGE, USER_AGENT];

/// A URL that answers with JSON, with its parameters, headers and limits.
///
/// Up to 10 redirects in a row are followed, each after its `Retry-After`. Redirects and next links must stay on the URL's
/// origin (scheme, host and port), unless another is [allowed](Self::allow_origin) or
/// [trusted](Self::trust_origin), or they are [rebased](Self::rebase_links).
#[derive(Clone)]
#[must_use]
pub struct Endpoint {
    /// Includes `query`.
    pub(super) url: Url,
    query: Vec<Pair>,
    pub(super) headers: HeaderMap,
    pub(super) extensions: Extensions,
    pub(super) origins: Origins,
    pub(super) max_body_size: usize,
}

impl Endpoint {
    /// An endpoint that sends `Accept: application/json` and nothing more.
    ///
    /// # Errors
    ///
    /// If `url` is not an absolute `http` or `https` URL, or holds a user name or password.
    pub fn new(url: impl AsRef<str>) -> Result<Self, SettingError> {
        let url = origins::parse("URL", url.as_ref())?;
        Ok(Self {
            origins: Origins::new(&url),
            url,
            query: Vec::new(),
            headers: HeaderMap::new(),
            extensions: Extensions::new(),
            max_body_size: 64 * 1024 * 1024,
        })
    }

    /// Adds a query parameter to every page, and encodes it. A name may be repeated.
    ///
    /// It is also added to a next link that lacks its name, unless the server refuses that with a
    /// 400 or 422. A parameter that is written in the URL is never added to a link.
    pub fn query(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        let pair = (name.into(), value.to_string());
        query::append(&mut self.url, [&pair]);
        self.query.push(pair);
        self
    }

    /// Adds a header to every page. A name may be repeated.
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.append(name, value);
        self
    }

    /// Adds an extension, such as a [`RetryOverride`](crate::retry::RetryOverride), to every
    /// request.
    pub fn extension(mut self, extension: impl Clone + Send + Sync + 'static) -> Self {
        self.extensions.insert(extension);
        self
    }

    /// The size of the largest page or document, in bytes; 64 MiB by default.
    pub fn max_body_size(mut self, bytes: usize) -> Self {
        self.max_body_size = bytes;
        self
    }

    /// Follows links to `origin`, such as `https://cdn.example.com`, without credentials: no
    /// parameter is added, and of the headers only `Accept`, `Accept-Encoding`, `Accept-Language`
    /// and `User-Agent` are sent. What the service itself adds is beyond this rule.
    ///
    /// # Errors
    ///
    /// If `origin` is not an `http` or `https` URL.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, SettingError> {
        self.origins.allowed.push(origins::parse("origin", origin)?.origin());
        Ok(self)
    }

    /// Follows links to `origin` with all parameters and headers, credentials included.
    ///
    /// # Errors
    ///
    /// If `origin` is not an `http` or `https` URL.
    pub fn trust_origin(mut self, origin: &str) -> Result<Self, SettingError> {
        self.origins.trusted.push(origins::parse("origin", origin)?.origin());
        Ok(self)
    }

    /// Takes the path and query of a link to an unknown origin, and asks this endpoint's origin
    /// for them. It suits an API behind a proxy that writes its internal address into links.
    pub fn rebase_links(mut self, rebase: bool) -> Self {
        self.origins.rebase = rebase;
        self
    }

    /// The URL for a link, if its origin is admitted. Messages call the link `what`.
    pub(super) fn follow(&self, what: &str, link: &str, adds_query: bool) -> Result<Url, Error> {
        let mut url = self.origins.admit(what, &self.url, link)?;
        if adds_query && self.origins.trusts(&url) {
            query::complete(&mut url, &self.query);
        }
        Ok(url)
    }

    pub(super) fn request(&self, url: &Url) -> Result<Request<()>, Error> {
        let mut request = Request::get(url.as_str()).body(()).map_err(|error| {
            let kind = if *url == self.url { ErrorKind::Setting } else { ErrorKind::Next };
            Error::new(kind, format!("the URL cannot be requested: {error}"))
        })?;
        let trusted = self.origins.trusts(url);
        for (name, value) in &self.headers {
            if trusted || HARMLESS.contains(name) {
                request.headers_mut().append(name, value.clone());
            }
        }
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        *request.extensions_mut() = self.extensions.clone();
        Ok(request)
    }

    pub(super) fn secrets(&self, others: &[String]) -> Secrets {
        let private = self.headers.iter().filter(|(name, _)| !HARMLESS.contains(name));
        Secrets::new(&self.url, private.map(|(_, value)| value.as_bytes()), others)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("origin", &self.origins.home.ascii_serialization())
            .field("headers", &self.headers.keys().collect::<Vec<_>>())
            .field("max_body_size", &self.max_body_size)
            .finish_non_exhaustive()
    }
}
