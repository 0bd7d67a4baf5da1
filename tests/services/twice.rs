//! A write that may have been carried out: where it may go next, and what its caller is told.

use crate::hosts::{A, Hosts, both, is_ok};
use crate::support::{post, request, secs};
use http::Method;
use tokio::time::sleep;
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::ErrorClass::{MaybeProcessed, NeverSent};
use tower_http_retry::prepare::Token;
use tower_http_retry::{ErrorKind, HedgeLayer, History, PrepareLayer, RetryLayer, StandardLayer};

fn keyed() -> RetryLayer {
    RetryLayer::new().generate_idempotency_keys(true)
}

fn hedging_writes() -> HedgeLayer {
    HedgeLayer::new().delay(secs(1.0)).writes(true)
}

#[tokio::test(start_paused = true)]
async fn a_keyed_post_stays_with_the_endpoint_that_may_have_carried_it_out() {
    for (a, b, expected) in [
        (&["hang", "200"][..], &["200"][..], (2, 0)),
        (&["reset", "refused", "429 retry-after: 9", "200"], &["200"], (4, 0)),
        (&["504", "504", "504", "504", "200"], &["200"], (5, 0)),
        (&["refused", "200"], &["reset", "refused", "200"], (1, 3)),
        (&["429", "200"], &["200"], (1, 1)),
    ] {
        let (inside, alone) = (Hosts::new(a, b), Hosts::new(a, b));
        let layer = StandardLayer::new().retry(keyed()).failover(both());
        assert!(is_ok(&layer.layer(inside.clone()).oneshot(post(A)).await));
        let own = (keyed(), both(), tower::timeout::TimeoutLayer::new(secs(30.0)));
        assert!(is_ok(&own.layer(alone.clone()).oneshot(post(A)).await));
        assert_eq!([inside.counts(), alone.counts()], [expected; 2], "{a:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_post_and_its_hedge_stay_with_one_endpoint() {
    for (a, sends) in [
        (&["200 x-takes: 9"][..], 2),
        (&["429 x-takes: 2", "200 x-takes: 9"], 2),
        (&["429 x-takes: 2", "reset", "refused", "200"], 4),
    ] {
        let hosts = Hosts::new(a, &["200"]);
        let layer = StandardLayer::new().retry(keyed()).failover(both()).hedge(hedging_writes());
        assert!(is_ok(&layer.layer(hosts.clone()).oneshot(post(A)).await));
        assert_eq!(hosts.counts(), (sends, 0), "{a:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_post_moves_on_if_the_endpoints_share_their_keys() {
    let layer = StandardLayer::new().retry(keyed()).failover(both().shared_idempotency_keys(true));
    for (layer, first) in [(layer.clone(), "reset"), (layer.hedge(hedging_writes()), "hang")] {
        let hosts = Hosts::new(&[first], &["200"]);
        assert!(is_ok(&layer.layer(hosts.clone()).oneshot(post(A)).await));
        assert_eq!(hosts.counts(), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn the_worst_of_all_copies_and_attempts_counts() {
    let put = || request(Method::PUT, A, "payload");
    let failover = || StandardLayer::new().failover(both());
    let hedged = || StandardLayer::new().hedge(hedging_writes());
    for (layer, a, b, may_have_succeeded) in [
        (failover(), &["504", "412"][..], "refused", true),
        (failover(), &["reset", "412"], "429", true),
        (failover(), &["refused", "412"], "reset", true),
        (failover(), &["refused", "412"], "refused", false),
        (hedged(), &["429 x-takes: 2", "reset", "412"], "", true),
        (hedged(), &["412 x-takes: 2", "reset"], "", true),
        (hedged(), &["429 x-takes: 2", "refused", "412"], "", false),
    ] {
        let response = layer.layer(Hosts::new(a, &[b])).oneshot(put()).await.unwrap();
        let found = History::of(&response).unwrap().write_may_have_succeeded();
        assert_eq!((response.status().as_u16(), found), (412, may_have_succeeded), "{a:?} {b}");
    }
    for (a, b, class) in [
        (&["reset", "refused"][..], &["refused"][..], MaybeProcessed),
        (&["504", "refused"], &["refused"], MaybeProcessed),
        (&["refused"], &["reset", "refused"], MaybeProcessed),
        (&["refused"], &["refused"], NeverSent),
    ] {
        let error = failover().layer(Hosts::new(a, b)).oneshot(put()).await.unwrap_err();
        assert_eq!(error.class(), class, "{a:?} {b:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_whose_deadline_passes_before_it_is_prepared_was_never_sent() {
    let slow_token = || {
        let fetch = async || {
            sleep(secs(20.0)).await;
            Ok("token".into())
        };
        PrepareLayer::new().token(Token::new([A], fetch).unwrap())
    };
    let slow_hook = PrepareLayer::new().hook(|_| std::future::pending());
    let (retry, hosts) = (RetryLayer::new().deadline(secs(5.0)), Hosts::new(&["200"], &["200"]));
    let standard = || StandardLayer::new().retry(retry.clone());
    let mut errors = vec![(&retry, slow_token()).layer(hosts.clone()).oneshot(post(A)).await.err()];
    for layer in [
        standard().prepare(slow_token()),
        standard().prepare(slow_token()).failover(both()),
        standard().prepare(slow_hook),
    ] {
        errors.push(layer.layer(hosts.clone()).oneshot(post(A)).await.err());
    }
    for error in errors.into_iter().map(Option::unwrap) {
        assert_eq!((error.kind(), error.class()), (ErrorKind::Deadline, NeverSent));
    }
    assert_eq!(hosts.counts(), (0, 0));
}
