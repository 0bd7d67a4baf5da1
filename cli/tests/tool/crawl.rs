//! Challenges, codings, interrupts and the list of failures.

use crate::program::Folder;
use crate::server::reply;
use crate::site::Site;
use flate2::{Compression, read::GzEncoder};
use std::fs;
use std::io::Read;

pub const CRAWL: &str = "crawl urls --out out";

/// The text of each saved page, sorted.
pub fn pages(folder: &Folder) -> Vec<String> {
    let files = fs::read_dir(folder.path("out/pages")).into_iter().flatten();
    let mut pages: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    pages.sort();
    pages
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes).unwrap();
    bytes
}

#[tokio::test]
async fn every_member_of_a_gzip_body_is_saved_and_scanned() {
    let site = Site::new(|visit| {
        let second = match &*visit.path {
            "/whole" => {
                [gzip(""), gzip("two"), vec![0; 9], gzip(" three"), b"\r\n".into()].concat()
            }
            "/cut" => gzip("two")[..14].into(),
            _ => gzip(r#"<script id="anubis_version">"#),
        };
        reply(200, "content-encoding: gzip", [gzip("one "), second].concat())
    });
    let site = site.await;
    let folder = Folder::new().with("urls", site.list("/whole /cut /challenge"));
    folder.run(&format!("{CRAWL} --max-retries 0"), 1).await.says("anubis-page");
    assert_eq!(pages(&folder), ["one two three"]);
}

#[tokio::test]
async fn a_challenge_is_reported_by_its_rule_and_a_look_alike_is_not() {
    for (status, header, report) in [
        (429, "x-vercel-mitigated: challenge", "`vercel-header`; asking the site for permission"),
        (202, "sg-captcha: challenge", "`siteground-header`"),
        (429, "server: Vercel", "its status, 429; waiting may help"),
    ] {
        let site = Site::new(move |visit| match &*visit.path {
            "/plain" => reply(202, "", "accepted"),
            _ => reply(status, header, "challenge"),
        });
        let site = site.await;
        let folder = Folder::new().with("urls", site.list("/plain /other"));
        folder.run(&format!("{CRAWL} --max-retries 0"), 1).await.says(report);
        assert_eq!(pages(&folder), ["accepted"]);
    }
}

#[tokio::test]
async fn it_says_when_only_flagged_pages_are_left() {
    let site =
        Site::new(|visit| reply(if visit.path == "/draft" { 403 } else { 200 }, "", "page")).await;
    let folder = Folder::new().with("urls", site.list("/draft /open"));
    assert!(folder.run_until(CRAWL, "only flagged pages are left").await.contains("--max-retries"));
    assert_eq!(pages(&folder), ["page"]);
}

#[tokio::test]
async fn an_interrupt_for_one_origin_lets_the_others_finish() {
    let closed = Site::new(|_| reply(403, "", "")).await;
    let to_closed = format!("location: {}", closed.url("/0"));
    let open = Site::new(move |visit| match &*visit.path {
        "/away" => reply(302, &to_closed, ""),
        path => reply(200, "", path.to_owned()),
    });
    let open = open.await;
    let list = closed.list("/1 /2 /3 /4") + &open.list("/a /b /c /d /e /f /g /h /i /j /k /l /away");
    let folder = Folder::new().with("urls", list);
    let output =
        folder.run(&format!("{CRAWL} --interrupt-count 3 --per-origin --rate 6"), 21).await;
    assert!(
        output.stdout.contains("12 saved, 0 saved before, 0 skipped, 5 left"),
        "{}",
        output.stdout
    );
    assert_eq!((pages(&folder).len(), folder.read("out/failed.txt").lines().count()), (12, 5));
}

#[tokio::test]
async fn the_list_of_failures_has_reasons_and_is_the_next_input() {
    let site = Site::new(|visit| match (&*visit.path, visit.number) {
        ("/b?id=1", ..=3) => reply(404, "", ""),
        ("/c", ..=3) => reply(403, "", ""),
        (path, _) => reply(200, "", path.to_owned()),
    });
    let site = site.await;
    let folder =
        Folder::new().with("urls", site.list("/a /b?id=1 /c") + "http://me:s3cret@127.0.0.1/");
    folder.run(&format!("{CRAWL} --max-retries 0"), 1).await.says("listed in out/failed.txt");
    let failed = folder.read("out/failed.txt");
    let lines: Vec<_> = failed.lines().collect();
    assert_eq!(lines[0], site.url("/b?id=1  # the server answered 404 Not Found"));
    assert!(lines[1].contains("/c  # flagged") && lines[2].starts_with("# line 4: bad URL"));
    assert!(!failed.contains("s3cret"));

    folder.run("crawl out/failed.txt --out out", 0).await;
    assert_eq!((pages(&folder).len(), &*folder.read("out/failed.txt")), (3, ""));
    folder.run(&format!("{CRAWL} --failed absent/list"), 2).await.says("cannot write absent/list");
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_origin() {
    let other = Site::new(|_| reply(200, "", "")).await;
    let location = format!("location: {}", other.url("/"));
    let site = Site::new(move |_| reply(302, &location, "")).await;
    Folder::new().with("urls", site.url("/")).run(&format!("{CRAWL} -H cookie:a=b"), 0).await;
    assert_eq!([site, other].map(|it| it.visits()[0].header("cookie").to_owned()), ["a=b", ""]);
}

#[tokio::test]
async fn credentials_go_only_to_the_origins_that_the_user_names() {
    let (own, other) =
        (Site::new(|_| reply(200, "", "")).await, Site::new(|_| reply(200, "", "")).await);
    let crawl = async |options: &str, code| {
        let folder = Folder::new().with("urls", own.list("/") + &other.list("/"));
        folder.run(&format!("{CRAWL} --robots -H accept-language:de {options}"), code).await
    };
    assert!(!crawl("-H x-key:s3cret", 2).await.says("--headers-for").stderr.contains("s3cret"));
    crawl("", 0).await;
    crawl(&format!("-H x-key:k --headers-for {}", own.url("")), 0).await;
    crawl("-H x-key:k --headers-for *", 0).await;
    for (site, keys) in [(own, ["", "", "k", "k", "k", "k"]), (other, ["", "", "", "", "k", "k"])] {
        let visits = site.visits();
        assert_eq!(Vec::from_iter(visits.iter().map(|visit| visit.header("x-key"))), keys);
        assert!(visits.iter().all(|visit| visit.header("accept-language") == "de"));
    }
}
