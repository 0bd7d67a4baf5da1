//! Plays seeded traffic through a stack to a model server, on the paused clock.

mod draw;
pub mod kinds;
mod outcome;
mod scenario;
mod server;

pub use draw::draw;
pub use outcome::{Comparison, Outcome, Tally};
pub use scenario::*;
pub use server::Server;

use crate::support::{paused_runtime, secs};
use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::Full;
use outcome::Call;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tower::{Layer, Service, ServiceExt};
use tower_http_retry::{RetryLayer, StandardLayer};

const ROUTES: [&str; 4] = ["orders", "customers", "invoices", "products"];

/// The default stack.
pub fn standard(scenario: &Scenario, seed: u64) -> Outcome {
    play(scenario, seed, |retry, server| StandardLayer::new().retry(retry).layer(server))
}

/// What the others are compared with.
pub fn retry_alone(scenario: &Scenario, seed: u64) -> Outcome {
    play(scenario, seed, |retry, server| retry.layer(server))
}

/// A seed gives every stack the same requests at the same times. `stack` is given a retry layer
/// that has the scenario's deadline.
pub fn play<S, B>(
    scenario: &Scenario,
    seed: u64,
    stack: impl FnOnce(RetryLayer, Server) -> S,
) -> Outcome
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Future: Send>,
    S: Clone + Send + 'static,
{
    // The layers draw their jitter from this thread's generator.
    fastrand::seed(seed);
    let mut rng = SmallRng::seed_from_u64(seed);
    let plans = Plan::all(scenario, &mut rng);
    let (retry, patience) = match scenario.patience {
        Patience::Endless => (RetryLayer::new(), 1e7),
        Patience::Timeout(seconds) => (RetryLayer::new(), seconds),
        Patience::Deadline(seconds) => (RetryLayer::new().deadline(secs(seconds)), 1e7),
    };
    paused_runtime().block_on(async {
        let (start, server) = (Instant::now(), Server::new(scenario, plans.clone(), rng.random()));
        let client = stack(retry, server.clone());
        let send = move |plan: Plan| {
            let call = timeout(secs(patience), client.clone().oneshot(plan.request()));
            async move {
                let began = start.elapsed().as_secs_f64();
                let succeeded = matches!(call.await, Ok(Ok(reply)) if reply.status() == 200);
                let end = start.elapsed().as_secs_f64();
                Call { start: began, end, succeeded, is_doomed: plan.is_doomed }
            }
        };
        let mut callers = JoinSet::new();
        if let Load::Batch { tasks, .. } = scenario.load {
            let next = Arc::new(AtomicUsize::new(0));
            for _ in 0..tasks {
                let (send, plans, next) = (send.clone(), plans.clone(), next.clone());
                callers.spawn(async move {
                    let mut calls = Vec::new();
                    while let Some(plan) = plans.get(next.fetch_add(1, Relaxed)) {
                        let call = send(*plan);
                        calls.push(call.await);
                    }
                    calls
                });
            }
        } else {
            for plan in plans.iter() {
                sleep_until(start + secs(plan.arrival)).await;
                let call = send(*plan);
                callers.spawn(async { vec![call.await] });
            }
        }
        let calls = callers.join_all().await.concat();
        let is_batch = matches!(scenario.load, Load::Batch { .. });
        Outcome { calls, is_batch, server: server.ledger() }
    })
}

/// One caller's request.
#[derive(Clone, Copy, Default)]
pub struct Plan {
    number: usize,
    arrival: f64,
    token: usize,
    route: &'static str,
    is_write: bool,
    is_on_own_route: bool,
    is_for_one_id: bool,
    /// Whether it names the model that is in trouble, if it names one.
    has_troubled_model: Option<bool>,
    is_doomed: bool,
}

impl Plan {
    fn all(scenario: &Scenario, rng: &mut SmallRng) -> Arc<[Self]> {
        let arrivals: Vec<f64> = match scenario.load {
            Load::Live { rate, seconds } => {
                let next = |time: &f64| Some(time + exponential(rng) / rate);
                std::iter::successors(Some(0.0), next).take_while(|time| *time < seconds).collect()
            }
            Load::Bursts { size, every, seconds } => {
                let count = size * (seconds / every).ceil() as usize;
                (0..count).map(|number| (number / size) as f64 * every).collect()
            }
            Load::Batch { requests, .. } => vec![0.0; requests],
        };
        let plan = |(number, arrival)| {
            let mut plan = Self {
                number,
                arrival,
                token: number % scenario.tokens,
                route: ROUTES[rng.random_range(0..ROUTES.len())],
                is_write: rng.random_bool(scenario.writes),
                ..Self::default()
            };
            for trouble in &scenario.troubles {
                match trouble.part {
                    Part::Route(share) => plan.is_on_own_route = rng.random_bool(share),
                    Part::OneId(share) => plan.is_for_one_id = rng.random_bool(share),
                    Part::Model(share) => plan.has_troubled_model = Some(rng.random_bool(share)),
                    _ => {}
                }
            }
            plan.is_on_own_route &= !plan.is_for_one_id;
            let dooms = |it: &Trouble| matches!(it.cause, Cause::Always) && plan.is_in(it.part);
            Self { is_doomed: scenario.troubles.iter().any(dooms), ..plan }
        };
        arrivals.into_iter().enumerate().map(plan).collect()
    }

    fn is_in(&self, part: Part) -> bool {
        match part {
            Part::All => true,
            Part::Writes => self.is_write,
            Part::Tokens(count) => self.token < count,
            Part::First(count) => self.number < count,
            Part::Route(_) => self.is_on_own_route,
            Part::OneId(_) => self.is_for_one_id,
            Part::Model(_) => self.has_troubled_model == Some(true),
        }
    }

    /// Equal for requests with the same method, URL and credential and no body.
    fn identity(&self) -> (usize, usize) {
        (if self.is_for_one_id && !self.is_write { usize::MAX } else { self.number }, self.token)
    }

    fn request(&self) -> Request<Full<Bytes>> {
        let path = match self {
            Self { is_for_one_id: true, .. } => format!("{}/0", ROUTES[0]),
            Self { is_on_own_route: true, .. } => format!("exports/{}", self.number + 1),
            _ => format!("{}/{}", self.route, self.number + 1),
        };
        let (method, path, body) = match self.has_troubled_model {
            Some(true) => (Method::POST, "chat", r#"{"model":"large"}"#),
            Some(false) => (Method::POST, "chat", r#"{"model":"small"}"#),
            None if self.is_write => (Method::PUT, &*path, "{}"),
            None => (Method::GET, &*path, ""),
        };
        let request = Request::builder().method(method).uri(format!("https://api.test/v2/{path}"));
        let request = request.header("authorization", self.token).header("x-call", self.number);
        request.header("content-type", "application/json").body(body.into()).unwrap()
    }

    fn number_of<B>(request: &Request<B>) -> usize {
        request.headers()["x-call"].to_str().unwrap().parse().unwrap()
    }
}

/// The time from one random event to the next, at one a second.
fn exponential(rng: &mut SmallRng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}
