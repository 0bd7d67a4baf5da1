//! Waits for the head, and then for the body if it is one to hold.

use super::BufferedBody;
use super::reading::Reading;
use super::settings::Settings;
use crate::attempt::Resumer;
use crate::body::{RemainingBytes, status_has_body};
use crate::error::Error;
use http::{Response, header::CONTENT_TYPE};
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// How the media types begin whose messages must reach the caller as they come.
const LIVE_TYPES: [&str; 4] =
    ["text/event-stream", "application/grpc", "application/connect+", "multipart/x-mixed-replace"];

pin_project! {
    /// The response future of [`BufferResponse`](super::BufferResponse).
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F, B> {
        #[pin]
        head: F,
        // `None` if the request is answered without a body.
        settings: Option<Arc<Settings>>,
        resumer: Option<Resumer>,
        reading: Option<Reading<B>>,
    }
}

impl<F, B> ResponseFuture<F, B> {
    pub(super) fn new(head: F, settings: Option<Arc<Settings>>, resumer: Option<Resumer>) -> Self {
        Self { head, settings, resumer, reading: None }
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

fn is_worth_holding(response: &Response<impl Body>, limit: usize) -> bool {
    let is_live = response.headers().get(CONTENT_TYPE).is_some_and(|value| {
        let value = value.as_bytes().trim_ascii_start();
        LIVE_TYPES.iter().any(|live| {
            value.get(..live.len()).is_some_and(|start| start.eq_ignore_ascii_case(live.as_bytes()))
        })
    });
    !is_live && response.body().size_hint().lower() <= limit as u64
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
