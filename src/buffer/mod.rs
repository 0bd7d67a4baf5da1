//! Reads small responses whole, so that a cut or stalled body is retried like any failed attempt.
//!
//! Put the layer inside the retry layer, whose classifiers can then read the body too:
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http_retry::{RetryLayer, buffer::BufferResponseLayer, classify::Verdict};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let retry = RetryLayer::new().classify_response(|response| {
//!     let text = std::str::from_utf8(response.body()?).ok()?;
//!     (response.status() == 429 && text.contains("insufficient_quota")).then(Verdict::stop)
//! });
//! let client = ServiceBuilder::new()
//!     .layer(retry)
//!     .layer(BufferResponseLayer::new(1024 * 1024))
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//!
//! let request = http::Request::get("http://localhost:3000/").body(Empty::<Bytes>::new())?;
//! let response = client.oneshot(request).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | Response | Result |
//! |---|---|
//! | Complete within the limit | The response, and [`body`](crate::classify::ResponseView::body) for classifiers |
//! | Over the limit | The response, with what was read and then the rest, unchanged |
//! | A 2xx, cut or stalled | An error of the class [`MaybeProcessed`](crate::classify::ErrorClass::MaybeProcessed) |
//! | Any other status, cut or stalled | The response, with what was read and then the error |
//! | To HEAD or CONNECT; 1xx, 204, 304; an event stream; gRPC | The response at once |
//!
//! Inside a [`ResumeLayer`](crate::resume::ResumeLayer), a cut 2xx that can be continued is left
//! to that layer, so that what has arrived is not fetched again.
//!
//! An HTTP/1 body with neither a length nor chunks ends when its connection closes, so a cut in
//! one cannot be detected.

mod reading;

pub use reading::BufferedBody;

pub(crate) use reading::{End, Reading, Settings};

use crate::attempt::{Journey, Resumer, RetryOverride};
use crate::body::{RemainingBytes, method_gets_body, status_has_body};
use crate::error::Error;
use crate::util::headers::media_type;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::{BoxError, Layer, Service};

/// Reads a response's body, up to a limit, before it returns the head. See the [module](self).
#[derive(Clone, Debug)]
#[must_use]
pub struct BufferResponseLayer {
    settings: Settings,
}

impl BufferResponseLayer {
    /// Holds up to `limit` bytes of each response.
    pub fn new(limit: usize) -> Self {
        let idle_timeout = Some(Duration::from_secs(30));
        let settings = Settings { limit, idle_timeout, error_body_wait: Duration::from_secs(1) };
        Self { settings }
    }

    /// How long a body may send nothing before it counts as stalled; 30 s by default. It does not
    /// apply to what lies past the limit.
    pub fn idle_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.settings.idle_timeout = timeout.into();
        self
    }

    /// How long in all to wait for the body of a response that is not a 2xx; 1 s by default.
    /// After that the response is returned with its body still arriving, unseen by classifiers.
    ///
    /// Keep it well below any attempt timeout, which would hide the status and `Retry-After`.
    pub fn error_body_wait(mut self, wait: Duration) -> Self {
        self.settings.error_body_wait = wait;
        self
    }
}

impl<S> Layer<S> for BufferResponseLayer {
    type Service = BufferResponse<S>;

    fn layer(&self, inner: S) -> Self::Service {
        BufferResponse { inner, settings: self.settings }
    }
}

/// A service that reads small responses whole. Made by
/// [`BufferResponseLayer`].
#[derive(Clone, Debug)]
pub struct BufferResponse<S> {
    inner: S,
    settings: Settings,
}

impl<S> BufferResponse<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for BufferResponse<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<BufferedBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let settings = method_gets_body(request.method()).then(|| {
            match request.extensions().get::<RetryOverride>().and_then(|own| own.idle_timeout) {
                Some(idle_timeout) => Settings { idle_timeout, ..self.settings },
                None => self.settings,
            }
        });
        let resumer = Journey::of(request.extensions()).and_then(|journey| journey.resumer);
        ResponseFuture { head: self.inner.call(request), settings, resumer, reading: None }
    }
}

/// How the media types begin whose messages must reach the caller as they come.
const LIVE_TYPES: [&str; 4] =
    ["text/event-stream", "application/grpc", "application/connect+", "multipart/x-mixed-replace"];

pin_project! {
    /// The response future of [`BufferResponse`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F, B> {
        #[pin]
        head: F,
        // `None` if the request is answered without a body.
        settings: Option<Settings>,
        resumer: Option<Resumer>,
        reading: Option<Reading<B>>,
    }
}

impl<F, B, E> Future for ResponseFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<BufferedBody<B>>, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let reading = match this.reading {
            Some(reading) => reading,
            None => {
                let response = ready!(this.head.poll(cx)).map_err(Error::wrap)?;
                let settings =
                    this.settings.as_ref().filter(|_| status_has_body(response.status()));
                let Some(settings) = settings.filter(|it| is_worth_holding(&response, it.limit))
                else {
                    let remaining =
                        settings.map(|_| RemainingBytes::of(response.body())).unwrap_or_default();
                    return Poll::Ready(Ok(
                        response.map(|body| BufferedBody::unread(body, remaining))
                    ));
                };
                this.reading.insert(Reading::new(response, settings))
            }
        };
        let end = ready!(reading.poll_end(cx));
        let reading = this.reading.take().expect("it was just polled");
        Poll::Ready(reading.finish(end, *this.resumer))
    }
}

/// Whether a body of this type goes on for as long as the server has something to say.
pub(crate) fn is_live(headers: &http::HeaderMap) -> bool {
    let media_type = media_type(headers);
    LIVE_TYPES.iter().any(|live| media_type.starts_with(live))
}

fn is_worth_holding(response: &Response<impl Body>, limit: usize) -> bool {
    !is_live(response.headers()) && response.body().size_hint().lower() <= limit as u64
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
