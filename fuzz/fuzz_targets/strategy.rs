//! Every strategy gives each item once, by GET or POST, and leaves the rest of a body as it was.
//! A damaged page ends in an error or the end of the list, never in a loop.
#![no_main]

use arbitrary::Arbitrary;
use http::{HeaderName, Request};
use serde_json::{Value, json};
use std::sync::Arc;
use tower_http_retry::paginate::{Endpoint, ErrorKind, JsonBody, Next};
use tower_http_retry_fuzz::{chunks, items, list, reply};
use url::form_urlencoded::parse;

const HEADER: &str = "x-cursor";

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Number,
    Offset,
    Header,
    LastItem,
    EndValue,
    Relay,
}

#[derive(Arbitrary, Clone, Debug)]
struct Input {
    strategy: Strategy,
    posts: bool,
    count: u8,
    page_size: u8,
    /// A page's offset, whether to replace all of it or only its `errors`, and the JSON.
    damage: Option<(u8, bool, String)>,
    /// A part of each cursor.
    text: String,
    /// The caller's own, as JSON.
    variables: String,
}

impl Input {
    fn count(&self) -> usize {
        usize::from(self.count % 12)
    }

    fn cursor(&self, offset: usize) -> String {
        let text =
            self.text.replace(|c: char| self.strategy == Strategy::Header && c < '\u{80}', "");
        format!("{offset}:{text}")
    }

    fn variables(&self) -> Option<&str> {
        let variables = serde_json::from_str::<Value>(&format!("[{}]", self.variables)).ok()?;
        let is_usable = variables[0].as_object()?.keys().all(|key| key != "at");
        (is_usable && variables.as_array()?.len() == 1).then_some(&self.variables)
    }

    fn own_variables(&self) -> &str {
        self.variables().unwrap_or("{}")
    }

    fn is_post(&self) -> bool {
        self.posts || self.strategy == Strategy::Relay
    }

    /// The value of the strategy's parameter.
    fn sent(&self, request: &Request<String>) -> Option<String> {
        if !self.is_post() {
            return Some(parse(request.uri().query()?.as_bytes()).next()?.1.into());
        }
        // A damaged page's cursor may be more than `Value` can hold.
        let mut body: Value = serde_json::from_str(request.body()).ok()?;
        let at = body["variables"].as_object_mut().unwrap().remove("at");
        let own: Value = serde_json::from_str(self.own_variables()).unwrap();
        assert_eq!(body, json!({ "query": self.text, "variables": own }));
        at.map(|at| at.as_str().map_or(at.to_string(), String::from))
    }

    /// The next cursor and the body.
    fn page(&self, sent: Option<String>) -> (String, String) {
        let size = usize::from(self.page_size % 4) + 1;
        let start = sent.map_or(0, |sent| match self.strategy {
            Strategy::Number => sent.parse::<usize>().unwrap().saturating_sub(1) * size,
            Strategy::Offset => sent.parse().unwrap(),
            _ => (1..=self.count()).find(|at| self.cursor(*at) == sent).unwrap_or(0),
        });
        let end = self.count().min(start + size);
        let nodes: Vec<_> = (start + 1..=end).map(|at| json!({ "id": self.cursor(at) })).collect();
        let (more, cursor) = (end < self.count(), self.cursor(end));
        let info = json!({ "hasNextPage": more, "endCursor": cursor });
        let at = if more { json!(cursor) } else { json!(0) };
        let mut body = json!({ "data": { "nodes": nodes, "pageInfo": info }, "at": at });
        let cursor = if more && self.strategy == Strategy::Header { cursor } else { String::new() };
        match self.damage.as_ref().filter(|(at, ..)| usize::from(*at) == start) {
            Some((_, true, text)) => return (cursor, text.clone()),
            Some((_, false, text)) => body["errors"] = json!([{ "message": text }]),
            None => {}
        }
        (cursor, body.to_string())
    }

    fn next(&self) -> Next {
        let param = if self.is_post() { "/variables/at" } else { "at" };
        match self.strategy {
            Strategy::Number => Next::number(param),
            Strategy::Offset => Next::offset(param),
            Strategy::Header => Next::header(HeaderName::from_static(HEADER), param),
            Strategy::LastItem => Next::last_item("/id", param).unwrap(),
            Strategy::EndValue => Next::cursor("/at", param).unwrap().end_value(0),
            Strategy::Relay => Next::relay("/data", "at").unwrap(),
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let server = input.clone();
    let api = Arc::new(move |request| {
        let (cursor, body) = server.page(server.sent(&request));
        reply(200, &[(HEADER, &cursor)], chunks(body.as_bytes(), usize::MAX, false))
    });
    let body =
        input.is_post().then(|| JsonBody::graphql(&input.text, input.own_variables()).unwrap());
    let list = list(api, Endpoint::new("http://api.test/").unwrap(), body, input.next());
    let (found, error) = items(list.items_at("/data/nodes").unwrap().max_pages(40).unwrap());
    let all: Vec<_> = (1..=input.count()).map(|at| json!({ "id": input.cursor(at) })).collect();
    match (&input.damage, error.as_ref().map(|error| error.kind())) {
        (Some((_, true, _)), kind) => assert_ne!(kind, Some(ErrorKind::PageLimit), "it loops"),
        (Some((at, ..)), Some(ErrorKind::GraphQl)) => {
            assert_eq!(found, all[..all.len().min((*at).into())])
        }
        (damage, _) => {
            assert!(error.is_none() && found == all, "{found:?}, {error:?}");
            assert!(!matches!(damage, Some((0, ..))), "errors were passed over");
        }
    }
});
