//! Holds an event stream back until its first event, so that an early failure can be retried.

use super::first_event::FirstEvent;
use crate::attempt::{ErrorKind, Health, Load, Outcome, Redirected, Verdict};
use crate::body::ended_early;
use crate::buffer::{BufferedBody, End, Reading, Settings};
use crate::error::Error;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{Response, StatusCode};
use http_body::Body;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::BoxError;

/// A stream that has sent this much counts as begun.
const MAX_OPENING: usize = 64 * 1024;

pub(super) fn is_readable<B>(response: &Response<B>) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = media_type.and_then(|media_type| media_type.split(';').next());
    response.status() == StatusCode::OK
        && essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("text/event-stream"))
        && response.headers().get(CONTENT_ENCODING).is_none_or(|coding| coding == "identity")
}

pub(super) struct Opening<B> {
    reading: Reading<B>,
    event: FirstEvent,
    is_redirected: bool,
}

impl<B: Body<Error: Into<BoxError>>> Opening<B> {
    pub(super) fn new(response: Response<B>, idle_timeout: Option<Duration>) -> Self {
        let is_redirected = response.extensions().get::<Redirected>().is_some();
        let settings =
            Settings { limit: MAX_OPENING, idle_timeout, error_body_wait: Duration::MAX };
        let reading = Reading::new(response, &settings);
        Self { reading, event: FirstEvent::default(), is_redirected }
    }

    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        Poll::Ready(match ready!(self.reading.poll_until(cx, |data| self.event.feed(data))) {
            End::Complete(_) => End::Cut(ended_early()),
            other => other,
        })
    }

    pub(super) fn finish(self, end: End) -> Result<Response<BufferedBody<B>>, Error> {
        let is_overloaded = matches!(end, End::Enough) && self.event.reports_overload();
        let retry = Verdict { unprocessed: !self.is_redirected, ..Verdict::retry() };
        let mut result = self.reading.finish(end, None);
        match &mut result {
            Ok(response) if is_overloaded => {
                let outcome = Outcome::of(&*response).with_verdict(retry);
                outcome
                    .with_health(Health::Failing)
                    .with_load(Load::Unavailable)
                    .attach_to(response);
            }
            // Behind a stall, the generation may be running still.
            Err(error) if error.kind() == ErrorKind::Body => {
                let mut outcome = Outcome::of(&*error);
                outcome.verdict.unprocessed = retry.unprocessed;
                error.attach(outcome);
            }
            _ => {}
        }
        result
    }
}
