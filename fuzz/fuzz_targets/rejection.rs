//! The body of a 403 or 429 reaches the caller unchanged, and a wait that it names is kept.
#![no_main]

use arbitrary::Arbitrary;
use http::Method;
use serde_json::json;
use std::time::Duration;
use tower_http_retry::StandardLayer;
use tower_http_retry_fuzz::{Exchange, chunks, exchange, pick, reply};

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    is_429: bool,
    frame_size: u8,
    style: [u8; 3],
    millis: u16,
    text: &'a [u8],
}

fn send(input: &Input<'_>, body: &[u8], frame_size: usize, retries: u32) -> Exchange {
    let layer = StandardLayer::new().map_retry(|retry| retry.max_retries(retries));
    let first = reply(if input.is_429 { 429 } else { 403 }, &[], chunks(body, frame_size, false));
    exchange(&layer, Method::GET, vec![first])
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let Input { style, millis, text, .. } = input;
    let frame_size = input.frame_size.into();
    assert_eq!(send(&input, text, frame_size, 0).body, Some((text.to_vec(), true)));
    let [framed, whole] = [frame_size, usize::MAX].map(|size| send(&input, text, size, 1).body);
    assert_eq!(framed, whole, "the framing matters");

    let seconds = f64::from(millis) / 1000.0;
    let (key, value) = match style[0] % 3 {
        0 => (pick(&["retry_after", "retryAfter", "Retry-After"], style[1]), json!(seconds)),
        1 => (pick(&["retry_after_ms", "retryAfterMs", "retry-after-ms"], style[1]), json!(millis)),
        _ => (pick(&["retryDelay", "retry_delay"], style[1]), json!(format!("{seconds}s"))),
    };
    // A message can name a wait too, which might be too long to keep.
    let text = String::from_utf8_lossy(text).replace(char::is_whitespace, "-");
    let body = match style[2] % 3 {
        0 => json!({ "message": text, key: value }).to_string(),
        1 => format!("{:#}", json!({ "error": { "details": [text, { key: value }] } })),
        _ => json!([{ key: value, "text": text }]).to_string(),
    };
    let Exchange { attempts, .. } = send(&input, body.as_bytes(), frame_size, 1);
    assert!(attempts.get(1) >= Some(&Duration::from_millis(millis.into())), "{attempts:?}: {body}");
});
