//! `StandardLayer` looks into the body of a 403 or a 429, within a size and a time.

use crate::feed::{Feed, Read, read};
use crate::origin::{Origin, answer};
use crate::support::{get, headers, no_wait, secs};
use crate::{API, standard};
use std::time::Duration;
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http_retry::{Error, ErrorKind, History, StandardLayer};

const JSON: &str = r#"{"retry_after":40}"#;
const NAMED: Option<Duration> = Some(Duration::from_secs(40));
const MAX_SIZE: usize = 32 * 1024;

struct Seen {
    /// The wait that the layers learned of.
    wait: Option<Duration>,
    /// How long the caller waited for the head.
    delay: Duration,
    body: Read<Error>,
}

fn once() -> StandardLayer {
    standard(no_wait().max_retries(0))
}

async fn call(layer: StandardLayer, status: u16, lines: &str, body: Feed) -> Seen {
    let (origin, start) = (Origin::with([answer(status, lines, body)]), Instant::now());
    let response = layer.layer(origin).oneshot(get(API)).await.unwrap();
    assert_eq!(response.status(), status);
    let (wait, delay) = (History::of(&response).and_then(History::retry_after), start.elapsed());
    Seen { wait, delay, body: read(response).await }
}

#[tokio::test(start_paused = true)]
async fn the_caller_gets_the_bytes_and_trailers_that_were_read() {
    for status in [403, 429] {
        for lines in
            ["", "content-type: application/json", "content-type: application/problem+json"]
        {
            let body = Feed::framed(JSON, &[1, 5]).sized(JSON.len()).trailers("x-sum: 1");
            let seen = call(once(), status, lines, body).await;
            assert_eq!((seen.wait, seen.delay), (NAMED, Duration::ZERO), "{status} {lines}");
            assert_eq!(seen.body.trailers, Some(headers("x-sum: 1")));
            assert_eq!(seen.body.whole(), JSON.as_bytes());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_member_that_names_the_wait_may_be_spelled_in_any_style() {
    for member in [r#""Retry-After":40"#, r#""retry-after-ms":40000"#, r#""retry-delay":"40s""#] {
        let seen = call(once(), 403, "", Feed::of(format!("{{{member}}}"))).await;
        assert_eq!(seen.wait, NAMED, "{member}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_over_32_kib_is_not_judged_and_arrives_whole() {
    for (size, wait) in [(MAX_SIZE, NAMED), (MAX_SIZE + 1, None), (10 * MAX_SIZE, None)] {
        let padded = JSON.to_owned() + &" ".repeat(size - JSON.len());
        let framed = || Feed::framed(padded.clone(), &[1000]);
        for body in [framed(), framed().sized(size), Feed::of(padded.clone())] {
            let seen = call(once(), 429, "", body).await;
            assert_eq!(seen.wait, wait, "{size}");
            assert!(seen.body.whole() == padded.as_bytes(), "{size}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_body_gets_a_second_or_a_tenth_beside_a_named_wait_and_arrives_whole() {
    for (lines, pause, delay, wait) in [
        ("", 0.25, 0.5, NAMED),
        ("", 0.75, 1.0, None),
        ("retry-after: 3", 0.25, 0.1, Some(secs(3.0))),
    ] {
        let (start, end) = JSON.split_at(5);
        let body = Feed::of("").pause(pause).then(Feed::of(start)).pause(pause).then(Feed::of(end));
        let seen = call(once(), 429, lines, body).await;
        assert_eq!((seen.wait, seen.delay), (wait, secs(delay)), "{lines} {pause}");
        assert_eq!(seen.body.whole(), JSON.as_bytes());
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_body_keeps_its_status_and_gives_its_start_and_then_the_error() {
    for (body, kind) in
        [(Feed::of("{").cut(), ErrorKind::Body), (Feed::of("{").hang(), ErrorKind::Stalled)]
    {
        let seen = call(once().attempt_timeout(secs(0.5)), 429, "", body).await;
        assert_eq!((&*seen.body.data, seen.body.error.unwrap().kind()), (&b"{"[..], kind));
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_else_is_read_ahead() {
    for (layer, status, lines) in [
        (once().read_rejections(false), 429, ""),
        (once(), 429, "content-type: text/html"),
        (once(), 429, "content-encoding: gzip"),
        (once(), 503, ""),
        (once(), 200, ""),
    ] {
        let seen = call(layer, status, lines, Feed::of(JSON).pause(0.5)).await;
        assert_eq!((seen.wait, seen.delay), (None, Duration::ZERO), "{status} {lines}");
        assert_eq!(seen.body.whole(), JSON.as_bytes());
    }
}
