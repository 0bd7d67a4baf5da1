//! A model of an API with one kind of trouble. Times are seconds from the start of a run.

use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::Full;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Seconds on the network, each way.
pub const ONE_WAY: f64 = 0.017;
/// The mean time of a success in the server, which varies by 60% either way.
pub const WORK: f64 = 0.09;
pub const BAD_ROUTE: &str = "/v2/exports/";
pub const SPENT_TOKEN: &str = "Bearer spent";

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    None,
    /// This share of requests goes to a route that always answers 429.
    BadRoute {
        share: f64,
    },
    /// Half of the requests carry a token that always gets 429 and this `Retry-After`.
    SpentToken {
        wait: u32,
    },
    /// This share of attempts gets a 429 for no reason.
    Stray {
        share: f64,
    },
    /// A token bucket that answers 429 with `Retry-After: 1`.
    Bucket {
        rate: f64,
        burst: f64,
    },
    /// A token bucket that answers 503 with no hint.
    Bucket503 {
        rate: f64,
        burst: f64,
    },
    /// 429 with no hint while this many requests are being served.
    InFlight {
        limit: u32,
    },
    /// Every attempt gets this status, or without one a refused connection.
    Outage {
        from: f64,
        to: f64,
        status: Option<u16>,
    },
}

enum Verdict {
    Serve,
    Reject { status: u16, wait: Option<u32> },
    Refuse,
}

struct State {
    rng: SmallRng,
    tokens: f64,
    counted_at: f64,
    /// When each request that is being served will be done.
    serving: Vec<f64>,
    attempts: usize,
    rejected: usize,
}

#[derive(Clone)]
pub struct Server {
    trouble: Trouble,
    start: Instant,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn new(trouble: Trouble, seed: u64) -> Self {
        let state = State {
            rng: SmallRng::seed_from_u64(seed),
            tokens: f64::INFINITY,
            counted_at: 0.0,
            serving: Vec::new(),
            attempts: 0,
            rejected: 0,
        };
        Self { trouble, start: Instant::now(), state: Arc::new(Mutex::new(state)) }
    }

    pub fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    /// How many attempts arrived, and how many of them were not served.
    pub fn counts(&self) -> (usize, usize) {
        let state = self.state.lock().unwrap();
        (state.attempts, state.rejected)
    }

    pub async fn answer(self, request: Request<Full<Bytes>>) -> io::Result<Response<Full<Bytes>>> {
        sleep(Duration::from_secs_f64(ONE_WAY)).await;
        let (verdict, work) = self.admit(&request);
        sleep(Duration::from_secs_f64(work + ONE_WAY)).await;
        let response = match verdict {
            Verdict::Serve => Response::builder(),
            Verdict::Reject { status, wait: None } => Response::builder().status(status),
            Verdict::Reject { status, wait: Some(wait) } => {
                Response::builder().status(status).header(header::RETRY_AFTER, wait)
            }
            Verdict::Refuse => return Err(io::ErrorKind::ConnectionRefused.into()),
        };
        Ok(response.body(Full::default()).unwrap())
    }

    /// The verdict, and the time that the server takes over it.
    fn admit(&self, request: &Request<Full<Bytes>>) -> (Verdict, f64) {
        let (now, state) = (self.now(), &mut *self.state.lock().unwrap());
        state.serving.retain(|done| *done > now);
        state.attempts += 1;
        let verdict = state.judge(self.trouble, request, now);
        if !matches!(verdict, Verdict::Serve) {
            state.rejected += 1;
            return (verdict, 0.0);
        }
        let work = WORK * state.rng.random_range(0.4..1.6);
        state.serving.push(now + work);
        (verdict, work)
    }
}

impl State {
    fn judge(&mut self, trouble: Trouble, request: &Request<Full<Bytes>>, now: f64) -> Verdict {
        let reject = |status, wait| Verdict::Reject { status, wait };
        let (is_hit, verdict) = match trouble {
            Trouble::None => return Verdict::Serve,
            Trouble::BadRoute { .. } => {
                (request.uri().path().starts_with(BAD_ROUTE), reject(429, None))
            }
            Trouble::SpentToken { wait } => {
                (request.headers()[header::AUTHORIZATION] == SPENT_TOKEN, reject(429, Some(wait)))
            }
            Trouble::Stray { share } => (self.rng.random_bool(share), reject(429, None)),
            Trouble::Bucket { rate, burst } => (!self.take(rate, burst, now), reject(429, Some(1))),
            Trouble::Bucket503 { rate, burst } => (!self.take(rate, burst, now), reject(503, None)),
            Trouble::InFlight { limit } => {
                (self.serving.len() >= limit as usize, reject(429, None))
            }
            Trouble::Outage { from, to, status } => {
                let verdict = status.map_or(Verdict::Refuse, |status| reject(status, None));
                ((from..to).contains(&now), verdict)
            }
        };
        if is_hit { verdict } else { Verdict::Serve }
    }

    fn take(&mut self, rate: f64, burst: f64, now: f64) -> bool {
        self.tokens = (self.tokens + (now - self.counted_at) * rate).min(burst);
        self.counted_at = now;
        let has_token = self.tokens >= 1.0;
        self.tokens -= f64::from(has_token);
        has_token
    }
}
