//! With no strategy, no page causes a panic or endless guessing, and no list with a count is short.
#![no_main]

use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tower_http_retry::paginate::{Endpoint, Next};
use tower_http_retry_fuzz::{Api, Line, chunks, headers, items, list, pick};

const HEADERS: &[&str] = &["link", "x-next-page", "x-next-cursor", "x-page", "x-pagination"];
const FIELDS: &[&str] =
    &["next", "next_page", "nextPageToken", "cursor", "page", "offset", "startIndex", "has_more"];
const PARAMS: &[&str] = &["page", "offset", "cursor", "after", "startIndex", "pageToken", "zq"];

/// Any pages in turn.
fn check_pages(pages: Vec<String>, lines: &[Line<'_>], key: Option<&str>) {
    let (head, requests) = (headers(HEADERS, lines.iter().copied()), AtomicUsize::new(0));
    let api: Api = Arc::new(move |_| {
        let number = requests.fetch_add(1, Relaxed);
        assert!(number < 600, "the guesses do not end");
        let page = pages.get(number).or(pages.last()).map_or("", String::as_str);
        let mut response = http::Response::new(chunks(page.as_bytes(), usize::MAX, false));
        *response.headers_mut() = head.clone();
        response
    });
    let list = list(api, Endpoint::new("http://api.test/a").unwrap(), None, Next::detect());
    let list = list.max_pages(20).unwrap();
    if let Ok(list) = key.into_iter().try_fold(list, |list, key| list.key(key)) {
        items(list);
    }
}

/// A list whose parameter counts `step` items, and whose other field may mislead.
fn check_list([total, size, param, field, scale, first]: [u8; 6], has_key: bool) {
    let (total, size, first) =
        (u64::from(total % 40), u64::from(size % 9 + 2), u64::from(first % 2));
    let step = pick(&[1, size], scale);
    let api: Api = Arc::new(move |request| {
        let mut pairs = url::form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
        let sent = pairs.find(|(name, _)| name == pick(PARAMS, param));
        let at = sent.and_then(|(_, value)| value.parse().ok()).unwrap_or(first);
        let start = at.saturating_sub(first) * step;
        let rows: Vec<_> =
            (start..total).take(size as usize).map(|id| json!({ "id": id })).collect();
        let next = (start + size < total).then_some(at + size / step);
        let value = if field % 16 < 8 { json!(next) } else { json!(at) };
        let page = json!({ "rows": rows, "total_count": total, pick(FIELDS, field): value });
        http::Response::new(chunks(page.to_string().as_bytes(), usize::MAX, false))
    });
    let list = list(api, Endpoint::new("http://api.test/a").unwrap(), None, Next::detect());
    let list = list.max_pages(100).unwrap();
    if let (items, None) = items(if has_key { list.key("/id").unwrap() } else { list }) {
        assert_eq!(items, Vec::<Value>::from_iter((0..total).map(|id| json!({ "id": id }))));
    }
}

libfuzzer_sys::fuzz_target!(|input: ([u8; 6], Option<&str>, Vec<Line<'_>>, Vec<String>)| {
    let (style, key, lines, pages) = input;
    check_list(style, key.is_some());
    check_pages(pages, &lines, key);
});
