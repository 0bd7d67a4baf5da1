//! What the attempts of a request are sent through.

use super::settings::Settings;
use crate::attempt::{Deadline, Snapshot};
use crate::body::Carried;
use crate::error::Error;
use http::{Request, Response};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

/// Like a `Service`, but an attempt is polled through its sender and beside a copy of its head, so
/// it need own neither.
pub(crate) trait Sender<ReqBody> {
    type Attempt;
    type ResBody;

    fn settings(&self) -> &Settings;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>>;

    fn send(
        &mut self,
        request: Request<ReqBody>,
        context: AttemptContext<'_, ReqBody>,
    ) -> Self::Attempt;

    fn poll_attempt(
        &self,
        attempt: Pin<&mut Self::Attempt>,
        head: &Snapshot,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<Self::ResBody>, Error>>;

    /// Sees the result before the retry layer does. It is lent, since each move is a measurable cost.
    #[inline]
    fn finish(
        &self,
        _attempt: Pin<&mut Self::Attempt>,
        _head: &Snapshot,
        _is_retry: bool,
        _result: &mut Result<Response<Self::ResBody>, Error>,
    ) {
    }
}

/// What a sender may read in place of the request. Borrowing that makes the compiler copy it.
pub(crate) struct AttemptContext<'a, ReqBody> {
    pub(crate) head: &'a Snapshot,
    pub(crate) spare_body: &'a Carried<ReqBody>,
    /// The retry layer's own, which `head` lacks.
    pub(crate) deadline: Option<&'a Deadline>,
}

/// Sends through any service.
#[derive(Clone, Debug)]
pub(super) struct ServiceSender<S> {
    pub(super) inner: S,
    pub(super) settings: Arc<Settings>,
}

impl<S, ReqBody, ResBody> Sender<ReqBody> for ServiceSender<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
{
    type Attempt = S::Future;
    type ResBody = ResBody;

    #[inline]
    fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn send(&mut self, request: Request<ReqBody>, _: AttemptContext<'_, ReqBody>) -> S::Future {
        self.inner.call(request)
    }

    #[inline]
    fn poll_attempt(
        &self,
        attempt: Pin<&mut S::Future>,
        _head: &Snapshot,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<ResBody>, Error>> {
        attempt.poll(cx).map_err(Error::wrap)
    }
}
