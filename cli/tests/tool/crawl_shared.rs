//! Several processes on one Redis.

use crate::job::{Job, until};
use crate::program::wait;
use crate::redis::Redis;
use crate::site::Site;
use crate::support::server::{Server, reply};
use std::sync::Arc;
use tokio::sync::Semaphore;

#[tokio::test]
async fn processes_with_one_id_share_the_counters_and_the_interrupt() {
    let redis = Redis::start();
    let url = redis.url();
    let options =
        |id| ["--redis", &url, "--crawl-id", id, "--interrupt-count", "2", "--max-retries", "0"];
    let closed = Site::by_path(|_, _| reply(403, "", "")).await;
    let silent = Server::tcp(|_, stream| async move {
        let _open = stream;
        std::future::pending().await
    })
    .await;
    let bystander = Job::new(silent.url("/"));
    let waiting = bystander.start(&options("one"));
    until(|| silent.connections() == 1).await;

    for (id, code) in [("one", 1), ("another", 1), ("one", 21)] {
        Job::new(closed.list("/")).run(&options(id), code).await;
    }
    assert!(wait(waiting, 21).await.stdout.contains("flagged responses: 2 (403 direct: 2)"));
}

#[tokio::test]
async fn a_crawl_outlives_its_redis_with_one_warning() {
    let mut redis = Redis::start();
    let gate = Arc::new(Semaphore::new(0));
    let opened = gate.clone();
    let site = Server::http(move |number, _| {
        let opened = opened.clone();
        async move {
            let _ = opened.acquire().await;
            reply(if number == 1 { 429 } else { 200 }, "", "page")
        }
    })
    .await;
    let job = Job::new(site.url("/"));
    let crawl = job.start(&["--redis", &redis.url()]);
    until(|| site.requests() == 1).await;
    redis.kill();
    gate.close();
    let output = wait(crawl, 0).await;
    assert_eq!(output.stderr.matches("Redis is unavailable").count(), 1);
    assert!(output.stdout.contains("flagged responses: 1"));
    assert_eq!(job.pages(), ["page"]);
}

#[tokio::test]
async fn a_process_keeps_to_a_hold_that_another_met() {
    let redis = Redis::start();
    let url = redis.url();
    let site = Server::http(|_, _| async { reply(429, "retry-after: 3600", "") }).await;
    Job::new(site.url("/first")).run(&["--redis", &url, "--max-retries", "0"], 1).await;

    // The second origin shows that the process has got past the first.
    let open = Server::http(|_, _| async { reply(200, "", "page") }).await;
    let job = Job::new(format!("{}\n{}", site.url("/second"), open.url("/")));
    let _waiting = job.start(&["--redis", &url, "--concurrency", "1"]);
    until(|| open.requests() == 1).await;
    assert_eq!(site.requests(), 1);
}
