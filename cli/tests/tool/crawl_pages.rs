//! The list, the options, and what is saved.

use crate::crawl::gzip;
use crate::job::Job;
use crate::site::Site;
use crate::support::server::{Server, read_through, reply};
use std::fs;
use tokio::io::AsyncWriteExt;

#[tokio::test]
async fn pages_are_saved_decoded_after_redirects_and_indexed() {
    let site = Site::by_path(|path, _| match path {
        "/old" => reply(301, "location: new page#top", ""),
        "/new%20page" => {
            reply(200, "content-encoding: gzip | content-type: text/html", gzip("new"))
        }
        "/loud" => reply(200, "content-encoding: X-GZIP", gzip("loud")),
        _ => reply(200, "content-encoding: identity | content-type: image/png", "plain"),
    })
    .await;
    let job = Job::new(site.list("/old /loud /plain"));
    let output = job.run(&[], 0).await;
    assert_eq!(job.pages(), ["loud", "new", "plain"]);
    assert_eq!(output.stderr, "");
    assert!(output.stdout.starts_with("3 URLs: 3 saved"));

    let entry = job.index().into_iter().find(|entry| entry["url"] == site.url("/old")).unwrap();
    assert_eq!(entry["final_url"], site.url("/new%20page"));
    assert_eq!(entry["content_type"], "text/html");
    assert_eq!(fs::read(job.path("out").join(entry["file"].as_str().unwrap())).unwrap(), b"new");
}

#[tokio::test]
async fn a_list_may_be_written_as_people_write_it() {
    let site = Site::by_path(|path, _| reply(200, "", path.to_owned())).await;
    let [a, b, c] = ["/a", "/b", "/é"].map(|path| site.url(path));
    let loud = b.replace("http", "HTTP");
    let list = format!("\u{feff}{a}\r\n\r\n # note\r\n\t{loud}  # why\r{a}#part\n\u{a0}{c} ");
    let job = Job::new(list);
    job.run(&[], 0).await;
    assert_eq!(job.pages(), ["/%C3%A9", "/a", "/b"]);
    assert_eq!(site.paths().len(), 3);
}

#[tokio::test]
async fn bad_urls_are_reported_by_line_and_the_rest_is_fetched() {
    let site = Site::by_path(|_, _| reply(200, "", "good")).await;
    let good = site.url("/");
    let with_password = good.replace("//", "//me:secret@");
    let job = Job::new(format!(
        "# list\r\na.test\r\n{good}\nfile:///x\n{with_password}\n{good} {good}\nhttp://"
    ));
    let stderr = job.run(&[], 1).await.stderr;
    for (line, cause) in [
        (2, "it does not start"),
        (4, "it does not start"),
        (5, "it holds a user"),
        (6, "it holds a space"),
        (7, "empty host"),
    ] {
        assert!(stderr.contains(&format!("line {line}: bad URL: {cause}")), "{stderr}");
    }
    assert!(!stderr.contains("secret"));
    assert_eq!(job.pages(), ["good"]);
}

#[tokio::test]
async fn every_url_gets_a_file_of_its_own_inside_pages() {
    let site = Site::by_path(|path, _| reply(200, "", path.to_owned())).await;
    let long = "x".repeat(3000);
    let job = Job::new(site.list(&format!(
        "/../../up /..%2f..%2fup2 /..\\..\\up3 /%00 /a /A /a/ /a?x=../../up /{long}1 /{long}2"
    )));
    job.run(&[], 0).await;
    assert_eq!(job.pages().len(), 10);
    let count = |folder| fs::read_dir(job.path(folder)).unwrap().count();
    assert_eq!([count("."), count("out"), count("out/partial")], [2, 3, 0]);
}

#[tokio::test]
async fn skipped_pages_are_listed_with_their_causes() {
    let site = Site::by_path(|path, _| match path {
        "/loop" => reply(302, "location: /loop", ""),
        "/away" => reply(302, "location: mailto:a@a.test", ""),
        "/big" => reply(200, "content-encoding: gzip", gzip(&"x".repeat(101))),
        "/odd" => reply(200, "content-encoding: lzma | content-type: image/png", "?"),
        "/down" => reply(500, "", ""),
        "/part" => reply(206, "", "par"),
        _ => reply(404, "", "gone"),
    })
    .await;
    let job = Job::new(site.list("/loop /away /big /odd /down /part /gone?token=secret"));
    let stderr = job.run(&["--max-retries", "1", "--max-page-size", "100"], 1).await.stderr;
    for cause in [
        "/loop: it redirects more than 20 times",
        "/away: it redirects to a bad URL",
        "/big: it is over --max-page-size",
        "/odd: its Content-Encoding",
        "/down: the server answered 500",
        "/part: the server answered 206",
        "/gone?...: the server answered 404",
    ] {
        assert!(stderr.contains(cause), "{stderr}");
    }
    assert!(job.pages().is_empty() && !stderr.contains("secret"));
}

#[tokio::test]
async fn a_cut_body_is_fetched_again() {
    let server = Server::tcp(|number, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        let body = if number == 1 { "wh" } else { "whole" };
        let head = "HTTP/1.1 200 OK\r\ncontent-type: image/png\r\ncontent-length: 5";
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    })
    .await;
    let job = Job::new(server.url("/"));
    job.run(&[], 0).await;
    assert_eq!(job.pages(), ["whole"]);
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_anything_is_written() {
    let job = Job::new("");
    for (options, cause) in [
        (["--on-match", "(robot:200"], "unclosed group"),
        (["--status-codes", "403,42"], "\"42\" is not a status"),
        (["--window", "0"], "invalid window"),
        (["--interrupt-count", "0"], "0 is not from 1"),
        (["--concurrency", "0"], "--concurrency"),
        (["--redis", "localhost"], "redis://"),
    ] {
        let stderr = job.run(&options, 2).await.stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
    assert!(!job.path("out").exists());
    assert!(Job::new(b"\xff\xfeh\0").run(&[], 2).await.stderr.contains("UTF-8"));
}
