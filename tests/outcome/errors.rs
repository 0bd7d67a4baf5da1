//! What an error says went wrong, and whether its request had left.

use crate::feed::{Feed, read};
use crate::origin::{Origin, answer};
use crate::support::{get, no_wait, post, script::Script, secs};
use crate::{API, standard, touchy_breaker};
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::ErrorClass::{MaybeProcessed, NeverSent, Permanent};
use tower_http_retry::retry::Stop;
use tower_http_retry::{ErrorKind, StandardLayer, ThrottleLayer};

fn once() -> StandardLayer {
    standard(no_wait().max_retries(0))
}

#[tokio::test(start_paused = true)]
async fn an_error_and_its_history_name_the_kind() {
    for (step, kind, class) in [
        ("refused", ErrorKind::ConnectionRefused, NeverSent),
        ("reset", ErrorKind::Reset, MaybeProcessed),
        ("hang", ErrorKind::Timeout, MaybeProcessed),
        ("unknown", ErrorKind::Other, Permanent),
    ] {
        let error = once().layer(Script::new(&[step])).oneshot(get(API)).await.unwrap_err();
        assert_eq!((error.kind(), error.class()), (kind, class));
        assert_eq!(error.history().unwrap().attempts()[0].error_kind(), Some(kind));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_layer_that_made_it() {
    for (step, kind) in
        [("reset", ErrorKind::CircuitOpen), ("429 retry-after: 3600", ErrorKind::Throttled)]
    {
        let script = Script::new(&[step]);
        let client = once().breaker(touchy_breaker()).layer(script.clone());
        let _ = client.clone().oneshot(get(API)).await;
        let error = client.oneshot(get(API)).await.unwrap_err();
        assert_eq!((error.kind(), error.class(), script.count()), (kind, NeverSent, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bodys_error_tells_a_cut_from_a_stall() {
    for (body, kind) in
        [(Feed::of("a").cut(), ErrorKind::Body), (Feed::of("a").hang(), ErrorKind::Stalled)]
    {
        let client = once().layer(Origin::with([answer(200, "", body)]));
        let error = read(client.oneshot(get(API)).await.unwrap()).await.error.unwrap();
        assert_eq!((error.kind(), error.class()), (kind, MaybeProcessed));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_in_the_queue_was_never_sent_and_one_in_flight_may_have_been() {
    // A GET takes the only slot, and gives it up after the POST's deadline or before.
    for (slot_is_taken_for, class, sent) in [(20.0, NeverSent, 1), (2.0, MaybeProcessed, 2)] {
        let script = Script::new(&["hang"]);
        let throttle = ThrottleLayer::new().max_concurrency(1).unwrap();
        let client = |deadline| {
            let layer = standard(no_wait().deadline(secs(deadline))).throttle(throttle.clone());
            layer.layer(script.clone())
        };
        let ahead = tokio::spawn(client(slot_is_taken_for).oneshot(get(API)));
        tokio::task::yield_now().await;
        let error = client(5.0).oneshot(post(API)).await.unwrap_err();
        assert_eq!(error.class(), class);
        assert_eq!(error.history().unwrap().stop(), Stop::Deadline);
        let in_flight = ahead.await.unwrap().unwrap_err();
        assert_eq!((in_flight.kind(), in_flight.class()), (ErrorKind::Deadline, MaybeProcessed));
        assert_eq!(script.count(), sent);
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_whose_deadline_falls_within_a_hold_was_never_sent() {
    let script = Script::new(&["429 retry-after: 60"]);
    let client = standard(no_wait().deadline(secs(5.0))).layer(script.clone());
    let bare = || crate::support::request(http::Method::POST, API, "");
    client.clone().oneshot(bare()).await.unwrap();
    let error = client.oneshot(bare()).await.unwrap_err();
    assert_eq!((error.class(), script.count()), (NeverSent, 1));
}
