//! Memory and time of long lists: `cargo bench --all-features --bench paginate`.
//!
//! The API is a service in this process that writes each page on demand, so no socket is timed.

use futures_util::TryStreamExt;
use http::{Request, Response};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use std::alloc::System;
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tower::ServiceBuilder;
use tower_http_retry::RetryLayer;
use tower_http_retry::paginate::{Endpoint, Items, Next, Paginator};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const MILLION: u64 = 1_000_000;
const ROUNDS: usize = 5;

#[derive(serde::Deserialize)]
struct Order {
    id: u64,
    customer: String,
}

fn page(request: &Request<String>, total: u64, size: u64) -> String {
    let cursor = request.uri().query().and_then(|query| query.strip_prefix("cursor="));
    let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    let end = total.min(start + size);
    let order = |id| format!(r#"{{"id":{id:7},"customer":"customer-{id:07}","total":12.50}}"#);
    let items = (start..end).map(order).collect::<Vec<_>>().join(",");
    let next = if end < total { end.to_string() } else { "null".into() };
    format!(r#"{{"items":[{items}],"next":{next}}}"#)
}

fn orders(total: u64, size: u64) -> Items<Order> {
    let client = ServiceBuilder::new().layer(RetryLayer::new()).service_fn(move |request| {
        std::future::ready(Ok::<_, Infallible>(Response::new(page(&request, total, size))))
    });
    let endpoint = Endpoint::new("https://api.example.com/orders").unwrap();
    let paginator = Paginator::new(client, endpoint, Next::cursor("/next", "cursor").unwrap());
    paginator.items_at("/items").unwrap().max_pages(u64::MAX).unwrap().items()
}

/// Reads a list, checks it, and calls `each` after every item.
async fn read(total: u64, size: u64, mut each: impl FnMut()) {
    let (mut orders, mut count) = (orders(total, size), 0);
    while let Some(order) = orders.try_next().await.unwrap() {
        assert_eq!((order.id, order.customer.len()), (count, 16));
        count += 1;
        each();
    }
    assert_eq!(count, total);
}

fn live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// The most heap that the stream holds between two items.
async fn held(total: u64, size: u64) -> usize {
    let (before, mut most) = (live_bytes(), 0);
    read(total, size, || most = most.max(live_bytes())).await;
    most - before
}

/// A short list is read until a million items have passed, and the mean taken. A sample a tenth as
/// long would more often escape the machine's noise, and so distort the ratio.
async fn time(total: u64, size: u64) -> Duration {
    let (start, lists) = (Instant::now(), MILLION / total);
    for _ in 0..lists {
        read(total, size, || {}).await;
    }
    start.elapsed().div_f64(lists as f64)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| Items | Page size | Most heap held | Time, best of {ROUNDS} | Ratio |");
    println!("|---|---|---|---|---|");
    for size in [1000, 100, 10] {
        let totals = [MILLION / 10, MILLION];
        let mut best = [Duration::MAX; 2];
        // In turns, so that a change in the machine's load meets both.
        for _ in 0..ROUNDS {
            for (total, best) in totals.into_iter().zip(&mut best) {
                *best = time(total, size).await.min(*best);
            }
        }
        for (total, time) in totals.into_iter().zip(best) {
            let (kib, ratio) = (held(total, size).await / 1024, time.div_duration_f64(best[0]));
            let ms = time.as_millis();
            println!("| {total} | {size} | {kib} KiB | {ms} ms | {ratio:.2} |");
        }
    }
}
