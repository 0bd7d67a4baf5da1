//! Waits for a response, reads as much of it as the rules need, and judges it.

use super::content::{Content, is_encoded};
use super::scan::Scan;
use super::settings::Settings;
use super::{Blocked, Lane, ResponseBody, Rule};
use crate::attempt::{Buffered, ErrorClass, ErrorKind, is_failure};
use crate::classify::cut_short;
use crate::error::Error;
use crate::hint;
use http::{Response, StatusCode, Uri, response::Parts};
use http_body::Body;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};
use tokio::time::{Sleep, sleep};
use tower::BoxError;

/// How long to read a response that its head has flagged. The body may name a better rule, and
/// reading it frees the connection, but the throttle must hear of the block soon.
const FLAGGED_READ_TIME: Duration = Duration::from_millis(100);
/// How long to read a failure that names a wait. An attempt timeout would hide that wait.
const HINTED_READ_TIME: Duration = Duration::from_secs(1);

type Judged<B> = Result<Response<ResponseBody<B>>, Error>;

pin_project! {
    /// The future of a [`Block`](super::Block) service.
    pub struct ResponseFuture<F, B> {
        #[pin]
        call: Option<F>,
        refusal: Option<Error>,
        reading: Option<Box<Reading<B>>>,
        exchange: Exchange,
    }
}

pub(super) struct Exchange {
    pub(super) settings: Arc<Settings>,
    pub(super) uri: Uri,
    pub(super) lane: Lane,
    pub(super) is_head: bool,
}

struct Reading<B> {
    head: Parts,
    scan: Scan<B>,
    /// `None` if the body is only being drained.
    content: Option<Content>,
    /// Set if the head alone flags the response.
    cutoff: Option<Pin<Box<Sleep>>>,
    /// Set for any other failure that names a wait.
    wait_limit: Option<Pin<Box<Sleep>>>,
}

impl<F, B> ResponseFuture<F, B> {
    pub(super) fn new(call: F, exchange: Exchange) -> Self {
        Self { call: Some(call), refusal: None, reading: None, exchange }
    }

    pub(super) fn refused(error: Error, exchange: Exchange) -> Self {
        Self { call: None, refusal: Some(error), reading: None, exchange }
    }
}

impl<F, B, E> Future for ResponseFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Judged<B>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(error) = this.refusal.take() {
            return Poll::Ready(Err(error));
        }
        let Settings { detector, scan_limit, .. } = &*this.exchange.settings;
        if let Some(call) = this.call.as_mut().as_pin_mut() {
            let (head, body) = ready!(call.poll(cx)).map_err(Error::wrap)?.into_parts();
            this.call.set(None);
            let is_flagged = detector.check(&head, None).is_some();
            let content = this.exchange.content_to_scan(&head);
            let is_readable = !is_encoded(&head.headers);
            if !is_flagged && (content.is_none() || !is_readable && body.is_end_stream()) {
                return Poll::Ready(this.exchange.pass(head, ResponseBody::unread(body)));
            }
            if !is_flagged && !is_readable {
                return Poll::Ready(Err(unreadable()));
            }
            let is_hinted = is_failure(head.status)
                && hint::retry_after(&head.headers, SystemTime::now()).is_some();
            *this.reading = Some(Box::new(Reading {
                wait_limit: (is_hinted && !is_flagged).then(|| Box::pin(sleep(HINTED_READ_TIME))),
                head,
                scan: Scan::new(body, *scan_limit),
                content: content.filter(|_| is_readable),
                cutoff: is_flagged.then(|| Box::pin(sleep(FLAGGED_READ_TIME))),
            }));
        }
        ready!(this.reading.as_mut().expect("polled after completion").poll(cx))?;
        let Reading { mut head, scan, content, .. } = *this.reading.take().expect("just polled");
        let rule = detector.check(&head, content.zip(Some(&*scan.text())));
        Poll::Ready(match rule {
            Some(rule) => {
                if let Some(body) = scan.into_whole() {
                    head.extensions.insert(Buffered(body));
                }
                Err(this.exchange.flag(head, rule))
            }
            None => this.exchange.pass(head, scan.into_body()),
        })
    }
}

impl<B: Body<Error: Into<BoxError>>> Reading<B> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        match (self.scan.poll_fill(cx), &mut self.cutoff) {
            (Poll::Ready(filled), None) => {
                Poll::Ready(filled.map_err(|error| cut_short(error, &self.head)))
            }
            // A failure cannot be taken for content, so it may pass with its body still arriving.
            (Poll::Pending, None) => {
                self.wait_limit.as_mut().map_or(Poll::Pending, |it| it.as_mut().poll(cx).map(Ok))
            }
            // A flagged response stays flagged, whatever becomes of its body.
            (Poll::Ready(_), Some(_)) => Poll::Ready(Ok(())),
            (Poll::Pending, Some(cutoff)) => cutoff.as_mut().poll(cx).map(Ok),
        }
    }
}

impl Exchange {
    fn content_to_scan(&self, head: &Parts) -> Option<Content> {
        let has_body = !self.is_head && !matches!(head.status.as_u16(), 100..200 | 204 | 304);
        (has_body && self.settings.scan_limit > 0)
            .then(|| Content::of(&head.headers))
            .filter(|content| self.settings.detector.wants_body(head.status, *content))
    }

    fn pass<B>(&self, head: Parts, body: ResponseBody<B>) -> Judged<B> {
        // A redirect is no success: many lead to the block page.
        if let Some(counters) = &self.settings.counters
            && (head.status.is_success() || head.status == StatusCode::NOT_MODIFIED)
        {
            counters.record_success(&self.uri, &self.lane);
        }
        Ok(Response::from_parts(head, body))
    }

    fn flag(&self, head: Parts, rule: Rule) -> Error {
        let status = head.status;
        let error = Blocked::error(Response::from_parts(head, ()), rule, self.settings.max_retries);
        if let Some(counters) = &self.settings.counters {
            let extended = self.settings.recent_for.map(|(window, waits)| {
                window.saturating_add(error.retry_after().unwrap_or_default().saturating_mul(waits))
            });
            counters.record_flagged(
                &self.uri,
                &self.lane,
                status,
                extended.or(error.retry_after()),
            );
        }
        error
    }
}

fn unreadable() -> Error {
    Error::new(ErrorKind::InvalidResponse, ErrorClass::Permanent).with_message(
        "the body has a Content-Encoding that was not decoded, so it cannot be checked for a \
         block page; decompression belongs inside the block layer",
    )
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
