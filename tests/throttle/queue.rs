//! A queue keeps its pace however long it is and however its waiters are polled.

use crate::support::{get, script::Script, secs};
use crate::{API, send, server};
use futures_util::{StreamExt, stream};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::time::{Instant, advance, sleep};
use tower::{Layer, ServiceExt};
use tower_http_retry::{StandardLayer, ThrottleLayer};

/// Requests that wait under a rate of 100 a second, each in a task of its own.
struct Backlog {
    script: Script,
    polls: Arc<AtomicUsize>,
}

impl Backlog {
    async fn of(waiters: usize) -> Self {
        let (script, polls) = (Script::new(&["200"]), Arc::new(AtomicUsize::new(0)));
        let client = ThrottleLayer::new().rate(100, secs(1.0)).unwrap().layer(script.clone());
        for _ in 0..waiters {
            let (mut call, polls) = (Box::pin(client.clone().oneshot(get(API))), polls.clone());
            tokio::spawn(poll_fn(move |cx| {
                polls.fetch_add(1, Relaxed);
                call.as_mut().poll(cx)
            }));
        }
        // Each is polled as it joins, and once more at the next turn.
        sleep(secs(0.015)).await;
        assert!(polls.load(Relaxed) <= 2 * waiters + 10, "{polls:?} polls for {waiters}");
        Self { script, polls }
    }

    /// The sends, and the polls for each, while `time` passes.
    async fn during(&self, time: impl Future) -> (usize, f64) {
        let before = (self.script.count(), self.polls.load(Relaxed));
        time.await;
        let sends = self.script.count() - before.0;
        (sends, (self.polls.load(Relaxed) - before.1) as f64 / sends as f64)
    }
}

/// The paused clock does not show the time that polls take, so they are counted.
#[tokio::test(start_paused = true)]
async fn neither_the_pace_nor_the_polls_for_a_send_depend_on_the_length_even_after_a_stall() {
    for waiters in [500, 5000, 50_000] {
        let backlog = Backlog::of(waiters).await;
        let (sends, polls) = backlog.during(sleep(secs(2.0))).await;
        assert!(sends == 200 && polls < 4.0, "{waiters}: {sends} sends, {polls} polls each");

        // No task runs while the clock jumps, as when the thread is kept from running.
        let stall = async {
            advance(secs(0.25)).await;
            sleep(secs(2.0)).await;
        };
        let (sends, polls) = backlog.during(stall).await;
        let is_kept = (200..=202).contains(&sends) && polls < 5.0;
        assert!(is_kept, "{waiters}, after a stall: {sends} sends, {polls} polls each");
    }
}

#[tokio::test(start_paused = true)]
async fn the_pace_holds_under_buffered_while_the_loop_awaits_other_requests() {
    // Each request that is set aside is given a moment to take its turn.
    for (ahead, most) in [(1, 8.1), (3, 8.5), (16, 10.0), (100, 12.0)] {
        let throttle = ThrottleLayer::new().rate(50, secs(1.0)).unwrap();
        let client = StandardLayer::new().throttle(throttle).layer(Script::new(&["200"]));
        let mut pages = stream::iter(0..200).map(|_| send(&client, API)).buffered(ahead);
        let start = Instant::now();
        while let Some(page) = pages.next().await {
            page.unwrap();
            send(&client, API).await.unwrap();
        }
        let seconds = start.elapsed().as_secs_f64();
        assert!((7.9..most).contains(&seconds), "buffered({ahead}): {seconds} s for 400");
    }
}

#[tokio::test(start_paused = true)]
async fn the_pace_holds_when_one_task_polls_all_the_waiters() {
    let throttle = ThrottleLayer::new().rate(200, secs(1.0)).unwrap();
    let client = StandardLayer::new().throttle(throttle).layer(server(|_| (200, String::new())));
    let (calls, start) = (stream::iter(0..2000).map(|_| send(&client, API)), Instant::now());
    calls.buffered(1000).for_each(async |status| assert_eq!(status.unwrap(), 200)).await;
    assert!(start.elapsed() < secs(10.1), "{:?}", start.elapsed());
}
