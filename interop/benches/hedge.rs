//! Hedging beside its peers, against a simulated server on tokio's paused clock.

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::util::BoxCloneService;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_http_retry::HedgeLayer;

const REQUESTS: usize = 50_000;
/// Left out of the figures, since each client first has to learn.
const WARM_UP: usize = 5_000;
const AT_ONCE: usize = 16;

type Server = BoxCloneService<Request<String>, Response<()>, Infallible>;

/// Draws the milliseconds that one answer takes.
type Latency = fn(&mut fastrand::Rng) -> f64;

const SCENARIOS: [(&str, Latency); 3] = [
    ("10 to 20 ms, and 1% take 1 s", |rng| {
        if rng.f64() < 0.01 { 1000.0 } else { 10.0 + 10.0 * rng.f64() }
    }),
    ("10 ms plus an exponential 10 ms, and 1% take 1 s", |rng| {
        if rng.f64() < 0.01 { 1000.0 } else { 10.0 - 10.0 * (1.0 - rng.f64()).ln() }
    }),
    ("slow for all: 1 to 1.2 s", |rng| 1000.0 + 200.0 * rng.f64()),
];

#[derive(Clone)]
struct Always;

impl tower::hedge::Policy<Request<String>> for Always {
    fn clone_request(&self, request: &Request<String>) -> Option<Request<String>> {
        Some(request.clone())
    }

    fn can_retry(&self, _: &Request<String>) -> bool {
        true
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    let fixed = Duration::from_millis(25);
    for (scenario, latency) in SCENARIOS {
        println!("\n{scenario:50}     p50     p99   p99.9  More requests");
        measure("no hedging", latency, |server| server).await;
        measure("ours, learned", latency, |server| HedgeLayer::new().layer(server)).await;
        for percentile in [0.95, 0.975, 0.99] {
            let period = Duration::from_secs(2);
            let name = format!("tower::hedge at {percentile}");
            let hedge = |server| tower::hedge::Hedge::new(server, Always, 20, percentile, period);
            measure(&name, latency, hedge).await;
        }
        measure("ours, 25 ms", latency, |server| HedgeLayer::new().delay(fixed).layer(server))
            .await;
        let peer = tower_resilience_hedge::HedgeLayer::new(fixed);
        measure("tower-resilience-hedge, 25 ms", latency, |server| peer.layer(server)).await;
    }
}

async fn measure<S>(name: &str, latency: Latency, wrap: impl FnOnce(Server) -> S)
where
    S: Service<Request<String>, Error: std::fmt::Debug>,
{
    let state = Arc::new(Mutex::new((fastrand::Rng::with_seed(9110), 0)));
    let shared = state.clone();
    let server = service_fn(move |_| {
        let shared = shared.clone();
        async move {
            let millis = {
                let (rng, received) = &mut *shared.lock().unwrap();
                *received += 1;
                latency(rng)
            };
            sleep(Duration::from_secs_f64(millis / 1000.0)).await;
            Ok(Response::new(()))
        }
    });
    // tower's `Hedge` cannot be cloned, so the callers take turns to start their requests.
    let client = tokio::sync::Mutex::new(wrap(Server::new(server)));
    let timed = |_| async {
        let start = Instant::now();
        let response = client.lock().await.ready().await.unwrap().call(Request::new(String::new()));
        response.await.unwrap();
        start.elapsed()
    };
    let run = |count| stream::iter(0..count).map(timed).buffer_unordered(AT_ONCE);
    run(WARM_UP).count().await;
    state.lock().unwrap().1 = 0;
    let mut times: Vec<Duration> = run(REQUESTS).collect().await;
    times.sort();
    let [p50, p99, p999] = [500, 990, 999].map(|permille| times[REQUESTS * permille / 1000 - 1]);
    let more = 100.0 * (state.lock().unwrap().1 - REQUESTS) as f64 / REQUESTS as f64;
    let [p50, p99, p999] = [p50, p99, p999].map(|time| time.as_millis());
    println!("  {name:48}{p50:8}{p99:8}{p999:8}{more:14.2}%");
}
