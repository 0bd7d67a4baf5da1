//! Every public path of the release 928c984. This file must keep compiling as it is.

use bytes::Bytes;
use futures_util::stream::FusedStream;
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Method, Request, Response};
use http::{StatusCode, Uri};
use http_body::Body;
use http_body_util::Full;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tower::retry::{Policy, budget::TpsBudget};
use tower::{BoxError, Layer, Service};
use tower_http_retry::{Backoff, BlockLayer, BreakerLayer, BufferResponseLayer, Error, History};
use tower_http_retry::{ResumeLayer, RetryLayer, SettingError, StandardLayer, ThrottleLayer};
use tower_http_retry::{backoff, block, body, breaker, buffer, classify, hint, paginate};
use tower_http_retry::{reqwest as adapter, resume, retry, standard, store, throttle};

type B = Full<Bytes>;
type S = crate::support::script::Script;
type F = <S as Service<Request<B>>>::Future;
type Checked<T> = Result<T, SettingError>;
type Wait = Option<Duration>;

const SECOND: Duration = Duration::from_secs(1);

/// Compiles only if each type has all of the bounds.
macro_rules! bounds {
    ($bounds:tt: $($type:ty),+) => { $(bounds!(@one $bounds $type);)+ };
    (@one [$($bounds:tt)+] $type:ty) => {{
        fn check<T: $($bounds)+>() {}
        check::<$type>();
    }};
}

/// Compiles only if each function has the signature.
macro_rules! signatures {
    ($($function:expr => $signature:ty;)+) => { $(let _: $signature = $function;)+ };
}

/// The layer's service, with its future, its response body and tower's usual accessors.
macro_rules! middleware {
    ($layer:ty => $service:ty, $future:ty, $body:ty) => {
        bounds!([Layer<S, Service = $service> + Clone + Debug + Send + Sync]: $layer);
        bounds!([Service<Request<B>, Response = Response<$body>, Error = Error, Future = $future>
            + Clone + Send + Sync]: $service);
        bounds!([Future + Debug + Send]: $future);
        signatures! {
            <$service>::get_ref => fn(&$service) -> &S;
            <$service>::get_mut => fn(&mut $service) -> &mut S;
            <$service>::into_inner => fn($service) -> S;
        }
    };
}

#[test]
fn layers_make_the_same_services() {
    middleware!(retry::RetryLayer => retry::Retry<S>, retry::ResponseFuture<S, F, B, B>, B);
    middleware!(RetryLayer<body::ReplayBodies> => retry::Retry<S, body::ReplayBodies>,
        retry::ResponseFuture<S, F, body::ReplayBody<B>, B>, B);
    middleware!(breaker::BreakerLayer => breaker::Breaker<S>, breaker::ResponseFuture<F>, B);
    middleware!(throttle::ThrottleLayer => throttle::Throttle<S>,
        throttle::ResponseFuture<S, F, B>, B);
    middleware!(standard::StandardLayer => standard::Standard<S, body::CloneBodies>,
        standard::ResponseFuture<S, F, B, B>, standard::ResponseBody<B>);
    middleware!(block::BlockLayer => block::Block<S>, block::ResponseFuture<F, B>,
        block::ResponseBody<B>);
    middleware!(buffer::BufferResponseLayer => buffer::BufferResponse<S>,
        buffer::ResponseFuture<F, B>, buffer::BufferedBody<B>);
    middleware!(resume::ResumeLayer => resume::Resume<S>, resume::ResponseFuture<F, B>,
        resume::ResumeBody<B>);
    bounds!([Policy<Request<B>, Response<B>, BoxError, Future = backoff::Backoff>]: RetryLayer);
}

#[test]
fn types_keep_their_traits() {
    bounds!([Default]: RetryLayer, BreakerLayer, ThrottleLayer, StandardLayer, BlockLayer,
        ResumeLayer, backoff::Jitter, block::Lane, block::Snapshot, block::Tally);
    bounds!([Clone + Default + Debug + Send + Sync]: backoff::Schedule, retry::RetryOverride,
        block::Counters, block::CountersBuilder);
    bounds!([Copy + Eq + Hash + Debug]: backoff::Jitter, block::Advice, breaker::CircuitState,
        classify::ErrorClass, paginate::ErrorKind, retry::Stop);
    bounds!([Clone + Eq + Debug + Send + Sync]: block::Rule, block::Interrupt, block::Snapshot,
        block::Tally, block::Lane, paginate::Checkpoint, retry::Attempt, retry::History,
        SettingError, classify::Verdict);
    bounds!([Copy + Debug]: classify::Verdict, classify::ResponseView<'static>,
        retry::RetryEvent<'static>, resume::ResumeEvent<'static>, body::CloneBodies,
        body::ReplayBodies);
    bounds!([Clone + Debug + Send + Sync]: block::Blocked, body::RemakeBody, paginate::Endpoint,
        paginate::Next, paginate::Step, adapter::Client, adapter::Stack, adapter::Transport,
        store::RedisStore, throttle::OriginState);
    bounds!([Display]: block::Advice, block::Rule, block::Interrupt, retry::Attempt, History,
        retry::Stop, resume::ResumeEvent<'static>);
    bounds!([std::error::Error + Send + Sync]: Error, SettingError, block::Blocked, paginate::Error);
    bounds!([classify::AsError]: Error, BoxError, std::convert::Infallible, std::io::Error,
        hyper::Error, hyper_util::client::legacy::Error, reqwest::Error);
    bounds!([Body<Data = Bytes> + Default + Debug + Send + Sync + Unpin]: body::ReplayBody<B>,
        buffer::BufferedBody<B>, resume::ResumeBody<B>, standard::ResponseBody<B>,
        adapter::RequestBody);
    bounds!([Body<Data = Bytes, Error = Error>]: block::ResponseBody<B>);
    bounds!([body::BodyMode<B>]: body::CloneBodies, body::ReplayBodies);
    bounds!([body::BodyMode<Vec<u8>, Body = Vec<u8>>]: body::CloneBodies);
    bounds!([Future<Output = ()> + Send + Sync + Unpin]: Backoff);
    bounds!([From<BoxError>]: Error);
    bounds!([From<SettingError>]: paginate::Error);
    bounds!([PartialEq]: throttle::OriginState);
    bounds!([serde::Serialize + serde::de::DeserializeOwned]: paginate::Checkpoint);
    bounds!([FusedStream<Item = Result<u8, paginate::Error>> + Send + Unpin]: paginate::Items<u8>);
    bounds!([FusedStream<Item = Result<paginate::Page<u8>, paginate::Error>>]: paginate::Pages<u8>);
    bounds!([reqwest_middleware::Middleware]: adapter::Stack);
    bounds!([Service<Request<reqwest::Body>, Error = Error>]: adapter::Client);
    bounds!([Service<Request<adapter::RequestBody>, Error = Error>]: adapter::Transport);
}

#[test]
fn enums_keep_their_variants_in_order() {
    macro_rules! in_order {
        ($type:ty: $($variant:ident)+) => {
            let numbers = [$(<$type>::$variant as usize),+];
            assert!(numbers.into_iter().eq(0..numbers.len()), stringify!($type));
        };
    }
    in_order!(backoff::Jitter: None Full Equal Decorrelated);
    in_order!(block::Advice: Wait LogIn AskPermission);
    in_order!(breaker::CircuitState: Closed Open HalfOpen);
    in_order!(classify::ErrorClass: NeverSent MaybeProcessed Permanent);
    in_order!(paginate::ErrorKind: Setting Transport Status TooLarge NotJson Shape Next OtherOrigin
        Repeat PageLimit Total Checkpoint);
    in_order!(retry::Stop: Succeeded NotRetryable Vetoed Disabled NotIdempotent Exhausted
        RetryAfterTooLong Deadline Budget BodyTooLarge BodyFailed);
    signatures! {
        block::Rule::Status => fn(StatusCode) -> block::Rule;
        block::Rule::Header => fn(HeaderName) -> block::Rule;
        block::Rule::Body => fn(Arc<str>) -> block::Rule;
        block::Rule::BuiltIn => fn(&'static str) -> block::Rule;
    }
}

#[test]
fn readers_keep_their_signatures() {
    use {block::*, classify::*, resume::ResumeEvent, retry::*, throttle::OriginState};
    signatures! {
        Backoff::new => fn(&HeaderMap, u32) -> Backoff;
        Backoff::duration => fn(&Backoff) -> Duration;
        hint::retry_after => fn(&HeaderMap, SystemTime) -> Wait;
        SettingError::setting => fn(&SettingError) -> &'static str;
        Error::is_blocked => fn(&Error) -> bool;
        Error::is_timeout => fn(&Error) -> bool;
        Error::is_connect => fn(&Error) -> bool;
        Error::is_body => fn(&Error) -> bool;
        Error::is_throttled => fn(&Error) -> bool;
        Error::is_circuit_open => fn(&Error) -> bool;
        Error::blocked => fn(&Error) -> Option<&Blocked>;
        Error::class => fn(&Error) -> ErrorClass;
        Error::retry_after => fn(&Error) -> Wait;
        Error::history => fn(&Error) -> Option<&History>;
        <Error as AsError>::as_error => fn(&Error) -> &(dyn std::error::Error + 'static);
        History::of => fn(&Response<B>) -> Option<&History>;
        History::attempts => fn(&History) -> &[Attempt];
        History::attempt_count => fn(&History) -> u32;
        History::stop => fn(&History) -> Stop;
        History::retry_after => fn(&History) -> Wait;
        Attempt::number => fn(&Attempt) -> u32;
        Attempt::status => fn(&Attempt) -> Option<StatusCode>;
        Attempt::error_class => fn(&Attempt) -> Option<ErrorClass>;
        Attempt::retry_after => fn(&Attempt) -> Wait;
        Attempt::wait => fn(&Attempt) -> Wait;
        RetryEvent::method => fn(&RetryEvent<'static>) -> &'static Method;
        RetryEvent::uri => fn(&RetryEvent<'static>) -> &'static Uri;
        RetryEvent::extensions => fn(&RetryEvent<'static>) -> &'static Extensions;
        RetryEvent::attempt => fn(&RetryEvent<'static>) -> &'static Attempt;
        ResumeEvent::uri => fn(&ResumeEvent<'static>) -> &'static Uri;
        ResumeEvent::extensions => fn(&ResumeEvent<'static>) -> &'static Extensions;
        ResumeEvent::error => fn(&ResumeEvent<'static>) -> &'static Error;
        ResumeEvent::offset => fn(&ResumeEvent<'static>) -> u64;
        ResumeEvent::wait => fn(&ResumeEvent<'static>) -> Duration;
        ResponseView::from => fn(&'static Response<B>) -> ResponseView<'static>;
        ResponseView::status => fn(&ResponseView<'static>) -> StatusCode;
        ResponseView::headers => fn(&ResponseView<'static>) -> &'static HeaderMap;
        ResponseView::extensions => fn(&ResponseView<'static>) -> &'static Extensions;
        ResponseView::body => fn(&ResponseView<'static>) -> Option<&'static [u8]>;
        standard::ResponseBody::into_inner => fn(standard::ResponseBody<B>) -> B;
        BreakerLayer::state => fn(&BreakerLayer, &str) -> breaker::CircuitState;
        ThrottleLayer::state => fn(&ThrottleLayer, &str) -> Option<OriginState>;
        ThrottleLayer::clear => fn(&ThrottleLayer, &str);
        OriginState::retry_after => fn(&OriginState) -> Wait;
        OriginState::rate => fn(&OriginState) -> Option<f64>;
        OriginState::queued => fn(&OriginState) -> usize;
        OriginState::in_flight => fn(&OriginState) -> usize;
        Blocked::status => fn(&Blocked) -> StatusCode;
        Blocked::headers => fn(&Blocked) -> &HeaderMap;
        Blocked::rule => fn(&Blocked) -> &Rule;
        Blocked::advice => fn(&Blocked) -> Advice;
        Counters::new => fn() -> Counters;
        Counters::snapshot => fn(&Counters) -> Snapshot;
        Counters::dismiss => fn(&Counters, &Interrupt);
        Counters::suspension => fn(&Counters, &Lane) -> Wait;
        Counters::record_flagged => fn(&Counters, &Uri, &Lane, StatusCode, Wait);
        Counters::record_success => fn(&Counters, &Uri, &Lane);
        Interrupt::origin => fn(&Interrupt) -> Option<&str>;
        Interrupt::count => fn(&Interrupt) -> u32;
        Lane::name => fn(&Lane) -> &str;
        Snapshot::overall => fn(&Snapshot) -> &Tally;
        Snapshot::origin => for<'a> fn(&'a Snapshot, &Uri) -> Option<&'a Tally>;
        |it| it.origins().next() => fn(&Snapshot) -> Option<(&str, &Tally)>;
        Tally::recent => fn(&Tally) -> u32;
        Tally::total => fn(&Tally) -> u64;
        Tally::with_status => fn(&Tally, StatusCode) -> u64;
        Tally::in_lane => fn(&Tally, &Lane) -> u64;
        |it| it.totals().next() => fn(&Tally) -> Option<(StatusCode, &str, u64)>;
    }
}

#[test]
fn builders_take_the_same_arguments() -> Checked<()> {
    use {backoff::*, classify::Verdict, retry::RetryOverride};
    const _: [Schedule; 2] = [Schedule::new(), Schedule::constant(SECOND).jitter(Jitter::Full)];
    const VERDICTS: [Verdict; 3] =
        [Verdict::stop(), Verdict::retry(), Verdict::retry_unprocessed().after(SECOND)];
    let schedule = Schedule::exponential(SECOND, 2.0, SECOND)?.seed(1);
    let _backoff: Backoff = schedule.backoff(&HeaderMap::new(), 1);
    let _ = [RetryOverride::new(), RetryOverride::off()].map(|own| {
        let own = own.idempotent(true).max_retries(1).unlimited_retries().max_retry_after(SECOND);
        own.deadline(SECOND).schedule(schedule.clone())
    });
    let retry = (RetryLayer::new().max_retries(1).unlimited_retries().schedule(schedule.clone()))
        .max_retry_after(SECOND)
        .clamp_retry_after(true)
        .deadline(SECOND)
        .budget(Arc::new(TpsBudget::default()))
        .statuses(|status| status.is_server_error())
        .methods(|method| method.is_safe())
        .retry_writes_on_429(true)
        .generate_idempotency_keys(true)
        .classify_response(|response| response.body().map(|_| VERDICTS[0]))
        .classify_error(|error| error.is::<Error>().then_some(VERDICTS[1]))
        .on_retry(|event| assert!(event.attempt().number() > 0))
        .replay_bodies(1);
    let store = store::RedisStore::new("redis://localhost", "job")?;
    let throttle = (ThrottleLayer::new().rate(1, SECOND)?.max_concurrency(1)?.max_origins(1)?)
        .cautious_start(true)
        .statuses(|status| status.is_server_error())
        .key(|request| request.uri.host().map(str::to_owned))
        .max_retry_after(SECOND)
        .max_queue(1)
        .store(store.clone());
    let breaker = BreakerLayer::new().failure_threshold(1)?.open_intervals(SECOND, SECOND)?;
    let _: StandardLayer<body::ReplayBodies> = (StandardLayer::new().retry(retry))
        .breaker(breaker)
        .throttle(throttle)
        .attempt_timeout(SECOND)
        .idle_timeout(None);
    let _ = BufferResponseLayer::new(1).idle_timeout(None).error_body_wait(SECOND);
    let _ = (ResumeLayer::new().max_retries(1).unlimited_retries().schedule(schedule))
        .max_retry_after(SECOND)
        .idle_timeout(SECOND)
        .on_resume(|event| assert!(event.offset() > 0));
    let _ = body::RemakeBody::new(|| async { Ok::<_, BoxError>(B::default()) });
    let lane = block::Lane::new("direct");
    let counters = (block::Counters::builder().window(SECOND)?.interrupt_overall(1)?)
        .interrupt_per_origin(1)?
        .suspend_lane(&lane, 1)?
        .store(store.clone())
        .build();
    let _ = async || -> (block::Interrupt, bool) {
        (counters.interrupted().await, store.flush().await)
    };
    let _ = (BlockLayer::new().on_header(http::header::SERVER, "")?.on_match("robot")?)
        .statuses(|status| status.is_server_error())
        .built_in_rules(false)
        .scan_limit(1)
        .max_retries(1)
        .unlimited_retries()
        .counters(counters)
        .lane(lane);
    Ok(())
}

#[test]
fn the_reqwest_adapter_takes_the_same_arguments() -> reqwest::Result<()> {
    let stack = adapter::Stack::new(StandardLayer::new()).replay_limit(1).extension(1);
    let client: adapter::Client =
        stack.clone().client(reqwest::Client::builder(), Default::default())?.extension(1);
    let _ = async |request| -> [Result<reqwest::Response, Error>; 2] {
        [stack.send(request).await, client.send(|http| http.get("")).await]
    };
    Ok(())
}

#[test]
fn pagination_takes_the_same_arguments() -> Checked<()> {
    use paginate::{Checkpoint, Endpoint, Items, Next, Page, PageView, Pages, Paginator, Step};
    type Failure = paginate::Error;
    signatures! {
        Checkpoint::page => fn(&Checkpoint) -> u64;
        Checkpoint::items => fn(&Checkpoint) -> u64;
        Checkpoint::is_complete => fn(&Checkpoint) -> bool;
        Checkpoint::restart_page => fn(Checkpoint) -> Checkpoint;
        Failure::kind => fn(&Failure) -> paginate::ErrorKind;
        Failure::status => fn(&Failure) -> Option<StatusCode>;
        Failure::checkpoint => fn(&Failure) -> Option<&Checkpoint>;
        Failure::history => fn(&Failure) -> Option<&History>;
        Failure::transport => fn(&Failure) -> Option<&Error>;
        Items::checkpoint => fn(&Items<u8>) -> &Checkpoint;
        Pages::checkpoint => fn(&Pages<u8>) -> &Checkpoint;
        Page::items => fn(&Page<u8>) -> &[u8];
        Page::into_items => fn(Page<u8>) -> Vec<u8>;
        Page::view => fn(&Page<u8>) -> &PageView;
        PageView::number => fn(&PageView) -> u64;
        PageView::item_count => fn(&PageView) -> u64;
        PageView::items_so_far => fn(&PageView) -> u64;
        PageView::headers => fn(&PageView) -> &HeaderMap;
        |it, pointer| it.field(pointer) => fn(&PageView, &str) -> Result<Option<u8>, Failure>;
        Paginator::resume => fn(Paginator, Checkpoint) -> Checked<Paginator>;
        Paginator::items => fn(Paginator) -> Items<u8>;
        Paginator::pages => fn(Paginator) -> Pages<u8>;
        paginate::next_link => fn(&HeaderMap) -> Result<Option<String>, Failure>;
    }
    let endpoint = (Endpoint::new("https://api.test/")?.query("per_page", 1).extension(1))
        .header(http::header::ACCEPT, HeaderValue::from(1))
        .max_body_size(1)
        .allow_origin("https://a.test")?
        .trust_origin("https://b.test")?
        .rebase_links(true);
    let client = || tower::util::MapRequest::new(S::new(&["200"]), |request: Request<B>| request);
    let _ = async || -> [Result<u8, Failure>; 2] {
        [
            paginate::get_json(client(), endpoint.clone(), &[]).await,
            paginate::get_json(client(), "https://api.test/", &[("a", "b")]).await,
        ]
    };
    let custom = Next::custom(|_| Ok([Step::url("/"), Step::query([("a", 1)])].into_iter().next()));
    let _ = [
        Next::page("/a", "a")?,
        Next::cursor("/a", "a")?,
        Next::url("/a")?,
        Next::offset("a"),
        custom,
    ];
    let next = Next::link().has_more("/a")?.last_page_flag("/a")?.repeat_is_end(true);
    let _ = (Paginator::new(client(), endpoint, next).items_at("/a")?.allow_missing_items(true))
        .total_at("/a")?
        .total_header(http::header::AGE)
        .max_pages(1)?
        .final_uri(|extensions| extensions.get());
    Ok(())
}

const _: fn() = || {
    fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    is_unwind_safe::<tower_http_retry::BreakerLayer>();
    is_unwind_safe::<tower_http_retry::breaker::Breaker<()>>();
};
