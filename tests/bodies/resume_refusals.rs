//! Downloads that must end in an error.

use crate::feed::{Feed, read};
use crate::origin::{Origin, TAG, answer, cut_file, part, rest};
use crate::resume::OLD;
use crate::support::request;
use http::Method;
use http_body_util::{BodyExt, Limited};
use tower::{Layer, ServiceExt};
use tower_http_retry::{resume::ResumeLayer, retry::RetryOverride};

async fn assert_refused(origin: Origin, requests: usize, reason: &str) {
    let read = origin.download(ResumeLayer::new()).await;
    let error = read.error.expect(reason);
    let message = format!("{error:?}");
    assert!(error.is_body() && message.contains(reason), "{reason}: {message}");
    assert_eq!((&read.data[..], origin.count()), (&b"0123"[..], requests), "{reason}");
}

#[tokio::test(start_paused = true)]
async fn without_a_strong_validator_nothing_is_asked() {
    let later = "date: Mon, 07 Nov 1994 08:49:37 GMT";
    for lines in [
        "",
        r#"etag: W/"v1""#,
        "etag: W/v1",
        r#"etag: "v1" | etag: "v2""#,
        OLD,
        &format!(r#"etag: W/"v1" | {OLD} | {later}"#),
        &format!("{OLD} | date: Sun, 06 Nov 1994 08:50:36 GMT"),
        &format!("last-modified: yesterday | {later}"),
    ] {
        let origin = Origin::with([answer(200, lines, Feed::of("0123").cut()), rest()]);
        assert_refused(origin, 1, "no strong validator").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_body_that_cannot_be_resumed_does_not_end_cleanly() {
    let origin = Origin::with([answer(200, "", Feed::of("0123").sized(10))]);
    assert_refused(origin, 1, "no strong validator").await;
    let multipart = answer(206, TAG, Feed::of("0123").cut());
    assert_refused(Origin::with([multipart]), 1, "one range").await;
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_does_not_fit_is_an_error_and_adds_no_byte() {
    let range = "content-range: bytes 4-9/10";
    let tagged = |lines: &str| format!("{TAG} | {lines}");
    let cases = [
        (200, r#"etag: "v2""#.into(), "has changed"),
        (206, format!(r#"etag: "v2" | {range}"#), "has changed"),
        (206, format!(r#"etag: W/"v1" | {range}"#), "has changed"),
        (206, range.into(), "which version"),
        (200, String::new(), "which version"),
        (206, tagged(&format!("{range} | content-encoding: gzip")), "Content-Encoding"),
        (206, tagged("content-range: bytes 5-9/10"), "offset"),
        (206, tagged("content-range: bytes 4-9/11"), "size has changed"),
        (206, tagged("content-range: bytes 4-10/*"), "size has changed"),
        (200, tagged("content-length: 6"), "size has changed"),
        (206, TAG.into(), "Content-Range"),
        (206, tagged("content-range: bytes 9-4/10"), "Content-Range"),
        (206, tagged("content-range: items 4-9/10"), "Content-Range"),
        (206, tagged("content-range: bytes 4-18446744073709551615/*"), "Content-Range"),
        (206, tagged(&format!("{range} | content-length: 10")), "Content-Range"),
        (206, tagged("content-range: bytes 4-5/10"), "more bytes"),
        (416, "content-range: bytes */4".into(), "416"),
        (304, TAG.into(), "304"),
        (404, String::new(), "404"),
        (503, "x-should-retry: false".into(), "503"),
    ];
    for (status, lines, reason) in cases {
        let origin = Origin::with([cut_file(), answer(status, &lines, Feed::of("XXXXXX")), rest()]);
        assert_refused(origin, 2, reason).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_shrank_to_the_cut_is_not_taken_for_complete() {
    let chunked = || answer(200, TAG, Feed::of("0123").cut());
    let origin = Origin::with([
        chunked(),
        answer(416, "content-range: bytes */4", Feed::of("")),
        answer(206, r#"etag: "v2" | content-range: bytes 3-3/4"#, Feed::of("X")),
    ]);
    assert_refused(origin, 3, "has changed").await;
    assert_refused(Origin::with([chunked(), part("0-1/2", Feed::of("01"))]), 2, "size").await;
}

#[tokio::test(start_paused = true)]
async fn only_a_get_without_a_body_is_resumed_and_a_failed_body_stays_failed() {
    for (method, body) in [(Method::POST, ""), (Method::PUT, ""), (Method::GET, "query")] {
        let origin = Origin::with([cut_file(), rest()]);
        let client = ResumeLayer::new().layer(origin.clone());
        let mut response = client.oneshot(request(method, "/", body)).await.unwrap();
        assert!(read(&mut response).await.error.unwrap().is_body());
        assert!(response.frame().await.unwrap().is_err());
        assert_eq!(origin.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_size_limit_is_not_defeated() {
    let origin = Origin::with([cut_file(), rest()]);
    let limited = ServiceExt::<http::Request<String>>::map_response(origin.clone(), |response| {
        response.map(|body| Limited::new(body, 3))
    });
    let response =
        ResumeLayer::new().layer(limited).oneshot(http::Request::new(String::new())).await;
    assert!(read(response.unwrap()).await.error.unwrap().to_string().contains("size limit"));
    assert_eq!(origin.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_request_with_retries_off_is_not_resumed() {
    let (origin, mut request) = (Origin::with([cut_file(), rest()]), request(Method::GET, "/", ""));
    request.extensions_mut().insert(RetryOverride::off());
    let response = ResumeLayer::new().layer(origin.clone()).oneshot(request).await.unwrap();
    assert!(read(response).await.error.is_some() && origin.count() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_part_that_is_sent_as_a_200_is_not_taken_for_the_whole_file() {
    for (range, length) in [("4-9/10", " | content-length: 6"), ("4-9/*", ""), ("0-5/10", "")] {
        let lines = format!("{TAG} | content-range: bytes {range}{length}");
        let chunked = answer(200, TAG, Feed::of("0123").cut());
        let origin = Origin::with([chunked, answer(200, &lines, Feed::of("456789"))]);
        assert_refused(origin, 2, "Content-Range").await;
        let origin = Origin::with([answer(200, &lines, Feed::of("0123").cut()), rest()]);
        assert_refused(origin, 1, "one range").await;
    }
}
