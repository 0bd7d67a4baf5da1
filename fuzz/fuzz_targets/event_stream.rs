//! An event stream is retried only if it fails before its first output, and else passes unchanged.
#![no_main]

use arbitrary::Arbitrary;
use http::Method;
use serde_json::json;
use tower_http_retry::StandardLayer;
use tower_http_retry_fuzz::{chunks, exchange, pick, reply};

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    is_cut: bool,
    frame_size: u8,
    newline: u8,
    /// `None` leaves `rest` as the whole stream.
    events: Option<Vec<Event<'a>>>,
    rest: &'a [u8],
}

#[derive(Arbitrary, Debug)]
enum Event<'a> {
    Comment(&'a str),
    Ping,
    Created(&'a str),
    Text(&'a str),
    Overloaded { is_named: bool },
    Invalid,
}

impl Event<'_> {
    fn write(&self) -> String {
        match self {
            Self::Comment(text) => format!(":{}\n\n", text.replace(['\r', '\n'], "")),
            Self::Ping => "event: ping\ndata: {}\n\n".into(),
            Self::Created(text) => {
                format!("data: {}\n\n", json!({ "type": "response.created", "prompt": text }))
            }
            Self::Text(text) => {
                format!("id: 1\ndata: {}\n\n", json!({ "text": format!("a{text}") }))
            }
            Self::Overloaded { is_named: true } => "data:Overloaded\nevent:error\n\n".into(),
            Self::Overloaded { .. } => "data: {\"error\":\ndata: {\"code\": 503}}\n\n".into(),
            Self::Invalid => "event: error\ndata: {\"type\":\"invalid_request\"}\n\n".into(),
        }
    }
}

/// Whether the stream is retried, and whether the caller's body then ends cleanly.
fn fate(stream: &[u8], frame_size: usize, is_cut: bool) -> (bool, bool) {
    let head = [("content-type", "text/event-stream")];
    let first = reply(200, &head, chunks(stream, frame_size, is_cut));
    let result = exchange(&StandardLayer::llm(), Method::POST, vec![first]);
    let is_retried = result.attempts.len() > 1;
    let (body, is_whole) = result.body.expect("the call has a response");
    assert_eq!(body, if is_retried { b"retried" } else { stream });
    (is_retried, is_whole)
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let Input { is_cut, frame_size, newline, events, rest } = input;
    let Some(events) = events else {
        let [framed, whole] = [frame_size.into(), usize::MAX].map(|it| fate(rest, it, is_cut));
        return assert_eq!(framed, whole, "the framing matters");
    };
    let first = events
        .iter()
        .find(|event| !matches!(event, Event::Comment(_) | Event::Ping | Event::Created(_)));
    let text: String = events.iter().map(Event::write).collect();
    let text = text.replace('\n', pick(&["\n", "\r\n", "\r"], newline));
    let stream = [text.as_bytes(), if first.is_some() { rest } else { b"" }].concat();
    let expected = matches!(first, None | Some(Event::Overloaded { .. }));
    let (is_retried, is_whole) = fate(&stream, frame_size.into(), is_cut);
    assert_eq!(is_retried, expected, "{text:?}");
    if is_retried || is_cut || rest.is_empty() {
        assert_eq!(is_whole, is_retried || !is_cut, "{text:?}");
    }
    // Without its last blank line the stream is whole, and one byte short of that it is not.
    if matches!((first, events.last()), (Some(Event::Text(_)), Some(Event::Text(_)))) {
        let bare = text.trim_end().as_bytes();
        assert_eq!(fate(bare, frame_size.into(), false), (false, true), "{text:?}");
        assert_ne!(
            fate(&bare[..bare.len() - 1], frame_size.into(), false),
            (false, true),
            "{text:?}"
        );
    }
});
