//! Answers one attempt: checks its upload, and commits the fault that the seed picks.

use super::fault::Fault;
use super::job::{self, Job, Kind};
use super::ledger::{ATTEMPT, Event, ID, Ledger, number};
use super::origin::Connection;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use h2::Reason;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_RANGE, RANGE};
use http::{HeaderMap, Request, Response, Version, response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use rand::{RngExt, rngs::StdRng};
use std::future::pending;
use std::io;
use std::time::{Duration, Instant};

pub const BLOCK_PAGE: &str = "Are you a robot";

type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

pub struct Exchange<'a> {
    connection: &'a Connection,
    ledger: &'a Ledger,
    job: Job,
    attempt: u64,
    rng: StdRng,
}

impl<'a> Exchange<'a> {
    pub fn new(connection: &'a Connection, request: &Request<Incoming>) -> Self {
        let Connection { seed, ledger, .. } = connection;
        let [id, attempt] = [ID, ATTEMPT].map(|name| number(request.headers(), name));
        let (job, rng) = (Job::new(*seed, id), job::rng(*seed, id, attempt));
        Self { connection, ledger, job, attempt, rng }
    }

    pub async fn answer(mut self, request: Request<Incoming>) -> Result<Reply, h2::Error> {
        let (head, upload) = request.into_parts();
        let fault = Fault::draw(&mut self.rng).filter(|fault| match fault {
            Fault::Refuse => head.version == Version::HTTP_2,
            Fault::MidUpload503 => self.job.upload().len() > self.job.frame_size,
            Fault::Unauthorized => head.headers.contains_key("authorization"),
            _ => true,
        });
        let is_silent = self.ledger.setup.is_first_silent && self.connection.server == 0;
        let fault = if is_silent { Some(Fault::StallHead) } else { fault };
        if !matches!(fault, Some(Fault::Refuse | Fault::Unauthorized)) {
            self.ledger.arrive(&self.job, self.attempt, self.connection.server);
            let is_keyed = head.headers.contains_key("idempotency-key");
            if head.method != self.job.method() || is_keyed != (self.job.kind == Kind::KeyedPost) {
                self.ledger.violation(&self.job, "the request's head is wrong");
            }
            let received = self.receive(upload, fault == Some(Fault::MidUpload503)).await;
            received.map_err(|_| Reason::CANCEL)?;
            let is_turned_away = |fault| {
                use Fault::{BlockPage, Cut429, MidUpload503, TooManyRequests};
                matches!(fault, BlockPage | Cut429 | MidUpload503 | TooManyRequests)
            };
            if !fault.is_some_and(is_turned_away) {
                self.ledger.carry_out(&self.job, self.connection.server);
            }
        }
        let Some(fault) = fault else { return Ok(self.file(&head.headers, None)) };
        self.ledger.count(Event::Injected(fault));
        match fault {
            Fault::Reset => {
                self.connection.reset.notify_one();
                pending().await
            }
            Fault::Abort => Err(Reason::INTERNAL_ERROR.into()),
            Fault::Refuse => Err(Reason::REFUSED_STREAM.into()),
            Fault::StallHead => pending().await,
            Fault::TooManyRequests => Ok(page(self.hinted(429), "slow down")),
            Fault::Cut429 => {
                let body = StreamBody::new(stream::once(break_off(fault))).boxed_unsync();
                Ok(self.hinted(429).body(body).unwrap())
            }
            Fault::MidUpload503 => Ok(page(self.hinted(503), "busy")),
            Fault::Unauthorized => Ok(page(self.head(401), "expired")),
            Fault::BadGateway => Ok(page(self.head(502), "bad gateway")),
            Fault::BlockPage => Ok(page(self.hinted(200), BLOCK_PAGE)),
            Fault::GoAway => {
                self.connection.go_away.notify_one();
                Ok(self.file(&head.headers, None))
            }
            Fault::StallBody | Fault::CutBody | Fault::CutAndChange => {
                Ok(self.file(&head.headers, Some(fault)))
            }
        }
    }

    /// An upload may break off, but it may not be wrong or end cleanly too soon.
    async fn receive(&self, mut upload: Incoming, stops_early: bool) -> hyper::Result<()> {
        let mut rest = self.job.upload();
        while let Some(frame) = upload.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            let Some(after) = rest.strip_prefix(&*data) else {
                self.ledger.violation(&self.job, "an upload has wrong bytes");
                return Ok(());
            };
            if stops_early {
                return Ok(());
            }
            rest = after;
        }
        if !rest.is_empty() {
            self.ledger.violation(&self.job, "a short upload ended cleanly");
        } else if self.attempt > 1 && !self.job.upload().is_empty() {
            self.ledger.count(Event::Replayed);
        }
        Ok(())
    }

    fn head(&self, status: u16) -> response::Builder {
        Response::builder().status(status).header(ID, self.job.id).header(ATTEMPT, self.attempt)
    }

    fn hinted(&mut self, status: u16) -> response::Builder {
        let millis = self.rng.random_range(10..50);
        let due = Instant::now() + Duration::from_millis(millis);
        let hint = (self.attempt, self.connection.server, due);
        self.ledger.entry(self.job.id, |entry| entry.hints.push(hint));
        self.head(status).header("retry-after-ms", millis)
    }

    fn file(&mut self, request: &HeaderMap, fault: Option<Fault>) -> Reply {
        let edition = self.ledger.entry(self.job.id, |entry| {
            entry.was_asked_for_rest |= request.contains_key(RANGE);
            let edition = entry.edition;
            entry.edition += usize::from(fault == Some(Fault::CutAndChange));
            edition
        });
        let (file, etag) = (self.job.download(edition), format!("\"{edition}\""));
        // Some servers ignore `If-Range`, and some `Range` too.
        let is_current = request.get(IF_RANGE).is_some_and(|tag| *tag == etag) || self.rng.random();
        let start = request.get(RANGE).filter(|_| is_current && self.rng.random_bool(0.8));
        let start = start.map(|range| {
            range.to_str().unwrap()["bytes=".len()..].trim_end_matches('-').parse().unwrap()
        });
        let total = file.len();
        let mut head = match start {
            None => self.head(200),
            Some(start) if start >= total => {
                return page(self.head(416).header(CONTENT_RANGE, format!("bytes */{total}")), "");
            }
            Some(start) => {
                self.head(206).header(CONTENT_RANGE, format!("bytes {start}-{}/{total}", total - 1))
            }
        };
        let mut data = &file[start.unwrap_or(0)..];
        if self.job.is_sized {
            head = head.header(CONTENT_LENGTH, data.len());
        }
        if self.job.has_etag {
            head = head.header(ETAG, etag);
        }
        if fault.is_some() {
            data = &data[..self.rng.random_range(0..=data.len())];
        }
        let end = stream::iter(fault).then(break_off);
        let frames = stream::iter(self.job.frames(data)).map(|data| Ok(Frame::data(data)));
        let kind = if self.job.is_text { "text/plain" } else { "application/octet-stream" };
        let body = StreamBody::new(frames.chain(end)).boxed_unsync();
        head.header(CONTENT_TYPE, kind).header("x-edition", edition).body(body).unwrap()
    }
}

async fn break_off(fault: Fault) -> io::Result<Frame<Bytes>> {
    if fault == Fault::StallBody {
        pending::<()>().await;
    }
    // Lets hyper flush what it has.
    tokio::time::sleep(Duration::from_millis(1)).await;
    Err(io::Error::other("cut"))
}

fn page(head: response::Builder, text: &str) -> Reply {
    let body = text.to_owned().map_err(|never| match never {}).boxed_unsync();
    head.header(CONTENT_TYPE, "text/html").body(body).unwrap()
}
