//! Holds an event stream back until its first event, so that an early failure can be retried.

use crate::attempt::{ErrorKind, Health, Load, Outcome, Redirected, Verdict};
use crate::body::ended_early;
use crate::buffer::{BufferedBody, End, Reading, Settings};
use crate::error::Error;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{Response, StatusCode};
use http_body::Body;
use std::mem::take;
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

/// How OpenAI, Anthropic and their likes name a failure that passes, in lower case.
const PASSING_FAILURES: [&str; 7] = [
    "overloaded",
    "rate_limit",
    "server_error",
    "api_error",
    "unavailable",
    "\"code\":429",
    "\"code\":5",
];

/// It keeps no more than it is fed, which the reading limits.
#[derive(Default)]
struct FirstEvent {
    line: Vec<u8>,
    is_after_return: bool,
    name: String,
    data: Option<String>,
}

impl FirstEvent {
    /// Says whether the event is now complete. Comments and pings are none.
    fn feed(&mut self, bytes: &[u8]) -> bool {
        bytes.iter().any(|&byte| {
            let is_after_return = std::mem::replace(&mut self.is_after_return, byte == b'\r');
            match byte {
                b'\n' if is_after_return => false,
                b'\n' | b'\r' => self.end_line(),
                _ => {
                    self.line.push(byte);
                    false
                }
            }
        })
    }

    /// Only an error is searched, since a generation may hold any word.
    fn reports_overload(&self) -> bool {
        let mut data = self.data.as_deref().unwrap_or_default().to_ascii_lowercase();
        data.retain(|c| !c.is_whitespace());
        let is_error = self.name == "error"
            || ["{\"error\":{", "{\"error\":\"", "{\"type\":\"error\""]
                .iter()
                .any(|it| data.starts_with(it));
        is_error && PASSING_FAILURES.iter().any(|word| data.contains(word))
    }

    fn end_line(&mut self) -> bool {
        let line = take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("event", name)) => self.name = name.trim().into(),
            Some(("data", data)) => self.data.get_or_insert_default().push_str(data),
            _ if !line.is_empty() => {}
            _ if self.data.is_some() && self.name != "ping" => return true,
            _ => (self.name, self.data) = (String::new(), None),
        }
        false
    }
}
