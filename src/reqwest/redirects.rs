//! reqwest follows redirects beneath the layers. This notices when it does, and keeps credentials
//! from going along.
//!
//! Both rest on one fact, which `tests/clients/reqwest_redirects.rs` checks: before reqwest sends
//! a further hop, its future wakes itself and returns `Pending`.

use crate::redirect::may_leave_origin;
use crate::util::credential;
use crate::util::lock;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use reqwest::{Request, Response, Url, redirect};
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, ThreadId};

/// The credentials that reqwest itself keeps from another origin.
const KEPT_BY_REQWEST: [HeaderName; 3] =
    [header::AUTHORIZATION, header::COOKIE, header::PROXY_AUTHORIZATION];

/// What an attempt came to.
pub(super) enum Trip<T> {
    Direct(T),
    /// The request itself was answered, and this is the result of a later hop.
    Redirected(T),
    /// It was ended at a redirect, which would have taken a secret along.
    Halted,
}

/// Whether a header is marked sensitive, and reqwest would send it to any origin.
pub(super) fn has_loose_secret(headers: &HeaderMap) -> bool {
    headers.iter().any(|(name, value)| value.is_sensitive() && !KEPT_BY_REQWEST.contains(name))
}

/// Runs an attempt on a client that we did not build. That cannot be asked where a redirect leads,
/// so an attempt that `has_secret` follows none. Any doubt counts as a redirect.
pub(super) async fn watch<F: Future>(attempt: F, has_secret: bool) -> Trip<F::Output> {
    let state = Watching { task: Waker::noop().clone(), polled_by: None, has_woken_itself: false };
    let watcher = Arc::new(Watcher(Mutex::new(state)));
    let waker = Waker::from(watcher.clone());
    // A task that has used up its budget wakes itself too.
    let mut attempt = pin!(tokio::task::unconstrained(attempt));
    let mut is_redirected = false;
    poll_fn(|cx| {
        let mut state = lock(&watcher.0);
        state.task.clone_from(cx.waker());
        state.polled_by = Some(thread::current().id());
        drop(state);
        let polled = attempt.as_mut().poll(&mut Context::from_waker(&waker));
        let mut state = lock(&watcher.0);
        state.polled_by = None;
        match polled {
            Poll::Ready(result) if is_redirected => Poll::Ready(Trip::Redirected(result)),
            Poll::Ready(result) => Poll::Ready(Trip::Direct(result)),
            Poll::Pending if state.has_woken_itself && has_secret => Poll::Ready(Trip::Halted),
            Poll::Pending => {
                is_redirected = state.has_woken_itself;
                Poll::Pending
            }
        }
    })
    .await
}

struct Watcher(Mutex<Watching>);

struct Watching {
    task: Waker,
    polled_by: Option<ThreadId>,
    has_woken_itself: bool,
}

impl Wake for Watcher {
    /// A waker that was stored, as the connection pool's is, tells of no redirect.
    fn wake(self: Arc<Self>) {
        let task = lock(&self.0).task.clone();
        task.wake();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = lock(&self.0);
        state.has_woken_itself |= state.polled_by.is_some_and(|id| id == thread::current().id());
        drop(state);
        self.clone().wake();
    }
}

tokio::task_local! {
    /// Each redirect's status and target. reqwest runs its policy within the request's own future.
    static HOPS: RefCell<Vec<(StatusCode, Url)>>;
}

/// A reqwest client whose redirect policy reports to us.
pub(super) struct OwnClient {
    pub(super) inner: reqwest::Client,
    pub(super) default_secrets: Vec<HeaderName>,
}

impl OwnClient {
    pub(super) fn new(
        builder: reqwest::ClientBuilder,
        redirects: redirect::Policy,
    ) -> reqwest::Result<Self> {
        let reporting = redirect::Policy::custom(move |hop| {
            // Outside our scope, nobody is asking.
            let _ = HOPS.try_with(|hops| hops.borrow_mut().push((hop.status(), hop.url().clone())));
            redirects.redirect(hop)
        });
        let inner = builder.redirect(reporting).retry(reqwest::retry::never()).build()?;
        Ok(Self { default_secrets: default_secrets(&inner), inner })
    }

    /// One attempt. If it has credentials that reqwest would take to another origin, it is ended
    /// at that hop, and goes on as a new request without them.
    pub(super) async fn execute(&self, request: Request) -> Trip<reqwest::Result<Response>> {
        let is_loose = |name: &HeaderName| !KEPT_BY_REQWEST.contains(name);
        let has_secret = (secrets(request.headers()).chain(&self.default_secrets)).any(is_loose);
        let mut spare = has_secret.then(|| copy(&request));
        let attempt = async {
            let mut sending = Box::pin(self.inner.execute(request));
            let result = poll_fn(|cx| {
                let polled = sending.as_mut().poll(cx);
                if polled.is_pending()
                    && let Some(rest) = HOPS.with(|hops| self.abroad(&mut spare, &hops.borrow()))
                {
                    sending.set(self.inner.execute(rest));
                    return sending.as_mut().poll(cx);
                }
                polled
            });
            match result.await {
                result if HOPS.with(|hops| hops.borrow().is_empty()) => Trip::Direct(result),
                result => Trip::Redirected(result),
            }
        };
        HOPS.scope(RefCell::default(), attempt).await
    }

    /// The request for the last hop, if that leaves the origin.
    fn abroad(&self, spare: &mut Option<Request>, hops: &[(StatusCode, Url)]) -> Option<Request> {
        let (_, target) = hops.last()?;
        let mut request = spare.take_if(|request| request.url().origin() != target.origin())?;
        *request.url_mut() = target.clone();
        let headers = request.headers().iter();
        let unwanted = headers.filter(|(name, it)| it.is_sensitive() || !may_leave_origin(name));
        let mut unwanted: Vec<_> = unwanted.map(|(name, _)| name.clone()).collect();
        let becomes_get = |(status, _): &(StatusCode, Url)| match status.as_u16() {
            301 | 302 => request.method() == Method::POST,
            303 => request.method() != Method::HEAD,
            _ => false,
        };
        if hops.iter().any(becomes_get) {
            (*request.method_mut(), *request.body_mut()) = (Method::GET, None);
            unwanted.extend([
                header::CONTENT_TYPE,
                header::CONTENT_LENGTH,
                header::CONTENT_ENCODING,
            ]);
        }
        for name in unwanted {
            request.headers_mut().remove(name);
        }
        blank(request.headers_mut(), &self.default_secrets);
        Some(request)
    }
}

/// It lacks a body that streams, which reqwest takes through no redirect either.
fn copy(request: &Request) -> Request {
    request.try_clone().unwrap_or_else(|| {
        let mut head = Request::new(request.method().clone(), request.url().clone());
        *head.headers_mut() = request.headers().clone();
        (*head.timeout_mut(), *head.version_mut()) =
            (request.timeout().copied(), request.version());
        head
    })
}

fn is_secret(name: &HeaderName, is_sensitive: bool) -> bool {
    is_sensitive || KEPT_BY_REQWEST.contains(name) || credential::is_secret(name.as_str())
}

fn secrets(headers: &HeaderMap) -> impl Iterator<Item = &HeaderName> {
    let secrets = headers.iter().filter(|(name, value)| is_secret(name, value.is_sensitive()));
    secrets.map(|(name, _)| name)
}

/// The default headers that may be credentials. reqwest shows them only in its `Debug` output.
pub(super) fn default_secrets(client: &reqwest::Client) -> Vec<HeaderName> {
    let text = format!("{client:?}");
    let secrets = text.match_indices("\": ").filter_map(|(end, _)| {
        let name = text[..end].rsplit('"').next()?.parse().ok()?;
        is_secret(&name, text[end..].starts_with("\": Sensitive")).then_some(name)
    });
    secrets.collect()
}

/// Keeps default headers off a request. reqwest adds each one that is missing, so they go empty.
pub(super) fn blank(headers: &mut HeaderMap, names: &[HeaderName]) {
    for name in names {
        headers.entry(name).or_insert(HeaderValue::from_static(""));
    }
}
