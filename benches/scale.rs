//! Allocations beside the peers, and the cost of many sleepers, origins and waiters.

#[path = "overhead/stacks.rs"]
#[allow(dead_code, reason = "the list of peers is for the timings")]
mod stacks;
#[path = "../tests/support/mod.rs"]
mod support;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use std::alloc::System;
use std::future::ready;
use std::time::{Duration, Instant};
use support::{get, server::reply};
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};
use tower_http_retry::{BreakerLayer, RetryLayer, StandardLayer, ThrottleLayer};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

type Reply = http::Response<http_body_util::Full<bytes::Bytes>>;

fn heap_bytes() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

fn answering(
    status: u16,
    headers: &'static str,
) -> impl Service<stacks::Request, Response = Reply, Error = BoxError, Future: Send> + Clone + Send
{
    service_fn(move |_| ready(Ok(reply(status, headers, ""))))
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    allocations();
    sleepers("RetryLayer", RetryLayer::new().layer(answering(503, ""))).await;
    let patient =
        StandardLayer::new().breaker(BreakerLayer::new().failure_threshold(u32::MAX).unwrap());
    sleepers("StandardLayer", patient.layer(answering(503, ""))).await;
    for (status, headers) in [
        (200, ""),
        (200, "ratelimit: limit=9, remaining=5, reset=60"),
        (503, ""),
        (429, "retry-after: 1"),
        (429, "retry-after: 86400"),
    ] {
        a_million("origins", new_origin, status, headers).await;
        a_million("routes and credentials", new_route_and_credential, status, headers).await;
    }
    waiters().await;
}

fn allocations() {
    const COUNT: usize = 1000;
    for shape in stacks::SHAPES {
        let mut counts = std::collections::HashMap::new();
        println!("{shape}: allocations added");
        for mut stack in stacks::all() {
            counts.insert(stack.name, stack.allocations(shape, COUNT, HEAP));
            if stack.name != stack.baseline {
                let added = counts[stack.name] - counts[stack.baseline];
                println!("  {:24} {}", stack.name, added as f64 / COUNT as f64);
            }
        }
    }
}

/// Counts the future itself and all that it holds, the request's own data included.
async fn sleepers(name: &str, mut client: impl Service<stacks::Request>) {
    const COUNT: usize = 100_000;
    let mut asleep = Vec::with_capacity(COUNT);
    let before = heap_bytes();
    for _ in 0..COUNT {
        assert!(client.ready().await.is_ok());
        let mut call = Box::pin(client.call(stacks::request(stacks::SHAPES[0])));
        assert!(futures_util::FutureExt::now_or_never(&mut call).is_none());
        asleep.push(call);
    }
    println!("{name}, asleep in backoff: {} bytes each", (heap_bytes() - before) / COUNT);
}

fn new_origin(number: u32) -> stacks::Request {
    get(&format!("https://www.site-{number}.example.com/"))
}

fn new_route_and_credential(number: u32) -> stacks::Request {
    // A segment with a digit would count as an id.
    let name: String = number.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
    let mut request = get(&format!("https://api.test/{name}"));
    request.headers_mut().insert("authorization", number.into());
    request
}

async fn a_million(
    what: &str,
    request: fn(u32) -> stacks::Request,
    status: u16,
    headers: &'static str,
) {
    let (before, mut peak) = (heap_bytes(), 0);
    let client = (BreakerLayer::new(), ThrottleLayer::new()).layer(answering(status, headers));
    for number in 0..1_000_000 {
        let _ = client.clone().oneshot(request(number)).await;
        peak = peak.max(heap_bytes() - before);
        if number % 1000 == 0 {
            tokio::time::advance(Duration::from_millis(100)).await;
        }
    }
    println!(
        "a million {what} that get {status} {headers}: {:.2} MiB at the peak",
        peak as f64 / 1048576.0
    );
}

/// The two sizes take turns, so that a machine whose speed drifts affects both alike.
async fn waiters() {
    const SIZES: [u32; 2] = [1000, 10_000];
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..31 {
        for (count, samples) in SIZES.into_iter().zip(&mut samples) {
            samples.push(queue_and_release(count).await);
        }
    }
    for (count, mut samples) in SIZES.into_iter().zip(samples) {
        samples.sort();
        let (time, polls, bytes) = samples[samples.len() / 2];
        println!(
            "{count} waiters: {time:?}, {polls} polls and {bytes} bytes each, task and request included"
        );
    }
}

async fn queue_and_release(count: u32) -> (Duration, u32, usize) {
    let client =
        ThrottleLayer::new().rate(100, Duration::from_secs(1)).unwrap().layer(answering(200, ""));
    let waiter = |_| {
        let (mut call, mut polls) = (Box::pin(client.clone().oneshot(get("https://api.test/"))), 0);
        tokio::spawn(std::future::poll_fn(move |cx| {
            polls += 1;
            call.as_mut().poll(cx).map(|_| polls)
        }))
    };
    let (start, before) = (Instant::now(), heap_bytes());
    let tasks: Vec<_> = (0..count).map(waiter).collect();
    tokio::time::sleep(Duration::from_millis(1)).await;
    let (bytes, mut most_polls) = (heap_bytes() - before, 0);
    for task in tasks {
        most_polls = task.await.unwrap().max(most_polls);
    }
    (start.elapsed() / count, most_polls, bytes / count as usize)
}
