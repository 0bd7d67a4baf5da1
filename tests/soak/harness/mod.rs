//! Sends seeded requests through the full stack to faulty servers, and keeps the books.
//!
//! The seed fixes each request and the fault of each attempt. It does not fix how they interleave.

mod caller;
mod exchange;
mod fault;
mod job;
mod ledger;
mod origin;
mod report;
mod stack;
mod usage;

use futures_util::{StreamExt, future::join_all, stream};
use http::Version;
use job::Job;
use ledger::{Ledger, Setup};
use report::Report;
use stack::Stack;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::timeout;
use usage::Usage;

/// Requests under way at once, in each setup.
const CALLERS: usize = 24;
const SETUPS: [Setup; 5] = [
    Setup { version: Version::HTTP_11, has_replicas: false, is_first_silent: false },
    Setup { version: Version::HTTP_2, has_replicas: false, is_first_silent: false },
    Setup { version: Version::HTTP_11, has_replicas: true, is_first_silent: false },
    Setup { version: Version::HTTP_2, has_replicas: true, is_first_silent: false },
    Setup { version: Version::HTTP_11, has_replicas: true, is_first_silent: true },
];
/// Only something that would never end takes this long, however slow the machine.
const PATIENCE: Duration = Duration::from_secs(120);
/// How often the run looks at itself.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub seed: u64,
    /// Heap and sockets are measured after each.
    pub rounds: u64,
    /// Requests in a round, in equal parts for the setups.
    pub round_size: u64,
    /// For an attempt, and for an idle body.
    pub timeout: Duration,
}

pub fn run(plan: Plan) -> Report {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).enable_all().build().unwrap().block_on(soak(plan))
}

async fn soak(plan: Plan) -> Report {
    let start = Instant::now();
    let (mut servers, mut stacks) = (Vec::new(), Vec::new());
    for setup in SETUPS {
        let (ledger, mut urls) = (Arc::new(Ledger::new(setup)), Vec::new());
        for place in 0..=usize::from(setup.has_replicas) {
            let server = origin::start(plan.seed, place, ledger.clone()).await;
            urls.push(server.url("/"));
            servers.push(server);
        }
        stacks.push(Stack::new(plan, urls, ledger));
    }
    let idle = Usage::now();
    let mut rounds = Vec::with_capacity(plan.rounds as usize);
    let parts = SETUPS.len() as u64;
    let share = plan.round_size / parts;
    for round in 0..plan.rounds {
        let sends = stacks.iter().zip(0..).map(|(stack, part)| {
            let first = (parts * round + part) * share;
            send_all(stack, plan.seed, first..first + share)
        });
        let (mut sending, mut peak_sockets) = (join_all(sends), 0);
        while timeout(TICK, &mut sending).await.is_err() {
            peak_sockets = peak_sockets.max(Usage::now().descriptors - idle.descriptors);
            stacks.iter().for_each(Stack::keep_pace);
        }
        idle.wait_for_return().await;
        stacks.iter().for_each(Stack::close_round);
        rounds.push(report::Round { heap: Usage::now().heap - idle.heap, peak_sockets });
    }
    let books = stacks.iter().map(|stack| stack.ledger.books()).collect();
    Report { plan, rounds, books, elapsed: start.elapsed() }
}

async fn send_all(stack: &Stack, seed: u64, ids: Range<u64>) {
    let send = |id| async move {
        let call = tokio::spawn(caller::call(stack.clone(), Job::new(seed, id)));
        let ended = timeout(PATIENCE, call).await;
        ended.unwrap_or_else(|_| panic!("request {id} hangs")).unwrap();
    };
    stream::iter(ids).for_each_concurrent(CALLERS, send).await;
}
