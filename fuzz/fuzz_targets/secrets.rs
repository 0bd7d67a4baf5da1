//! No error shows a credential that a server echoes, however it was sent and is escaped.
#![no_main]

use arbitrary::Arbitrary;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, COOKIE, HeaderName, HeaderValue};
use serde_json::json;
use std::sync::Arc;
use tower_http_retry::paginate::{Endpoint, JsonBody, Next};
use tower_http_retry_fuzz::{chunks, items, list, reply};

/// Letters that no message has, and signs that mean something in a header or an escape.
const ALPHABET: &str = "QZKW79é😀/+=&%\\\";, ~";

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    place: u8,
    page: u8,
    escapes: [u8; 2],
    secret: ([u8; 4], Vec<u8>),
    noise: &'a str,
}

fn escape(text: &str, style: u8) -> String {
    let spell = |letter: char| match style % 5 {
        _ if letter.is_ascii_alphanumeric() => letter.into(),
        0 => letter.into(),
        1 => letter.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect(),
        2 => letter.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04X}")).collect(),
        3 => format!("&#{};", u32::from(letter)),
        _ if "\"\\/".contains(letter) => format!("\\{letter}"),
        _ => String::from(letter),
    };
    text.chars().map(spell).collect()
}

fn request(place: u8, secret: &str) -> (Endpoint, Option<JsonBody>) {
    let endpoint = Endpoint::new("http://api.test/").unwrap();
    let header = |name, value: String| {
        (endpoint.clone().header(name, HeaderValue::from_bytes(value.as_bytes()).unwrap()), None)
    };
    let basic = |pair| header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)));
    let body = |json: serde_json::Value| (endpoint.clone(), JsonBody::new(json.to_string()).ok());
    match place % 9 {
        0 => (endpoint.clone().query("key", secret), None),
        1 => header(HeaderName::from_static("x-api-key"), secret.into()),
        2 => header(AUTHORIZATION, format!("Bearer {secret}")),
        3 => header(COOKIE, format!("a=1; session={}", secret.replace(';', "%3B"))),
        4 => basic(format!("user:{secret}")),
        5 => basic(format!("{secret}:")),
        6 => body(json!({ "variables": { "apiKey": secret } })),
        7 => body(json!({ "tokens": [secret] })),
        _ => body(json!([{ "auth": { "value": secret } }])),
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let letters: Vec<_> = ALPHABET.chars().collect();
    let middle = input.secret.0.iter().chain(&input.secret.1).take(40);
    let middle: String = middle.map(|it| tower_http_retry_fuzz::pick(&letters, *it)).collect();
    let secret = format!("Q{middle}Z");
    let noise = input.noise.replace(['Q', 'Z'], "");
    let echo = input.escapes.iter().fold(secret.clone(), |text, style| escape(&text, *style));
    let text = format!("({echo}) {noise} ({echo})");
    let (status, body) = match input.page % 5 {
        0 => (401, text),
        1 => (200, text),
        2 => (200, json!({ "error": text }).to_string()),
        3 => (200, json!({ "errors": [{ "message": text }] }).to_string()),
        _ => (200, json!({ "data": { "list": [], "next": [text] } }).to_string()),
    };
    let api = Arc::new(move |_| reply(status, &[], chunks(body.as_bytes(), 64, false)));
    let (endpoint, body) = request(input.place, &secret);
    let list = list(api, endpoint, body, Next::url("/data/next").unwrap());
    let error = items(list.items_at("/data/list").unwrap()).1.unwrap();
    let shown = format!("{error} {error:?}").replace("GraphQl", "");
    assert!(!shown.contains(['Q', 'Z']), "{secret:?} shows in: {error}");
});
