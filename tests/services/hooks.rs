//! What a hook sees, and when it runs.

use crate::hosts::{A, Hosts, SharedStream, both};
use crate::support::{get, request, script::Script, secs};
use futures_util::future::join_all;
use http::Method;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::backoff::Schedule;
use tower_http_retry::prepare::Outgoing;
use tower_http_retry::{ErrorKind, PrepareLayer, RetryLayer, StandardLayer, ThrottleLayer};

/// Writes what `describe` says into a header.
fn noting(describe: impl Fn(&Outgoing) -> String + Send + Sync + 'static) -> PrepareLayer {
    PrepareLayer::new().hook(move |mut attempt| {
        let note = describe(&attempt);
        async move {
            attempt.head_mut().headers.append("x-note", note.parse()?);
            Ok(attempt)
        }
    })
}

fn notes(script: &Script) -> Vec<String> {
    let requests = script.requests();
    let values = requests.iter().flat_map(|head| head.headers.get_all("x-note"));
    values.map(|value| value.to_str().unwrap().into()).collect()
}

fn body(attempt: &Outgoing) -> String {
    attempt.body().map_or("unseen".into(), |body| String::from_utf8_lossy(body).into())
}

#[tokio::test(start_paused = true)]
async fn a_hook_sees_the_number_the_time_left_the_last_outcome_and_the_body() {
    let hook = noting(|it| {
        let load = it.last_outcome().map(|last| last.load());
        format!("{} {:?} {load:?} {}", it.number(), it.time_left().unwrap(), body(it))
    });
    let retry = RetryLayer::new().deadline(secs(60.0)).schedule(Schedule::constant(secs(10.0)));
    let hosts = Hosts::new(&["503", "reset", "200"], &[]);
    let client = StandardLayer::new().prepare(hook).retry(retry).layer(hosts.clone());
    client.oneshot(request(Method::PUT, A, "order")).await.unwrap();
    assert_eq!(
        notes(&hosts.a),
        ["1 60s None order", "2 50s Some(Unavailable) order", "3 40s Some(Unknown) order"]
    );
    assert_eq!(hosts.bodies(), ["order"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_runs_after_the_queue_and_for_each_endpoint() {
    let start = Instant::now();
    let hook = noting(move |it| format!("{} {:?}", it.head().uri, start.elapsed()));
    let layer = StandardLayer::new().prepare(hook);
    let hosts = Hosts::new(&["refused"], &["200"]);
    layer.clone().failover(both()).layer(hosts.clone()).oneshot(get(A)).await.unwrap();
    assert_eq!(notes(&hosts.b), ["http://b.test/ 0ns"]);

    let script = Script::new(&["200"]);
    let paced = layer.throttle(ThrottleLayer::new().rate(1, secs(64.0)).unwrap());
    let client = paced.layer(script.clone());
    join_all([0, 1].map(|_| client.clone().oneshot(get(A)))).await;
    assert_eq!(notes(&script), ["http://a.test/ 0ns", "http://a.test/ 64s"]);
}

#[tokio::test(start_paused = true)]
async fn showing_a_body_never_costs_the_server_any_of_it() {
    let hosts = Hosts::new(&["200"], &[]);
    let put = || request(Method::PUT, A, "payload");
    for limit in [7, 6] {
        let layer = StandardLayer::new().retry(RetryLayer::new().replay_bodies(limit));
        layer.prepare(noting(body)).layer(hosts.clone()).oneshot(put()).await.unwrap();
    }
    noting(body).layer(hosts.clone()).oneshot(put()).await.unwrap();
    noting(body).layer(hosts.clone()).oneshot(SharedStream::put(A)).await.unwrap();
    assert_eq!(notes(&hosts.a), ["payload", "unseen", "payload", "unseen"]);
    assert_eq!(hosts.bodies(), ["payload"; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_fails_or_hangs_sends_nothing() {
    let failing = PrepareLayer::new().hook(|_| async { Err("no key".into()) });
    let hanging = PrepareLayer::new().hook(|attempt| async {
        sleep(secs(31.0)).await;
        Ok(attempt)
    });
    for (hook, cause) in [(failing, "no key"), (hanging, "deadline has elapsed")] {
        let script = Script::new(&["200"]);
        let client = StandardLayer::new().prepare(hook).layer(script.clone());
        let error = client.oneshot(get(A)).await.unwrap_err();
        assert_eq!((error.kind(), script.count()), (ErrorKind::Prepare, 0));
        assert_eq!(std::error::Error::source(&error).unwrap().to_string(), cause);
    }
}
