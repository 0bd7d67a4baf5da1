//! Waits for the first response, and equips its body to continue.

use super::ResumeBody;
use super::download::{Download, Source};
use super::progress::Progress;
use crate::body::{RemainingBytes, status_has_body};
use crate::error::Error;
use http::Response;
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

pin_project! {
    /// The response future of [`Resume`](super::Resume).
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F, B> {
        #[pin]
        first: F,
        // `None` if the request is no download.
        source: Option<Box<Source<B>>>,
        expects_body: bool,
    }
}

impl<F, B> ResponseFuture<F, B> {
    pub(super) fn new(first: F, source: Option<Box<Source<B>>>, expects_body: bool) -> Self {
        Self { first, source, expects_body }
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
        let (head, body) = ready!(this.first.poll(cx)).map_err(Error::wrap)?.into_parts();
        let has_body = *this.expects_body && status_has_body(head.status);
        let remaining =
            if has_body { RemainingBytes::of(&body) } else { RemainingBytes::default() };
        let source = this.source.take().filter(|_| head.status.is_success());
        let body = match source.map(|source| (source, Progress::start(&head))) {
            Some((source, Ok(progress))) => {
                ResumeBody::resumable(body, Download::new(source, progress, &head))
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
