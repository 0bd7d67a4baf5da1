//! The client under test: every layer, over a real hyper client.

use super::Plan;
use super::exchange::BLOCK_PAGE;
use super::job::{BUFFER_LIMIT, REPLAY_LIMIT, SCAN_LIMIT};
use super::ledger::{ATTEMPT, Event, ID, Ledger, number};
use bytes::Bytes;
use http::{Request, Response, Version};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tower::util::BoxCloneSyncService;
use tower::{Layer, Service, ServiceBuilder, ServiceExt, service_fn};
use tower_http_retry::backoff::Schedule;
use tower_http_retry::block::BlockLayer;
use tower_http_retry::body::ReplayBody;
use tower_http_retry::buffer::BufferResponseLayer;
use tower_http_retry::failover::Endpoint;
use tower_http_retry::prepare::Token;
use tower_http_retry::resume::ResumeLayer;
use tower_http_retry::{BreakerLayer, Error, RetryLayer, StandardLayer, ThrottleLayer};
use tower_http_retry::{FailoverLayer, HedgeLayer, PrepareLayer};

/// Of the throttle, for each server. With several, one key's hold does not stop all traffic.
const KEYS: u64 = 8;
/// In requests a second, for each key.
const SLOWEST_RATE: f64 = 100.0;

pub type Upload = UnsyncBoxBody<Bytes, Infallible>;
pub type Download = UnsyncBoxBody<Bytes, Error>;
type Boxed = BoxCloneSyncService<Request<Upload>, Response<Download>, Error>;

#[derive(Clone)]
pub struct Stack {
    pub service: Boxed,
    pub urls: Vec<String>,
    pub ledger: Arc<Ledger>,
    throttle: ThrottleLayer,
}

impl Stack {
    pub fn new(plan: Plan, urls: Vec<String>, ledger: Arc<Ledger>) -> Self {
        let ms = Duration::from_millis;
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new())
            .http2_only(ledger.setup.version == Version::HTTP_2)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(ms(100))
            .build(connector);

        let books = ledger.clone();
        let inspected = ServiceBuilder::new()
            .layer(
                // A 503 takes this layer's way to a retry, and a 429 the ordinary one.
                (BlockLayer::new().statuses(|status| status == 503).scan_limit(SCAN_LIMIT))
                    .on_match(&format!("{BLOCK_PAGE}:200"))
                    .unwrap(),
            )
            .layer(BufferResponseLayer::new(BUFFER_LIMIT).idle_timeout(plan.timeout / 2))
            .map_response(move |response: Response<Incoming>| {
                let [id, attempt] = [ID, ATTEMPT].map(|name| number(response.headers(), name));
                books.entry(id, |entry| entry.answered = attempt);
                response
            })
            .service(client);

        let books = ledger.clone();
        let numbered = service_fn(move |mut request: Request<ReplayBody<Upload>>| {
            let (books, id) = (books.clone(), number(request.headers(), ID));
            books.number_attempt(request.headers_mut());
            let attempt = number(request.headers(), ATTEMPT);
            let out = books.entry(id, |entry| entry.out.clone());
            if Arc::strong_count(&out) > 2 {
                books.count(Event::Hedged);
            }
            let response = inspected.clone().oneshot(request);
            async move {
                let result = response.await;
                drop(out);
                books.entry(id, |entry| {
                    entry
                        .heard
                        .extend((entry.answered == attempt).then_some((attempt, entry.attempts)))
                });
                result
            }
        });

        // Far shorter than any hint, so that a retry that ignores one is early.
        let schedule = Schedule::exponential(ms(1), 2.0, ms(8)).unwrap().seed(plan.seed);
        let retry = RetryLayer::new().schedule(schedule.clone()).max_retries(8);
        // A keyed POST that the silent server may have carried out can go nowhere else.
        let retry = retry.max_outage_wait(4 * plan.timeout);
        let throttle = ThrottleLayer::new()
            .key(|head| Some(format!("{} at {}", number(&head.headers, ID) % KEYS, head.uri)));
        let mut standard = StandardLayer::new()
            .retry(retry.replay_bodies(REPLAY_LIMIT))
            .breaker(BreakerLayer::new().open_intervals(ms(5), ms(50)).unwrap())
            .throttle(throttle.clone())
            .attempt_timeout(plan.timeout)
            .idle_timeout(plan.timeout);
        let resume = ResumeLayer::new().schedule(schedule).idle_timeout(plan.timeout);
        if ledger.setup.has_replicas {
            let endpoints = urls.iter().map(|url| Endpoint::new(url).unwrap());
            let token = Token::new(&urls, || async { Ok("token".into()) }).unwrap();
            // Far more hedges than a service would want, so that many are cancelled.
            let hedge = HedgeLayer::new().delay(ms(5)).budget(0.3).unwrap().writes(true);
            standard = standard
                .hedge(hedge)
                .failover(FailoverLayer::new(endpoints).unwrap())
                .prepare(PrepareLayer::new().token(token).hook(async |attempt| Ok(attempt)));
        }
        let service = boxed((resume, standard).layer(numbered));
        Self { service, urls, ledger, throttle }
    }

    /// The throttle takes random rejections for a limit, and would slow the run to a crawl.
    pub fn keep_pace(&self) {
        for (server, remainder, key) in self.keys() {
            let unheld = self.throttle.state(&key).filter(|state| state.hold().is_none());
            if unheld.and_then(|state| state.rate()).is_some_and(|rate| rate < SLOWEST_RATE) {
                // A hold may have begun since, and with failover it is the only record of a hint.
                let is_forgotten = |id, by| {
                    self.ledger.setup.has_replicas && id % KEYS == remainder && by == server
                };
                self.ledger.void_hints(is_forgotten, || self.throttle.clear(&key));
            }
        }
    }

    /// Checks that no request has kept its place in the throttle, and empties the ledger.
    pub fn close_round(&self) {
        let states = self.throttle.snapshot();
        assert!(states.len() as u64 >= KEYS);
        for state in states {
            assert_eq!((state.queued(), state.in_flight()), (0, 0), "{state:?}");
        }
        self.ledger.forget_requests();
    }

    /// Each key of the throttle, after its server and the remainder of its requests' ids.
    fn keys(&self) -> impl Iterator<Item = (usize, u64, String)> {
        self.urls.iter().enumerate().flat_map(|(server, url)| {
            (0..KEYS).map(move |remainder| (server, remainder, format!("{remainder} at {url}")))
        })
    }
}

fn boxed<S, B>(service: S) -> Boxed
where
    S: Service<Request<Upload>, Response = Response<B>, Error = Error, Future: Send>,
    S: Clone + Send + Sync + 'static,
    B: Body<Data = Bytes, Error = Error> + Send + 'static,
{
    Boxed::new(service.map_response(|response| response.map(BodyExt::boxed_unsync)))
}
