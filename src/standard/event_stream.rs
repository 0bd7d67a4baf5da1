//! Holds an event stream back until it has output, so that an early failure can be retried, and
//! notices one that ends within an event.

use super::json;
use super::llm::{Words, read_stream_error};
use crate::attempt::{ErrorKind, Outcome, Redirected};
use crate::body::ended_early;
use crate::buffer::{BufferedBody, End, Reading, Settings};
use crate::error::Error;
use crate::util::headers::{codings, media_type};
use http::{Response, StatusCode};
use http_body::Body;
use std::mem::replace;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::BoxError;

/// A stream that has sent this much counts as begun, and no more of one event is kept. An event
/// that announces a response may repeat the whole prompt.
const MAX_KEPT: usize = 1024 * 1024;
/// How deep an event's JSON is searched.
const MAX_DEPTH: u32 = 6;

/// The last words in the names of events that only announce something, or keep the line open.
const ANNOUNCEMENTS: &str = "\
    added, alive, begin, created, heartbeat, keepalive, pending, ping, processing, progress, \
    queued, start, started, starting";
/// The words in the name of a member that marks the last chunk.
const ENDINGS: &str = "done, final, finish, finished, stop";
/// The members of a chunk that are there before any output is.
const LABELS: [&str; 3] = ["role", "content_filter_results", "safetyRatings"];

pub(super) fn is_readable<B>(response: &Response<B>) -> bool {
    response.status() == StatusCode::OK
        && media_type(response.headers()) == "text/event-stream"
        && codings(response.headers()).is_empty()
}

/// A stream that has had no output yet.
pub(super) struct Opening<B> {
    reading: Reading<B>,
    events: Events,
    /// What the event that ended the opening says, if it is an error.
    error: Option<String>,
    is_redirected: bool,
}

impl<B: Body<Error: Into<BoxError>>> Opening<B> {
    pub(super) fn new(response: Response<B>, idle_timeout: Option<Duration>) -> Self {
        let is_redirected = response.extensions().get::<Redirected>().is_some();
        let settings = Settings { limit: MAX_KEPT, idle_timeout, error_body_wait: Duration::MAX };
        let reading = Reading::new(response, &settings);
        Self { reading, events: Events::default(), error: None, is_redirected }
    }

    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        let Self { reading, events, error, .. } = self;
        let mut ends_opening = |event: Event| {
            *error = event.error().map(String::from);
            error.is_some() || !event.is_prelude()
        };
        let is_enough = |data: &[u8]| events.feed(data, |lines| ends_opening(Event::of(lines)));
        let end = ready!(reading.poll_until(cx, is_enough));
        // Some servers leave out the blank line after their last event.
        let last = || Some(Event::of(&events.lines)).filter(|it| !it.is_cut_for_sure());
        Poll::Ready(match end {
            End::Complete(_) if !last().is_some_and(ends_opening) => End::Cut(ended_early()),
            other => other,
        })
    }

    pub(super) fn finish(self, end: End) -> Result<Response<BufferedBody<B>>, Error> {
        let mut result = self.reading.finish(end, None);
        let failure = self.error.and_then(|error| read_stream_error(&error, self.is_redirected));
        match (&mut result, failure) {
            (Ok(response), Some(failure)) => failure.attach_to(response),
            // Behind a stall, the generation may be running still.
            (Err(error), _) if error.kind() == ErrorKind::Body => {
                let mut outcome = Outcome::of(&*error);
                outcome.verdict.unprocessed = !self.is_redirected;
                error.attach(outcome);
            }
            _ => {}
        }
        result
    }
}

/// Finds where events end.
///
/// The crates for this either need a procedural macro or consume the stream, and they discard an
/// unfinished last event in silence, as a browser does.
#[derive(Default)]
pub(super) struct Events {
    /// Those of the unfinished event, with `\n` for every line end, up to `MAX_KEPT` bytes.
    lines: Vec<u8>,
    last_byte: u8,
}

impl Events {
    /// Shows `is_enough` the lines of each event that these bytes complete, until it says yes.
    pub(super) fn feed(&mut self, bytes: &[u8], mut is_enough: impl FnMut(&[u8]) -> bool) -> bool {
        bytes.iter().any(|&byte| {
            let byte = match (replace(&mut self.last_byte, byte), byte) {
                (b'\r', b'\n') => return false,
                (b'\r' | b'\n', b'\r' | b'\n') => {
                    let is_enough = is_enough(&self.lines);
                    self.lines.clear();
                    return is_enough;
                }
                (_, b'\r') => b'\n',
                (_, other) => other,
            };
            if self.lines.len() < MAX_KEPT {
                self.lines.push(byte);
            }
            false
        })
    }

    /// Whether a stream that ended here would have lost part of an event.
    pub(super) fn is_within_event(&self) -> bool {
        let is_line_ended = matches!(self.last_byte, b'\r' | b'\n');
        if self.lines.len() == MAX_KEPT {
            return !is_line_ended;
        }
        let event = Event::of(&self.lines);
        let is_plain_text = !event.data.is_empty() && json::is_closed(&event.data).is_none();
        event.is_cut_for_sure() || is_plain_text && !is_line_ended
    }
}

crate::util::opaque_debug!(Events);

struct Event {
    name: String,
    data: String,
    /// It has a line other than a comment, an id or a time for reconnecting.
    has_begun: bool,
}

impl Event {
    fn of(lines: &[u8]) -> Self {
        let (text, mut name) = (String::from_utf8_lossy(lines), None);
        let (mut data, mut others) = (Vec::new(), Vec::new());
        for line in text.trim_start_matches('\u{feff}').lines() {
            match line.split_once(':') {
                Some(("event", value)) => name = Some(value.trim()),
                Some(("data", value)) => data.push(value),
                Some(("" | "id" | "retry", _)) => {}
                _ if line.trim().is_empty() => {}
                _ => others.push(line),
            }
        }
        let has_begun = !(name.is_none() && data.is_empty() && others.is_empty());
        // Plain JSON is sometimes labelled as an event stream.
        let data = if data.is_empty() { others } else { data };
        Self { name: name.unwrap_or("").into(), data: data.join("\n").trim().into(), has_begun }
    }

    /// For one that no blank line has ended.
    fn is_cut_for_sure(&self) -> bool {
        let is_part_of_a_field = ["data", "event"].iter().any(|it| it.starts_with(&self.data));
        self.has_begun && (is_part_of_a_field || json::is_closed(&self.data) == Some(false))
    }

    /// Its name, and the members that may stand for one.
    fn kinds(&self) -> impl Iterator<Item = Words> {
        let is_kind =
            |key: &str| ["type", "event", "event_type", "object", "status"].contains(&key);
        let members = json::members(&self.data).filter(move |(key, _)| is_kind(key));
        let texts = members.map(|(_, value)| value).filter(|value| value.starts_with('"'));
        texts.chain([&*self.name]).map(Words::of)
    }

    /// The part that describes an error. Only that is searched, since output may hold any word.
    fn error(&self) -> Option<&str> {
        // A longer name, such as `response.tool_call.failed`, is about one step of a response.
        let is_failure = |kind: Words| {
            let last = kind.all().next_back();
            matches!(last, Some("error" | "exception"))
                || matches!(last, Some("failed" | "failure")) && kind.all().count() <= 2
        };
        let is_named = self.kinds().any(is_failure);
        match error_in(&self.data, MAX_DEPTH) {
            // Its code may stand beside a plain message.
            Some(error) if !error.starts_with('"') => Some(error),
            None if !is_named => None,
            _ => Some(&self.data),
        }
    }

    /// Whether it is known to carry no output. What is not known counts as output.
    fn is_prelude(&self) -> bool {
        let announces = |kind: Words| {
            kind.all()
                .next_back()
                .is_some_and(|last| ANNOUNCEMENTS.split(", ").any(|it| it == last))
        };
        let is_output =
            |key: &str| ["choices", "candidates", "delta", "content", "text"].contains(&key);
        let mut output = json::members(&self.data).filter(|(key, _)| is_output(key)).peekable();
        let has_place = output.peek().is_some();
        // A generation may be empty, and is then whole and paid for.
        let is_last = json::members(&self.data)
            .any(|(key, value)| !json::is_blank(value) && Words::of(key).has_any(ENDINGS));
        !is_last
            && !output.any(|(_, value)| has_text(value, MAX_DEPTH))
            && (has_place || self.data.is_empty() || self.kinds().any(announces))
    }
}

/// The member `error` of an event, or of the response or a choice within it.
fn error_in(value: &str, depth: u32) -> Option<&str> {
    json::members(value).find_map(|(key, inner)| match &*key.to_ascii_lowercase() {
        "error" | "errors" => Some(inner).filter(|error| !json::is_blank(error)),
        "" | "response" | "choices" => error_in(inner, depth.checked_sub(1)?),
        _ => None,
    })
}

fn has_text(value: &str, depth: u32) -> bool {
    let mut inner = json::members(value).filter(|(key, _)| !LABELS.contains(key));
    value.starts_with('"') && !json::is_blank(value)
        || inner.any(|(_, value)| depth == 0 || has_text(value, depth - 1))
}
