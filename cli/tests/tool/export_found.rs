//! `export` with no strategy, with a key, at other origins, and into files of other names.

use crate::export_basics::param;
use crate::program::{Folder, lines_up_to};
use crate::server::reply;
use crate::site::{Site, Visit};
use serde_json::{Value, json};
use std::io::Read;

pub async fn api(page: impl Fn(&Visit) -> Value + Send + Sync + 'static) -> Site {
    Site::new(move |visit| reply(200, "", page(visit).to_string())).await
}

fn five(after: u64) -> Vec<u64> {
    (after + 1..=13).take(5).collect()
}

pub fn gunzip(folder: &Folder, name: &str) -> String {
    let (file, mut text) = (std::fs::File::open(folder.path(name)).unwrap(), String::new());
    flate2::read::MultiGzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

#[tokio::test]
async fn the_options_that_it_names_give_the_same_records() {
    type Style = fn(&Visit) -> Value;
    let styles: [(Style, &str); 4] = [
        (
            |visit| {
                let page = param(visit, "page").unwrap_or(0);
                json!({ "content": five(page * 5), "number": page, "last": page == 2 })
            },
            "--items /content --next number --param page --last-page /last --query page=0",
        ),
        (
            |visit| {
                let start = param(visit, "startIndex").unwrap_or(1).max(1);
                json!({ "Resources": five(start - 1), "startIndex": start, "totalResults": 13 })
            },
            "--items /Resources --next offset --param startIndex --query startIndex=1",
        ),
        (
            |visit| {
                let at = param(visit, "cursor").unwrap_or(0);
                json!({ "ids": five(at), "next_cursor": if at < 10 { at + 5 } else { 0 } })
            },
            "--items /ids --next cursor:/next_cursor --param cursor --end-value 0",
        ),
        (
            |visit| {
                let at = param(visit, "bookmark").unwrap_or(0);
                json!({ "docs": five(at), "bookmark": (at + 5).min(13).to_string() })
            },
            "--items /docs --next cursor:/bookmark --param bookmark --repeat-is-end",
        ),
    ];
    for (style, options) in styles {
        let (site, folder) = (api(style).await, Folder::new());
        let found = folder.run(&format!("export {}", site.url("/")), 0).await;
        assert_eq!(found.says(&format!("found {options}\n")).stdout, lines_up_to(13));
        let pinned = folder.run(&format!("export {} {options}", site.url("/")), 0).await;
        assert!(pinned.stdout == lines_up_to(13) && !pinned.stderr.contains("found"));
    }
}

#[tokio::test]
async fn candidates_are_named_as_options_that_are_safe_to_paste() {
    let site = api(|_| json!({ "a'; rm x": [{}], "b": [{}] })).await;
    let output = Folder::new().run(&format!("export {}", site.url("/")), 1).await;
    output.says(r"choose --items '/a'\''; rm x', or --items /b");

    let site = api(|visit| {
        let at = param(visit, "zq").unwrap_or(0);
        json!({ "items": five(at), "next_cursor": (at < 10).then_some(at + 5) })
    });
    let (site, folder) = (site.await, Folder::new());
    let export = format!("export {}", site.url("/"));
    folder.run(&export, 1).await.says("try --next cursor:/next_cursor --param NAME");
    assert_eq!(folder.run(&format!("{export} --param zq"), 0).await.stdout, lines_up_to(13));
}

#[tokio::test]
async fn a_key_holds_across_a_stop_also_in_gzip() {
    for name in ["out", "out.jsonl.GZ"] {
        let site = Site::new(|visit| {
            let items = five(param(visit, "from").map_or(0, |from| from - 1));
            reply(if visit.number == 3 { 401 } else { 200 }, "", json!(items).to_string())
        });
        let (site, folder) = (site.await, Folder::new());
        let export =
            format!("export {} --next last: --param from --key '' -o {name}", site.url("/"));
        folder.run(&export, 1).await;
        folder.run(&export, 0).await.says("going on after 9 items").says("complete: 13 items");
        let text = if name == "out" { folder.read(name) } else { gunzip(&folder, name) };
        assert_eq!((text, folder.names().len()), (lines_up_to(13), 1));
        assert_eq!(site.visits()[0].header("accept-encoding"), "gzip");
    }
}

/// util-linux's `script` provides the terminal.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_gets_a_bar_with_the_total() {
    let site = api(|visit| {
        let page = param(visit, "page").unwrap_or(1);
        json!({ "items": five(page * 5 - 5), "page": page, "total": 13 })
    });
    let (site, folder) = (site.await, Folder::new());
    let export = format!("'{}' export {} -o out", env!("CARGO_BIN_EXE_http-retry"), site.url("/"));
    let mut script = tokio::process::Command::new("script");
    script.args(["-qec", &export, "/dev/null"]).current_dir(folder.path(""));
    script.env("TERM", "xterm").env("no_proxy", "*").stdin(std::process::Stdio::null());
    let screen = crate::program::finish(&mut script, 0).await.stdout;
    assert!(screen.contains("/13 items") && !screen.contains("so far"), "{screen}");
}

#[tokio::test]
async fn a_name_that_promises_another_format_is_refused() {
    let (site, folder) = (api(|_| json!([])).await, Folder::new());
    for name in ["a.csv", "a.XLSX", "a.csv.gz", "a.jsonl.zst", "a.parquet"] {
        folder
            .run(&format!("export {} -o {name}", site.url("/")), 1)
            .await
            .says("JSON Lines, not .");
    }
    assert!(site.visits().is_empty() && folder.names().is_empty());
    folder.run(&format!("export {} -o empty.gz", site.url("/")), 0).await;
    assert_eq!(gunzip(&folder, "empty.gz"), "");
}

#[tokio::test]
async fn a_dash_is_stdout() {
    let (site, folder) = (api(|_| json!([1])).await, Folder::new());
    let export = format!("export {} -o -", site.url("/"));
    assert_eq!(folder.run(&export, 0).await.stdout, "1\n");
    let incremental = format!("{export} --since-field /at --since-param since");
    folder.run(&incremental, 1).await.says("needs a file");
    assert!(folder.names().is_empty());
}

#[tokio::test]
async fn links_to_another_origin_need_an_option_and_credentials_another() {
    let other = api(|_| json!({ "items": [2] })).await;
    let link = other.url("/?page=2");
    let site = api(move |visit| match param(visit, "page") {
        None => json!({ "items": [1], "next": link }),
        Some(_) => json!({ "items": [2] }),
    });
    let (site, folder, origin) = (site.await, Folder::new(), other.url(""));
    let export = format!("export {} -u a:b", site.url("/"));
    folder.run(&export, 1).await.says("--allow-origin");
    assert_eq!(folder.run(&format!("{export} --rebase-links"), 0).await.stdout, lines_up_to(2));
    assert!(other.visits().is_empty());
    for (option, sent) in [("--allow-origin", ""), ("--trust-origin", "Basic YTpi")] {
        assert_eq!(
            folder.run(&format!("{export} {option} {origin}"), 0).await.stdout,
            lines_up_to(2)
        );
        assert_eq!(other.visits().pop().unwrap().header("authorization"), sent);
    }
}
