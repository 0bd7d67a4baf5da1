//! A credential that all requests share, and that is fetched again when a server refuses it.

use super::Outgoing;
use crate::attempt::{Outcome, Redirected, Verdict};
use crate::telemetry;
use crate::util::origin::{origin, server_url};
use crate::util::{SettingError, lock};
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Response, StatusCode, Uri};
use std::error::Error as StdError;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;
use tower::BoxError;

type Fetch =
    dyn Fn() -> Pin<Box<dyn Future<Output = Result<String, BoxError>> + Send>> + Send + Sync;
type Failure = Arc<dyn StdError + Send + Sync>;
/// One fetch. It holds `None` until that has ended.
type Edition = watch::Receiver<Option<Result<String, Failure>>>;

/// Where the shared token stands.
#[derive(Default)]
enum Current {
    #[default]
    Unfetched,
    Fetch(Edition),
    Refused,
}

/// A bearer token that is fetched for the first request, and again after a 401.
///
/// Requests that meet 401 together cause one fetch. Each is then retried once, at once and
/// whatever its method, and a second 401 goes to the caller. If the fetch fails, all who waited
/// get its error, and the next request tries again. Clones share the token.
///
/// ```
/// use tower_http_retry::StandardLayer;
/// use tower_http_retry::prepare::{PrepareLayer, Token};
///
/// let token = Token::new(["https://api.example.com"], || async {
///     Ok(tokio::fs::read_to_string("/var/run/secrets/token").await?)
/// })?;
/// let layer = StandardLayer::new().prepare(PrepareLayer::new().token(token));
/// # Ok::<(), tower_http_retry::SettingError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Token {
    origins: Arc<[String]>,
    pub(super) header: HeaderName,
    prefix: &'static str,
    fetch: Arc<Fetch>,
    current: Arc<Mutex<Current>>,
}

/// The token that one attempt carries.
pub(super) struct Lease {
    current: Arc<Mutex<Current>>,
    edition: Edition,
    is_renewed: bool,
}

impl Token {
    /// A token for requests to these servers, each written as `https://host[:port]`, and for those
    /// that name no server, as tonic's. A request that already has the header keeps its own.
    ///
    /// A client that follows redirects itself, as reqwest does, may carry a [custom
    /// header](Self::header) to another host. Turn its redirects off.
    ///
    /// `fetch` runs in a task of its own, so that no caller can cancel it halfway. It must not
    /// send through a layer that waits for this token.
    ///
    /// # Errors
    ///
    /// If a server's URL has another form.
    pub fn new<F>(
        servers: impl IntoIterator<Item = impl AsRef<str>>,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Self, SettingError>
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let origins =
            servers.into_iter().map(|url| Ok(origin(&server_url("server", url.as_ref(), false)?)));
        Ok(Self {
            origins: origins.collect::<Result<_, SettingError>>()?,
            header: AUTHORIZATION,
            prefix: "Bearer ",
            fetch: Arc::new(move || Box::pin(fetch())),
            current: Arc::default(),
        })
    }

    /// Sends the fetched text as it is in this header, in place of `Authorization: Bearer`.
    pub fn header(self, header: HeaderName) -> Self {
        Self { header, prefix: "", ..self }
    }

    pub(super) fn is_for(&self, uri: &Uri) -> bool {
        uri.authority().is_none() || self.lists(&origin(uri))
    }

    pub(super) fn lists(&self, origin: &str) -> bool {
        self.origins.iter().any(|own| own == origin)
    }

    pub(super) fn has_servers_of(&self, other: &Self) -> bool {
        self.origins == other.origins
    }

    pub(super) async fn add_to(
        &self,
        attempt: &mut Outgoing,
        limit: Option<Duration>,
    ) -> Result<Lease, BoxError> {
        let mut edition = self.edition(&attempt.head.uri, limit);
        let fetched = edition.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        let token = fetched.ok_or("the task that fetches the token has died")??;
        let mut value = HeaderValue::try_from(format!("{}{token}", self.prefix))?;
        value.set_sensitive(true);
        attempt.head.headers.insert(&self.header, value);
        let is_renewed = attempt.last_outcome().is_some_and(|last| last.verdict.renews_token);
        Ok(Lease { current: self.current.clone(), edition, is_renewed })
    }

    /// The fetch that is under way or has succeeded, or else a new one.
    fn edition(&self, uri: &Uri, limit: Option<Duration>) -> Edition {
        let mut current = lock(&self.current);
        let reason = match &*current {
            Current::Unfetched => "first",
            Current::Refused => "refused",
            Current::Fetch(edition) if has_failed(edition) => "fetch_failed",
            Current::Fetch(edition) => return edition.clone(),
        };
        let (sender, edition) = watch::channel(None);
        let (fetch, uri, start) = (self.fetch.clone(), uri.clone(), Instant::now());
        tokio::spawn(async move {
            let fetched = within(limit, fetch()).await.and_then(checked);
            telemetry::token_fetched(&uri, reason, start.elapsed(), fetched.is_ok());
            sender.send_replace(Some(fetched.map_err(Failure::from)));
        });
        *current = Current::Fetch(edition.clone());
        edition
    }
}

fn has_failed(edition: &Edition) -> bool {
    let has_ended = edition.has_changed().is_err();
    edition.borrow().as_ref().map_or(has_ended, Result::is_err)
}

/// A token from a file ends in a line break. A bad one must fail the fetch, or it would be kept.
fn checked(text: String) -> Result<String, BoxError> {
    match text.trim() {
        "" => Err("the token is empty".into()),
        token if HeaderValue::from_str(token).is_err() => {
            Err("the token holds a control character".into())
        }
        token => Ok(token.into()),
    }
}

pub(super) async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await?,
        None => work.await,
    }
}

impl Lease {
    /// After a 401, gives the token up and asks the retry layer for another attempt.
    pub(super) fn settle<B>(self, response: &mut Response<B>) {
        if response.status() != StatusCode::UNAUTHORIZED || self.is_renewed {
            return;
        }
        let mut current = lock(&self.current);
        if matches!(&*current, Current::Fetch(edition) if edition.same_channel(&self.edition)) {
            *current = Current::Refused;
        }
        // After a redirect the request has been processed, and the 401 may be another server's.
        let is_redirected = response.extensions().get::<Redirected>().is_some();
        let verdict = Verdict { unprocessed: !is_redirected, ..Verdict::renew_token() };
        Outcome::of(&*response).with_verdict(verdict).attach_to(response);
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("origins", &self.origins).finish_non_exhaustive()
    }
}
