//! The clients that are compared. Ours run on default settings; the others may retry five times.

use crate::adaptive;
use crate::support::{get, http1};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tower::limit::ConcurrencyLimit;
use tower::retry::Policy;
use tower::{Layer, Service, ServiceExt};
use tower_http_retry::store::RedisStore;
use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer};

#[derive(Clone)]
pub enum Contender {
    Standard,
    Cautious,
    Told(u32),
    /// Has at most this many requests in flight.
    Capped(usize),
    /// One of several processes, with the URL of Redis or an empty one, and the pause after
    /// each request.
    Process(String, Duration),
    RetryAlone,
    ReqwestRetry,
    Backon,
    HandWritten,
    TowerAcc,
    TowerResilience,
}

impl Contender {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Standard | Self::Process(..) => "StandardLayer",
            Self::Cautious => "StandardLayer, cautious start",
            Self::Told(_) => "StandardLayer, rate given",
            Self::Capped(_) => "RetryLayer, concurrency given",
            Self::RetryAlone => "RetryLayer alone",
            Self::ReqwestRetry => "reqwest-retry",
            Self::Backon => "backon with jitter",
            Self::HandWritten => "Policy that sleeps 1 to 2 × Retry-After",
            Self::TowerAcc => "tower-acc",
            Self::TowerResilience => "tower-resilience-adaptive",
        }
    }

    /// Returns how many requests failed.
    pub fn run(&self, url: &str, requests: usize, tasks: usize) -> usize {
        self.run_for(Duration::MAX, url, requests, tasks)
    }

    /// Stops at `cutoff`, and returns how many requests had failed by then.
    #[tokio::main(flavor = "current_thread")]
    pub async fn run_for(
        &self,
        cutoff: Duration,
        url: &str,
        requests: usize,
        tasks: usize,
    ) -> usize {
        let pause = if let Self::Process(_, pause) = self { *pause } else { Duration::ZERO };
        let batch = Batch { url, requests, tasks, cutoff, pause };
        let retry = RetryLayer::new().max_retries(5);
        let throttle = ThrottleLayer::new();
        let throttle = match self {
            Self::Cautious => throttle.cautious_start(true),
            Self::Told(rate) => throttle.rate(*rate, Duration::from_secs(1)).unwrap(),
            Self::Process(redis, _) if !redis.is_empty() => {
                throttle.store(RedisStore::new(redis, "bench").unwrap())
            }
            Self::Standard | Self::Process(..) => throttle,
            Self::RetryAlone => return batch.through(retry.layer(http1())).await,
            Self::Capped(limit) => {
                return batch.through(retry.layer(ConcurrencyLimit::new(http1(), *limit))).await;
            }
            Self::TowerAcc => return batch.through(retry.layer(adaptive::tower_acc())).await,
            Self::TowerResilience => {
                return batch.through(retry.layer(adaptive::tower_resilience())).await;
            }
            Self::HandWritten => {
                return batch.through(tower::retry::Retry::new(SleepRetryAfter(5), http1())).await;
            }
            Self::ReqwestRetry => {
                let policy = ExponentialBackoff::builder().build_with_max_retries(5);
                let client = reqwest::Client::builder().no_proxy().build().unwrap();
                let client = reqwest_middleware::ClientBuilder::new(client)
                    .with(RetryTransientMiddleware::new_with_policy(policy))
                    .build();
                return batch
                    .run(|| async {
                        client.get(url).send().await.is_ok_and(|response| response.status() == 200)
                    })
                    .await;
            }
            Self::Backon => {
                let (client, schedule) =
                    (http1(), ExponentialBuilder::new().with_jitter().with_max_times(5));
                let attempt =
                    || async { succeeds(client.clone(), url).await.then_some(()).ok_or(()) };
                return batch.run(|| async { attempt.retry(schedule).await.is_ok() }).await;
            }
        };
        batch.through(StandardLayer::new().throttle(throttle).layer(http1())).await
    }
}

struct Batch<'a> {
    url: &'a str,
    requests: usize,
    tasks: usize,
    cutoff: Duration,
    pause: Duration,
}

impl Batch<'_> {
    async fn through<B: Body>(
        &self,
        client: impl Service<Request<Full<Bytes>>, Response = Response<B>> + Clone,
    ) -> usize {
        self.run(|| succeeds(client.clone(), self.url)).await
    }

    async fn run<F: Future<Output = bool>>(&self, send: impl Fn() -> F) -> usize {
        let (started, failed) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let task = || async {
            while started.fetch_add(1, Relaxed) < self.requests {
                failed.fetch_add(usize::from(!send().await), Relaxed);
                if !self.pause.is_zero() {
                    tokio::time::sleep(self.pause).await;
                }
            }
        };
        let tasks = futures_util::future::join_all((0..self.tasks).map(|_| task()));
        let _ = tokio::time::timeout(self.cutoff, tasks).await;
        failed.into_inner()
    }
}

async fn succeeds<B: Body>(
    client: impl Service<Request<Full<Bytes>>, Response = Response<B>>,
    url: &str,
) -> bool {
    let Ok(response) = client.oneshot(get(url)).await else { return false };
    let status = response.status();
    response.into_body().collect().await.is_ok() && status == 200
}

/// Holds the retries that are left.
#[derive(Clone)]
struct SleepRetryAfter(u32);

impl<B: Clone, R, E> Policy<Request<B>, Response<R>, E> for SleepRetryAfter {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        _: &mut Request<B>,
        result: &mut Result<Response<R>, E>,
    ) -> Option<Self::Future> {
        let seconds: f64 =
            result.as_ref().ok()?.headers().get("retry-after")?.to_str().ok()?.parse().ok()?;
        self.0 = self.0.checked_sub(1)?;
        Some(tokio::time::sleep(Duration::from_secs_f64(seconds * rand::random_range(1.0..2.0))))
    }

    fn clone_request(&mut self, request: &Request<B>) -> Option<Request<B>> {
        Some(request.clone())
    }
}
