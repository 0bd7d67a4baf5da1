//! What a request costs: the success path beside the peers, the retry path, hint parsing, and
//! throughput over loopback. Allocations are counted by `scale`, because counting takes time.

mod loopback;
mod origins;
mod stacks;
#[path = "../../tests/support/mod.rs"]
mod support;
mod threads;
#[path = "../common/turns.rs"]
mod turns;

use criterion::Criterion;
use stacks::{PEERS, SHAPES, Stack};
use std::hint::black_box;
use std::time::{Duration, Instant, SystemTime};
use tower::{Layer, ServiceExt};
use tower_http_retry::{RetryLayer, hint};

/// Few enough requests to stay in the cache.
const BATCH: u64 = 32;

/// With the argument `success`, stops after the comparisons with the peers.
fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    // Outside any task, so that tokio's budget never makes a future yield.
    let context = runtime.enter();
    origins::compare();
    compare_retry_layers();
    drop(context);
    if std::env::args().any(|argument| argument == "success") {
        return;
    }
    threads::compare();
    loopback::compare();

    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    // Last, because once a clock has been paused, reading the time is slower in the whole process.
    let runtime = support::paused_runtime();
    criterion.bench_function("retry/503 then 200", |bencher| {
        let (layer, status) = (RetryLayer::new(), std::cell::Cell::new(200));
        let server = tower::service_fn(|_| async {
            status.set(703 - status.get());
            http::Response::builder().status(status.get()).body(String::new())
        });
        bencher.iter(|| runtime.block_on(layer.layer(server).oneshot(stacks::request(SHAPES[2]))));
    });
    for (name, lines) in [
        ("seconds", "retry-after: 30"),
        (
            "date",
            "date: Fri, 25 Dec 2026 12:00:00 GMT | retry-after: Fri, 25 Dec 2026 12:00:30 GMT",
        ),
        ("quota", "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1798200050"),
        ("none", "content-type: text/html"),
    ] {
        let (headers, now) = (support::headers(lines), SystemTime::now());
        criterion.bench_function(&format!("hint/{name}"), |bencher| {
            bencher.iter(|| hint::retry_after(black_box(&headers), now))
        });
    }
}

fn time(stack: &mut Stack, shape: &str, count: u64) -> Duration {
    let mut total = Duration::ZERO;
    for done in (0..count).step_by(BATCH as usize) {
        let requests = (done..count.min(done + BATCH)).map(|_| stacks::request(shape)).collect();
        (stack.run)(requests, &mut |batch| {
            let start = Instant::now();
            batch();
            total += start.elapsed();
        });
    }
    total
}

/// Each stack's nanoseconds for a request. They take turns, so that a machine whose speed drifts
/// affects all alike, and rounds are short, so that the median one was not interrupted.
fn medians(stacks: &mut [Stack], shape: &str) -> Vec<f64> {
    const ROUNDS: usize = 1001;
    const COUNT: u64 = 128;
    let mut samples = vec![Vec::new(); stacks.len()];
    for _ in 0..ROUNDS {
        for (stack, samples) in stacks.iter_mut().zip(&mut samples) {
            samples.push(time(stack, shape, COUNT));
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort());
    samples.iter().map(|samples| samples[ROUNDS / 2].as_nanos() as f64 / COUNT as f64).collect()
}

fn compare_retry_layers() {
    let mut stacks = stacks::all();
    for shape in SHAPES {
        let times = medians(&mut stacks, shape);
        let index = |name| stacks.iter().position(|stack| stack.name == name).unwrap();
        let added = |name| times[index(name)] - times[index(stacks[index(name)].baseline)];
        let fastest_peer = PEERS.into_iter().map(added).fold(f64::MAX, f64::min);
        println!("\n{shape}: nanoseconds added, and the ratio to the fastest peer");
        for stack in stacks.iter().filter(|stack| stack.name != stack.baseline) {
            println!(
                "  {:24} {:5.0} {:5.2}",
                stack.name,
                added(stack.name),
                added(stack.name) / fastest_peer
            );
        }
    }
}
