//! The future of the retry service.

use super::driver::Driver;
use super::sender::ServiceSender;
use crate::error::Error;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

pin_project! {
    /// The response future of [`Retry`](super::Retry). Dropping it cancels the attempt or wait
    /// in progress.
    // The type parameters have no bounds, and `F` is not spelled `S::Future`: either would make
    // spawned callers fail to compile with "not general enough".
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        pub(super) driver: Driver<ServiceSender<S>, F, ReqBody, ResBody>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body,
{
    type Output = Result<Response<ResBody>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().driver.poll(cx)
    }
}

impl<S, F, ReqBody, ResBody> fmt::Debug for ResponseFuture<S, F, ReqBody, ResBody> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
