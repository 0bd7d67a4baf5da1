//! What `export -o` advises when it refuses a list, and that the advice works.

use crate::export_basics::param;
use crate::program::{Folder, lines_up_to};
use crate::server::reply;
use crate::site::{Site, Visit};
use serde_json::{Value, json};

async fn api(page: impl Fn(&Visit) -> Value + Send + Sync + 'static) -> Site {
    Site::new(move |visit| reply(200, "", page(visit).to_string())).await
}

fn ten(first: u64, last: u64) -> Vec<u64> {
    (first..=last).take(10).collect()
}

/// The first run must fail with this advice and keep the old file. The second must write 1 to 25.
async fn follow(site: &Site, first: &str, advice: &str, second: &str) {
    let folder = Folder::new().with("out", "old");
    let export = |options| format!("export {} -o out {options}", site.url("/"));
    let refusal = folder.run(&export(first), 1).await.says(advice);
    assert_eq!(folder.read("out"), "old");
    let goes_on = refusal.stderr.contains("run it again to go on");
    let output = folder.run(&export(second), 0).await;
    assert_eq!(output.stderr.contains("going on"), goes_on || second.contains("--no-check"));
    assert_eq!((folder.read("out"), folder.names().len()), (lines_up_to(25), 1));
}

/// As Datasette does, it takes a parameter that it does not know for a filter.
#[tokio::test]
async fn a_wrong_strategy_that_meets_an_empty_page() {
    let site = api(|visit| match (param(visit, "_next"), visit.path.contains('?')) {
        (None, true) => json!({ "items": [], "count": 0, "next_url": null }),
        (after, _) => {
            let last = after.unwrap_or(0) + 10;
            let next = (last < 25).then(|| format!("?_next={last}"));
            json!({ "items": ten(last - 9, 25), "count": 25, "next_url": next })
        }
    });
    let site = site.await;
    for wrong in ["--next number", "--next offset", "--next last:"] {
        follow(&site, wrong, "try --next url:/next_url", "--next url:/next_url").await;
    }
}

#[tokio::test]
async fn an_api_that_counts_from_another_number() {
    let site = api(|visit| json!({ "items": ten(param(visit, "page").unwrap_or(0) * 10 + 1, 25) }));
    follow(&site.await, "--next number", "try --query page=0", "--next number --query page=0")
        .await;

    let site = api(
        |visit| json!({ "items": ten(param(visit, "startIndex").unwrap_or(1).max(1), 25), "totalResults": 25 }),
    );
    let options = "--next offset --param startIndex --total /totalResults";
    let mended = format!("{options} --query startIndex=1");
    follow(&site.await, options, "try --query startIndex=1", &mended).await;
}

#[tokio::test]
async fn a_bound_that_is_inclusive_or_a_parameter_that_is_ignored() {
    let site = api(|visit| {
        let first = param(visit, "from").or(param(visit, "after").map(|after| after + 1));
        json!({ "items": ten(first.unwrap_or(1), 25), "total": 25 })
    });
    let (site, right) = (site.await, "--next last: --param after");
    follow(&site, "--next last: --param from", "a parameter that leaves that item out", right)
        .await;
    follow(&site, "--next offset", "--param names the parameter", right).await;
    follow(&site, "--next offset --repeat-is-end", "--next names a strategy", right).await;
}

#[tokio::test]
async fn a_list_that_shifted() {
    let site = api(|visit| {
        // Three orders before the first are deleted after one request.
        let rows: Vec<_> = (101..if visit.number == 1 { 104 } else { 0 }).chain(1..=25).collect();
        let items = rows.iter().skip(param(visit, "offset").unwrap_or(0) as usize).take(10);
        json!({ "items": Vec::from_iter(items), "total": rows.len() })
    });
    follow(&site.await, "--next offset", "the next run starts over", "--next offset").await;
}

#[tokio::test]
async fn a_total_that_does_not_match() {
    let counted = |total: fn(usize) -> u64| {
        api(move |visit| {
            let first = param(visit, "cursor").unwrap_or(1);
            let next = (first < 21).then_some(first + 10);
            json!({ "items": ten(first, 25), "next": next, "n": total(visit.number) })
        })
    };
    let options = "--next cursor:/next --total /n";
    let changed = counted(|request| if request == 1 { 26 } else { 25 }).await;
    follow(&changed, options, "if the list changed meanwhile, run it again", options).await;
    let (estimated, unchecked) = (counted(|_| 30).await, "--next cursor:/next --no-check");
    follow(&estimated, options, "put --no-check in place of --total", unchecked).await;
}

#[tokio::test]
async fn a_page_that_reports_an_error_or_is_not_ready() {
    for (status, body) in [(200, r#"{"items":[],"error":"busy"}"#), (202, r#"{"items":[]}"#)] {
        let site = Site::new(move |visit| match visit.number {
            2 => reply(status, "", body.to_owned()),
            _ => {
                let items = ten(param(visit, "offset").unwrap_or(0) + 1, 25);
                reply(200, "", json!({ "items": items }).to_string())
            }
        });
        follow(&site.await, "--next offset", "run it again to go on", "--next offset").await;
    }
}
