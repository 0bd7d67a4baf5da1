//! The output folder after a kill, damage, or another version of the program.

use crate::job::{Job, until};
use crate::site::Site;
use crate::support::server::{Server, read_through, reply};
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;
use tokio::io::AsyncWriteExt;

async fn echo() -> Site {
    Site::by_path(|path, _| reply(200, "", path.to_owned())).await
}

#[tokio::test]
async fn after_a_kill_in_mid_body_only_that_page_is_fetched() {
    let site = echo().await;
    let slow = Server::tcp(|number, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        let start = b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\ncontent-type: font/ttf\r\n\r\nsl";
        stream.write_all(start).await.unwrap();
        if number == 1 {
            std::future::pending::<()>().await;
        }
        stream.write_all(b"ow").await.unwrap();
    })
    .await;
    let job = Job::new(site.list("/a /b") + &slow.url("/"));
    let partials = || fs::read_dir(job.path("out/partial")).unwrap().flatten().collect::<Vec<_>>();
    let index_lines = || fs::read_to_string(job.path("out/index.jsonl")).map(|i| i.lines().count());
    let mut crawl = job.start(&[]);
    until(|| index_lines().is_ok_and(|lines| lines == 3) && partials().len() == 1).await;
    crawl.kill().await.unwrap();
    assert_eq!(job.pages(), ["/a", "/b"]);

    File::open(partials()[0].path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(job.run(&[], 0).await.stdout.contains("1 saved, 2 saved before"));
    assert_eq!(job.pages(), ["/a", "/b", "slow"]);
    assert_eq!((site.paths().len(), partials().len()), (2, 0));
}

#[tokio::test]
async fn an_index_torn_anywhere_is_mended() {
    let site = echo().await;
    let job = Job::new(site.list("/a /b"));
    job.run(&[], 0).await;
    let path = job.path("out/index.jsonl");
    let index = fs::read(&path).unwrap();
    for (length, missing) in [(index.len() - 1, 1), (index.len() - 30, 1), (45, 2), (9, 2), (0, 2)]
    {
        fs::write(&path, &index[..length]).unwrap();
        let before = site.paths().len();
        job.run(&[], 0).await;
        assert_eq!((site.paths().len() - before, job.index().len()), (missing, 2));
        assert_eq!(job.pages(), ["/a", "/b"]);
    }
}

#[tokio::test]
async fn a_page_that_was_removed_or_cut_is_fetched_again() {
    let site = echo().await;
    let job = Job::new(site.list("/a /b /c"));
    job.run(&[], 0).await;
    let file = |n: usize| job.path("out").join(job.index()[n]["file"].as_str().unwrap());
    fs::remove_file(file(0)).unwrap();
    fs::write(file(1), "").unwrap();
    job.run(&[], 0).await;
    assert_eq!((job.pages(), site.paths().len()), (["/a", "/b", "/c"].map(String::from).into(), 5));
}

#[tokio::test]
async fn an_unknown_index_is_refused_and_left_alone() {
    for (index, cause) in [
        ("{\"format\":\"crawl-index\",\"version\":2}\n{\"to", "format version 2"),
        ("my notes", "not written by crawl"),
    ] {
        let job = Job::new("");
        fs::create_dir(job.path("out")).unwrap();
        fs::write(job.path("out/index.jsonl"), index).unwrap();
        assert!(job.run(&[], 2).await.stderr.contains(cause));
        assert_eq!(fs::read_to_string(job.path("out/index.jsonl")).unwrap(), index);
    }
}

#[tokio::test]
async fn a_folder_of_version_1_is_read() {
    let site = echo().await;
    let job = Job::new(site.list("/a /b"));
    let index = concat!(
        r#"{"format":"crawl-index","version":1}"#,
        "\n",
        r#"{"url":"URL","file":"pages/950c1a686ac54e3d58952b98f317b92c-127.0.0.1_a","bytes":3,"#,
        r#""final_url":"URL","status":200,"content_type":null}"#,
        "\n",
    );
    fs::create_dir_all(job.path("out/pages")).unwrap();
    fs::write(job.path("out/index.jsonl"), index.replace("URL", &site.url("/a"))).unwrap();
    fs::write(job.path("out/pages/950c1a686ac54e3d58952b98f317b92c-127.0.0.1_a"), "old").unwrap();
    job.run(&[], 0).await;
    assert_eq!(site.paths(), ["/b"]);
    assert_eq!(job.pages(), ["/b", "old"]);
}

/// The release 928c984 wrote this folder, and 57dfba5 writes the same bytes.
#[tokio::test]
async fn a_released_folder_is_found_whole() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tool/stored/crawl");
    let job = Job::new("http://127.0.0.1:18431/one.txt\nhttp://127.0.0.1:18431/two.html\n");
    fs::create_dir_all(job.path("out/pages")).unwrap();
    let pages = fs::read_dir(stored.join("pages")).unwrap();
    let pages = pages.map(|page| Path::new("pages").join(page.unwrap().file_name()));
    for file in pages.chain(["index.jsonl".into()]) {
        fs::copy(stored.join(&file), job.path("out").join(&file)).unwrap();
    }
    let stdout = job.run(&[], 0).await.stdout;
    assert!(stdout.starts_with("2 URLs: 0 saved, 2 saved before"), "{stdout}");
}
