//! How long a call waits beside a batch that keeps the queue full, on the paused clock.

use futures_util::future::join_all;
use http::{Request, Response};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::throttle::Priority;
use tower_http_retry::{StandardLayer, ThrottleLayer};

const TURN: Duration = Duration::from_millis(100);
const BATCH_TASKS: u32 = 600;
const CALLS: u32 = 300;
/// No multiple of a turn, so that the calls arrive at every moment of one.
const GAP: Duration = Duration::from_millis(1013);

fn request(path: &str, token: &str, priority: Priority) -> Request<String> {
    let request = Request::get(format!("https://api.test/{path}")).header("authorization", token);
    request.extension(priority).body(String::new()).unwrap()
}

/// Prints a row for calls with this credential and priority. The batch's credential is `batch`.
async fn run(name: &str, calls: u32, token: &str, priority: Priority) {
    let served = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
    let counts = served.clone();
    let server = service_fn(move |request: Request<String>| {
        counts[usize::from(request.uri().path() == "/call")].fetch_add(1, Relaxed);
        async { Ok::<_, Infallible>(Response::new(String::new())) }
    });
    let throttle = ThrottleLayer::new().rate(1, TURN).unwrap();
    let client = StandardLayer::new().throttle(throttle).layer(server);

    let mut batch = JoinSet::new();
    for _ in 0..BATCH_TASKS {
        let client = client.clone();
        batch.spawn(async move {
            loop {
                client.clone().oneshot(request("job", "batch", Priority::Normal)).await.unwrap();
            }
        });
    }
    let call = async |number: u32| {
        sleep(GAP * (number + 1)).await;
        let start = Instant::now();
        client.clone().oneshot(request("call", token, priority)).await.unwrap();
        start.elapsed()
    };
    let rates = async {
        sleep(GAP * CALLS).await;
        let seconds = (GAP * CALLS).as_secs_f64();
        served.each_ref().map(|count| f64::from(count.load(Relaxed)) / seconds)
    };
    let (mut waits, [jobs, others]) = tokio::join!(join_all((0..calls).map(call)), rates);
    waits.sort();
    let [median, longest] = [waits.get(waits.len() / 2), waits.last()]
        .map(|wait| wait.map_or(String::new(), |wait| format!("{:.3} s", wait.as_secs_f64())));
    println!("{name:32}{median:>12}{longest:>14}{jobs:10.2}{:8.2}", jobs + others);
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    println!("Calls beside the batch           Median wait  Longest wait   Batch/s   All/s");
    run("None", 0, "batch", Priority::Normal).await;
    run("Like the batch's own", CALLS, "batch", Priority::Normal).await;
    run("Priority::High", CALLS, "batch", Priority::High).await;
    run("Another credential", CALLS, "other", Priority::Normal).await;
}
