//! The wait that a response asks for, in the ways that servers write it.

use crate::scenarios::{FRONTS, exact, history};
use crate::support::{get, headers, script::Script, secs, seeded};
use Expected::*;
use http::{HeaderMap, HeaderValue};
use proptest::prelude::*;
use std::time::{Duration, SystemTime};
use tower_http_retry::{Backoff, hint, retry::Stop};

const NOW: &str = "Fri, 25 Dec 2026 12:00:00 GMT";

fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_200_000)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Wait(f64),
    Unnamed,
    Over,
}

#[rustfmt::skip]
const CASES: &[(u16, &str, Expected)] = &[
    (429, "Retry-After: 30", Wait(30.0)),
    (503, "Retry-After: 0", Wait(0.0)),
    (429, "Retry-After: 0.75", Wait(0.75)),
    (429, "Retry-After: 2.0", Wait(2.0)),
    (429, "Retry-After: 45s", Wait(45.0)),
    (429, "Retry-After: 1798200040", Wait(40.0)),
    (429, "Retry-After: 4 | Retry-After: 9", Wait(9.0)),
    (429, "Retry-After: 4, 9", Wait(9.0)),
    (429, "Retry-After: 88888888888888888888888", Over),
    (429, "Retry-After: -3", Unnamed),
    (429, "Retry-After: NaN", Unnamed),
    (429, "Retry-After: later", Unnamed),
    (429, "Retry-After:", Unnamed),
    (503, "Retry-After: Fri, 25 Dec 2026 12:00:30 GMT", Wait(30.0)),
    (503, "Retry-After: Friday, 25-Dec-26 12:00:30 GMT", Wait(30.0)),
    (503, "Retry-After: Fri Dec 25 12:00:30 2026", Wait(30.0)),
    (503, "Retry-After: Fri, 25 Dec 2026 13:00:30 +0100", Wait(30.0)),
    (503, "Retry-After: Mon, 25 Dec 2026 12:00:30 UTC", Wait(30.0)),
    (503, "Retry-After: 2026-12-25T12:00:30Z", Wait(30.0)),
    (503, "Retry-After: Fri, 25 Dec 2026 11:00:00 GMT", Wait(0.0)),
    (503, "Date: Fri, 25 Dec 2026 11:50:00 GMT | Retry-After: Fri, 25 Dec 2026 11:50:20 GMT", Wait(20.0)),
    (429, "retry-after-ms: 1500 | Retry-After: 2", Wait(1.5)),
    (503, "x-ms-retry-after-ms: 250", Wait(0.25)),
    (503, "x-amz-retry-after: 1200", Wait(1.2)),
    (403, "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1798200050", Wait(50.0)),
    (403, "Retry-After: 60", Wait(60.0)),
    (403, "x-ratelimit-remaining: 4100 | x-ratelimit-reset: 1798200050", Unnamed),
    (500, "x-ratelimit-remaining: 4100 | x-ratelimit-reset: 1798203000", Unnamed),
    (429, "x-ratelimit-remaining: 0.0 | x-ratelimit-reset: 12", Wait(12.0)),
    (429, "X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1798200003.5 | X-RateLimit-Reset-After: 3.5", Wait(3.5)),
    (429, "Retry-After: 90 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset-After: 6", Wait(90.0)),
    (429, "x-rate-limit-remaining: 0 | x-rate-limit-reset: 1798200015", Wait(15.0)),
    (429, "RateLimit-Remaining: 0 | RateLimit-Reset: 1798200025", Wait(25.0)),
    (429, "RateLimit-Remaining: 0 | RateLimit-Reset: 25", Wait(25.0)),
    (429, "RateLimit: limit=100, remaining=0, reset=7", Wait(7.0)),
    (429, r#"RateLimit: "burst";r=0;t=8, "day";r=900;t=40000"#, Wait(8.0)),
    (429, "x-ratelimit-remaining-requests: 40 | x-ratelimit-reset-requests: 2s | x-ratelimit-remaining-tokens: 0 | x-ratelimit-reset-tokens: 1m30s", Wait(90.0)),
    (429, "anthropic-ratelimit-requests-remaining: 0 | anthropic-ratelimit-requests-reset: 2026-12-25T12:00:11Z", Wait(11.0)),
    // The same kinds, spelled in other ways.
    (429, "Retry-After: +7", Wait(7.0)),
    (429, r#"Retry-After: "7""#, Wait(7.0)),
    (429, "Retry-After: .5", Wait(0.5)),
    (429, "Retry-After: 007\t", Wait(7.0)),
    (429, "Retry-After: 0.0000000001", Wait(1e-9)),
    (429, "Retry-After: 45 S", Wait(45.0)),
    (429, "Retry-After: 2 minutes", Wait(120.0)),
    (429, "Retry-After: 250ms", Wait(0.25)),
    (429, "Retry-After: PT30S", Wait(30.0)),
    (429, "Retry-After: 1d", Wait(86400.0)),
    (429, "Retry-After: 88888888888888888888888s", Over),
    (429, "Retry-After: 1000000000", Over),
    (429, "Retry-After: 1798200040500", Wait(40.5)),
    (429, "Retry-After: 1798199990", Wait(0.0)),
    (429, "Retry-After: 9, later,, 4", Wait(9.0)),
    (429, "Retry-After: -3s", Unnamed),
    (429, "Retry-After: inf", Unnamed),
    (429, "Retry-After: .", Unnamed),
    (429, "Retry-After: 1.2.3", Unnamed),
    (503, "Retry-After: fri, 25 dec 2026 12:00:30 gmt", Wait(30.0)),
    (503, "Retry-After: Friday,  25  December 2026 12:00:30 GMT", Wait(30.0)),
    (503, "Retry-After: 25 Dec 2026 12:00:30", Wait(30.0)),
    (503, "Retry-After: Monday, 25-DEC-26 12:00:30 UTC", Wait(30.0)),
    (503, "Retry-After: Fri, 25-Dec-2026 12:00:30 GMT", Wait(30.0)),
    (503, "Retry-After: Fri, 25 Dec 2026 07:00:30 EST", Wait(30.0)),
    (503, "Retry-After: Fri, 25 Dec 2026 13:00:30 GMT+01:00", Wait(30.0)),
    (503, "Retry-After: Fri, 25 Dec 2026 12:00:60 GMT", Wait(59.0)),
    (503, "Retry-After: Mon Dec 25 12:00:30 2026", Wait(30.0)),
    (503, "Retry-After: Fri Dec 25 12:00:30 UTC 2026", Wait(30.0)),
    (503, "Retry-After: Fri Dec 25 2026 13:00:30 GMT+0100 (Central European Standard Time)", Wait(30.0)),
    (503, "Retry-After: Fri Jan  1 12:00:00 2027", Wait(604800.0)),
    (503, "Retry-After: Fri, 1 Jan 2027 12:00:00 GMT", Wait(604800.0)),
    (503, "Retry-After: 2026-12-25 13:00:30.5+01:00", Wait(30.5)),
    (503, "Retry-After: Fri, 25 Dec 2026 12:00:30 GMT, Fri, 25 Dec 2026 12:00:40 GMT", Wait(40.0)),
    (503, "Retry-After: Fri, 31 Dec 9998 23:59:59 GMT", Over),
    (503, "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT", Over),
    (503, "Retry-After: Wed, 31 Dec 1969 23:59:59 GMT", Wait(0.0)),
    (503, "Retry-After: Fri, 32 Dec 2026 12:00:30 GMT", Unnamed),
    (503, "Date: Fri, 25 Dec 2026 12:10:00 GMT | Retry-After: 1798200620", Wait(20.0)),
    (429, "retry-after-ms: soon | Retry-After: 2", Wait(2.0)),
    (429, "retry-after-ms: 0.5", Wait(0.0005)),
    (429, "Retry-After: later | x-ratelimit-remaining: 0 | x-ratelimit-reset: 12", Wait(12.0)),
    (429, "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1798200012000", Wait(12.0)),
    (429, "x-ratelimit-remaining: -4 | x-ratelimit-reset: 12", Wait(12.0)),
    (429, "x-ratelimit-remaining: -1 | x-ratelimit-reset: 12", Unnamed),
    (503, "x-ratelimit-reset: 12", Unnamed),
    (429, "x-ratelimit-remaining-requests: 0 | x-ratelimit-reset-requests: 6m0s", Wait(360.0)),
    (429, "anthropic-ratelimit-input-tokens-remaining: 0 | anthropic-ratelimit-input-tokens-reset: 2026-12-25T12:00:11Z", Wait(11.0)),
    (429, "RateLimit: Limit = 100,Remaining=0 , Reset=7", Wait(7.0)),
    (429, "RateLimit: limit=100 | RateLimit: remaining=0, reset=7", Wait(7.0)),
    (429, r#"RateLimit: "burst"; r=0; t=8 | RateLimit: "hour";r=0;t=90;pk=:cHJvamVjdA==:"#, Wait(90.0)),
    (429, r#"RateLimit: "burst";r=0;t=999999999999999"#, Over),
    (429, r#"RateLimit: "day";r=900;t=40000"#, Unnamed),
    // Names that begin like a weekday.
    (429, r#"RateLimit: "monthly";r=0;t=8"#, Wait(8.0)),
    (429, r#"RateLimit: "burst";r=0;t=8, thumbnails;r=0;t=9"#, Wait(9.0)),
    // Two families that disagree, in either order.
    (429, "RateLimit-Remaining: 0 | RateLimit-Reset: 25 | X-RateLimit-Reset: 5", Wait(25.0)),
    (429, "RateLimit-Remaining: 0 | X-RateLimit-Reset: 5 | RateLimit-Reset: 25", Wait(25.0)),
    (429, "X-RateLimit-Limit: 0 | RateLimit-Limit: 9 | RateLimit-Remaining: 0 | RateLimit-Reset: 25", Wait(25.0)),
];

#[test]
fn the_parser_reads_every_case() {
    let read = |lines| match hint::retry_after(&headers(lines), now()) {
        Some(wait) if wait > Duration::from_secs(30 * 365 * 86_400) => Over,
        Some(wait) => Wait(wait.as_secs_f64()),
        None => Unnamed,
    };
    let wrong: Vec<_> = CASES
        .iter()
        .map(|(_, lines, expected)| (lines, read(lines), *expected))
        .filter(|(_, read, expected)| read != expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test(start_paused = true)]
async fn the_layer_and_the_policy_wait_as_every_case_says() {
    for (status, lines, expected) in CASES {
        // `Date` stands in for the wall clock, which cannot be paused.
        let date =
            if lines.starts_with("Date") { String::new() } else { format!("Date: {NOW} | ") };
        for front in FRONTS {
            let script = Script::new(&[&format!("{status} {date}{lines}"), "200"]);
            let outcome = front.send(exact(), &script, get("/")).await;
            let history = history(&outcome).unwrap();
            let wait = match expected {
                Unnamed if *status == 403 => Err(Stop::NotRetryable),
                Unnamed | Wait(0.0) => Ok(secs(0.5)),
                Wait(wait) if *wait <= 120.0 => Ok(secs(*wait)),
                _ => Err(Stop::RetryAfterTooLong),
            };
            assert_eq!(history.attempts()[0].wait().ok_or(history.stop()), wait, "{lines}");
            assert_eq!(
                history.retry_after().is_some(),
                wait == Err(Stop::RetryAfterTooLong),
                "{lines}"
            );
        }
    }
}

const NAMES: [&str; 8] = [
    "retry-after",
    "retry-after-ms",
    "date",
    "ratelimit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-ratelimit-reset-after",
    "x-ratelimit-limit",
];

fn header_bytes() -> impl Strategy<Value = Vec<u8>> {
    let piece =
        "[0-9]{1,40}|[-+.,;:= \"]|e|s|ms|h|d|r=|t=|Fri|Dec|GMT|12:00:30|2026-12-25T|Z|\u{e9}";
    let near_miss =
        prop::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat().into_bytes());
    prop_oneof![near_miss, prop::collection::vec(32u8.., 0..40)]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_header_bytes_panic_or_give_a_backoff_shorter_than_their_hint(
        lines in prop::collection::vec((prop::sample::select(&NAMES[..]), header_bytes()), 0..5),
        attempt: u32,
    ) {
        let mut headers = HeaderMap::new();
        for (name, bytes) in lines {
            if let Ok(value) = HeaderValue::from_bytes(&bytes) {
                headers.append(name, value);
            }
        }
        let backoff = Backoff::new(&headers, attempt);
        prop_assert!(Some(backoff.duration()) >= hint::retry_after(&headers, SystemTime::now()));
    }
}
