//! Where a request's time went.

use crate::hosts::{A, B, Hosts, both, paced};
use crate::support::{get, script::Script, secs};
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::backoff::{Jitter, Schedule};
use tower_http_retry::prepare::Token;
use tower_http_retry::{
    HedgeLayer, History, PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer,
};

/// Each attempt's steps, as a user would print them.
fn story(history: Option<&History>) -> Vec<String> {
    let attempts = history.expect("a history").attempts().iter();
    let steps = attempts.map(|it| Vec::from_iter(it.steps().iter().map(ToString::to_string)));
    steps.map(|steps| steps.join(", ")).collect()
}

#[tokio::test(start_paused = true)]
async fn the_parts_add_up_to_the_whole_time() {
    let fetch = async || {
        sleep(secs(2.0)).await;
        Ok("token".into())
    };
    let layer = StandardLayer::new()
        .retry(RetryLayer::new().schedule(Schedule::constant(secs(1.0)).jitter(Jitter::None)))
        .throttle(ThrottleLayer::new().rate(1, secs(8.0)).unwrap())
        .prepare(PrepareLayer::new().token(Token::new([A], fetch).unwrap()));
    let (script, start) = (Script::new(&["500 x-takes: 3", "200 x-takes: 0.5"]), Instant::now());
    let response = layer.layer(script).oneshot(get(A)).await.unwrap();
    assert_eq!(
        story(History::of(&response)),
        [
            "2.00s waiting for a token, 3.00s on the wire",
            "4.00s queued for a given limit, 0.50s on the wire"
        ]
    );
    let it = History::of(&response).unwrap();
    let parts = [it.time_preparing(), it.time_queued(), it.time_in_backoff(), it.time_on_wire()];
    assert_eq!((parts, start.elapsed()), ([2.0, 4.0, 1.0, 3.5].map(secs), secs(10.5)));
}

#[tokio::test(start_paused = true)]
async fn a_success_has_a_history_only_if_it_waited() {
    let client =
        StandardLayer::new().layer(Script::new(&["200 x-takes: 1", "429 retry-after: 30", "200"]));
    let results = paced(3, 10.0, async |_| client.clone().oneshot(get(A)).await.unwrap()).await;
    assert_eq!(History::of(&results[0]), None);
    assert!(
        story(History::of(&results[2]))[0].starts_with("20.0"),
        "{:?}",
        History::of(&results[2])
    );
    assert!(story(History::of(&results[2]))[0].contains("queued for a wait that the server named"));
}

#[tokio::test(start_paused = true)]
async fn the_steps_name_each_endpoint() {
    let layer = || StandardLayer::new().failover(both());
    let hosts = Hosts::new(&["503 x-takes: 2"], &["200 x-takes: 1"]);
    let response = layer().layer(hosts).oneshot(get(A)).await.unwrap();
    let expected = "2.00s on the wire at http://a.test, 1.00s on the wire at http://b.test";
    assert_eq!(story(History::of(&response)), [expected]);

    let hedged = layer().hedge(HedgeLayer::new().delay(secs(1.0)));
    let response = hedged.layer(Hosts::new(&["hang"], &["200"])).oneshot(get(A)).await.unwrap();
    assert_eq!(History::of(&response).unwrap().attempts()[0].endpoint(), B.strip_suffix('/'));

    let response = layer().layer(Hosts::new(&["200"], &[])).oneshot(get(A)).await.unwrap();
    assert_eq!(History::of(&response), None);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_meets_the_deadline_is_accounted_for() {
    let layer = StandardLayer::new()
        .retry(RetryLayer::new().deadline(secs(5.0)))
        .throttle(ThrottleLayer::new().rate(1, secs(2.0)).unwrap());
    let client = layer.layer(Script::new(&["hang"]));
    let errors = paced(2, 0.0, async |_| client.clone().oneshot(get(A)).await.unwrap_err()).await;
    assert_eq!(story(errors[0].history()), ["5.00s on the wire"]);
    assert_eq!(story(errors[1].history()), ["2.00s queued for a given limit, 3.00s on the wire"]);
}
