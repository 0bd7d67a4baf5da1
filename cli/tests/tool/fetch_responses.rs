//! What `fetch` makes of responses that real services send.

use crate::fetch::{command, fetch};
use crate::support::server::{Server, read_through};
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

/// Unix time 1798200000.
const DATE: &str = "Date: Fri, 25 Dec 2026 12:00:00 GMT";

#[derive(Clone, Copy, Debug)]
enum Then {
    Wait(f64),
    /// The first delay of the schedule.
    Schedule,
    Final,
    TooLong,
}
use Then::*;

/// Answers each connection with the next reply, written `STATUS | HEADER | … => BODY`. A body
/// that is shorter than its `Content-Length` is cut.
async fn serve(replies: &[&str]) -> Server {
    let replies: Vec<_> = replies.iter().map(ToString::to_string).collect();
    Server::tcp(move |number, mut stream| {
        let reply = &replies[number.min(replies.len()) - 1];
        let (head, body) = reply.split_once(" => ").unwrap_or((reply, ""));
        let mut head = format!(
            "HTTP/1.1 {} \r\n{}\r\n",
            &head[..3],
            "Connection: close".to_owned() + &head[3..].replace(" | ", "\r\n")
        );
        for default in [DATE.to_owned(), format!("Content-Length: {}", body.len())] {
            if !head.contains(default.split(' ').next().unwrap()) {
                head += &(default + "\r\n");
            }
        }
        let reply = format!("{head}\r\n{body}");
        async move {
            read_through(&mut stream, "\r\n\r\n").await;
            let _ = stream.write_all(reply.as_bytes()).await;
        }
    })
    .await
}

/// Checks the wait that `fetch` announces after the last reply, and ends it without waiting.
async fn check(options: &[&str], replies: &[&str], then: Then) {
    let server = serve(replies).await;
    let mut fetch = command();
    fetch.args(options).arg(server.url("/"));
    let mut fetch = fetch.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut skipped) = (BufReader::new(fetch.stderr.take().unwrap()).lines(), 1);
    let line = loop {
        let line = lines.next_line().await.unwrap().expect("a wait or a failure");
        let is_wait = line.contains("retrying in") || line.contains("resuming at");
        if line.starts_with("fetch: ") || is_wait && skipped == replies.len() {
            break line;
        }
        skipped += usize::from(is_wait);
    };
    let wait =
        line.rsplit(" in ").next().and_then(|wait| wait.strip_suffix('s')?.parse::<f64>().ok());
    let holds = match then {
        // Jitter adds up to as much again, and 30 s at the most.
        Wait(least) => {
            wait.is_some_and(|wait| (least - 0.5..=least + least.min(30.0) + 1.0).contains(&wait))
        }
        Schedule => wait.is_some_and(|wait| wait <= 0.5 * replies.len() as f64),
        Final => {
            wait.is_none()
                && !line.contains("over the maximum")
                && server.connections() == replies.len()
        }
        TooLong => line.contains("over the maximum"),
    };
    assert!(holds, "{replies:?} should give {then:?}: {line}");
}

#[tokio::test]
async fn a_failure_is_followed_by_the_wait_that_it_implies() {
    for (reply, then) in [
        (
            "429 | X-RateLimit-Limit: 1, 2000 | X-RateLimit-Remaining: 0, 1985 | X-RateLimit-Reset: 1, 1419704",
            Wait(1.0),
        ),
        (
            "429 | X-RateLimit-Limit: 1, 2000 | X-RateLimit-Remaining: 1, 0 | X-RateLimit-Reset: 1, 1419704",
            TooLong,
        ),
        ("429 | Retry-After: 0 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 20", Wait(20.0)),
        (
            "429 | x-ratelimit-limit-requests: 500 | x-ratelimit-remaining-requests: 499 \
             | x-ratelimit-reset-requests: 120ms | x-ratelimit-limit-tokens: 30000 \
             | x-ratelimit-remaining-tokens: 210 | x-ratelimit-reset-tokens: 40s",
            Wait(40.0),
        ),
        (
            "429 | x-ratelimit-limit: 5000 | x-ratelimit-remaining: 4100 | x-ratelimit-reset: 1798203000",
            Schedule,
        ),
        (
            "429 | x-ratelimit-limit-tokens: -1 | x-ratelimit-remaining-tokens: -1 | x-ratelimit-reset-tokens: 0",
            Schedule,
        ),
        (
            "429 | X-Rate-Limit-Requests-Left: 0 | X-Rate-Limit-Time-Reset-Ms: 15000 \
             | X-Rate-Limit-Time-Window-Ms: 30000",
            Wait(15.0),
        ),
        (
            "429 | X-Contentful-RateLimit-Second-Limit: 55 | X-Contentful-RateLimit-Reset: 2",
            Wait(2.0),
        ),
        ("429 | x-ms-user-quota-remaining: 0 | x-ms-user-quota-resets-after: 00:00:04", Wait(4.0)),
        (
            "429 | x-rate-limit-remaining: 900 | x-rate-limit-reset: 1798200600 \
             | x-user-limit-24hour-remaining: 0 | x-user-limit-24hour-reset: 1798200070",
            Wait(70.0),
        ),
        (r#"429 | RateLimit: "burst";a=0;w=8"#, Wait(8.0)),
        (r#"429 | RateLimit-Policy: "day";q=1000;w=86400"#, Schedule),
        ("429 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1798200009000000", Wait(9.0)),
        (
            "503 | Date: Sat, 25 Dec 2060 12:00:00 GMT | Retry-After: Saturday, 25-Dec-60 12:00:30 GMT",
            Wait(30.0),
        ),
        ("503 | Retry-After: Sunday, 06-Nov-94 08:49:37 GMT", Schedule),
        (
            "503 | Date: Fri, 25 Dec 2026 11:50:00 GMT | Age: 600 | Retry-After: Fri, 25 Dec 2026 12:00:30 GMT",
            Wait(30.0),
        ),
        (
            r#"429 => {"error":{"details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"39s"}]}}"#,
            Wait(39.0),
        ),
        (r#"403 => {"message":"You have exceeded a secondary rate limit."}"#, Wait(60.0)),
        (
            r#"403 => {"error":{"errors":[{"domain":"usageLimits","reason":"userRateLimitExceeded"}]}}"#,
            Schedule,
        ),
        (r#"403 => {"message":"Resource not accessible by integration"}"#, Final),
        ("520", Schedule),
        ("522", Schedule),
        ("524", Schedule),
        ("526", Final),
        ("529", Schedule),
    ] {
        check(&[], &[reply], then).await;
    }
}

#[tokio::test]
async fn a_write_is_retried_only_with_a_key() {
    let with_key = ["-d", "", "-H", "idempotency-key: k"];
    check(&with_key[..2], &["524"], Final).await;
    check(&with_key[..2], &["409"], Final).await;
    check(&with_key, &["504", "409"], Schedule).await;
}

/// `fetch` makes a second request after a 200 only to resume it.
#[tokio::test]
async fn a_success_delays_the_next_request_only_if_its_quota_is_used_up() {
    for (headers, then) in [
        (
            "X-RateLimit-Limit: 1, 2000 | X-RateLimit-Remaining: 0, 1985 | X-RateLimit-Reset: 1, 1419704",
            Wait(1.0),
        ),
        (
            "X-RateLimit-Limit: 50, 0 | X-RateLimit-Remaining: 49, 0 | X-RateLimit-Reset: 1, 1419704",
            Schedule,
        ),
        ("Age: 900 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 600", Schedule),
        (r#"Retry-After: 5 | RateLimit: "hour";r=0;t=3600"#, Wait(5.0)),
    ] {
        let cut = format!("200 | ETag: \"v\" | Content-Length: 10 | {headers} => 01234");
        check(&[], &[&cut], then).await;
    }
}

#[tokio::test]
async fn a_206_continues_only_the_same_bytes() {
    let coded = "200 | ETag: \"v\" | Content-Encoding: gzip | Content-Length: 10 => 01234";
    for (first, second, code) in [
        (
            "200 | ETag: 0x8DA1 | Content-Length: 10 => 01234",
            "206 | ETag: 0x8DA1 | Content-Range: bytes 5-9/10 => 56789",
            0,
        ),
        (coded, "206 | ETag: \"v\" | Content-Range: bytes 5-9/10 => 56789", 0),
        (coded, "206 | ETag: \"v\" | Content-Range: bytes 5-18/19 => 56789abcdefghi", 1),
    ] {
        let output = fetch(&[&serve(&[first, second]).await.url("/")]).await;
        let body = if code == 0 { "0123456789" } else { "01234" };
        assert_eq!((output.code, &*output.stdout), (Some(code), body), "{}", output.stderr);
    }
}

#[tokio::test]
async fn a_206_is_a_success_only_if_a_range_was_asked_for() {
    let server = serve(&["206 | Content-Range: bytes 0-4/10 => 01234"]).await;
    let unasked = fetch(&[&server.url("/")]).await;
    assert_eq!((unasked.code, &*unasked.stdout), (Some(1), ""));
    assert!(unasked.stderr.contains("only a part of the file"), "{}", unasked.stderr);
    let asked = fetch(&["-H", "range: bytes=0-4", &server.url("/")]).await;
    assert_eq!((asked.code, &*asked.stdout), (Some(0), "01234"));
}
