//! A model of an API, which also keeps the account of what it was sent.

use super::scenario::{Answer, Cause, Limit, Limiter, Scenario, Trouble};
use super::{Plan, exponential};
use crate::support::secs;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response, header::RETRY_AFTER};
use http_body_util::Full;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::time::{Instant, sleep};

/// The share of a success's time that it spends on the network, each way.
const ONE_WAY: f64 = 0.125;

/// What the server saw.
#[derive(Clone, Default)]
pub struct Ledger {
    /// The attempts that arrived in each second.
    pub by_second: Vec<usize>,
    /// When each attempt arrived that was not served.
    pub rejections: Vec<f64>,
    /// Attempts that left during a wait which the same request had been given.
    pub early: usize,
    pub crashes: usize,
}

#[derive(Clone)]
pub struct Server {
    start: Instant,
    latency: f64,
    plans: Arc<[Plan]>,
    state: Arc<Mutex<State>>,
}

struct State {
    rng: SmallRng,
    guards: Vec<Guard>,
    /// The end of the wait that was named for each kind of request.
    waits: HashMap<(usize, usize), f64>,
    ledger: Ledger,
}

/// One trouble, and what it has to remember.
struct Guard {
    trouble: Trouble,
    /// What a bucket lacks or a fixed window has counted, and when it was counted or the window ends.
    used: (f64, f64),
    /// When each request leaves the sliding window, or is done.
    ends: VecDeque<f64>,
    next_rival: f64,
    down_until: f64,
}

impl Server {
    pub fn new(scenario: &Scenario, plans: Arc<[Plan]>, seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let guards = scenario.troubles.iter().map(|it| Guard::new(*it, &mut rng)).collect();
        let state = State { rng, guards, waits: HashMap::new(), ledger: Ledger::default() };
        let state = Arc::new(Mutex::new(state));
        Self { start: Instant::now(), latency: scenario.latency, plans, state }
    }

    pub fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub fn ledger(&self) -> Ledger {
        self.state.lock().unwrap().ledger.clone()
    }

    async fn answer(self, plan: Plan) -> io::Result<Response<Full<Bytes>>> {
        let one_way = ONE_WAY * self.latency;
        sleep(secs(one_way)).await;
        let mut response = Response::new(Full::default());
        let (work, trouble) = self.state.lock().unwrap().admit(
            &plan,
            self.latency,
            response.headers_mut(),
            self.now(),
        );
        sleep(secs(work + one_way)).await;
        let (status, wait) = match trouble {
            None => (200, None),
            Some((Answer::Bare(status), _)) => (status, None),
            Some((Answer::Wait(status, wait), _)) => (status, Some(wait)),
            Some((Answer::TrueWait(status), left)) => (status, Some(left.ceil().max(1.0) as u32)),
            Some((Answer::Timeout(_), _)) => (504, None),
            Some((Answer::RefusedConnection, _)) => {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
        };
        *response.status_mut() = status.try_into().unwrap();
        if let Some(wait) = wait {
            response.headers_mut().insert(RETRY_AFTER, wait.into());
            let waits = &mut self.state.lock().unwrap().waits;
            let until = waits.entry(plan.identity()).or_default();
            *until = until.max(self.now() + f64::from(wait));
        }
        Ok(response)
    }
}

impl tower::Service<Request<Full<Bytes>>> for Server {
    type Response = Response<Full<Bytes>>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Full<Bytes>>) -> Self::Future {
        let plan = self.plans[Plan::number_of(&request)];
        let state = &mut *self.state.lock().unwrap();
        let until = state.waits.get(&plan.identity());
        state.ledger.early += usize::from(until.is_some_and(|until| self.now() + 1e-6 < *until));
        Box::pin(self.clone().answer(plan))
    }
}

impl State {
    /// The time that the server takes, and any answer but a success with the time that its cause lasts.
    fn admit(
        &mut self,
        plan: &Plan,
        latency: f64,
        headers: &mut HeaderMap,
        now: f64,
    ) -> (f64, Option<(Answer, f64)>) {
        let Self { rng, guards, ledger, .. } = self;
        ledger.by_second.resize(now as usize + 1, 0);
        ledger.by_second[now as usize] += 1;
        let work = (1.0 - 2.0 * ONE_WAY) * latency * rng.random_range(0.4..1.6);
        let trouble =
            guards.iter_mut().filter(|it| plan.is_in(it.trouble.part)).find_map(|guard| {
                let left = guard.check(work, rng, ledger, now);
                guard.state_quota(headers, now);
                Some((guard.trouble.answer, left?))
            });
        ledger.rejections.extend(trouble.map(|_| now));
        match trouble {
            None => (work, None),
            Some((Answer::Timeout(seconds), _)) => (seconds, trouble),
            Some(_) => (0.0, trouble),
        }
    }
}

impl Guard {
    fn new(trouble: Trouble, rng: &mut SmallRng) -> Self {
        let phase = match trouble.cause {
            Cause::Limit(limit) => -limit.span * rng.random::<f64>(),
            _ => 0.0,
        };
        Self {
            trouble,
            used: (0.0, phase),
            ends: VecDeque::new(),
            next_rival: 0.0,
            down_until: 0.0,
        }
    }

    /// How long the cause will last, if it turns this attempt away.
    fn check(
        &mut self,
        work: f64,
        rng: &mut SmallRng,
        ledger: &mut Ledger,
        now: f64,
    ) -> Option<f64> {
        match self.trouble.cause {
            Cause::Always => Some(0.0),
            Cause::Stray(share) => rng.random_bool(share).then_some(0.0),
            Cause::Limit(limit) => {
                while limit.rival > 0.0 && self.next_rival <= now {
                    self.take(limit, self.next_rival);
                    self.next_rival += exponential(rng) / (limit.rival * limit.rate);
                }
                self.take(limit, now)
            }
            Cause::InFlight(limit) => {
                self.ends.retain(|end| *end > now);
                let is_full = self.ends.len() >= limit;
                self.ends.extend((!is_full).then_some(now + work));
                is_full.then_some(0.0)
            }
            Cause::Outage { from, to } => (from..to).contains(&now).then_some(to - now),
            Cause::Flapping { down, every } => Some(every - now % every).filter(|it| *it <= down),
            Cause::Fragile { limit, down } => {
                if now >= self.down_until && ledger.by_second[now as usize] > limit {
                    (self.down_until, ledger.crashes) = (now + down, ledger.crashes + 1);
                }
                Some(self.down_until - now).filter(|left| *left > 0.0)
            }
        }
    }

    /// Counts a request, or says how long it is until there is room for one.
    fn take(&mut self, limit: Limit, now: f64) -> Option<f64> {
        let (rate, room) = allowance(limit, now);
        let (used, time) = &mut self.used;
        match limit.kind {
            Limiter::Bucket => {
                (*used, *time) = ((*used - (now - *time) * rate).max(0.0), now);
                let excess = Some(*used + 1.0 - room).filter(|excess| *excess > 1e-9);
                *used += f64::from(excess.is_none());
                excess.map(|excess| excess / rate)
            }
            Limiter::FixedWindow | Limiter::StatedWindow => {
                while now >= *time {
                    (*used, *time) = (0.0, *time + limit.span);
                }
                *used += 1.0;
                (*used > room).then_some(*time - now)
            }
            Limiter::SlidingWindow => {
                self.ends.drain(..self.ends.partition_point(|end| *end <= now));
                let excess = self.ends.len().checked_sub(room as usize);
                self.ends.extend(excess.is_none().then_some(now + limit.span));
                excess.map(|excess| self.ends[excess] - now)
            }
        }
    }

    fn state_quota(&self, headers: &mut HeaderMap, now: f64) {
        if let Cause::Limit(limit @ Limit { kind: Limiter::StatedWindow, .. }) = self.trouble.cause
        {
            let ((_, room), (used, end)) = (allowance(limit, now), self.used);
            headers.insert("x-ratelimit-limit", (room as u32).into());
            headers.insert("x-ratelimit-remaining", ((room - used) as u32).into());
            headers.insert("x-ratelimit-reset", ((end - now).ceil() as u32).into());
        }
    }
}

/// The rate in force, and the requests that fit into the window or the bucket.
fn allowance(limit: Limit, now: f64) -> (f64, f64) {
    let rate = limit.rate * if now >= limit.change.0 { limit.change.1 } else { 1.0 };
    (rate, (rate * limit.span).round().max(1.0))
}
