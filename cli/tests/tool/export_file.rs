//! `export -o`, stopped and run again.

use crate::program::{Folder, lines_up_to};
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
