//! What a request costs: the success path beside the peers, the retry path, hint parsing, and
//! throughput over loopback. Allocations are counted by `scale`, because counting takes time.

mod loopback;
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

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    success_path(&mut criterion);
    threads::compare();
    loopback::compare();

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

#[tokio::main(flavor = "current_thread")]
async fn success_path(criterion: &mut Criterion) {
    let mut stacks = stacks::all();
    for shape in SHAPES {
        for stack in &mut stacks {
            criterion.bench_function(&format!("success/{shape}/{}", stack.name), |bencher| {
                bencher.iter_custom(|count| time(stack, shape, count))
            });
        }
    }
    print_ratios(&mut stacks);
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

/// The stacks take turns here, so that a machine whose speed drifts affects all alike.
fn print_ratios(stacks: &mut [Stack]) {
    const ROUNDS: usize = 301;
    const COUNT: u64 = 1024;
    for shape in SHAPES {
        let mut samples = vec![Vec::new(); stacks.len()];
        for _ in 0..ROUNDS {
            for (stack, samples) in stacks.iter_mut().zip(&mut samples) {
                samples.push(time(stack, shape, COUNT));
            }
        }
        samples.iter_mut().for_each(|samples| samples.sort());
        let index = |name| stacks.iter().position(|stack| stack.name == name).unwrap();
        let median = |name| samples[index(name)][ROUNDS / 2].as_nanos() as f64 / COUNT as f64;
        let added = |name| median(name) - median(stacks[index(name)].baseline);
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
