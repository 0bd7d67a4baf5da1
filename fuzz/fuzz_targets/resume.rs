//! Whatever ranges and validators come back, a body is one version's bytes, in order, and a
//! resumed one ends cleanly only at the length that was promised.
#![no_main]

use arbitrary::Arbitrary;
use http::{Request, Response};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tower::{BoxError, Layer, ServiceExt, service_fn};
use tower_http_retry::resume::ResumeLayer;
use tower_http_retry_fuzz::{Chunks, chunks, read, run};

#[derive(Arbitrary, Debug)]
struct Reply {
    status: Status,
    sent: u8,
    frame_size: u8,
    is_cut: bool,
    length: Option<u8>,
    is_gzip: bool,
    validator: Validator,
    range: Range,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Status {
    Whole = 200,
    Partial = 206,
    Unsatisfiable = 416,
    Unavailable = 503,
}

#[derive(Arbitrary, Debug)]
enum Validator {
    Tag(bool),
    /// Modified this many seconds before the response's `Date`.
    Age(u8),
    RawTag(String),
    RawDate(String),
}

#[derive(Arbitrary, Debug)]
enum Range {
    Span(u8, u8, Option<u8>),
    Total(u8),
    Raw(String),
}

const DATE: &str = "Fri, 15 Jan 2027 08:05:00 GMT";

impl Reply {
    /// The header, its value, and whether that may be trusted to name one version.
    fn validator(&self) -> (&str, String, bool) {
        match &self.validator {
            Validator::Tag(tag) => ("etag", format!("\"{tag}\""), true),
            Validator::Age(age) => {
                let second = 300 - u16::from(*age);
                let date = format!("Fri, 15 Jan 2027 08:{:02}:{:02} GMT", second / 60, second % 60);
                ("last-modified", date, *age >= 60)
            }
            Validator::RawTag(tag) => {
                let is_bare = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
                let text = tag.trim_ascii();
                let is_strong =
                    text.starts_with('"') || !text.is_empty() && text.chars().all(is_bare);
                ("etag", tag.clone(), is_strong)
            }
            Validator::RawDate(date) => ("last-modified", date.clone(), true),
        }
    }

    fn range(&self) -> String {
        match &self.range {
            Range::Span(first, last, Some(total)) => format!("bytes {first}-{last}/{total}"),
            Range::Span(first, last, None) => format!("bytes {first}-{last}/*"),
            Range::Total(total) => format!("bytes */{total}"),
            Range::Raw(text) => text.clone(),
        }
    }

    /// The bytes of this reply's version, from the first number in its range. Without a strong
    /// validator, each reply has a version of its own.
    fn content(&self, number: usize, length: usize) -> Vec<u8> {
        let range = if self.status == Status::Partial { self.range() } else { String::new() };
        let first = range.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        let start: u64 = first.and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let (name, value, is_strong) = self.validator();
        let is_file = matches!(self.status, Status::Whole | Status::Partial);
        let own = (!is_strong || !is_file).then_some(number);
        let mut version = DefaultHasher::new();
        (name, value.trim_ascii(), self.is_gzip, own).hash(&mut version);
        let byte = |index| {
            let mut hasher = version.clone();
            hasher.write_u64(start.wrapping_add(index as u64));
            hasher.finish() as u8
        };
        (0..length).map(byte).collect()
    }

    fn promised(&self) -> Option<usize> {
        match (self.status, &self.range) {
            (Status::Whole, _) => self.length.map(usize::from),
            (_, &Range::Span(first, last, _)) => Some(usize::from(last - first) + 1),
            _ => None,
        }
    }

    fn response(&self, number: usize) -> Result<Response<Chunks>, BoxError> {
        let (name, value, _) = self.validator();
        let mut response = (Response::builder().status(self.status as u16))
            .header("date", DATE)
            .header(name, value)
            .header("content-range", self.range())
            .header("content-encoding", if self.is_gzip { "gzip" } else { "identity" });
        if let Some(length) = self.length {
            response = response.header("content-length", u16::from(length));
        }
        let content = self.content(number, self.sent.into());
        Ok(response.body(chunks(&content, self.frame_size.into(), self.is_cut))?)
    }
}

async fn check(replies: Arc<[Reply]>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let (script, count) = (replies.clone(), requests.clone());
    let service = service_fn(move |_: Request<String>| {
        let number = count.fetch_add(1, Relaxed);
        let reply = script.get(number).ok_or_else(|| BoxError::from("no more replies"));
        std::future::ready(reply.and_then(|reply| reply.response(number)))
    });
    let request = Request::get("http://files.test/").body(String::new()).unwrap();
    let Ok(response) = ResumeLayer::new().layer(service).oneshot(request).await else { return };
    let (data, is_clean) = read(response.into_body()).await;
    assert_eq!(data, replies[0].content(0, data.len()), "the body is spliced");
    if is_clean && requests.load(Relaxed) > 1 {
        assert!(replies[0].promised().is_none_or(|it| it == data.len()), "the length is wrong");
    } else if is_clean && replies[0].is_cut {
        assert!(
            replies[0].length.is_some() || replies[0].status == Status::Partial,
            "a cut is hidden"
        );
    }
}

libfuzzer_sys::fuzz_target!(|replies: Vec<Reply>| run(check(replies.into())));
