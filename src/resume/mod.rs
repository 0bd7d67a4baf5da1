//! Continues a cut or stalled download with `Range` and `If-Range`, as one unbroken body.
//!
//! Put the layer outside the retry layer, and inside decompression, because ranges count encoded
//! bytes:
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::{BodyExt, Empty};
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http::decompression::DecompressionLayer;
//! use tower_http_retry::{RetryLayer, resume::ResumeLayer};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(DecompressionLayer::new())
//!     .layer(ResumeLayer::new())
//!     .layer(RetryLayer::new())
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//!
//! let request = http::Request::get("http://localhost:3000/big.iso").body(Empty::<Bytes>::new())?;
//! let mut body = client.oneshot(request).await?.into_body();
//! while let Some(frame) = body.frame().await {
//!     let frame = frame?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # What is resumed
//!
//! A 200, or a 206 of a single range, that answers a GET without a body and has a strong
//! validator: a strong `ETag`, or else no `ETag` and a `Last-Modified` at least 60 s before `Date`.
//!
//! A reply is accepted only if it repeats that validator, agrees on the `Content-Encoding` and the
//! total size, and leaves no gap. Bytes that the caller already has are skipped, so a server that
//! ignores `Range` works too. Any other reply is a body error: two versions are never spliced.
//!
//! # What is not
//!
//! - An HTTP/1 body with neither a length nor chunks ends when its connection closes, so a cut in
//!   one cannot be detected.
//! - A body that was resumed has no trailers, because those of a later reply may describe only
//!   its part.

mod body;
mod download;
mod progress;
mod version;

pub use body::ResumeBody;
pub use download::ResumeEvent;
pub use version::Version;

use crate::attempt::{Journey, RetryOverride};
use crate::backoff::{Retries, Schedule};
use crate::body::{RemainingBytes, method_gets_body, status_has_body};
use crate::classify::asked_wait;
use crate::error::Error;
use crate::telemetry::Name;
use download::{Download, Settings, Source};
use http::{Method, Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use progress::Progress;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::util::BoxService;
use tower::{BoxError, Layer, Service, ServiceExt};

/// Continues downloads that are cut or stall. See the [module](self).
///
/// The request's body type must be `Default`, which gives the empty body of each further request.
#[derive(Clone, Debug)]
#[must_use]
pub struct ResumeLayer {
    settings: Arc<Settings>,
}

impl ResumeLayer {
    /// A layer with the default settings.
    pub fn new() -> Self {
        let settings = Settings {
            retries: Retries::new(Schedule::new(), 4, crate::backoff::MAX_RETRY_AFTER),
            idle_timeout: Some(Duration::from_secs(30)),
            hooks: Vec::new(),
            name: Name::default(),
        };
        Self { settings: Arc::new(settings) }
    }

    /// How many resumes in a row may bring no new byte. The default is 4; `u32::MAX` is unlimited.
    ///
    /// Those that a breaker or a throttle keeps back are counted apart, to the same limit.
    /// When an inner retry layer gives up on a resume, so does this one, so that the two do not
    /// multiply attempts.
    pub fn max_retries(self, retries: u32) -> Self {
        self.with(|settings| settings.retries.max_retries = retries)
    }

    /// Resumes for as long as it takes.
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// The delays before resumes. They start over whenever the download has advanced.
    pub fn schedule(self, schedule: Schedule) -> Self {
        self.with(|settings| settings.retries.schedule = schedule)
    }

    /// The longest wait that a server may ask for; 120 s by default. If it asks for more, the body
    /// fails, and [`Error::retry_after`](crate::Error::retry_after) has the time.
    pub fn max_retry_after(self, maximum: Duration) -> Self {
        self.with(|settings| settings.retries.max_retry_after = maximum)
    }

    /// How long a body that can be resumed may send nothing before it is resumed; 30 s by default.
    /// A request's [`RetryOverride::idle_timeout`](crate::retry::RetryOverride::idle_timeout)
    /// replaces it.
    ///
    /// To limit the wait for a reply's head, put a timeout inside this layer.
    pub fn idle_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|settings| settings.idle_timeout = timeout.into())
    }

    /// Adds a hook that runs before each wait.
    pub fn on_resume(self, hook: impl Fn(ResumeEvent<'_>) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.hooks.push(Arc::new(hook)))
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        self.with(|settings| settings.name = Name::new(name))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }
}

impl Default for ResumeLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for ResumeLayer {
    type Service = Resume<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Resume { inner, settings: self.settings.clone() }
    }
}

/// A service whose downloads survive cuts. Made by [`ResumeLayer`].
#[derive(Clone, Debug)]
pub struct Resume<S> {
    inner: S,
    settings: Arc<Settings>,
}

impl<S> Resume<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Resume<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone + Send + 'static,
    S::Error: Into<BoxError> + 'static,
    S::Future: Send + 'static,
    ReqBody: Body + Default + 'static,
    ResBody: Body<Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResumeBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let expects_body = method_gets_body(&head.method);
        let is_download = head.method == Method::GET && body.is_end_stream();
        let is_off = head.extensions.get::<RetryOverride>().is_some_and(|own| own.off);
        let source = (is_download && !is_off && self.settings.retries.max_retries > 0).then(|| {
            Journey::edit(&mut head.extensions).resumer =
                Some(|head| Progress::start(head).is_ok());
            let client = (self.inner.clone())
                .map_request(|request: Request<()>| request.map(|()| ReqBody::default()))
                .map_err(Error::wrap);
            Box::new(Source {
                client: BoxService::new(client),
                request: Request::from_parts(head.clone(), ()),
                settings: self.settings.clone(),
            })
        });
        ResponseFuture {
            first: self.inner.call(Request::from_parts(head, body)),
            source,
            expects_body,
        }
    }
}

pin_project! {
    /// The response future of [`Resume`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F, B> {
        #[pin]
        first: F,
        // `None` if the request is no download.
        source: Option<Box<Source<B>>>,
        expects_body: bool,
    }
}

impl<F, B, E> Future for ResponseFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResumeBody<B>>, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = ready!(this.first.poll(cx)).map_err(Error::wrap)?;
        let asked = this.source.as_ref().and_then(|_| asked_wait(&response));
        let (head, body) = response.into_parts();
        let has_body = *this.expects_body && status_has_body(head.status);
        let remaining =
            if has_body { RemainingBytes::of(&body) } else { RemainingBytes::default() };
        let source = this.source.take().filter(|_| head.status.is_success());
        let body = match source.map(|source| (source, Progress::start(&head))) {
            Some((source, Ok(progress))) => {
                ResumeBody::resumable(body, Download::new(source, progress, asked))
            }
            Some((_, Err(obstacle))) => ResumeBody::plain(body, remaining, Some(obstacle)),
            None => ResumeBody::plain(body, remaining, None),
        };
        Poll::Ready(Ok(Response::from_parts(head, body)))
    }
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
