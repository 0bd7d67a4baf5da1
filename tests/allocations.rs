//! What the layers allocate and keep. One test in a program of its own, because the count covers all threads.

#[path = "../benches/overhead/stacks.rs"]
#[allow(dead_code, reason = "the peers are for the benchmarks")]
mod stacks;

use http::{Request, Response};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use std::alloc::System;
use std::convert::Infallible;
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::{BreakerLayer, ThrottleLayer};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[tokio::test(start_paused = true)]
async fn memory_is_neither_spent_on_successes_nor_kept_without_bound() {
    a_request_that_succeeds_at_once_allocates_at_most_once();
    ever_new_routes_and_credentials_do_not_grow_the_heap().await;
}

async fn ever_new_routes_and_credentials_do_not_grow_the_heap() {
    let server = service_fn(|request: Request<()>| async move {
        let response = match request.uri().path().as_bytes().last() {
            Some(b'a' | b'e' | b'g' | b'i') => {
                Response::builder().status(429).header("retry-after", 3600)
            }
            Some(b'c') => Response::builder().status(500),
            _ => Response::builder().header("ratelimit", "limit=9, remaining=5, reset=60"),
        };
        Ok::<_, Infallible>(response.body(()).unwrap())
    });
    let client = (BreakerLayer::new(), ThrottleLayer::new()).layer(server);
    let (mut heap, mut rejections) = (Vec::new(), 0);
    // The first half all but fills the 4,096 holds that an origin keeps.
    for number in 1..=20_000u32 {
        // A segment with a digit would count as an id.
        let name: String = number.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
        let request =
            Request::get(format!("https://api.test/{name}")).header("authorization", number);
        let result = client.clone().oneshot(request.body(()).unwrap()).await;
        rejections += u32::from(result.is_ok_and(|response| response.status() == 429));
        if number % 10_000 == 0 {
            let stats = HEAP.stats();
            heap.push(stats.bytes_allocated - stats.bytes_deallocated);
        }
    }
    assert!(rejections > 7500, "{rejections}");
    assert!(heap[1] < heap[0] + 16_000, "{heap:?}");
}

fn a_request_that_succeeds_at_once_allocates_at_most_once() {
    let mut stacks = stacks::all();
    for name in ["RetryLayer", "StandardLayer"] {
        let stack = stacks.iter_mut().find(|stack| stack.name == name).expect(name);
        for (shape, each) in stacks::SHAPES.into_iter().zip([0, 1, 1]) {
            assert_eq!(stack.allocations(shape, 1000, HEAP), 1000 * each, "{name}, {shape}");
        }
    }
}
