//! Flagged pages, holds and the interrupt.

use crate::job::{Job, until};
use crate::program::wait;
use crate::site::Site;
use crate::support::{secs, server::reply};

#[tokio::test]
async fn a_flagged_page_goes_to_the_back_and_is_saved_once_it_is_content() {
    let site = Site::by_path(|path, visit| match (path, visit) {
        ("/a", 1) => reply(200, "", "Are you a robot?"),
        ("/a", 2) => reply(403, "", "no"),
        _ => reply(200, "", path.to_owned()),
    })
    .await;
    let job = Job::new(site.list("/a /b /c"));
    let output = job.run(&["--concurrency", "1", "--on-match", "a robot:200"], 0).await;
    assert_eq!(site.paths(), ["/a", "/b", "/c", "/a", "/a"]);
    assert!(site.times()[4] - site.times()[3] >= secs(1.0), "the second interval is 1 to 2 s");
    assert_eq!(job.pages(), ["/a", "/b", "/c"]);
    assert!(output.stdout.contains("flagged responses: 2 (200 direct: 1, 403 direct: 1)"));
}

#[tokio::test]
async fn a_page_that_stays_flagged_is_skipped_with_the_rule_and_advice() {
    let site = Site::by_path(|path, _| match path {
        "/challenge" => reply(202, "x-amzn-waf-action: challenge", "wait"),
        "/login" => reply(401, "", "log in"),
        _ => reply(403, "", "an ordinary failure here"),
    })
    .await;
    let job = Job::new(site.list("/challenge /login /other"));
    let output = job.run(&["--max-retries", "1", "--status-codes", "401, 429"], 1).await;
    let skipped = |line: &str| {
        let start = format!("crawl: skipped line {line}");
        output.stderr.lines().find(|text| text.starts_with(&start)).unwrap()
    };
    assert!(skipped("1").contains("`aws-waf-header`; asking the site for permission"));
    assert!(skipped("2").contains("its status, 401; logging in"));
    assert!(skipped("3").contains("answered 403"));
    assert_eq!((site.paths().len(), job.pages().len()), (5, 0));
}

#[tokio::test]
async fn no_page_of_an_origin_is_asked_for_before_its_retry_after() {
    let site = Site::by_path(|path, visit| match (path, visit) {
        ("/a", 1) => reply(200, "retry-after: 2", "slow down"),
        _ => reply(200, "", path.to_owned()),
    })
    .await;
    let job = Job::new(site.list("/a /b"));
    job.run(&["--concurrency", "1", "--on-match", "slow down"], 0).await;
    assert!(site.times()[1] - site.times()[0] >= secs(2.0));
    assert_eq!(job.pages(), ["/a", "/b"]);
}

#[tokio::test]
async fn a_held_origin_occupies_no_worker_even_behind_a_redirect() {
    let held = Site::by_path(|_, _| reply(429, "retry-after: 100", "")).await;
    let to_held = format!("location: {}", held.url("/0"));
    let open = Site::by_path(move |path, _| match path {
        "/away" => reply(302, &to_held, ""),
        _ => reply(200, "", path.to_owned()),
    })
    .await;
    let job = Job::new(held.list("/1 /2 /3 /4") + &open.list("/away /a /b /c"));
    let _crawl = job.start(&["--concurrency", "1"]);
    until(|| job.pages().len() == 3).await;
    assert_eq!(held.paths(), ["/1"]);
}

#[tokio::test]
async fn the_interrupt_exits_21_and_a_restart_goes_on() {
    let site = Site::by_path(|path, visit| match (path, visit) {
        ("/b" | "/c", 1) => reply(503, "", "busy"),
        _ => reply(200, "", path.to_owned()),
    })
    .await;
    let job = Job::new(site.list("/a /b /c /d"));
    let options = ["--concurrency", "1", "--interrupt-count", "2"];
    let output = job.run(&options, 21).await;
    assert!(output.stderr.contains("interrupted after 2 flagged responses"));
    assert!(output.stdout.contains("1 saved, 0 saved before, 0 skipped, 3 left"));
    job.run(&options, 0).await;
    assert_eq!(site.paths(), ["/a", "/b", "/c", "/b", "/c", "/d"]);
}

#[tokio::test]
async fn per_origin_the_successes_of_others_do_not_hide_a_block() {
    let closed = Site::by_path(|_, _| reply(403, "", "")).await;
    let open = Site::by_path(|_, _| reply(200, "", "")).await;
    let list = closed.list("/1 /2 /3") + &open.list("/1 /2 /3");
    let options =
        ["--concurrency", "1", "--max-retries", "0", "--interrupt-count", "3", "--per-origin"];
    Job::new(&list).run(&options[..6], 1).await;
    let stderr = Job::new(&list).run(&options, 21).await.stderr;
    assert!(stderr.contains(&format!("from {};", closed.url(""))), "{stderr}");
}

#[tokio::test]
async fn a_site_that_refuses_again_after_each_wait_it_named_brings_the_interrupt() {
    for (wait, scope) in [("", "--window=300"), ("1", "--per-origin"), ("2", "--window=3")] {
        let site = Site::by_path(move |_, _| reply(429, &format!("retry-after: {wait}"), "")).await;
        let options = ["--concurrency=1", "--max-retries=0", "--interrupt-count=3", scope];
        Job::new(site.list("/1 /2 /3 /4")).run(&options, 21).await;
        assert_eq!(site.paths().len(), 3);
    }
}

#[tokio::test]
async fn waits_that_help_bring_no_interrupt() {
    let site = Site::by_path(|path, _| match path {
        "/1" | "/3" => reply(429, "retry-after: 1", ""),
        _ => reply(200, "", ""),
    })
    .await;
    let options = ["--concurrency=1", "--max-retries=0", "--interrupt-count=2"];
    Job::new(site.list("/1 /2 /3 /4")).run(&options, 1).await;
}

#[tokio::test]
async fn the_interrupt_exits_21_though_nothing_reads_its_message() {
    let site = Site::by_path(|_, _| reply(403, "", "")).await;
    let job = Job::new(site.list("/1 /2 /3"));
    let mut crawl = job.start(&["--interrupt-count", "3"]);
    drop(crawl.stderr.take());
    wait(crawl, 21).await;
}
