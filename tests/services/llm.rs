//! The preset for LLM APIs: its errors, its streams and its models.

use crate::hosts::{A, B, Hosts, SharedStream, both};
use crate::support::server::{Server, read_through, reply};
use crate::support::{headers, http1, no_wait, post, script::Script, secs, text};
use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Full, StreamBody};
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_http_retry::classify::Verdict;
use tower_http_retry::failover::Endpoint;
use tower_http_retry::throttle::Cost;
use tower_http_retry::{Error, FailoverLayer, RetryLayer, StandardLayer, ThrottleLayer};

const TEXT: &str = "event: content_block_delta\ndata: {\"text\":\"overloaded\"}\n\n";
const OVERLOADED: &str =
    "event: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n";
const CREATED: &str = "event: response.created\ndata: {\"response\":{\"error\":null}}\n\n";
const STREAM: &str = "200 content-type: text/event-stream; charset=utf-8";

type Call = Request<Full<Bytes>>;
type Reply = Response<StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

/// A status with any headers, and a body in pieces. A number is a pause, and `cut` a reset. A short
/// text arrives a byte at a time.
fn answer(head: &str, pieces: &[&str]) -> Reply {
    let pieces = Vec::from_iter(pieces.iter().map(ToString::to_string));
    let frames = stream::iter(pieces).then(|piece| async move {
        let frame = |bytes| Ok(Frame::data(Bytes::copy_from_slice(bytes)));
        stream::iter(match (&*piece, piece.parse()) {
            ("cut", _) => vec![Err(io::ErrorKind::ConnectionReset.into())],
            (_, Ok(pause)) => sleep(secs(pause)).map(|()| Vec::new()).await,
            _ => piece.as_bytes().chunks(1 + piece.len() / 1000).map(frame).collect(),
        })
    });
    let mut reply = Response::new(StreamBody::new(frames.flatten().boxed()));
    *reply.status_mut() = head[..3].parse().unwrap();
    *reply.headers_mut() = headers(head[3..].trim());
    reply
}

/// When each call came, and its URL and body.
type Calls = Arc<Mutex<Vec<(Instant, String)>>>;

/// A provider that takes 100 ms to answer. `script` is given a call's number, and its URL and body.
fn provider(
    script: impl Fn(usize, &str) -> Reply + Send + Sync + 'static,
) -> (
    impl Service<
        Call,
        Response = Reply,
        Error = io::Error,
        Future = BoxFuture<'static, io::Result<Reply>>,
    > + Clone,
    Calls,
) {
    let (script, calls) = (Arc::new(script), Calls::default());
    let seen = calls.clone();
    let service = service_fn(move |call: Call| {
        let (script, calls) = (script.clone(), calls.clone());
        let answered = async move {
            let call = format!("{} {}", call.uri().clone(), text(call.into_body()).await);
            let reply = script(calls.lock().unwrap().len(), &call);
            calls.lock().unwrap().push((Instant::now(), call));
            sleep(secs(0.1)).await;
            Ok(reply)
        };
        answered.boxed()
    });
    (service, seen)
}

/// What the caller reads, and the time from each attempt to the next, if only the first gets this.
async fn generate(head: &str, first: &[&str]) -> (Result<String, Error>, Vec<f64>) {
    let first = Mutex::new(Some(answer(head, first)));
    let (server, calls) =
        provider(move |_, _| first.lock().unwrap().take().unwrap_or(answer(STREAM, &[TEXT])));
    let read = async {
        let response = StandardLayer::llm().layer(server).oneshot(post(A)).await?;
        Ok(String::from_utf8_lossy(&response.into_body().collect().await?.to_bytes()).into())
    };
    let (read, calls) = (read.await, calls.lock().unwrap());
    (read, calls.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_secs_f64()).collect())
}

/// The calls that each of two endpoints gets, if the first always gives this answer.
async fn calls_under_failover(head: &'static str, body: &'static str) -> (usize, usize) {
    let (server, calls) = provider(move |_, call| match call.starts_with(A) {
        true => answer(head, &[body]),
        false => answer("200", &[]),
    });
    StandardLayer::llm().failover(both()).layer(server).oneshot(post(A)).await.unwrap();
    (count(&calls, A), count(&calls, B))
}

fn count(calls: &Calls, part: &str) -> usize {
    calls.lock().unwrap().iter().filter(|(_, call)| call.contains(part)).count()
}

#[tokio::test(start_paused = true)]
async fn a_post_is_retried_only_when_the_api_says_that_it_failed() {
    let retried = ["429", "529", "500", "502", "503", "507", "400 x-should-retry: true", "refused"];
    let not_retried = ["400", "401", "500 x-should-retry: false", "reset", "hang"];
    for first in retried.into_iter().chain(not_retried) {
        // The preset outlives a new retry layer.
        for layer in [StandardLayer::llm(), StandardLayer::llm().retry(RetryLayer::new())] {
            let (script, start) = (Script::new(&[first, "200"]), Instant::now());
            let _ = layer.layer(script.clone()).oneshot(post(A)).await;
            assert_eq!(script.count(), 1 + usize::from(retried.contains(&first)), "{first}");
            assert_eq!(start.elapsed() == secs(600.0), first == "hang");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_users_statuses_and_rules_overrule_the_preset() {
    let own = RetryLayer::new().statuses(|status| status == 409);
    let own = own.classify_response(|it| (it.status() == 402).then(Verdict::retry));
    for (first, attempts) in [("500", 1), ("409", 2), ("402", 2)] {
        let script = Script::new(&[first, "200"]);
        let client = StandardLayer::llm().retry(own.clone()).layer(script.clone());
        client.oneshot(post(A)).await.unwrap();
        assert_eq!(script.count(), attempts, "{first}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_that_a_gateway_stopped_waiting_for_is_sent_once() {
    for late in ["504 x-takes: 60", "524 x-takes: 60"] {
        for layer in [StandardLayer::llm(), StandardLayer::llm().failover(both())] {
            let hosts = Hosts::new(&[late], &["200"]);
            let response = layer.layer(hosts.clone()).oneshot(post(A)).await.unwrap();
            assert_eq!((response.status().as_str(), hosts.counts()), (&late[..3], (1, 0)));
        }
    }
    let in_stream = "data: {\"error\":{\"code\":504,\"message\":\"upstream timed out\"}}\n\n";
    assert!(generate(STREAM, &[in_stream]).await.1.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_spent_account_is_asked_once_and_another_endpoint_serves() {
    for (head, body) in [
        ("429 x-should-retry: false", r#"{"error":{"code":"insufficient_quota"}}"#),
        ("429 retry-after: 1", r#"{"error":{"code":"credit_balance_exhausted"}}"#),
        ("429", r#"{"error":{"type":"exceeded_current_quota_error"}}"#),
        ("429", r#"{"error":{"type":"usage_limit_reached"}}"#),
        ("429", r#"{"type":"rate_limit_error","message":"Monthly spend limit reached."}"#),
        ("429", r#"{"Code":"AccountOutOfFunds"}"#),
        ("429", r#"{"error":{"code":"1113","message":"账户余额不足"}}"#),
        ("429 content-type: text/plain", "YOUR TRIAL HAS ENDED"),
        ("400", r#"{"type":"invalid_request_error","message":"Your credit balance is too low"}"#),
        ("403", r#"{"detail":"The team has used all of its available credits"}"#),
        ("402", ""),
        (STREAM, "data: {\"error\":{\"message\":\"Insufficient balance\"}}\n\n"),
    ] {
        assert_eq!(calls_under_failover(head, body).await, (1, 1), "{body}");
        let (read, gaps) = generate(head, &[body]).await;
        assert_eq!((&*read.unwrap(), gaps.len()), (body, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_402_goes_elsewhere_without_the_preset_too() {
    let hosts = Hosts::new(&["402"], &["200"]);
    let response = StandardLayer::new().failover(both()).layer(hosts.clone()).oneshot(post(A));
    assert_eq!((response.await.unwrap().status().as_u16(), hosts.counts()), (200, (1, 1)));
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_that_speaks_of_quotas_or_billing_is_retried() {
    for body in [
        r#"{"message":"You exceeded your current quota, check your plan","status":"RESOURCE_EXHAUSTED"}"#,
        r#"{"code":"token_quota_exceeded","message":"Too many tokens per minute"}"#,
        r#"{"message":"Rate limit reached for your plan. Upgrade at https://x.test/billing/credits"}"#,
        r#"{"message":"Out of credits for now, try again in 2s"}"#,
        r#"{"message":"Limit 30,000, Used 29,000, Requested 2,000"}"#,
    ] {
        assert_eq!(generate("429", &[body]).await.0.unwrap(), TEXT, "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_larger_than_the_whole_quota_is_final_and_holds_no_other() {
    for body in [
        r#"{"error":{"message":"Request too large for m on tokens per min (TPM)"}}"#,
        r#"{"error":{"message":"Rate limit: Limit 30,000, Requested 45,000. Try again in 30s."}}"#,
    ] {
        assert_eq!(calls_under_failover("429", body).await, (1, 0), "{body}");
        let (server, calls) = provider(move |number, _| match number {
            0..10 => answer("429 retry-after: 30", &[body]),
            _ => answer("200", &[]),
        });
        let (client, start) = (StandardLayer::llm().layer(server), Instant::now());
        for _ in 0..20 {
            client.clone().oneshot(post(A)).await.unwrap();
        }
        assert!(count(&calls, A) == 20 && start.elapsed() < secs(3.0), "{:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_in_the_body_is_kept_whatever_its_label() {
    let words = r#"{"error":{"message":"Rate limit reached. Please try again in 20s."}}"#;
    let event = format!("event: error\ndata: {words}\n\n");
    for (head, body) in [
        ("429 content-type: application/json", words),
        (
            "429 content-type: text/event-stream",
            r#"[{"error":{"details":[{"retryDelay":"20s"}]}}]"#,
        ),
        ("429 content-type: text/event-stream", "data: {\"retry_after\": 20}\n\n"),
        ("503 content-type: text/plain", "Busy; retry after 20 seconds"),
        (STREAM, &event),
        (STREAM, words),
    ] {
        let (read, gaps) = generate(head, &[body]).await;
        assert!(matches!(gaps[..], [20.0..30.0]), "{body}: {gaps:?}");
        assert_eq!(read.unwrap(), TEXT);
    }
}

#[tokio::test]
async fn a_spent_quota_is_final_and_a_rate_limit_is_not() {
    for (code, requests) in [("insufficient_quota", 1), ("rate_limit_exceeded", 2)] {
        let body = format!(r#"{{"error": {{"message": "…", "code": "{code}"}}}}"#);
        let server = Server::http(move |number, _| {
            let status = if number == 1 { 429 } else { 200 };
            std::future::ready(reply(status, "content-type: application/json", body.clone()))
        });
        let server = server.await;
        let client = StandardLayer::llm().retry(no_wait()).layer(http1());
        let response = client.oneshot(post(&server.url("/"))).await.unwrap();
        assert!(text(response.into_body()).await.contains(code));
        assert_eq!(server.requests(), requests);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_fails_before_any_output_is_retried() {
    let role = "data: {\"id\":\"c1\",\"choices\":[{\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}\n\n";
    let prompt =
        format!("data: {{\"type\":\"messageStart\",\"x\":\"{}\"}}\n\n", "a".repeat(200_000));
    for first in [
        &["cut"][..],
        &[],
        &["data: {\"choi", "cut"],
        &["data: {\"choi"],
        &[OVERLOADED],
        &[": waiting\n\n", "event: ping\ndata: {}\n\n", "200", OVERLOADED],
        &["\u{feff}data: {\"error\": {\"type\": \"server_error\"}}\r\n\r\n"],
        &["data:{\"error\":{\"code\":502}}\r\r"],
        &[CREATED, "5", OVERLOADED],
        &[CREATED, "cut"],
        &[&prompt, OVERLOADED.trim_end()],
        &[
            "event: message_start\ndata: {}\n\n",
            "event: content_block_start\ndata: {}\n\n",
            OVERLOADED,
        ],
        &[
            CREATED,
            "data: {\"type\":\"response.failed\",\"response\":{\"instructions\":\"invalid\",\"error\":{\"code\":\"oops\"}}}\n\n",
        ],
        &[CREATED, "event: response.failed\ndata: {}\n\n"],
        &[role, "data: {\"id\":\"c1\",\"choices\":[],\"error\":{\"message\":\"At capacity\"}}\n\n"],
        &["data: {\"status\":\"queued\"}\n\n", "data: {\"id\":1,\"error\":\"worker died\"}\n\n"],
    ] {
        let (text, gaps) = generate(STREAM, first).await;
        assert!(text.is_ok_and(|text| text == TEXT) && gaps.len() == 1, "{:.200?}", first.concat());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_has_output_or_is_whole_reaches_the_caller_unchanged() {
    let endless = ":\n".repeat(600_000);
    for first in [
        &[TEXT, OVERLOADED][..],
        &[CREATED, "event: error\ndata: {\"error\":{\"type\":\"invalid_request_error\"}}\n\n"],
        &[&endless, OVERLOADED],
        &["data: {\"choices\":[{\"delta\":{\"content\":\"\\\"error\\\":{}\"}}]}\n\n", OVERLOADED],
        &["data: {\"never_seen\":7}\n\n", OVERLOADED],
        &[CREATED, "event: response.completed\ndata: {\"response\":{\"error\":null}}\n\n"],
        &["data: {\"text\":\"\",\"is_finished\":true}\n\n"],
        // Servers that leave out the last blank line.
        &["data: {\"text\":\"all\"}\n"],
        &["data: {\"text\":\"all\"}"],
        &["data: all of it\r\n"],
        &[TEXT, "data: [DONE]"],
        &[TEXT, ": bye"],
        &["{\n  \"choices\": [{\"message\": {\"content\": \"not a stream\"}}]\n}"],
    ] {
        let (text, gaps) = generate(STREAM, first).await;
        let is_whole = text.is_ok_and(|text| text == first.concat());
        assert!(is_whole && gaps.is_empty(), "{:.200?}", first.concat());
    }
    assert_eq!(generate(STREAM, &["299", TEXT, "299", TEXT]).await.0.unwrap(), TEXT.repeat(2));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_stalls_or_ends_within_an_event_is_an_error() {
    let ends = (1..TEXT.trim_end().len()).map(|length| vec![TEXT, &TEXT[..length]]);
    let others = [vec![TEXT, "cut"], vec!["301"], vec![TEXT, "301"], vec![TEXT, "data: some te"]];
    for first in ends.chain(others) {
        let (text, gaps) = generate(STREAM, &first).await;
        assert!(text.is_err_and(|error| error.is_body()) && gaps.is_empty(), "{first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_nothing_but_pings_ends_at_the_attempt_timeout() {
    let (pings, start) = (["event: ping\ndata: {}\n\n", "15"].repeat(100), Instant::now());
    let (text, gaps) = generate(STREAM, &pings).await;
    assert!(text.unwrap_err().is_timeout() && gaps.is_empty());
    assert_eq!(start.elapsed(), secs(600.0));
}

#[tokio::test]
async fn a_connection_that_closes_after_the_head_of_a_stream_is_retried() {
    let server = Server::tcp(|number, mut stream| async move {
        read_through(&mut stream, "payload").await;
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked";
        let body = format!("{:x}\r\n{TEXT}\r\n0\r\n\r\n", TEXT.len());
        let answer = format!("{head}\r\n\r\n{}", if number == 1 { "" } else { &body });
        stream.write_all(answer.as_bytes()).await.unwrap();
    });
    let server = server.await;
    let client = StandardLayer::llm().retry(no_wait()).layer(http1());
    let response = client.oneshot(post(&server.url("/"))).await.unwrap();
    assert_eq!((&*text(response.into_body()).await, server.connections()), (TEXT, 2));
}

#[tokio::test(start_paused = true)]
async fn a_stream_keeps_its_place_under_a_limit_on_concurrency() {
    let (server, calls) = provider(|_, _| answer(STREAM, &[TEXT, "0.9", TEXT]));
    let layer = StandardLayer::llm().throttle(ThrottleLayer::new().max_concurrency(4).unwrap());
    let (client, start) = (layer.layer(server), Instant::now());
    let read = async |_| text(client.clone().oneshot(post(A)).await.unwrap().into_body()).await;
    assert_eq!(join_all((0..100).map(read)).await, vec![TEXT.repeat(2); 100]);
    let calls = calls.lock().unwrap();
    assert!(calls.windows(5).all(|five| five[4].0 - five[0].0 >= secs(1.0)));
    assert!(start.elapsed() < secs(25.5), "{:?}", start.elapsed());
}

fn in_body(model: &str) -> Call {
    let body = format!(r#"{{"messages":[{{"model":"\"}}"}}], "model" : "{model}"}}"#);
    Request::post(format!("{A}v1/chat")).body(body.into()).unwrap()
}

fn in_path(model: &str) -> Call {
    post(&format!("{A}v1/models/{model}:generate"))
}

/// For a minute, calls are for `models` in turn, and the big ones get `trouble`. Returns the longest
/// that a call for the small one took, and the calls that the server got for the others.
async fn beside_trouble(
    layer: StandardLayer,
    call: fn(&str) -> Call,
    trouble: &'static str,
    models: &[&str],
) -> (f64, usize) {
    let (server, calls) =
        provider(move |_, call| answer(if call.contains("big-") { trouble } else { "200" }, &[]));
    let client = layer.layer(server);
    let times = join_all((0..600).map(async |number| {
        sleep(secs(0.1) * number).await;
        let (model, start) = (models[number as usize % models.len()], Instant::now());
        let result = client.clone().oneshot(call(model)).await;
        assert!(model != "small-1" || result.unwrap().status() == 200);
        if model != "small-1" { 0.0 } else { start.elapsed().as_secs_f64() }
    }));
    (times.await.into_iter().fold(0.0, f64::max), count(&calls, "big-"))
}

#[tokio::test(start_paused = true)]
async fn one_models_wait_or_overload_delays_no_other() {
    for trouble in ["429 retry-after: 100", "529"] {
        for call in [in_body, in_path] {
            let models = &["big-2", "big-3", "big-4", "small-1"];
            let (slowest, sent) = beside_trouble(StandardLayer::llm(), call, trouble, models).await;
            assert!(slowest < 0.25 && sent < 600, "{trouble}: {slowest} s, {sent} sent");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_overloaded_model_is_soon_left_for_the_backup() {
    let (server, calls) = provider(|_, call| {
        answer(if call.contains(A) && call.contains("big-") { "529" } else { "200" }, &[])
    });
    let client = StandardLayer::llm().failover(both()).layer(server);
    join_all((0..1200).map(async |number| {
        sleep(secs(0.1) * number).await;
        let call = in_path(["big-2", "small-1"][number as usize % 2]);
        assert_eq!(client.clone().oneshot(call).await.unwrap().status(), 200);
    }))
    .await;
    let met = count(&calls, &format!("{A}v1/models/big-"));
    assert!((10..30).contains(&met), "{met}");
}

#[tokio::test(start_paused = true)]
async fn the_model_is_the_one_that_an_endpoints_rewrite_names() {
    let renaming = Endpoint::new(A).unwrap().rewrite(|head, body| {
        *body = Some(format!(r#"{{"model":{:?}}}"#, head.headers["x-tier"]).into());
        Ok(())
    });
    let layer = StandardLayer::llm().failover(FailoverLayer::new([renaming]).unwrap());
    let call = |model: &str| {
        let mut call = in_body("auto");
        call.headers_mut().insert("x-tier", model.parse().unwrap());
        call
    };
    let (slowest, sent) =
        beside_trouble(layer, call, "429 retry-after: 100", &["big-2", "small-1"]).await;
    assert!(slowest < 0.25 && sent < 300, "{slowest} s, {sent} sent");
}

#[tokio::test(start_paused = true)]
async fn one_models_empty_quota_delays_no_other() {
    let (server, _) = provider(|_, call| {
        let left = if call.contains("big-2") { 0 } else { 900 };
        let quota = "x-ratelimit-limit-requests: 1000 | x-ratelimit-reset-requests: 60s";
        answer(&format!("200 {quota} | x-ratelimit-remaining-requests: {left}"), &[])
    });
    let (client, start) = (StandardLayer::llm().layer(server), Instant::now());
    for (model, until) in [("big-2", 0.1), ("small-1", 0.2), ("small-1", 0.3), ("big-2", 60.2)] {
        client.clone().oneshot(in_body(model)).await.unwrap();
        assert!((start.elapsed().as_secs_f64() - until).abs() < 0.01, "{:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn the_look_for_a_model_leaves_a_body_that_shares_its_stream_alone() {
    let hosts = Hosts::new(&["200"], &[]);
    StandardLayer::llm().layer(hosts.clone()).oneshot(SharedStream::put(A)).await.unwrap();
    assert_eq!(hosts.bodies(), ["payload"]);
}

#[tokio::test(start_paused = true)]
async fn the_look_for_a_model_costs_a_recorded_body_nothing() {
    for pause in ["0", "1"] {
        let (hosts, pieces) = (Hosts::new(&["529", "200"], &[]), ["{\"model\":", pause, "\"m\"}"]);
        let body = Received(answer("200", &pieces).into_body());
        let layer = StandardLayer::llm().retry(RetryLayer::new().replay_bodies(1024));
        layer.layer(hosts.clone()).oneshot(Request::post(A).body(body).unwrap()).await.unwrap();
        assert_eq!(hosts.bodies(), [r#"{"model":"m"}"#; 2]);
    }
}

/// A stream that states its 13 bytes, as a body does that a gateway has received.
struct Received<B>(B);

impl<B: Body + Unpin> Body for Received<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(13)
    }
}

/// The seconds that 16 callers take for 800 calls of 2,500 input and 100 output tokens, and the
/// rejections. Each bucket refills in a minute, and has room for 100 calls.
async fn time_with_cost(cost: Option<Cost>) -> (f64, usize) {
    let bucket = Mutex::new((100.0, Instant::now()));
    let (server, calls) = provider(move |_, _| {
        let (left, at) = &mut *bucket.lock().unwrap();
        let had = f64::min(100.0, *left + at.elapsed().as_secs_f64() / 0.6);
        (*left, *at) = (if had >= 1.0 { had - 1.0 } else { had }, Instant::now());
        let quotas = [("input", 2500.0), ("output", 100.0)].map(|(kind, each)| {
            let (limit, remaining, reset) = (100.0 * each, *left * each, (100.0 - *left) * 0.6);
            let name = format!("x-ratelimit-{kind}-tokens");
            format!("{name}-limit: {limit} | {name}-remaining: {remaining:.0} | {name}-reset: {reset:.3}s")
        });
        answer(&format!("{} {}", if had >= 1.0 { 200 } else { 429 }, quotas.join(" | ")), &[])
    });
    let (client, start) = (StandardLayer::llm().layer(server), Instant::now());
    join_all((0..16).map(async |_| {
        for _ in 0..50 {
            let mut call = in_body("small-1");
            cost.into_iter().for_each(|cost| _ = call.extensions_mut().insert(cost));
            assert_eq!(client.clone().oneshot(call).await.unwrap().status(), 200);
        }
    }))
    .await;
    (start.elapsed().as_secs_f64(), count(&calls, A) - 800)
}

#[tokio::test(start_paused = true)]
async fn one_cost_for_quotas_of_input_and_output_is_no_slower_than_none() {
    let (without, _) = time_with_cost(None).await;
    for cost in [Cost::new(2600), Cost::new(2600).of("input", 2500).of("output", 100)] {
        let (with, rejected) = time_with_cost(Some(cost)).await;
        assert!(with <= without * 1.02 && rejected <= 16, "{with} s, {without} s, {rejected}");
    }
}
