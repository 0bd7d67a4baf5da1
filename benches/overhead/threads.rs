//! Two threads that send to one origin through clones of one service.

use crate::stacks::{Request, SHAPES, answer, tower_stack};
use crate::time;
use std::sync::Barrier;
use std::thread;
use tower::{Layer, Service, service_fn};
use tower_http_retry::{RetryLayer, StandardLayer};

pub fn compare() {
    let bare = service_fn(answer);
    println!("\n{}: nanoseconds added, on one thread and on each of two", SHAPES[2]);
    let print = |name: &str, layered: &dyn Fn(usize) -> f64| {
        let [one, two] = [1, 2].map(|threads| layered(threads) - nanoseconds(bare, threads));
        println!("  {name:24} {one:5.0} {two:5.0}");
    };
    print("RetryLayer", &|threads| nanoseconds(RetryLayer::new().layer(bare), threads));
    print("StandardLayer", &|threads| nanoseconds(StandardLayer::new().layer(bare), threads));
}

/// The median time of a request, over all threads' rounds.
fn nanoseconds(service: impl Service<Request> + Clone + Send + 'static, threads: usize) -> f64 {
    const ROUNDS: usize = 1001;
    const COUNT: u64 = 1024;
    let start = &Barrier::new(threads);
    let mut samples: Vec<_> = thread::scope(|scope| {
        let spawn = |service| {
            scope.spawn(move || {
                let mut stack = tower_stack("", service);
                start.wait();
                (0..ROUNDS).map(|_| time(&mut stack, SHAPES[2], COUNT)).collect::<Vec<_>>()
            })
        };
        let running: Vec<_> = std::iter::repeat_n(service, threads).map(spawn).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    samples.sort();
    samples[samples.len() / 2].as_nanos() as f64 / COUNT as f64
}
