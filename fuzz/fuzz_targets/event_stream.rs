//! An event stream is retried only if it fails before its first event, and else passes unchanged.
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
    Text(&'a str),
    Overloaded { is_named: bool },
    Invalid,
}

impl Event<'_> {
    fn write(&self) -> String {
        match self {
            Self::Comment(text) => format!(":{}\n\n", text.replace(['\r', '\n'], "")),
            Self::Ping => "event: ping\ndata: {}\n\n".into(),
            Self::Text(text) => format!("id: 1\ndata: {}\n\n", json!({ "text": text })),
            Self::Overloaded { is_named: true } => "data:Overloaded\nevent:error\n\n".into(),
            Self::Overloaded { .. } => "data: {\"error\":\ndata: {\"code\": 503}}\n\n".into(),
            Self::Invalid => "event: error\ndata: {\"type\":\"invalid_request\"}\n\n".into(),
        }
    }
}

fn is_retried(stream: &[u8], frame_size: usize, is_cut: bool) -> bool {
    let head = [("content-type", "text/event-stream")];
    let first = reply(200, &head, chunks(stream, frame_size, is_cut));
    let result = exchange(&StandardLayer::llm(), Method::POST, vec![first]);
    let is_retried = result.attempts.len() > 1;
    let expected =
        if is_retried { (b"retried".to_vec(), true) } else { (stream.to_vec(), !is_cut) };
    assert_eq!(result.body, Some(expected));
    is_retried
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let Input { is_cut, frame_size, newline, events, rest } = input;
    let Some(events) = events else {
        let [framed, whole] =
            [frame_size.into(), usize::MAX].map(|it| is_retried(rest, it, is_cut));
        return assert_eq!(framed, whole, "the framing matters");
    };
    let first = events.iter().find(|event| !matches!(event, Event::Comment(_) | Event::Ping));
    let text: String = events.iter().map(Event::write).collect();
    let text = text.replace('\n', pick(&["\n", "\r\n", "\r"], newline));
    let stream = [text.as_bytes(), if first.is_some() { rest } else { b"" }].concat();
    let expected = matches!(first, None | Some(Event::Overloaded { .. }));
    assert_eq!(is_retried(&stream, frame_size.into(), is_cut), expected, "{text:?}");
});
