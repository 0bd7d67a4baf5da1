//! `export -o`, stopped and run again.

use crate::export_basics::param;
use crate::program::{Folder, finish, lines_up_to};
use crate::server::reply;
use crate::site::Site;
use serde_json::json;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// The numbers from 1 in pages of 10. While the flag is set, page 3 is refused.
async fn numbers(pages: u64, is_broken: Arc<AtomicBool>) -> Site {
    Site::new(move |visit| {
        let page = visit.path.split_once("page=").map_or(1, |(_, page)| page.parse().unwrap());
        let items = Vec::from_iter(page * 10 - 9..=page * 10);
        let status = if page == 3 && is_broken.load(SeqCst) { 401 } else { 200 };
        reply(
            status,
            "",
            json!({ "items": items, "next_page": (page < pages).then_some(page + 1) }).to_string(),
        )
    })
    .await
}

/// A folder in which an export has failed after two pages, and the command, which would now work.
async fn stopped() -> (Site, Folder, String) {
    let is_broken = Arc::new(AtomicBool::new(true));
    let (site, folder) = (numbers(4, is_broken.clone()).await, Folder::new().with("out", "old"));
    let export = format!("export {} --query key=s3cret -o out", site.url("/"));
    folder.run(&export, 1).await.says("run it again to go on");
    is_broken.store(false, SeqCst);
    (site, folder, export)
}

#[tokio::test]
async fn killed_again_and_again_it_gives_each_record_once() {
    let (site, folder) = (numbers(2000, Arc::default()).await, Folder::new());
    let (export, kills) = (format!("export {} -o out", site.url("/")), 25);
    for _ in 0..kills {
        // The program runs on until the signal arrives, so each kill meets it somewhere else.
        folder.run_until(&export, "so far").await;
    }
    folder.run(&export, 0).await.says("complete: 20000 items");
    assert!(folder.read("out") == lines_up_to(20_000));
    assert_eq!(folder.names(), ["out"]);
}

#[tokio::test]
async fn a_torn_page_is_cut_off_and_the_old_file_stands_until_the_end() {
    let (site, folder, export) = stopped().await;
    assert!(folder.read("out") == "old" && !folder.read("out.checkpoint").contains("s3cret"));
    fs::write(folder.path("out.part"), lines_up_to(22) + "2").unwrap();
    folder.run(&export, 0).await.says("going on after 20 items");
    assert_eq!((folder.read("out"), site.visits().len()), (lines_up_to(40), 5));

    folder.run(&export, 0).await;
    assert_eq!(folder.read("out"), lines_up_to(40));
}

#[tokio::test]
async fn a_part_that_has_changed_is_written_anew() {
    for part in [lines_up_to(5), lines_up_to(20).replace('7', "\0")] {
        let (_site, folder, export) = stopped().await;
        fs::write(folder.path("out.part"), part).unwrap();
        folder.run(&export, 0).await.says("starts over");
        assert_eq!(folder.read("out"), lines_up_to(40));
    }
}

#[tokio::test]
async fn a_checkpoint_of_another_list_or_version_or_a_second_run_is_refused() {
    let (_site, folder, export) = stopped().await;
    folder.run(&format!("{export} --query status=open"), 1).await.says("other options; delete it");

    let lock = fs::File::open(folder.path("out.part")).unwrap();
    lock.lock().unwrap();
    folder.run(&export, 1).await.says("another run is writing it");
    drop(lock);

    let stored = folder.read("out.checkpoint");
    for (text, cause) in
        [(stored.replace("\"version\":1", "\"version\":9"), "version 9"), ("{".into(), "EOF")]
    {
        fs::write(folder.path("out.checkpoint"), text).unwrap();
        folder.run(&export, 1).await.says(cause);
    }
    assert_eq!(folder.read("out.part"), lines_up_to(20));
}

#[tokio::test]
async fn a_missing_url_leaves_the_file_alone() {
    let folder = Folder::new().with("out", "old");
    folder.run("export -o out", 1).await.says("<URL>");
    folder.run("export '' -o out", 1).await.says("http://");
    assert_eq!((folder.read("out"), folder.names()), ("old".into(), vec!["out".to_owned()]));
}

#[tokio::test]
async fn another_header_is_refused_and_a_renewed_credential_is_not() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let (site, folder) = (numbers(4, is_broken.clone()).await, Folder::new());
    let export = |headers| format!("export {} -o out {headers}", site.url("/"));
    folder.run(&export("-H X-Tenant:a -H Authorization:old -H X-Api-Key:old"), 1).await;
    is_broken.store(false, SeqCst);
    for headers in ["-H X-Tenant:b", "", "-H X-Tenant:a -H X-Region:eu"] {
        folder.run(&export(headers), 1).await.says("other headers; delete it to start over");
    }
    let renewed = export("-H X-Api-Key:new -H Authorization:new -H x-tenant:a");
    folder.run(&renewed, 0).await.says("going on after 20 items");
    assert_eq!(folder.read("out"), lines_up_to(40));
}

/// The files in `stored/57dfba5` were written by that release, and must never be made anew. They
/// are for URLs at orders.test, so the site stands in as the proxy.
#[tokio::test]
async fn the_checkpoints_of_57dfba5_are_gone_on_from() {
    let digits = |tens| "0123456789".repeat(tens);
    let site = Site::new(move |visit| match param(visit, "page") {
        Some(_) => reply(200, "", json!({ "items": Vec::from_iter(21..=40) }).to_string()),
        None => {
            let head = r#"etag: "v1" | content-range: bytes 1999999-2999999/3000000"#;
            assert_eq!(visit.header("range"), "bytes=1999999-");
            reply(206, head, "9".to_owned() + &digits(100_000))
        }
    });
    let site = site.await;
    let folder = Folder::new()
        .with("orders.checkpoint", include_str!("stored/57dfba5/orders.checkpoint"))
        .with("orders.part", include_str!("stored/57dfba5/orders.part"))
        .with("file.checkpoint", include_str!("stored/57dfba5/file.checkpoint"))
        .with("file.part", digits(200_000));
    for command in [
        "export http://orders.test/ --query key=s3cret -H X-Tenant:a --next url:/next -o orders",
        "fetch http://orders.test/file --continue -o file",
    ] {
        finish(folder.command(command).env("http_proxy", site.url("")), 0).await;
    }
    assert_eq!(folder.read("orders"), lines_up_to(40));
    assert!(folder.read("file") == digits(300_000));
    assert_eq!(site.visits().len(), 2);
}
