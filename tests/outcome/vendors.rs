//! The answers of real services, and what has to follow each.

use crate::feed::{Feed, Read, read};
use crate::origin::{Origin, answer};
use crate::support::{get, post, script::Script};
use crate::{API, SCHEDULED, is_about, standard, steady, stop};
use http::Response;
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::{Load, Outcome};
use tower_http_retry::retry::Stop;
use tower_http_retry::{BufferResponseLayer, Error, ResumeLayer, ThrottleLayer};

/// The server's clock, unless a case has a `Date` of its own.
const DATE: &str = "Fri, 25 Dec 2026 12:00:00 GMT";
const UNIX_TIME: u64 = 1_798_200_000;

const ON_SCHEDULE: Result<f64, Stop> = Ok(SCHEDULED);

fn dated(status: u16, lines: &str, body: &'static str) -> Response<Feed> {
    let mut response = answer(status, lines, Feed::of(body));
    response.headers_mut().entry("date").or_insert(DATE.parse().unwrap());
    response
}

fn then_ok(status: u16, lines: &str, body: &'static str) -> Origin {
    Origin::with([dated(status, lines, body), dated(200, "", "")])
}

/// Checks the seconds until the retry, or the reason that there is none, in both stacks.
async fn failure(status: u16, lines: &str, body: &'static str, expected: Result<f64, Stop>) {
    let case = format!("{status} {lines} {body}");
    let found = |origin: &Origin, end| origin.gaps().first().copied().ok_or(end);

    let origin = then_ok(status, lines, body);
    let client = (steady(), BufferResponseLayer::new(1024)).layer(origin.clone());
    let end = stop(&client.oneshot(get(API)).await.unwrap());
    assert_eq!(found(&origin, end), expected, "RetryLayer: {case}");

    let origin = then_ok(status, lines, body);
    let end = stop(&standard(steady()).layer(origin.clone()).oneshot(get(API)).await.unwrap());
    match (found(&origin, end), expected) {
        (Ok(gap), Ok(wait)) => assert!(is_about(gap, wait), "StandardLayer, {gap} s: {case}"),
        (found, _) => assert_eq!(found, expected, "StandardLayer: {case}"),
    }
}

async fn limited(lines: &str, expected: Result<f64, Stop>) {
    failure(429, lines, "", expected).await;
}

/// Checks the seconds from a 200 to the next request, in both stacks.
async fn success(lines: &str, wait: f64) {
    let origins = [(); 2].map(|()| then_ok(200, lines, ""));
    let alone = ThrottleLayer::new().layer(origins[0].clone());
    for _ in 0..2 {
        alone.clone().oneshot(get(API)).await.unwrap();
    }
    let within = standard(steady()).layer(origins[1].clone());
    for _ in 0..2 {
        within.clone().oneshot(get(API)).await.unwrap();
    }
    for gap in origins.map(|origin| origin.gaps()[0]) {
        assert!(if wait == 0.0 { gap == 0.0 } else { is_about(gap, wait) }, "{gap} s: {lines}");
    }
}

/// Brave Search has a window of a second and one of a month.
fn brave(limit: &str, remaining: &str) -> String {
    format!(
        "x-ratelimit-limit: {limit} | x-ratelimit-remaining: {remaining} \
         | x-ratelimit-reset: 1, 1419704"
    )
}

#[tokio::test(start_paused = true)]
async fn parallel_lists_give_each_window_its_own_reset() {
    limited(&brave("1, 2000", "0, 1985"), Ok(1.0)).await;
    success(&brave("1, 2000", "0, 1985"), 1.0).await;
    limited(&brave("1, 2000", "1, 0"), Err(Stop::RetryAfterTooLong)).await;
}

#[tokio::test(start_paused = true)]
async fn a_limit_of_zero_or_less_is_no_limit() {
    success(&brave("50, 0", "49, 0"), 0.0).await;
    let azure_openai = "x-ratelimit-limit-tokens: -1 | x-ratelimit-remaining-tokens: -1 \
                        | x-ratelimit-reset-tokens: 0";
    limited(azure_openai, ON_SCHEDULE).await;
}

#[tokio::test(start_paused = true)]
async fn retry_after_outranks_a_quota_unless_it_is_zero() {
    limited("retry-after: 0 | x-ratelimit-remaining: 0 | x-ratelimit-reset: 20", Ok(20.0)).await;
    success(r#"retry-after: 5 | ratelimit: "hour";r=0;t=3600"#, 5.0).await;
    success("retry-after: 5", 0.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_429_is_put_down_to_the_emptiest_quota_unless_much_of_it_is_left() {
    let openai = "x-ratelimit-limit-requests: 500 | x-ratelimit-limit-tokens: 30000 \
                  | x-ratelimit-remaining-requests: 499 | x-ratelimit-remaining-tokens: 210 \
                  | x-ratelimit-reset-requests: 120ms | x-ratelimit-reset-tokens: 40s";
    limited(openai, Ok(40.0)).await;
    let x = format!(
        "x-rate-limit-remaining: 900 | x-rate-limit-reset: {} \
         | x-user-limit-24hour-remaining: 0 | x-user-limit-24hour-reset: {}",
        UNIX_TIME + 600,
        UNIX_TIME + 70,
    );
    limited(&x, Ok(70.0)).await;
    limited(&x.replace("x-user-", "x-app-"), Ok(70.0)).await;
    let ample = "x-ratelimit-limit: 5000 | x-ratelimit-remaining: 4100 | x-ratelimit-reset";
    limited(&format!("{ample}: {}", UNIX_TIME + 3000), ON_SCHEDULE).await;
}

#[tokio::test(start_paused = true)]
async fn quota_headers_are_read_by_their_grammar() {
    let big_commerce = "x-rate-limit-requests-left: 0 | x-rate-limit-time-reset-ms: 15000 \
                        | x-rate-limit-time-window-ms: 30000";
    limited(big_commerce, Ok(15.0)).await;
    let contentful = "x-contentful-ratelimit-second-limit: 55 | x-contentful-ratelimit-reset: 2";
    limited(contentful, Ok(2.0)).await;
    let azure = "x-ms-user-quota-remaining: 0 | x-ms-user-quota-resets-after: 00:00:04";
    limited(azure, Ok(4.0)).await;
    let microseconds = (UNIX_TIME + 9) * 1_000_000;
    limited(&format!("x-ratelimit-remaining: 0 | x-ratelimit-reset: {microseconds}"), Ok(9.0))
        .await;
}

#[tokio::test(start_paused = true)]
async fn so_are_those_of_a_vendor_that_does_not_exist() {
    for lines in [
        "zebra-ratelimit-stripes-remaining: 0 | zebra-ratelimit-stripes-reset: 25",
        "x-zebra-quota-left: 0 | x-zebra-quota-reset-in-ms: 25000",
        "x-zebra-rate-limit-available: 8, 0 | x-zebra-rate-limit-resets-after: 90, 25",
    ] {
        limited(lines, Ok(25.0)).await;
        success(lines, 25.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_that_stands_alone_is_a_wait_only_on_a_rate_limit() {
    for lines in [
        "x-rate-limit-resets-in-ms: 3000",
        "x-ratelimit-reset: 3",
        "x-zebra-quota-retry-after: 3s",
        &format!("ratelimit-reset: {}", UNIX_TIME + 3),
    ] {
        limited(lines, Ok(3.0)).await;
        success(lines, 0.0).await;
        failure(500, lines, "", ON_SCHEDULE).await;
        failure(403, lines, "", Err(Stop::NotRetryable)).await;
    }
}

/// The built-in reading of a response whose body has been read.
async fn reading(status: u16, lines: &str, body: &str) -> Outcome {
    let origin = Origin::with([answer(status, lines, Feed::of(body.to_owned()))]);
    Outcome::of(&BufferResponseLayer::new(1024).layer(origin).oneshot(get(API)).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_400_is_a_rate_limit_if_its_type_is_one_of_throttling() {
    for (lines, body, is_limit) in [
        ("x-amzn-ErrorType: ThrottlingException:http://internal.example/coral/", "", true),
        ("x-amzn-errortype: TooManyRequestsException", "", true),
        ("x-amzn-query-error: RequestThrottled;Sender", "", true),
        ("", r#"{"__type": "dynamodb.v20120810#ProvisionedThroughputExceededException"}"#, true),
        ("", r#"{"message":"Rate exceeded","__type":"ThrottlingException"}"#, true),
        ("", r#"{"Code":"Throttling.User"}"#, true),
        ("x-amzn-errortype: ValidationException | retry-after: 3", "", false),
        ("", r#"{"__type":"ValidationException","message":"throttling must be set"}"#, false),
        ("", r#"{"message":"Fix the name and try again in 5s"}"#, false),
    ] {
        let outcome = reading(400, lines, body).await;
        let found = (outcome.verdict().is_retry(), outcome.load() == Load::Rejected);
        assert_eq!(found, (is_limit, is_limit), "{lines} {body}");
    }
    failure(400, "x-amzn-errortype: SlowDown | retry-after: 3", "", Ok(3.0)).await;
}

#[tokio::test(start_paused = true)]
async fn a_wait_may_be_only_in_the_words_of_a_message() {
    for (message, seconds) in [
        ("Limit 3, Used 3. Please try again in 20s. Visit the console", Some(20.0)),
        ("Please try again in 1m26.5s.", Some(86.5)),
        ("Try again in 250ms", Some(0.25)),
        ("Please RETRY AFTER 9 Seconds!", Some(9.0)),
        ("Retry the request in 4 second(s)", Some(4.0)),
        ("Request was throttled. Expected available in 58 seconds.", Some(58.0)),
        (r"Slow down.\nWait for at least 1 minute and 30 seconds, then go on", Some(90.0)),
        ("Your limit resets in about an hour", Some(3600.0)),
        ("You sent 60 requests in 10 seconds. Try again later.", None),
        ("Try again at 12:30:00", None),
        ("Retry in 3 other regions", None),
        ("Please wait a few minutes", None),
    ] {
        let json = format!(r#"{{"error":{{"message":"{message}"}}}}"#);
        for (status, body) in [(429, &*json), (429, message), (503, &json)] {
            let wait = reading(status, "", body).await.retry_after();
            assert_eq!(wait.map(|wait| wait.as_secs_f64()), seconds, "{status} {body}");
        }
    }
    failure(429, "", r#"{"message":"Please retry in 39.5s.","retryDelay":"39s"}"#, Ok(39.5)).await;
    failure(429, "retry-after: 3", r#"{"message":"Try again in 20s"}"#, Ok(3.0)).await;
    failure(403, "", "<p>Locked. Try again in 5 seconds</p>", Err(Stop::NotRetryable)).await;
}

#[tokio::test(start_paused = true)]
async fn the_ietf_window_is_a_wait_in_a_quota_and_none_in_a_policy() {
    limited(r#"ratelimit: "burst";a=0;w=8"#, Ok(8.0)).await;
    limited(r#"ratelimit-policy: "day";q=1000;w=86400"#, ON_SCHEDULE).await;
}

#[tokio::test(start_paused = true)]
async fn a_two_digit_year_is_past_only_if_it_would_be_far_ahead() {
    let in_2060 =
        "date: Sat, 25 Dec 2060 12:00:00 GMT | retry-after: Saturday, 25-Dec-60 12:00:30 GMT";
    failure(503, in_2060, "", Ok(30.0)).await;
    failure(503, "retry-after: Sunday, 06-Nov-94 08:49:37 GMT", "", ON_SCHEDULE).await;
}

#[tokio::test(start_paused = true)]
async fn time_in_a_cache_voids_a_quota_and_counts_towards_a_date() {
    success("age: 900 | x-ratelimit-remaining: 0 | x-ratelimit-reset: 600", 0.0).await;
    let aged = "date: Fri, 25 Dec 2026 11:50:00 GMT | age: 600 \
                | retry-after: Fri, 25 Dec 2026 12:00:30 GMT";
    failure(503, aged, "", Ok(30.0)).await;
}

#[tokio::test(start_paused = true)]
async fn a_json_body_tells_a_rate_limit_from_a_refusal() {
    let gemini = r#"{"error": {"code": 429, "details": [
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "39s"}
    ]}}"#;
    failure(429, "", gemini, Ok(39.0)).await;
    let google = r#"{"error": {"code": 403, "errors": [
        {"domain": "usageLimits", "reason": "userRateLimitExceeded"}
    ]}}"#;
    failure(403, "", google, ON_SCHEDULE).await;
    let github = r#"{"message": "You have exceeded a secondary rate limit."}"#;
    failure(403, "", github, Ok(60.0)).await;
    let forbidden = r#"{"message": "Resource not accessible by integration"}"#;
    failure(403, "", forbidden, Err(Stop::NotRetryable)).await;
}

#[tokio::test(start_paused = true)]
async fn a_failing_or_overloaded_origin_is_retried_and_its_bad_certificate_is_not() {
    for status in [520, 521, 522, 523, 524, 529] {
        failure(status, "", "", ON_SCHEDULE).await;
    }
    failure(526, "", "", Err(Stop::NotRetryable)).await;
}

#[tokio::test(start_paused = true)]
async fn a_post_that_timed_out_at_the_origin_is_final() {
    let script = Script::new(&["524", "200"]);
    let response = standard(steady()).layer(script.clone()).oneshot(post(API)).await.unwrap();
    assert_eq!((stop(&response), script.count()), (Stop::NotIdempotent, 1));
}

/// Downloads ten bytes that are cut after five. Also returns the `If-Range` of the second request.
async fn resume(first: &str, second: &str, rest: &'static str) -> (Read<Error>, String) {
    let origin = Origin::with([
        answer(200, &format!("{first} | content-length: 10"), Feed::of("01234").cut()),
        answer(206, second, Feed::of(rest)),
    ]);
    let client = (ResumeLayer::new(), standard(steady())).layer(origin.clone());
    let read = read(client.oneshot(get(API)).await.unwrap()).await;
    assert_eq!(origin.count(), 2);
    (read, origin.sent("if-range").remove(1))
}

#[tokio::test(start_paused = true)]
async fn an_etag_without_quotes_resumes_if_the_206_repeats_it() {
    let (tag, range) = ("etag: 0x8DA1", "content-range: bytes 5-9/10");
    let (read, if_range) = resume(tag, &format!("{tag} | {range}"), "56789").await;
    assert_eq!((&*read.whole(), &*if_range), (&b"0123456789"[..], "0x8DA1"));
    for second in [range, &format!("etag: 0x8DA2 | {range}")] {
        let (read, _) = resume(tag, second, "56789").await;
        assert!(read.data == b"01234" && read.error.unwrap().is_body(), "{second}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_206_may_leave_out_the_coding_if_its_total_is_that_of_the_coded_file() {
    let coded = r#"etag: "v" | content-encoding: gzip"#;
    let (same, _) = resume(coded, r#"etag: "v" | content-range: bytes 5-9/10"#, "56789").await;
    assert_eq!(same.whole(), b"0123456789");
    let uncoded = r#"etag: "v" | content-range: bytes 5-18/19"#;
    let (other, _) = resume(coded, uncoded, "fourteen bytes").await;
    assert!(other.data == b"01234" && other.error.unwrap().is_body());
}
