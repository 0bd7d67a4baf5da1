//! A credential that all requests share, and that is fetched again when a server refuses it.

use super::Outgoing;
use crate::attempt::{Outcome, Redirected, Verdict, is_failure};
use crate::telemetry::{self, Name};
use crate::util::origin::{origin, server_url};
use crate::util::{SettingError, clock, lock};
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Response, StatusCode, Uri};
use std::error::Error as StdError;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tower::BoxError;

/// The longest that a request waits, if it has a token that may still do. Others have this long to
/// show that a token which was refused soon after its fetch is good.
const PATIENCE: Duration = Duration::from_secs(1);
/// The pause after fetches that did not help doubles from a second up to this.
const MAX_PAUSE: Duration = Duration::from_secs(8);
/// A refusal this long after the last fetch is believed at once. Successes cannot keep a token for
/// good, since they may be on routes that need none.
const MEMORY: Duration = Duration::from_secs(60);

type Source =
    dyn Fn() -> Pin<Box<dyn Future<Output = Result<String, BoxError>> + Send>> + Send + Sync;
type Failure = Arc<dyn StdError + Send + Sync>;

tokio::task_local! {
    /// The state of the token that this task fetches.
    static FETCHING: Arc<Mutex<State>>;
}

/// A bearer token that is fetched for the first request, and again when a server refuses it.
///
/// A refusal is a 401, a `grpc-status` of 16, or a rule's
/// [`Verdict::renew_token`](crate::classify::Verdict::renew_token). Requests that meet one together
/// cause one fetch. Each is then retried once, whatever its method, and a second refusal goes to
/// the caller. Fetches that do not help are spaced, and a token that other requests succeed with is
/// kept. Clones share the token. The [manual](crate::_documentation::hooks#tokens) has the details.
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
    source: Arc<Source>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each fetch makes a new `Arc`, which tells its token from others with the same text.
    token: Option<Arc<str>>,
    /// When it was first refused, unless a request that was sent since then has succeeded.
    refused_at: Option<Instant>,
    fetch: Option<Fetch>,
    /// When the last fetch ended, and its error.
    last_fetch: Option<(Instant, Option<Failure>)>,
    /// The fetches in a row that failed, or replaced a token and may not have helped.
    in_vain: u32,
}

#[derive(Clone)]
struct Fetch {
    began: Instant,
    /// When its task must have ended it, if that task is running.
    overdue: Option<Instant>,
    /// Closed when the task ends, however it does.
    task: watch::Receiver<()>,
}

impl State {
    fn failure(&self) -> Option<Failure> {
        self.last_fetch.as_ref()?.1.clone()
    }

    fn is_current(&self, token: &Arc<str>) -> bool {
        self.token.as_ref().is_some_and(|own| Arc::ptr_eq(own, token))
    }

    fn refuse(&mut self) {
        let now = Instant::now();
        if self.last_fetch.as_ref().is_some_and(|(ended, _)| now - *ended > MEMORY) {
            self.in_vain = 0;
        }
        self.refused_at.get_or_insert(now);
    }

    /// When the next fetch may begin, if one is called for.
    fn due(&self, now: Instant) -> Option<Instant> {
        let wanted = match self.token {
            Some(_) => self.refused_at? + PATIENCE * self.in_vain.min(1),
            None => now,
        };
        let pause = (PATIENCE * (1 << self.in_vain.min(8)) / 4).min(MAX_PAUSE);
        let paused = self.last_fetch.as_ref().filter(|_| self.in_vain > 1);
        Some(paused.map_or(wanted, |(ended, _)| wanted.max(*ended + pause)))
    }

    fn end_fetch(&mut self, result: Result<Arc<str>, Failure>) {
        let is_in_vain = result.is_err() || self.token.is_some();
        self.in_vain = if is_in_vain { self.in_vain.saturating_add(1) } else { 0 };
        (self.fetch, self.last_fetch) = (None, Some((Instant::now(), result.clone().err())));
        if let Ok(token) = result {
            (self.token, self.refused_at) = (Some(token), None);
        }
    }
}

/// The token that one attempt carries.
#[derive(Clone)]
pub(super) struct Lease {
    state: Arc<Mutex<State>>,
    token: Arc<str>,
    /// The refusal that the attempt overturns, if it succeeds.
    tests: Option<Instant>,
    /// The attempt follows a refusal.
    is_retry: bool,
}

impl Token {
    /// A token for requests to these servers, each written as `https://host[:port]`, and for those
    /// that name no server, as tonic's. A request that already has the header keeps its own.
    ///
    /// `fetch` runs in a task of its own, so that no caller can cancel it halfway. It may use the
    /// client that needs the token: what it sends from that task goes without.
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
            source: Arc::new(move || Box::pin(fetch())),
            state: Arc::default(),
        })
    }

    /// Sends the fetched text as it is in this header, in place of `Authorization: Bearer`.
    pub fn header(self, header: HeaderName) -> Self {
        Self { header, prefix: "", ..self }
    }

    /// Forgets the token, so that the next request fetches a new one. For when you learn that it is
    /// no good in a way that no layer sees, such as from a body or a rotated file.
    pub fn void(&self) {
        let mut state = lock(&self.state);
        if state.token.take().is_some() {
            (state.refused_at, state.in_vain) = (None, 0);
        }
    }

    /// The token's own fetch cannot wait for it.
    pub(super) fn is_for(&self, uri: &Uri) -> bool {
        (uri.authority().is_none() || self.lists(&origin(uri)))
            && !FETCHING.try_with(|state| Arc::ptr_eq(state, &self.state)).unwrap_or(false)
    }

    pub(super) fn lists(&self, origin: &str) -> bool {
        self.origins.iter().any(|own| own == origin)
    }

    pub(super) fn has_servers_of(&self, other: &Self) -> bool {
        self.origins == other.origins
    }

    /// `earlier` has the leases of an attempt that has queued, and is now prepared again.
    pub(super) async fn add_to(
        &self,
        attempt: &mut Outgoing,
        earlier: &[Lease],
        limit: Option<Duration>,
        layer: Name,
    ) -> Result<Lease, BoxError> {
        let refusal = attempt.last_outcome().filter(|last| last.verdict.renews_token);
        let earlier = earlier.iter().find(|lease| Arc::ptr_eq(&lease.state, &self.state));
        // A rule further out has given that verdict.
        if earlier.is_none() && refusal.is_some_and(|it| !it.is_known_to_token) {
            lock(&self.state).refuse();
        }
        let spare = || {
            let current = lock(&self.state).token.clone().filter(|_| refusal.is_none());
            current.or(earlier.map(|lease| lease.token.clone()))
        };
        let needs_new = refusal.is_some() && earlier.is_none();
        let token =
            self.obtain(needs_new, spare, || (attempt.head.uri.clone(), limit, layer)).await?;
        let mut value = HeaderValue::try_from(format!("{}{token}", self.prefix))?;
        value.set_sensitive(true);
        attempt.head.headers.insert(&self.header, value);
        let tests = lock(&self.state).refused_at;
        Ok(Lease { state: self.state.clone(), token, tests, is_retry: refusal.is_some() })
    }

    /// The best token to be had. A request with a `spare` one does not wait long for a fetch, which
    /// may hang, or be queued behind that request.
    async fn obtain(
        &self,
        needs_new: bool,
        spare: impl Fn() -> Option<Arc<str>>,
        context: impl Fn() -> (Uri, Option<Duration>, Name),
    ) -> Result<Arc<str>, BoxError> {
        let now = Instant::now();
        let due = lock(&self.state).due(now);
        if let Some(due) = due.filter(|due| needs_new && now < *due && *due <= now + PATIENCE) {
            sleep_until(due).await;
        }
        // A fetch whose runtime has gone idle or away never ends, and gives way to another.
        for _ in 0..2 {
            let Some(mut fetch) = self.fetch_if_due(&context) else { break };
            let has_spare = spare().is_some();
            let until = if has_spare { Some(fetch.began + PATIENCE) } else { fetch.overdue };
            let limit = until.map(|until| until.saturating_duration_since(Instant::now()));
            let _ = within(limit, async { Ok(fetch.task.changed().await) }).await;
            let state = lock(&self.state);
            let is_later = |it: &Fetch| state.token.is_some() && !it.task.same_channel(&fetch.task);
            if has_spare || state.fetch.as_ref().is_none_or(is_later) {
                break;
            }
        }
        let (token, failure) = {
            let state = lock(&self.state);
            let is_replaced = state.token.is_some() && state.refused_at.is_none();
            (state.token.clone(), state.failure().filter(|_| !is_replaced))
        };
        match (token, failure) {
            (Some(token), None) => Ok(token),
            (_, Some(failure)) => spare().ok_or_else(|| Box::new(failure) as BoxError),
            (None, None) => spare().ok_or_else(|| "the task that fetches it has died".into()),
        }
    }

    /// The fetch that is under way, or else a new one if it is time for that.
    fn fetch_if_due(&self, context: impl Fn() -> (Uri, Option<Duration>, Name)) -> Option<Fetch> {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let is_lost = |fetch: &mut Fetch| {
            fetch.task.has_changed().is_err() || fetch.overdue.is_some_and(|at| at <= now)
        };
        if state.fetch.take_if(is_lost).is_some() {
            state.end_fetch(Err(BoxError::from("the task that fetches it has died").into()));
        }
        if state.fetch.is_some() || state.due(now)? > now {
            return state.fetch.clone();
        }
        let reason = match (&state.last_fetch, &state.token) {
            (None, _) => "first",
            (Some((_, Some(_))), _) => "fetch_failed",
            (_, Some(_)) => "refused",
            (_, None) => "voided",
        };
        let ((uri, limit, layer), (sender, task)) = (context(), watch::channel(()));
        let (source, shared) = (self.source.clone(), self.state.clone());
        tokio::spawn(FETCHING.scope(shared.clone(), async move {
            let fetched = within(limit, source()).await.and_then(checked);
            telemetry::token_fetched(layer, &uri, reason, now.elapsed(), fetched.is_ok());
            let mut state = lock(&shared);
            if state.fetch.as_ref().is_some_and(|it| it.task.same_channel(&sender.subscribe())) {
                state.end_fetch(fetched.map_err(Failure::from));
            }
        }));
        let overdue = limit.and_then(|limit| clock::if_ever(now + PATIENCE, limit));
        state.fetch = Some(Fetch { began: now, overdue, task });
        state.fetch.clone()
    }
}

/// A token from a file ends in a line break. A bad one must fail the fetch, or it would be kept.
fn checked(text: String) -> Result<Arc<str>, BoxError> {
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
    /// Takes in what a response says of the token. After a refusal it asks the retry layer for
    /// another attempt, unless a rule has given a verdict of its own.
    pub(super) fn settle<B>(self, response: &mut Response<B>) {
        let grpc_status =
            response.headers().get("grpc-status").map(|it| it.as_bytes().trim_ascii());
        let attached = Outcome::attached_to((&*response).into());
        let is_refused = response.status() == StatusCode::UNAUTHORIZED
            || grpc_status == Some(b"16")
            || attached.is_some_and(|outcome| outcome.verdict.renews_token);
        let mut state = lock(&self.state);
        let is_current = state.is_current(&self.token);
        if !is_refused {
            let is_success = attached.map_or(!is_failure(response.status()), |it| it.is_success);
            if is_current && is_success {
                state.refused_at.take_if(|at| Some(*at) == self.tests);
                state.in_vain = state.in_vain.min(if self.is_retry { 1 } else { u32::MAX });
            }
            return;
        }
        if is_current {
            state.refuse();
        }
        drop(state);
        let mut outcome = Outcome::of(&*response).with_success(false);
        if !outcome.is_explicit && !self.is_retry {
            outcome = outcome.with_verdict(Verdict::renew_token());
        }
        // After a redirect the request has been processed, and the 401 may be another server's.
        outcome.verdict.unprocessed &= response.extensions().get::<Redirected>().is_none();
        Outcome { is_known_to_token: true, ..outcome }.attach_to(response);
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("origins", &self.origins).finish_non_exhaustive()
    }
}
