//! Work that each attempt needs: a signature, a time stamp, a fresh token.
//!
//! A hook runs just before the send, and again if the request then has to queue. It may change the
//! request's head:
//!
//! ```
//! use tower_http_retry::StandardLayer;
//! use tower_http_retry::prepare::{Outgoing, PrepareLayer};
//!
//! # async fn sign(_: &http::request::Parts, _: Option<&[u8]>) -> Result<http::HeaderValue, tower::BoxError> { todo!() }
//! let signing = PrepareLayer::new().hook(|mut attempt: Outgoing| async move {
//!     let signature = sign(attempt.head(), attempt.body()).await?;
//!     attempt.head_mut().headers.insert("x-signature", signature);
//!     Ok(attempt)
//! });
//! let layer = StandardLayer::new().prepare(signing);
//! ```
//!
//! Each attempt starts from the caller's head, so nothing that a hook adds piles up. A [`Token`]
//! is the ready-made hook for credentials that expire.
//!
//! In a stack of your own, put the layer inside the retry layer and outside the throttle.

mod outgoing;
mod token;

pub use outgoing::Outgoing;
pub use token::Token;

use crate::attempt::{Activity, ErrorClass, ErrorKind, Journey, Log, Preparation, Waiting, Work};
use crate::body::Resend;
use crate::error::{Answer, Error, attach_log};
use crate::telemetry::Name;
use crate::util::credential::remove_credentials;
use crate::util::{lock, take_ready};
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use token::{Lease, within};
use tower::{BoxError, Layer, Service};

type Hook = dyn Fn(Outgoing) -> Work<Outgoing> + Send + Sync;

/// Adds tokens to each attempt and runs hooks on it. See the [module](self).
#[derive(Clone)]
#[must_use]
pub struct PrepareLayer {
    tokens: Vec<Token>,
    hooks: Vec<Arc<Hook>>,
    timeout: Option<Duration>,
    pub(crate) name: Name,
}

impl PrepareLayer {
    /// A layer with nothing to do yet.
    pub fn new() -> Self {
        let (tokens, hooks, name) = Default::default();
        Self { tokens, hooks, timeout: Some(Duration::from_secs(30)), name }
    }

    /// Adds a hook. Hooks run in order, after the tokens have been added. If one fails, nothing is
    /// sent, and the request ends with [`ErrorKind::Prepare`].
    pub fn hook<F>(mut self, hook: impl Fn(Outgoing) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Outgoing, BoxError>> + Send + 'static,
    {
        self.hooks.push(Arc::new(move |attempt| Box::pin(hook(attempt))));
        self
    }

    /// Adds a token. Servers that need different ones each have their own.
    pub fn token(mut self, token: Token) -> Self {
        self.tokens.push(token);
        self
    }

    /// How long a hook, or the fetch of a token, may take; 30 s by default. `None` is no limit.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.timeout = limit.into();
        self
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }
}

impl Default for PrepareLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for PrepareLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrepareLayer").field("tokens", &self.tokens).finish_non_exhaustive()
    }
}

impl<S> Layer<S> for PrepareLayer {
    type Service = Prepare<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Prepare { inner, steps: Some(Arc::new(self.clone())) }
    }
}

/// A service that prepares each request before it sends it. Made by [`PrepareLayer`].
#[derive(Clone, Debug)]
pub struct Prepare<S> {
    pub(crate) inner: S,
    /// `None` in a `StandardLayer` that has nothing to prepare.
    pub(crate) steps: Option<Arc<PrepareLayer>>,
}

impl<S> Prepare<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Prepare<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ReqBody: Resend,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        match &self.steps {
            None => ResponseFuture { response: Some(self.inner.call(request)), state: None },
            Some(steps) => {
                let state = State::new(steps.clone(), take_ready(&mut self.inner), request);
                ResponseFuture { response: None, state: Some(state) }
            }
        }
    }
}

/// The preparation of one attempt.
struct Job {
    steps: Arc<PrepareLayer>,
    original: Parts,
    body: Option<Bytes>,
    /// The tokens that the latest head carries.
    leases: Mutex<Vec<Lease>>,
    is_in_hook: AtomicBool,
}

impl Job {
    /// The tokens that the request needs. Those of another endpoint's caller are taken out of it.
    fn tokens_for(&self, head: &mut Parts) -> Result<Vec<&Token>, Error> {
        let all = self.steps.tokens.iter();
        let tokens: Vec<_> = all.filter(|token| token.is_for(&head.uri)).collect();
        if head.uri.authority().is_none() && tokens.iter().any(|it| !it.has_servers_of(tokens[0])) {
            let message =
                "the request names no server, and there are tokens for several; give it an origin";
            return Err(Error::new(ErrorKind::Prepare, ErrorClass::Permanent).with_message(message));
        }
        let named = Journey::of(&head.extensions).and_then(|journey| journey.named_origin.clone());
        if named.is_some_and(|named| tokens.iter().any(|token| !token.lists(&named))) {
            let own = Journey::of(&head.extensions).and_then(|it| it.own_credentials.clone());
            remove_credentials(head);
            head.headers.extend(
                own.iter()
                    .flat_map(|own| own.iter())
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
        }
        Ok(tokens.into_iter().filter(|token| !head.headers.contains_key(&token.header)).collect())
    }
}

impl Preparation for Job {
    fn original(&self) -> &Parts {
        &self.original
    }

    /// Tokens come first, so that a signature covers them and does not age while one is fetched.
    fn repeat(self: Arc<Self>) -> Work<Parts> {
        Box::pin(async move {
            let mut attempt = Outgoing { head: self.original.clone(), body: self.body.clone() };
            let (mut leases, earlier) = (Vec::new(), lock(&self.leases).clone());
            for token in self.tokens_for(&mut attempt.head)? {
                let failed =
                    |cause| Error::unprepared(cause).with_message("the token could not be fetched");
                let lease =
                    token.add_to(&mut attempt, &earlier, self.steps.timeout, self.steps.name);
                leases.push(lease.await.map_err(failed)?);
            }
            *lock(&self.leases) = leases;
            self.is_in_hook.store(true, Relaxed);
            for hook in &self.steps.hooks {
                attempt =
                    within(self.steps.timeout, hook(attempt)).await.map_err(Error::unprepared)?;
            }
            Ok(attempt.head)
        })
    }
}

pin_project! {
    /// The response future of [`Prepare`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, B> {
        #[pin]
        response: Option<F>,
        state: Option<Box<State<S, B>>>,
    }
}

const POLLED_AGAIN: &str = "`ResponseFuture` polled after completion";

struct State<S, B> {
    job: Arc<Job>,
    /// The mutex only makes this future `Sync`, which a hook's need not be.
    unsent: Option<(Mutex<Work<Parts>>, S, B)>,
    log: Log,
    waiting: Option<Waiting>,
}

impl<S: Service<Request<B>>, B> State<S, B> {
    /// The instance that is ready goes along, so that no queue comes between hook and send.
    #[inline(never)]
    fn new(steps: Arc<PrepareLayer>, service: S, request: Request<B>) -> Box<Self>
    where
        B: Resend,
    {
        let (mut original, mut body) = request.into_parts();
        let bytes = if steps.hooks.is_empty() { Ok(None) } else { body.peek(&original.extensions) };
        let log = Journey::edit(&mut original.extensions).log.clone();
        let (leases, is_in_hook) = Default::default();
        let job = Arc::new(Job {
            steps,
            original,
            body: bytes.clone().ok().flatten(),
            leases,
            is_in_hook,
        });
        let work = match bytes {
            Ok(_) => job.clone().repeat(),
            Err(stop) => {
                let error = Error::new(ErrorKind::InvalidRequest, ErrorClass::Permanent);
                Box::pin(async move { Err(error.with_message(stop.to_string()).into()) })
            }
        };
        let unsent = Some((Mutex::new(work), service, body));
        Box::new(Self { job, unsent, log, waiting: None })
    }

    #[inline(never)]
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<Result<S::Future, Error>> {
        let (work, ..) = self.unsent.as_ref().expect(POLLED_AGAIN);
        let polled = lock(work).as_mut().poll(cx);
        let Poll::Ready(head) = polled else {
            let activity =
                if self.job.is_in_hook.load(Relaxed) { Activity::Hook } else { Activity::Token };
            self.waiting.get_or_insert_with(|| self.log.wait(activity)).switch(activity);
            return Poll::Pending;
        };
        self.waiting = None;
        let (mut head, (_, mut service, body)) =
            (head?, self.unsent.take().expect("it was just polled"));
        Journey::edit(&mut head.extensions).preparation = Some(self.job.clone());
        Poll::Ready(Ok(service.call(Request::from_parts(head, body))))
    }
}

impl<S, F, E, B, ResBody> Future for ResponseFuture<S, F, B>
where
    S: Service<Request<B>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<ResBody>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if this.state.is_none() {
            let response = this.response.as_pin_mut().expect(POLLED_AGAIN);
            return response.poll(cx).map_err(Error::wrap);
        }
        let mut sent = Ok(());
        if let (Some(state), true) = (this.state.as_mut(), this.response.is_none()) {
            sent = ready!(state.poll_send(cx)).map(|response| this.response.set(Some(response)));
        }
        let mut result = match this.response.as_pin_mut() {
            Some(response) => ready!(response.poll(cx)).map_err(Error::wrap),
            None => Err(sent.expect_err(POLLED_AGAIN)),
        };
        if let Some(state) = this.state.take() {
            if let Ok(response) = &mut result {
                lock(&state.job.leases).drain(..).for_each(|lease| lease.settle(response));
            }
            attach_log(&mut result, &state.log);
        }
        Poll::Ready(result)
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, B>);
