//! Nothing within a record is a sign of a short list, and nothing beside a clear sign hides it.
#![no_main]

use arbitrary::Arbitrary;
use serde_json::{Value, json};
use std::sync::Arc;
use tower_http_retry::paginate::{CompletenessCheck, Endpoint, ErrorKind, Next};
use tower_http_retry_fuzz::{Line, chunks, headers, items, list, pick};

const WORDS: &str = "total count has more next page pages cursor meta links link href rel is last \
    value relation limit id data results remaining partial shards failed info estimated offset \
    unreachable previous continue";
const HEADERS: &[&str] =
    &["link", "content-range", "x-pagination", "x-total-count", "x-next-page", "x-has-more"];

#[derive(Arbitrary, Debug)]
enum Json<'a> {
    Flag(bool),
    Number(u8),
    /// JSON, or else the text of a string.
    Raw(&'a str),
    List(Vec<Json<'a>>),
    Object(Members<'a>),
}

/// A name is made of words.
type Members<'a> = Vec<(Vec<u8>, Json<'a>)>;

fn object(members: &Members<'_>, style: fn(&[&str]) -> String) -> Value {
    let words: Vec<_> = WORDS.split(' ').collect();
    let name = |name: &[u8]| style(&name.iter().map(|it| pick(&words, *it)).collect::<Vec<_>>());
    members.iter().map(|(key, json)| (name(key), value(json, style))).collect()
}

fn value(json: &Json<'_>, style: fn(&[&str]) -> String) -> Value {
    match json {
        Json::Flag(flag) => json!(flag),
        Json::Number(number) => json!(number),
        Json::Raw(text) => serde_json::from_str(text).unwrap_or(json!(text)),
        Json::List(elements) => elements.iter().map(|element| value(element, style)).collect(),
        Json::Object(members) => object(members, style),
    }
}

fn fails(body: String, lines: &[Line<'_>], check: CompletenessCheck) -> bool {
    let head = headers(HEADERS, lines.iter().copied());
    let api = Arc::new(move |_| {
        let mut response = http::Response::new(chunks(body.as_bytes(), usize::MAX, false));
        *response.headers_mut() = head.clone();
        response
    });
    let (endpoint, next) = (Endpoint::new("http://api.test/").unwrap(), Next::url("/absent"));
    let list = list(api, endpoint, None, next.unwrap()).completeness_check(check);
    let (items, error) = items(list.items_at("/items").unwrap());
    assert!(error.as_ref().map_or(items.len() == 1, |it| it.kind() == ErrorKind::Incomplete));
    error.is_some()
}

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Line<'_>>, Members<'_>)| {
    use CompletenessCheck::{Off, Standard, Strict};
    let (choice, lines, members) = input;
    let mut page = object(&members, |words| words.join("_"));
    // `serde_json` reads items only so deep.
    if serde_json::from_str::<Value>(&format!("[{page}]")).is_err() {
        return;
    }
    assert!(!fails(json!({ "items": [page] }).to_string(), &[], Strict), "a record is a sign");

    page["items"] = json!([1]);
    let is_short = fails(page.to_string(), &lines, Standard);
    match choice % 4 {
        0 => assert!(!fails(page.to_string(), &lines, Off)),
        1 => assert!(fails(page.to_string(), &lines, Strict) >= is_short, "{page}"),
        2 => assert_eq!(fails(format!("\n{page:#}"), &lines, Standard), is_short, "{page}"),
        _ => {
            page["pageInfo"] = json!({ "hasNextPage": true });
            assert!(fails(page.to_string(), &lines, Standard), "a sign is hidden in {page}");
        }
    }
});
