//! URLs that can be fetched, and redirects between them. No message repeats a query, which may hold
//! a secret.

use http::{HeaderMap, Response, StatusCode};
use std::time::{Duration, SystemTime};
use tower_http_retry::hint;
use tower_http_retry::redirect::{MAX_REDIRECTS, Redirect, may_leave_origin};
use url::{ParseError, Url};

/// What sites call the page that they send a stranger to, in letters alone.
const LOGIN_NAMES: [&str; 5] = ["login", "logon", "signin", "signon", "servicelogin"];

const NOT_HTTP: &str = "it does not start with http:// or https://";

/// The URL without its fragment, or why it cannot be fetched. With a `base` it may be relative.
pub fn parse_url(text: &str, base: Option<&Url>) -> Result<Url, String> {
    let mut url = Url::options().base_url(base).parse(text).map_err(|error| match error {
        ParseError::RelativeUrlWithoutBase => NOT_HTTP.into(),
        other => other.to_string(),
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_HTTP.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it holds a user name or password; send credentials with -u or -H".into());
    }
    url.set_fragment(None);
    url.as_str().parse::<http::Uri>().map_err(|error| error.to_string())?;
    Ok(url)
}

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

    /// The start of a chain at an origin that gets no credentials.
    pub fn foreign(url: Url) -> Self {
        Self { has_left_origin: true, ..Self::first(url) }
    }

    /// Where this hop's response leads, if it is a redirect.
    pub fn next<B>(&self, response: &Response<B>) -> Result<Option<Self>, String> {
        let Some(redirect) = Redirect::of(response) else { return Ok(None) };
        if self.redirects == MAX_REDIRECTS {
            return Err(format!("it redirects more than {MAX_REDIRECTS} times"));
        }
        let url = (parse_url(redirect.location(), Some(&self.url)))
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
        let sent = first.iter().filter(|(name, _)| !self.has_left_origin || may_leave_origin(name));
        sent.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

/// The wait that a redirect asks for before it is followed (RFC 9110, 10.2.3).
pub fn wait<B>(response: &Response<B>) -> Option<Duration> {
    Redirect::of(response)?.wait()
}

/// The wait that a 202 to a GET asks for. Its body is then a notice, and not what was asked for.
pub fn not_ready<B>(response: &Response<B>) -> Option<Duration> {
    let is_accepted = response.status() == StatusCode::ACCEPTED;
    is_accepted.then(|| hint::retry_after(response.headers(), SystemTime::now()))?
}

/// Fails if redirects have led from some other page to a login page.
pub fn check_login(first: &Url, last: &Url) -> Result<(), String> {
    let names_login = |url: &Url| {
        url.path().split('/').any(|segment| {
            let stem = segment.split(['.', ';']).next().unwrap_or_default();
            let stem = stem.replace(['-', '_'], "").to_ascii_lowercase();
            LOGIN_NAMES.contains(&stem.strip_prefix("wp").unwrap_or(&stem))
        })
    };
    if names_login(last) && !names_login(first) {
        let page = &last[..url::Position::AfterPath];
        let page = page.split(';').next().unwrap_or_default();
        return Err(format!("it redirects to a login page, {page}; send credentials with -H"));
    }
    Ok(())
}

pub fn describe_wait(wait: Duration) -> String {
    format!("waiting {:.1}s: a redirect asks for it with Retry-After", wait.as_secs_f64())
}
