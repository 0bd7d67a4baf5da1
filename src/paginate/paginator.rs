//! The builder of a stream.

use super::checkpoint::Position;
use super::fetch::Client;
use super::keys::Keys;
use super::next::{Source, Strategy};
use super::page::ItemsField;
use super::pager::Pager;
use super::pointer::Pointer;
use super::settings::{Settings, Total};
use super::{Checkpoint, CompletenessCheck, Endpoint, Items, JsonBody, Next, Pages};
use crate::util::SettingError;
use http::{Extensions, HeaderName, Request, Response, Uri};
use http_body::Body;
use serde::de::DeserializeOwned;
use std::fmt;
use tower::{BoxError, Service};

/// Makes a stream of a list's [`items`](Self::items) or [`pages`](Self::pages). The
/// [module](super) has an example.
#[must_use]
pub struct Paginator {
    client: Client,
    settings: Settings,
    start: Checkpoint,
    keys: Option<Keys>,
}

impl Paginator {
    /// A paginator that finds the array of items in the first page, unless
    /// [`items_at`](Self::items_at) names it. With [`Next::detect`] it finds the next page too.
    ///
    /// Each page is a GET through `service`, with `B::default()` as its empty body. The service
    /// should retry and time out: the paginator does neither.
    pub fn new<S, B, R>(service: S, endpoint: Endpoint, next: Next) -> Self
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: Default + 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        Self::with_client(Client::new(service), endpoint, None, next)
    }

    /// Like [`new`](Self::new), but each page is a POST of `body`, with the cursor or offset in it.
    ///
    /// ```
    /// # use hyper_util::{client::legacy::Client, rt::TokioExecutor};
    /// use tower_http_retry::paginate::{Endpoint, JsonBody, Next, Paginator};
    ///
    /// # let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    /// let query = "query($after: String) {
    ///     issues(first: 100, after: $after) { nodes { id } pageInfo { hasNextPage endCursor } }
    /// }";
    /// let endpoint = Endpoint::new("http://localhost:3000/graphql")?;
    /// let body = JsonBody::graphql(query, "{}")?.read_only(true);
    /// let issues = Paginator::post(client, endpoint, body, Next::relay("/data/issues", "after")?)
    ///     .items_at("/data/issues/nodes")?
    ///     .items::<serde_json::Value>();
    /// # Ok::<(), tower::BoxError>(())
    /// ```
    pub fn post<S, B, R>(service: S, endpoint: Endpoint, body: JsonBody, next: Next) -> Self
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: From<String> + 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        Self::with_client(Client::with_bodies(service, B::from), endpoint, Some(body), next)
    }

    fn with_client(client: Client, endpoint: Endpoint, body: Option<JsonBody>, next: Next) -> Self {
        let start = Checkpoint::start(&endpoint.url);
        let settings = Settings {
            endpoint,
            body,
            later: None,
            next,
            items: ItemsField::default(),
            total: None,
            check: CompletenessCheck::default(),
            max_pages: 10_000,
            final_uri: |_| None,
        };
        Self { client, settings, start, keys: None }
    }

    /// Asks for the pages after the first at another URL, which may be relative, and with another
    /// body if one is given. Elasticsearch's scroll and Dropbox's lists need that.
    ///
    /// # Errors
    ///
    /// If the endpoint does not admit the URL, or a body is given to a paginator that GETs.
    pub fn continue_at(mut self, url: &str, body: Option<JsonBody>) -> Result<Self, SettingError> {
        if body.is_some() && self.settings.body.is_none() {
            return Err(SettingError::new("body for later pages", "the first page has none"));
        }
        let url = (self.settings.endpoint.follow("it", url, true))
            .map_err(|error| SettingError::new("URL for later pages", error.to_string()))?;
        self.settings.later = Some((url, body));
        Ok(self)
    }

    /// Names the field that holds the array of items.
    ///
    /// # Errors
    ///
    /// If the [pointer](super#pointers) is malformed.
    pub fn items_at(mut self, pointer: &str) -> Result<Self, SettingError> {
        self.settings.items.pointer = Pointer::new("items", pointer)?;
        self.settings.items.is_known = true;
        Ok(self)
    }

    /// Names the field that tells items apart. The pointer starts at the item.
    ///
    /// An item whose key came before is dropped, so inclusive bounds and lists that shift can be
    /// read, and pages with nothing new end the list. Each key takes up to 21 bytes of memory. A
    /// checkpoint holds none of them: see [`remember`](Self::remember).
    ///
    /// # Errors
    ///
    /// If the [pointer](super#pointers) is malformed.
    pub fn key(mut self, pointer: &str) -> Result<Self, SettingError> {
        self.keys = Some(Keys::new(Pointer::new("key", pointer)?));
        Ok(self)
    }

    /// Takes the JSON of an item that was delivered before a [resume](Self::resume), so that it is
    /// dropped if it comes again.
    ///
    /// # Errors
    ///
    /// If no [`key`](Self::key) was named, or the item lacks it.
    pub fn remember(&mut self, item: &str) -> Result<(), SettingError> {
        let is_new = self.keys.as_mut().and_then(|keys| keys.insert(item.trim_ascii()));
        is_new.map(drop).ok_or_else(|| SettingError::new("item to remember", "it has no key"))
    }

    /// Reads an absent or null items field as an empty page, for an API that leaves out empty
    /// arrays. It is off by default, because a wrong pointer looks the same.
    pub fn allow_missing_items(mut self, allow: bool) -> Self {
        self.settings.items.may_be_missing = allow;
        self
    }

    /// Reads an items field that is null as an empty page, unless the body also reports an error.
    /// So is a 204 where a cursor or link promised a page; elsewhere a 204 always is.
    pub fn allow_null_items(mut self, allow: bool) -> Self {
        self.settings.items.may_be_null = allow;
        self
    }

    /// Chooses the signs of missing items that make the list fail; clear ones by default.
    pub fn completeness_check(mut self, check: CompletenessCheck) -> Self {
        self.settings.check = check;
        self
    }

    /// Names the field that holds the API's count of all items. The list must end with that many.
    /// If pages disagree, the largest count holds.
    ///
    /// # Errors
    ///
    /// If the [pointer](super#pointers) is malformed.
    pub fn total_at(mut self, pointer: &str) -> Result<Self, SettingError> {
        self.settings.total = Some(Total::Field(Pointer::new("total", pointer)?));
        Ok(self)
    }

    /// Like [`total_at`](Self::total_at), for a header such as `X-Total-Count: 13` or
    /// `Content-Range: 0-4/13`.
    pub fn total_header(mut self, name: HeaderName) -> Self {
        self.settings.total = Some(Total::Header(name));
        self
    }

    /// How many pages this stream may deliver; 10,000 by default. If more remain, that is an error.
    ///
    /// # Errors
    ///
    /// If `pages` is 0.
    pub fn max_pages(mut self, pages: u64) -> Result<Self, SettingError> {
        if pages == 0 {
            return Err(SettingError::new("max_pages", "it must be at least 1"));
        }
        self.settings.max_pages = pages;
        Ok(self)
    }

    /// Says where a service that follows redirects itself leaves the URI at which it arrived, so
    /// that relative links are resolved against it.
    ///
    /// ```
    /// # use tower_http_retry::paginate::Paginator;
    /// use tower_http::follow_redirect::RequestUri;
    ///
    /// # fn configure(paginator: Paginator) -> Paginator {
    /// paginator.final_uri(|extensions| extensions.get().map(|RequestUri(uri)| uri))
    /// # }
    /// ```
    pub fn final_uri(mut self, find: fn(&Extensions) -> Option<&Uri>) -> Self {
        self.settings.final_uri = find;
        self
    }

    /// Begins with the first item that had not been delivered at `checkpoint`. The strategy
    /// must be the same as before. Of the request, only credentials and limits may differ; they are
    /// known by their names, such as `Authorization`, `api_key` or `limit`.
    ///
    /// Within a page, that page is fetched again. If its delivered items have changed, the stream
    /// fails rather than guess: see [`Checkpoint::restart_page`].
    ///
    /// # Errors
    ///
    /// If the checkpoint was made for another URL, query, header or body, or within a [scroll](Next::scroll).
    pub fn resume(mut self, checkpoint: Checkpoint) -> Result<Self, SettingError> {
        if !checkpoint.belongs_to(&self.settings.endpoint.url) {
            return Err(SettingError::new("checkpoint", "it was made for another URL"));
        }
        if let Some(layout) = &checkpoint.layout {
            if let Some(items) = layout.items().filter(|_| !self.settings.items.is_known) {
                self = self.items_at(items)?;
            }
            if matches!(self.settings.next.strategy, Strategy::Detect(_)) {
                self.settings.next = layout.next(&self.settings.next)?;
            }
        }
        if checkpoint.request.is_some_and(|request| request != self.settings.fingerprint()) {
            let problem = "it was made with other parameters, headers or body";
            return Err(SettingError::new("checkpoint", problem));
        }
        let is_under_way = checkpoint.position.as_ref().is_some_and(|at| *at != Position::First);
        if is_under_way && matches!(self.settings.next.source(), Some(Source::Scroll(_))) {
            let problem = "a scroll cannot be resumed, because the server may have moved on";
            return Err(SettingError::new("checkpoint", problem));
        }
        self.start = checkpoint;
        Ok(self)
    }

    /// The items, one by one. `Box<serde_json::value::RawValue>` keeps each exactly as it was sent.
    pub fn items<T: DeserializeOwned>(self) -> Items<T> {
        Items::new(Pager::new(self.client, self.settings, self.start, self.keys))
    }

    /// The pages, empty ones included. An item of the wrong shape fails its whole page.
    pub fn pages<T: DeserializeOwned>(self) -> Pages<T> {
        Pages::new(Pager::new(self.client, self.settings, self.start, self.keys))
    }
}

impl fmt::Debug for Paginator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paginator")
            .field("endpoint", &self.settings.endpoint)
            .field("next", &self.settings.next)
            .field("items", &self.settings.items)
            .field("total", &self.settings.total)
            .field("max_pages", &self.settings.max_pages)
            .field("start", &self.start)
            .finish_non_exhaustive()
    }
}
