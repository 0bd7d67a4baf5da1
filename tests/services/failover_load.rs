//! Where steady traffic goes while an endpoint is in trouble, and afterwards.

use crate::hosts::{A, Hosts, both, is_ok, paced};
use crate::support::{get, post, secs};
use bytes::Bytes;
use futures_util::{TryFutureExt, stream};
use http::Request;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::time::{Instant, sleep, timeout};
use tower::{BoxError, Layer, ServiceExt, service_fn};
use tower_http_retry::{BreakerLayer, RetryLayer, StandardLayer, ThrottleLayer};

fn standard() -> StandardLayer {
    StandardLayer::new().failover(both())
}

fn with_deadline() -> StandardLayer {
    standard().retry(RetryLayer::new().deadline(secs(5.0)))
}

fn at_ten_a_second() -> StandardLayer {
    standard().throttle(ThrottleLayer::new().rate(10, secs(1.0)).unwrap())
}

fn item(number: u32) -> String {
    format!("{A}items/{number}")
}

#[tokio::test(start_paused = true)]
async fn a_deadline_leaves_a_read_time_for_the_second_endpoint() {
    let hosts = Hosts::new(&["hang"], &["200 x-takes: 0.1"]);
    let client = with_deadline().layer(hosts.clone());
    assert!(paced(600, 0.1, |n| client.clone().oneshot(get(&item(n)))).await.iter().all(is_ok));
    assert!(hosts.a.count() < 50, "{:?}", hosts.counts());
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_hangs_is_left_whoever_gives_up_on_it() {
    for (layer, patience) in [(with_deadline as fn() -> _, 60.0), (standard, 5.0)] {
        for (request, gap) in [(get as fn(&str) -> _, 0.1), (post, 0.1), (get, 6.0), (post, 6.0)] {
            let hosts = Hosts::planned(|url, time| match url {
                A if time >= 1.0 => "hang",
                _ => "200 x-takes: 0.1",
            });
            let client = layer().layer(hosts.clone());
            let call = |n| timeout(secs(patience), client.clone().oneshot(request(&item(n))));
            let results = paced(300, gap, call).await;
            let lost = results.iter().filter(|it| !it.as_ref().is_ok_and(is_ok)).count();
            // Those that leave before the silence shows, and then a probe now and then.
            let most = if gap < 1.0 { 25 } else { 40 };
            assert!(lost <= most, "{patience} {gap} {}: {lost}", request(A).method());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn endpoints_that_need_more_than_half_of_the_deadline_are_given_it() {
    let hosts = Hosts::planned(|url, time| match (url, time >= 200.0) {
        (_, false) => "200 x-takes: 3",
        (A, true) => "hang",
        (_, true) => "200",
    });
    let client = with_deadline().layer(hosts.clone());
    let results = paced(40, 10.0, |_| client.clone().oneshot(get(A))).await;
    // One request pays to learn of each change.
    assert_eq!(Vec::from_iter((0..40).filter(|n| !is_ok(&results[*n]))), [0, 20]);
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_cuts_every_body_is_left_until_it_stops() {
    let (hosts, start) = (Hosts::new(&["200"], &["200"]), Instant::now());
    let server = service_fn(|request: Request<_>| {
        let is_cut = request.uri().host() == Some("a.test") && start.elapsed() < secs(20.0);
        let frames = [Ok(Frame::data(Bytes::from("a")))].into_iter();
        let frames = stream::iter(frames.chain(is_cut.then(|| Err(BoxError::from("cut")))));
        hosts.clone().oneshot(request).map_ok(|it| it.map(|_| StreamBody::new(frames)))
    });
    let client = standard().layer(server);
    let read = async |n| client.clone().oneshot(get(&item(n))).await.unwrap().collect().await;
    let lost = paced(200, 0.1, read).await.iter().filter(|it| it.is_err()).count();
    assert!(lost < 20, "{lost}");
    sleep(secs(30.0)).await;
    let before = hosts.b.count();
    assert!(paced(50, 0.1, read).await.iter().all(Result::is_ok));
    assert_eq!(hosts.b.count(), before);
}

#[tokio::test(start_paused = true)]
async fn a_request_takes_the_endpoint_whose_circuit_closes_before_the_others_hold_ends() {
    let hosts = Hosts::planned(|url, time| match url {
        A => "429 retry-after: 100",
        _ if time < 0.5 => "refused",
        _ => "200",
    });
    let layer = standard().breaker(BreakerLayer::new().failure_threshold(1).unwrap());
    let (client, start) = (layer.layer(hosts.clone()), Instant::now());
    assert!(paced(20, 0.01, |_| client.clone().oneshot(get(A))).await.iter().all(is_ok));
    assert!(start.elapsed() < secs(10.0), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_queue_moves_on_when_its_endpoint_names_a_wait() {
    let hosts = Hosts::planned(|url, time| match url {
        A if time >= 2.0 => "429 retry-after: 100",
        _ => "200",
    });
    let (client, start) = (at_ten_a_second().layer(hosts.clone()), Instant::now());
    assert!(paced(400, 0.0, |n| client.clone().oneshot(get(&item(n)))).await.iter().all(is_ok));
    assert!(start.elapsed() < secs(45.0), "{:?} {:?}", start.elapsed(), hosts.counts());
}

#[tokio::test(start_paused = true)]
async fn the_endpoints_share_a_burst() {
    let hosts = Hosts::new(&["200"], &["200"]);
    let (client, start) = (at_ten_a_second().layer(hosts.clone()), Instant::now());
    assert!(paced(1000, 0.0, |n| client.clone().oneshot(get(&item(n)))).await.iter().all(is_ok));
    assert!(start.elapsed() < secs(55.0), "{:?} {:?}", start.elapsed(), hosts.counts());
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_is_well_keeps_its_traffic() {
    let hosts = Hosts::new(&["200 x-takes: 0.05"], &["200"]);
    let client = at_ten_a_second().layer(hosts.clone());
    // Half of its rate, in fives.
    paced(60, 1.0, |_| paced(5, 0.0, |n| client.clone().oneshot(get(&item(n))))).await;
    assert_eq!(hosts.counts(), (300, 0));

    for url in [item, |_| A.to_owned()] {
        let hosts = Hosts::new(&["503 retry-after: 1", "200 x-takes: 0.05"], &["200"]);
        let client = standard().layer(hosts.clone());
        paced(3000, 0.01, |n| client.clone().oneshot(get(&url(n)))).await;
        let last = hosts.b.times().pop().unwrap() - hosts.a.times()[0];
        assert!(last < secs(10.0) && hosts.b.count() < 300, "{last:?} {:?}", hosts.counts());
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_has_its_own_hold_at_each_endpoint() {
    let hosts = Hosts::new(&["429 retry-after: 60"], &["200"]);
    let layer = standard().throttle(ThrottleLayer::new().key(|_| Some("account".into())));
    let (client, start) = (layer.layer(hosts.clone()), Instant::now());
    assert!(paced(5, 1.0, |n| client.clone().oneshot(get(&item(n)))).await.iter().all(is_ok));
    assert_eq!((hosts.counts(), start.elapsed()), ((1, 5), secs(4.0)));
}

#[tokio::test(start_paused = true)]
async fn with_no_throttle_a_wait_of_a_year_holds_for_a_day() {
    let hosts = Hosts::new(&["429 retry-after: 31536000", "200"], &["200"]);
    let client = both().layer(hosts.clone());
    for (hours, expected) in [(0.0, (1, 1)), (23.9, (1, 2)), (0.2, (2, 2))] {
        sleep(secs(hours * 3600.0)).await;
        client.clone().oneshot(get(A)).await.unwrap();
        assert_eq!(hosts.counts(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn when_all_endpoints_are_down_a_request_waits_no_longer_than_for_one() {
    for answer in ["refused", "503", "429"] {
        let hosts = Hosts::new(&[answer], &[answer]);
        let layer = standard().retry(RetryLayer::new().max_outage_wait(secs(20.0)));
        let client = layer.layer(hosts.clone());
        let times = paced(200, 0.05, async |n| {
            let start = Instant::now();
            assert!(!is_ok(&client.clone().oneshot(get(&item(n))).await));
            start.elapsed()
        });
        let longest = times.await.into_iter().max().unwrap();
        // Under rejections it takes longer to know of an outage, and probes are up to 15 s apart.
        assert!(longest < secs(90.0), "{answer}: {longest:?} {:?}", hosts.counts());
    }
}
