//! What `-v` shows of each request and response. No line holds a credential or a query.

use crate::stderr::{self, printable};
use http::{HeaderMap, HeaderName, Request, Response};
use tower_http_retry::redirect::may_leave_origin;

/// A response header with one of these in its name may hold a credential.
const PRIVATE: [&str; 8] =
    ["cookie", "token", "auth", "key", "secret", "session", "signature", "csrf"];

/// Prints the request's head, and returns a name for it.
pub fn request<B>(request: &Request<B>) -> String {
    let name = format!("{} {}", request.method(), without_queries(&request.uri().to_string()));
    print('>', &name, request.headers(), may_leave_origin);
    name
}

pub fn response<B>(response: &Response<B>, request: &str) {
    let line = format!("{:?} {} for {request}", response.version(), response.status());
    let is_public = |name: &HeaderName| !PRIVATE.iter().any(|word| name.as_str().contains(word));
    print('<', &line, response.headers(), is_public);
}

/// In one piece, since a crawl has several under way.
fn print(arrow: char, line: &str, headers: &HeaderMap, is_public: fn(&HeaderName) -> bool) {
    let mut text = format!("{arrow} {}", printable(line));
    for (name, value) in headers {
        let value = match is_public(name) {
            true => without_queries(&String::from_utf8_lossy(value.as_bytes())),
            false => "[hidden]".into(),
        };
        text += &format!("\n{arrow} {name}: {}", printable(&value));
    }
    stderr::note(text);
}

/// Leaves out whatever follows a `?` or a `#`, up to the end of a link in angle brackets.
fn without_queries(text: &str) -> String {
    let cut =
        |link: &str| link.split_once(['?', '#']).map_or(link.into(), |it| format!("{}?...", it.0));
    text.split('>').map(cut).collect::<Vec<_>>().join(">")
}
