//! One server, and what a request needs changed to go there.

use crate::util::origin::origin;
use crate::util::scope::is_credential;
use crate::util::{SettingError, server_url};
use http::header::{COOKIE, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

/// A server that a [`FailoverLayer`](super::FailoverLayer) can send to.
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    pub(crate) url: Uri,
    pub(super) origin: String,
    credentials: HeaderMap,
}

impl Endpoint {
    /// The server at `https://host[:port]` or `http://host[:port]`.
    ///
    /// # Errors
    ///
    /// If the URL has another form.
    pub fn new(url: &str) -> Result<Self, SettingError> {
        let url = server_url("endpoint", url)?;
        Ok(Self { origin: origin(&url), url, credentials: HeaderMap::new() })
    }

    /// Sets a header on the requests to this endpoint alone.
    ///
    /// An endpoint with a credential of its own gets none from a request that names another
    /// endpoint: no `Authorization`, `Cookie`, `apikey`, `Ocp-Apim-Subscription-Key`, `…api-key` or
    /// `…-token`, and no header that is [marked sensitive](HeaderValue::set_sensitive). The query is
    /// sent unchanged.
    ///
    /// A client that follows redirects itself, as reqwest does, may carry a header other than
    /// `Authorization` to another host. Turn its redirects off.
    pub fn credential(mut self, name: HeaderName, mut value: HeaderValue) -> Self {
        value.set_sensitive(true);
        self.credentials.insert(name, value);
        self
    }

    /// Points a request here.
    pub(super) fn address(&self, request: &mut Parts) {
        if !self.credentials.is_empty() && origin(&request.uri) != self.origin {
            drop_credentials(&mut request.headers);
        }
        request.headers.extend(self.credentials.clone());
        let mut target = self.url.clone().into_parts();
        target.path_and_query = request.uri.path_and_query().cloned().or(target.path_and_query);
        if let (Some(host), Some(authority)) = (request.headers.get_mut(HOST), &target.authority) {
            *host = authority.as_str().parse().expect("an authority is valid in a header");
        }
        request.uri = Uri::from_parts(target).expect("it has a scheme, an authority and a path");
    }
}

fn drop_credentials(headers: &mut HeaderMap) {
    let secret = headers.iter().filter(|(name, value)| {
        value.is_sensitive() || *name == COOKIE || is_credential(name.as_ref())
    });
    for name in secret.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}
