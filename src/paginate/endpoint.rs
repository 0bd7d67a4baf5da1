//! What to ask for, where a server's links may lead, and where credentials may go.

use super::checkpoint::Pair;
use super::secrets::Secrets;
use super::signs::{is_one_of, plain};
use super::{Error, ErrorKind};
use crate::redirect::may_leave_origin;
use crate::util::SettingError;
use http::header::ACCEPT;
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Request};
use std::fmt;
use url::{Origin, Position, Url, form_urlencoded};

/// Parameters that say where a page begins and count from 1, in lower case and letters only.
pub(super) const PAGE_PARAMS: &str = "page pagenumber pagenum pageno pageindex startindex";
/// Those that count from 0.
pub(super) const OFFSET_PARAMS: &str = "offset pageoffset startat skip";

/// How the name of a credential ends, or of something else that is new in each run.
const RENEWED: &str = "authorization auth token key secret cookie session sessionid sig signature \
    jwt password credential credentials assertion bearer appid csrf nonce expires amzdate \
    useragent acceptencoding requestid correlationid traceid traceparent tracestate";
/// A key of one of these chooses a list.
const SCOPES: &str = "tenant project partition org account space customer sort";

/// A URL that answers with JSON, with its parameters, headers and limits.
///
/// Up to 20 redirects in a row are followed, each after its `Retry-After`. Redirects and next links must stay on the URL's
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
        let url = parse("URL", url.as_ref())?;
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
    /// 400 or 422. A parameter that is written in the URL is never added to a link, and nor is one
    /// that says where the list begins, such as `page` or `$skip`.
    pub fn query(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        let pair = (name.into(), value.to_string());
        append_query(&mut self.url, [&pair]);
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
    /// parameter is added, and of the headers only those that [cannot be credentials](may_leave_origin)
    /// are sent. What the service itself adds is beyond this rule.
    ///
    /// # Errors
    ///
    /// If `origin` is not an `http` or `https` URL.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, SettingError> {
        self.origins.allowed.push(parse("origin", origin)?.origin());
        Ok(self)
    }

    /// Follows links to `origin` with all parameters and headers, credentials included.
    ///
    /// # Errors
    ///
    /// If `origin` is not an `http` or `https` URL.
    pub fn trust_origin(mut self, origin: &str) -> Result<Self, SettingError> {
        self.origins.trusted.push(parse("origin", origin)?.origin());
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
        if self.origins.trusts(&url) {
            for (own, stand_in) in self.stand_ins() {
                swap_piece(&mut url, &stand_in, own);
            }
            if adds_query {
                complete_query(&mut url, &self.query);
            }
        }
        Ok(url)
    }

    /// A link as a checkpoint holds it: without the credentials that the server copied into it.
    /// [`follow`](Self::follow) puts them back, renewed if need be.
    pub(super) fn without_credentials(&self, mut link: Url) -> String {
        if self.origins.trusts(&link) {
            for (own, stand_in) in self.stand_ins() {
                swap_piece(&mut link, own, &stand_in);
            }
        }
        link.into()
    }

    /// Each `name=value` of the query that may be a credential, and what is stored for it.
    fn stand_ins(&self) -> impl Iterator<Item = (&str, String)> {
        self.url.query().unwrap_or_default().split('&').filter_map(|piece| {
            let (name, _) = piece.split_once('=')?;
            is_renewed(name).then(|| (piece, format!("{name}=(own)")))
        })
    }

    pub(super) fn request(&self, url: &Url) -> Result<Request<()>, Error> {
        let mut request = Request::get(url.as_str()).body(()).map_err(|error| {
            let kind = if *url == self.url { ErrorKind::Setting } else { ErrorKind::Next };
            Error::new(kind, format!("the URL cannot be requested: {error}"))
        })?;
        let trusted = self.origins.trusts(url);
        for (name, value) in &self.headers {
            if trusted || may_leave_origin(name) {
                request.headers_mut().append(name, value.clone());
            }
        }
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        *request.extensions_mut() = self.extensions.clone();
        Ok(request)
    }

    pub(super) fn secrets(&self, others: &[String]) -> Secrets {
        let private = self.headers.iter().filter(|(name, _)| !may_leave_origin(name));
        Secrets::new(&self.url, private.map(|(_, value)| value.as_bytes()), others)
    }
}

impl TryFrom<&str> for Endpoint {
    type Error = SettingError;

    fn try_from(url: &str) -> Result<Self, SettingError> {
        Self::new(url)
    }
}

impl TryFrom<&String> for Endpoint {
    type Error = SettingError;

    fn try_from(url: &String) -> Result<Self, SettingError> {
        Self::new(url)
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

#[derive(Clone, Debug)]
pub(super) struct Origins {
    pub(super) home: Origin,
    /// Followed without credentials.
    pub(super) allowed: Vec<Origin>,
    /// Followed with them.
    pub(super) trusted: Vec<Origin>,
    pub(super) rebase: bool,
}

impl Origins {
    pub(super) fn new(home: &Url) -> Self {
        Self { home: home.origin(), allowed: Vec::new(), trusted: Vec::new(), rebase: false }
    }

    pub(super) fn trusts(&self, url: &Url) -> bool {
        let origin = url.origin();
        origin == self.home || self.trusted.contains(&origin)
    }

    /// The URL to request for a link that was found at `base`. Messages call the link `what`.
    pub(super) fn admit(&self, what: &str, base: &Url, link: &str) -> Result<Url, Error> {
        let malformed = |problem: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Next, format!("{what} is malformed: {problem}"))
        };
        let url = base.join(link).map_err(|error| malformed(&error))?;
        if !is_http(&url) {
            return Err(malformed(&"it is not an http or https URL"));
        }
        let mut origin = url.origin();
        if !self.trusts(&url) && !self.allowed.contains(&origin) {
            if !self.rebase {
                let (there, here) = (origin.ascii_serialization(), self.home.ascii_serialization());
                let message = format!("{what} leads to another origin, {there:.300}, from {here}");
                return Err(Error::new(ErrorKind::OtherOrigin, message));
            }
            origin = self.home.clone();
        }
        // This drops a fragment, and user info that a client might send as credentials.
        let target = &url[Position::BeforePath..Position::AfterQuery];
        Url::parse(&(origin.ascii_serialization() + target)).map_err(|error| malformed(&error))
    }
}

/// A URL that the user gave.
fn parse(setting: &'static str, url: &str) -> Result<Url, SettingError> {
    let refuse = |problem: &str| SettingError::new(setting, problem);
    match Url::parse(url) {
        Ok(url) if is_http(&url) && (!url.username().is_empty() || url.password().is_some()) => {
            Err(refuse("a user name and password belong in an Authorization header"))
        }
        Ok(mut url) if is_http(&url) => {
            url.set_fragment(None);
            Ok(url)
        }
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(refuse("it must begin with http:// or https://"))
        }
        Err(error) => Err(refuse(&error.to_string())),
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn append_query<'a>(url: &mut Url, pairs: impl IntoIterator<Item = &'a Pair>) {
    let added = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if added.is_empty() {
        return;
    }
    // Every server reads `%20` as a space; only some read `+` as one.
    let added = added.replace('+', "%20");
    match url.query().filter(|query| !query.is_empty()) {
        Some(query) => url.set_query(Some(&format!("{query}&{added}"))),
        None => url.set_query(Some(&added)),
    }
}

/// Adds the pairs in place of any of the same names.
pub(super) fn replace_query(url: &mut Url, pairs: &[Pair]) {
    let is_replaced = |piece: &str| {
        form_urlencoded::parse(piece.as_bytes())
            .any(|(old, _)| pairs.iter().any(|(new, _)| *new == old))
    };
    if let Some(query) = url.query() {
        let kept: Vec<_> = query.split('&').filter(|piece| !is_replaced(piece)).collect();
        url.set_query(Some(&kept.join("&")));
    }
    append_query(url, pairs);
}

/// Adds the pairs whose names the URL lacks. A link has its own place, from which an offset would
/// skip items on every page.
fn complete_query(url: &mut Url, pairs: &[Pair]) {
    let is_missing = |name| query_value(url, name).is_none() && !is_place(name);
    let missing: Vec<_> = pairs.iter().filter(|(name, _)| is_missing(name)).collect();
    append_query(url, missing);
}

pub(super) fn query_value(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

/// Whether a parameter of this name is a page number or an offset.
pub(super) fn is_place(name: &str) -> bool {
    is_one_of(&plain(name), PAGE_PARAMS) || is_one_of(&plain(name), OFFSET_PARAMS)
}

/// Whether a header or parameter of this name can be new in each run of the same list.
pub(super) fn is_renewed(name: &str) -> bool {
    let name = plain(name);
    let is_scope = name.ends_with("key")
        && !name.ends_with("apikey")
        && SCOPES.split(' ').any(|scope| name.contains(scope));
    RENEWED.split(' ').any(|end| name.ends_with(end)) && !is_scope
        || is_one_of(&name, "timestamp xtimestamp")
}

/// Puts `new` in place of each piece of the query that means the same as `old`.
fn swap_piece(url: &mut Url, old: &str, new: &str) {
    let Some(query) = url.query() else { return };
    let is_old =
        |it: &str| form_urlencoded::parse(it.as_bytes()).eq(form_urlencoded::parse(old.as_bytes()));
    let pieces: Vec<_> = query.split('&').map(|it| if is_old(it) { new } else { it }).collect();
    url.set_query(Some(&pieces.join("&")));
}
