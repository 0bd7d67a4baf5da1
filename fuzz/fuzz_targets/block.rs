//! A rule flags what its regex matches, however the body is framed, and other pages pass unchanged.
#![no_main]

use arbitrary::Arbitrary;
use http::{HeaderMap, Request, Response};
use regex::Regex;
use std::convert::Infallible;
use std::sync::LazyLock;
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::block::{BlockLayer, Rule};
use tower_http_retry_fuzz::{Line, chunks, headers, read, run};

const NAMES: &[&str] =
    &["content-type", "content-encoding", "cf-mitigated", "x-amzn-waf-action", "retry-after"];
/// Longer regexes spend the run in their compiler.
const MAX_RULE: usize = 24;

static WITH_STATUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^(.*):([1-5][0-9][0-9])\s*$").unwrap());

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    is_ok: bool,
    frame_size: u8,
    scan_limit: u8,
    rule: &'a str,
    lines: Vec<Line<'a>>,
    body: &'a [u8],
}

impl Input<'_> {
    fn status(&self) -> &str {
        if self.is_ok { "200" } else { "404" }
    }

    /// The rule that flags the page. An error means that it could not be checked.
    async fn judge(
        &self,
        layer: &BlockLayer,
        headers: &HeaderMap,
        frame_size: usize,
    ) -> Result<Option<Rule>, ()> {
        let service = service_fn(|_| async {
            let body = chunks(self.body, frame_size, false);
            let mut response = Response::builder().status(self.status()).body(body).unwrap();
            *response.headers_mut() = headers.clone();
            Ok::<_, Infallible>(response)
        });
        match layer.layer(service).oneshot(Request::new(())).await {
            Ok(response) => {
                assert_eq!(read(response.into_body()).await, (self.body.to_vec(), true));
                Ok(None)
            }
            Err(error) => Ok(Some(error.blocked().ok_or(())?.rule().clone())),
        }
    }

    async fn check(&self) {
        let (limit, frame_size) = (usize::from(self.scan_limit) + 1, self.frame_size.into());
        let mut layer = BlockLayer::new().scan_limit(limit);
        let is_utf16 = matches!(self.body, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if self.rule.len() <= MAX_RULE
            && !is_utf16
            && let Ok(with_rule) = layer.clone().on_match(self.rule)
        {
            layer = with_rule;
            let parts = WITH_STATUS.captures(self.rule).map(|parts| parts.extract().1);
            let [pattern, status] = parts.unwrap_or([self.rule, self.status()]);
            let scanned = String::from_utf8_lossy(&self.body[..self.body.len().min(limit)]);
            let is_match =
                status == self.status() && Regex::new(pattern).unwrap().is_match(&scanned);
            let alone = layer.clone().built_in_rules(false);
            let verdict = self.judge(&alone, &HeaderMap::new(), frame_size).await;
            assert_eq!(verdict, Ok(is_match.then(|| Rule::Body(self.rule.into()))));
        }
        let headers = headers(NAMES, self.lines.iter().copied());
        let whole = self.judge(&layer, &headers, usize::MAX).await;
        assert_eq!(self.judge(&layer, &headers, frame_size).await, whole);
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| run(input.check()));
