//! When resumes are made, and when they stop.

use crate::feed::{Feed, read};
use crate::origin::{Origin, TAG, answer, cut_file, part, range_start, rest};
use crate::support::{get, no_wait, secs};
use http_body_util::BodyExt;
use std::sync::{Arc, Mutex};
use tower::{Layer, ServiceExt};
use tower_http_retry::BreakerLayer;
use tower_http_retry::backoff::{Jitter, Schedule};
use tower_http_retry::resume::ResumeLayer;
use tower_http_retry::retry::RetryOverride;

fn exact() -> ResumeLayer {
    ResumeLayer::new().schedule(Schedule::new().jitter(Jitter::None))
}

#[tokio::test(start_paused = true)]
async fn resumes_without_progress_back_off_and_are_bounded() {
    let replies: [fn() -> _; 6] = [
        || Err(std::io::ErrorKind::ConnectionRefused.into()),
        || Ok(answer(503, "retry-after: 0", Feed::of(""))),
        || Ok(cut_file()),
        || Ok(part("4-9/10", Feed::of("").cut())),
        || Ok(part("0-3/10", Feed::of("0123"))),
        || Ok(answer(200, TAG, Feed::of("01"))),
    ];
    for reply in replies {
        let origin =
            Origin::new(move |request| range_start(request).map_or(Ok(cut_file()), |_| reply()));
        let error = origin.download(exact()).await.error.unwrap();
        assert!(error.to_string().contains("4 resumes brought no new bytes"), "{error}");
        assert_eq!(origin.gaps(), [0.5, 1.0, 2.0, 4.0]);
    }
}

#[tokio::test(start_paused = true)]
async fn progress_starts_the_count_and_the_delays_over() {
    let origin = Origin::new(|request| {
        let start = range_start(request).unwrap_or(0);
        Ok(part(&format!("{start}-9/10"), Feed::of(start.to_string()).cut()))
    });
    assert_eq!(origin.download(exact().max_retries(1)).await.whole(), b"0123456789");
    assert_eq!(origin.gaps(), [0.5; 9]);
}

#[tokio::test(start_paused = true)]
async fn retry_after_on_a_failed_resume_is_honoured() {
    let origin = Origin::with([cut_file(), answer(429, "retry-after: 20", Feed::of("")), rest()]);
    assert_eq!(origin.download(exact()).await.whole(), b"0123456789");
    assert_eq!(origin.gaps(), [0.5, 20.0]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_over_the_maximum_ends_the_body_with_the_time() {
    let origin = Origin::with([cut_file(), answer(503, "retry-after: 121", Feed::of("")), rest()]);
    let error = origin.download(exact()).await.error.unwrap();
    assert_eq!((error.retry_after(), origin.count()), (Some(secs(121.0)), 2));
}

#[tokio::test(start_paused = true)]
async fn an_inner_retry_layer_does_not_multiply_attempts() {
    let busy = Origin::new(|request| {
        Ok(range_start(request).map_or(cut_file(), |_| answer(503, "", Feed::of(""))))
    });
    for origin in [Origin::with([cut_file()]), busy] {
        let client = exact().layer(no_wait().layer(origin.clone()));
        assert!(read(client.oneshot(get("/")).await.unwrap()).await.error.unwrap().is_body());
        assert_eq!(origin.count(), 1 + 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stall_is_resumed_after_the_idle_timeout_and_reported_to_the_hook() {
    let origin = Origin::with([answer(200, TAG, Feed::of("0123").hang()), rest()]);
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = events.clone();
    let layer = exact().idle_timeout(Some(secs(5.0))).on_resume(move |event| {
        seen.lock().unwrap().push((event.offset(), event.wait(), event.error().is_timeout()));
    });
    assert_eq!(origin.download(layer).await.whole(), b"0123456789");
    assert_eq!(origin.gaps(), [5.5]);
    assert_eq!(*events.lock().unwrap(), [(4, secs(0.5), true)]);
}

#[tokio::test(start_paused = true)]
async fn a_request_can_shorten_lengthen_or_lift_the_idle_timeout() {
    for (own, gaps) in [(Some(2.0), &[2.5][..]), (Some(60.0), &[60.5]), (None, &[])] {
        let slow = Feed::of("0123").pause(90.0).then(Feed::of("456789"));
        let origin = Origin::with([answer(200, TAG, slow), rest()]);
        let mut request = get("/");
        request.extensions_mut().insert(RetryOverride::new().idle_timeout(own.map(secs)));
        let response = exact().layer(origin.clone()).oneshot(request).await.unwrap();
        assert_eq!(read(response).await.whole(), b"0123456789");
        assert_eq!(origin.gaps(), gaps, "{own:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_slow_reader_nor_a_quiet_event_stream_is_a_stall() {
    for (lines, silence) in [(TAG, 1.0), ("content-type: text/event-stream", 600.0)] {
        let body = Feed::of("").pause(1.0).then(Feed::of("a")).pause(silence).then(Feed::of("b"));
        let origin = Origin::with([answer(200, lines, body)]);
        let mut response = exact().layer(origin).oneshot(get("/")).await.unwrap();
        response.frame().await.unwrap().unwrap();
        tokio::time::sleep(secs(100.0)).await;
        assert_eq!(read(response).await.whole(), b"b");
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_body_cancels_the_resume() {
    let origin = Origin::with([cut_file(), rest()]);
    assert!(tokio::time::timeout(secs(0.1), origin.download(exact())).await.is_err());
    tokio::time::sleep(secs(60.0)).await;
    assert_eq!(origin.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_comes_with_the_bytes_is_honoured_from_the_head() {
    for wait in ["retry-after: 20", "x-ratelimit-remaining: 0 | x-ratelimit-reset: 20"] {
        let short = format!("{TAG} | {wait} | content-range: bytes 4-5/10");
        let origin = Origin::with([
            answer(200, &format!("{TAG} | {wait}"), Feed::of("0123").pause(5.0).cut()),
            answer(206, &short, Feed::of("45")),
            part("6-9/10", Feed::of("6789")),
        ]);
        assert_eq!(origin.download(exact()).await.whole(), b"0123456789");
        assert_eq!(origin.gaps(), [20.0, 20.0]);
    }
    let first = answer(200, &format!("{TAG} | retry-after: 121"), Feed::of("0123").cut());
    let origin = Origin::with([first, rest()]);
    let error = origin.download(exact()).await.error.unwrap();
    assert_eq!((error.retry_after(), origin.count()), (Some(secs(121.0)), 1));
}

#[tokio::test(start_paused = true)]
async fn a_breakers_refusals_use_up_no_resumes() {
    let origin = Origin::with([cut_file()]);
    let breaker = BreakerLayer::new().failure_threshold(2).unwrap();
    let client =
        exact().schedule(Schedule::constant(secs(0.1))).layer(breaker.layer(origin.clone()));
    let error = read(client.oneshot(get("/")).await.unwrap()).await.error.unwrap();
    assert_eq!(origin.count(), 1 + 4, "{error}");
}
