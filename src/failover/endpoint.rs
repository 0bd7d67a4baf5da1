//! One server, and what a request needs changed to go there.

use crate::attempt::Journey;
use crate::util::SettingError;
use crate::util::credential::remove_credentials;
use crate::util::origin::{origin, server_url};
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tower::BoxError;

type Rewrite = dyn Fn(&mut Parts, &mut Option<Bytes>) -> Result<(), BoxError> + Send + Sync;

/// A server that a [`FailoverLayer`](super::FailoverLayer) can send to.
#[derive(Clone)]
#[must_use]
pub struct Endpoint {
    pub(crate) url: Uri,
    pub(super) origin: Arc<str>,
    credentials: Arc<HeaderMap>,
    /// The least seconds between two requests.
    interval: Option<f64>,
    pub(super) rewrite: Option<Arc<Rewrite>>,
}

impl Endpoint {
    /// The server at `http(s)://host[:port]`, with an optional base path such as `/openai/v1`.
    ///
    /// A request that names this endpoint has its base path replaced by that of the endpoint that
    /// it goes to. One with only a path gets the base path put before it.
    ///
    /// # Errors
    ///
    /// If the URL has another form.
    pub fn new(url: &str) -> Result<Self, SettingError> {
        let url = server_url("endpoint", url, true)?;
        Ok(Self {
            origin: origin(&url).into(),
            url,
            credentials: Arc::default(),
            interval: None,
            rewrite: None,
        })
    }

    /// Sets a header on the requests to this endpoint alone.
    ///
    /// An endpoint with a credential of its own gets none from a request that names another
    /// endpoint: no header that is [marked sensitive](HeaderValue::set_sensitive), and no header or
    /// query parameter with a word such as `auth`, `key`, `token` or `secret` in its name.
    pub fn credential(mut self, name: HeaderName, mut value: HeaderValue) -> Self {
        value.set_sensitive(true);
        Arc::make_mut(&mut self.credentials).insert(name, value);
        self
    }

    /// A rate for this endpoint, in place of the inner [throttle's](crate::ThrottleLayer::rate).
    ///
    /// # Errors
    ///
    /// If `requests` or `period` is zero.
    pub fn rate(self, requests: u32, period: Duration) -> Result<Self, SettingError> {
        Ok(Self { interval: Some(SettingError::interval(requests, period)?), ..self })
    }

    /// Changes each request to this endpoint, once it has the endpoint's URL and credentials.
    ///
    /// The function is given the head, and the body if that is in memory. If it fails, the request
    /// goes to another endpoint. A body can be replaced if it is a `String` or a `Full<Bytes>`,
    /// under [`replay_bodies`](crate::RetryLayer::replay_bodies), and with reqwest.
    ///
    /// ```
    /// # use tower_http_retry::failover::Endpoint;
    /// let backup = Endpoint::new("https://backup.example.com/openai/v1")?.rewrite(|_head, body| {
    ///     let mut call: serde_json::Value = serde_json::from_slice(body.as_ref().ok_or("a stream")?)?;
    ///     call["model"] = "backup-large".into();
    ///     *body = Some(serde_json::to_vec(&call)?.into());
    ///     Ok(())
    /// });
    /// # Ok::<(), tower_http_retry::SettingError>(())
    /// ```
    pub fn rewrite(
        self,
        rewrite: impl Fn(&mut Parts, &mut Option<Bytes>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { rewrite: Some(Arc::new(rewrite)), ..self }
    }

    /// The path and the query of a URL that lies under the base path, without that.
    pub(super) fn path_within<'a>(&self, uri: &'a Uri) -> Option<&'a str> {
        let rest =
            uri.path_and_query().map_or("/", |it| it.as_str()).strip_prefix(self.base_path())?;
        Some(rest).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
    }

    fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Points here a request that names the endpoint `named`.
    pub(super) fn address(&self, request: &mut Parts, named: &Self) -> Result<(), BoxError> {
        let (has_host, is_named) = (request.uri.authority().is_some(), std::ptr::eq(self, named));
        if !(self.credentials.is_empty() || has_host && is_named) {
            // A path alone is for the first endpoint, where a parameter such as `code` must arrive.
            let whole = is_named.then(|| request.uri.clone());
            remove_credentials(request);
            whole.into_iter().for_each(|whole| request.uri = whole);
        }
        request.headers.extend(HeaderMap::clone(&self.credentials));
        let whole = request.uri.path_and_query().map_or("/", |it| it.as_str());
        let rest = named.path_within(&request.uri).filter(|_| has_host).unwrap_or(whole);
        let slash =
            if self.base_path().is_empty() && !rest.starts_with(['/', '*']) { "/" } else { "" };
        let mut target = self.url.clone().into_parts();
        target.path_and_query = Some([self.base_path(), slash, rest].concat().try_into()?);
        if let (Some(host), Some(authority)) = (request.headers.get_mut(HOST), &target.authority) {
            *host = authority.as_str().parse().expect("an authority is valid in a header");
        }
        request.uri = Uri::from_parts(target).expect("it has a scheme, an authority and a path");
        let journey = Journey::edit(&mut request.extensions);
        (journey.named_origin, journey.interval) = (Some(named.origin.clone()), self.interval);
        journey.own_credentials = Some(self.credentials.clone());
        Ok(())
    }

    /// Runs the rewrite. Returns the new body, if it has made one.
    pub(super) fn rewritten(
        &self,
        head: &mut Parts,
        body: Option<Bytes>,
    ) -> Result<Option<Bytes>, BoxError> {
        let mut new = body.clone();
        self.rewrite.iter().try_for_each(|rewrite| rewrite(head, &mut new))?;
        let new = new.filter(|new| Some(new) != body.as_ref());
        if let (Some(new), Some(length)) = (&new, head.headers.get_mut(CONTENT_LENGTH)) {
            *length = new.len().into();
        }
        Ok(new)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("url", &self.url).finish_non_exhaustive()
    }
}
