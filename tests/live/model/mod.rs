//! Plays seeded traffic through a stack to a model server, on the paused clock.

mod outcome;
pub mod scenarios;
mod server;

pub use outcome::Outcome;
pub use server::Trouble;

use crate::support::{get, paused_runtime, secs};
use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use outcome::Call;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use scenarios::{Load, Scenario};
use server::{BAD_ROUTE, SPENT_TOKEN, Server};
use std::sync::Mutex;
use tokio::time::{Instant, sleep_until};
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_http_retry::{RetryLayer, StandardLayer};

const ROUTES: [&str; 4] = ["/v2/orders/", "/v2/customers/", "/v2/invoices/", "/v2/products/"];

#[derive(Clone, Copy, Debug)]
pub enum Stack {
    Standard,
    RetryAlone,
}

/// A seed gives both stacks the same requests at the same times.
pub fn play(scenario: Scenario, stack: Stack, seed: u64) -> Outcome {
    // The layers draw their jitter from this thread's generator.
    fastrand::seed(seed);
    let mut rng = SmallRng::seed_from_u64(seed);
    paused_runtime().block_on(async {
        let server = Server::new(scenario.trouble, rng.random());
        let api = server.clone();
        let api = service_fn(move |request| api.clone().answer(request));
        let retry = match scenario.deadline {
            Some(deadline) => RetryLayer::new().deadline(secs(deadline)),
            None => RetryLayer::new(),
        };
        let calls = match stack {
            Stack::Standard => {
                drive(StandardLayer::new().retry(retry).layer(api), scenario, &server, rng).await
            }
            Stack::RetryAlone => drive(retry.layer(api), scenario, &server, rng).await,
        };
        let (attempts, rejections) = server.counts();
        let requests = calls.len();
        Outcome { calls: calls.into_iter().flatten().collect(), requests, attempts, rejections }
    })
}

/// One entry for each request, which is `None` unless the request was healthy.
async fn drive<S, B>(
    client: S,
    scenario: Scenario,
    server: &Server,
    mut rng: SmallRng,
) -> Vec<Option<Call>>
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Future: Send>,
    S: Clone + Send + 'static,
{
    let send = |(request, is_healthy): (Request<Full<Bytes>>, bool)| {
        let (client, server) = (client.clone(), server.clone());
        async move {
            let start = server.now();
            let succeeded = client.oneshot(request).await.is_ok_and(|reply| reply.status() == 200);
            is_healthy.then(|| Call { start, end: server.now(), succeeded })
        }
    };
    match scenario.load {
        Load::Live { rate, seconds } => {
            let (start, mut time, mut callers) = (Instant::now(), 0.0, Vec::new());
            while time < seconds {
                sleep_until(start + secs(time)).await;
                callers.push(tokio::spawn(send(request(scenario.trouble, &mut rng))));
                time -= (1.0 - rng.random::<f64>()).ln() / rate;
            }
            let mut calls = Vec::new();
            for caller in callers {
                calls.push(caller.await.unwrap());
            }
            calls
        }
        Load::Batch { tasks, requests } => {
            let work = Mutex::new((0..requests).map(|_| request(scenario.trouble, &mut rng)));
            let next = || work.lock().unwrap().next();
            let task = || async {
                let mut calls = Vec::new();
                while let Some(request) = next() {
                    calls.push(send(request).await);
                }
                calls
            };
            join_all((0..tasks).map(|_| task())).await.concat()
        }
    }
}

/// A request, and whether it is healthy.
fn request(trouble: Trouble, rng: &mut SmallRng) -> (Request<Full<Bytes>>, bool) {
    let (mut route, mut token) = (ROUTES[rng.random_range(0..ROUTES.len())], "Bearer valid");
    match trouble {
        Trouble::BadRoute { share } if rng.random_bool(share) => route = BAD_ROUTE,
        Trouble::SpentToken { .. } if rng.random_bool(0.5) => token = SPENT_TOKEN,
        _ => {}
    }
    let mut request = get(&format!("https://api.test{route}{}", rng.random_range(1..1_000_000)));
    request.headers_mut().insert(header::AUTHORIZATION, HeaderValue::from_static(token));
    (request, route != BAD_ROUTE && token != SPENT_TOKEN)
}
