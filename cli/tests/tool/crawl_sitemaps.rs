//! `crawl` with a sitemap for its list, and with `--refresh`.

use crate::job::Job;
use crate::program::Folder;
use crate::server::reply;
use crate::site::Site;
use flate2::{Compression, write::GzEncoder};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

const PAGES: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="i">
  <!-- <url><loc>/never</loc></url> -->
  <url><loc>
    /a?x=1&amp;y=&#50;
  </loc><image:image><image:loc>/picture</image:loc></image:image></url>
  <url><lastmod>2026-01-01</lastmod><loc><![CDATA[/b?x&y]]></loc></url>
</urlset>"#;

fn index(sitemaps: &[&str]) -> String {
    let entries = sitemaps.iter().map(|url| format!("<sitemap><loc>{url}</loc></sitemap>"));
    format!("<sitemapindex>{}</sitemapindex>", entries.collect::<String>())
}

#[tokio::test]
async fn an_index_leads_to_every_page_of_its_sitemaps() {
    let site = Site::by_path(|path, count| match path {
        "/index.xml" => reply(200, "", index(&["/index.xml", "/one.xml.gz", "/two.xml"])),
        "/one.xml.gz" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(PAGES.as_bytes()).unwrap();
            reply(200, "", encoder.finish().unwrap())
        }
        "/two.xml" if count == 1 => reply(502, "retry-after: 0", ""),
        "/two.xml" => {
            reply(200, "", "<s:urlset xmlns:s='s'><s:url><s:loc>/c</s:loc></s:url></s:urlset>")
        }
        _ => reply(200, "", path.to_owned()),
    });
    let (site, folder) = (site.await, Folder::new());
    folder.run(&format!("crawl {} --out out", site.url("/index.xml")), 0).await;
    let mut pages = crate::crawl::pages(&folder);
    pages.sort();
    assert_eq!(pages, ["/a?x=1&y=2", "/b?x&y", "/c"]);

    let job = Job::new(format!("\u{feff}{}", PAGES.replace("/a?", &site.url("/a?"))));
    job.run(&[], 1).await.says("skipped line 2: bad URL");
    assert_eq!(job.pages(), ["/a?x=1&y=2"]);
}

#[tokio::test]
async fn a_sitemap_that_cannot_be_read_whole_stops_the_crawl() {
    let other = Site::new(|_| reply(200, "", "<urlset/>")).await;
    let elsewhere = index(&[&other.url("/")]);
    let site = Site::by_path(move |path, _| match path {
        "/cut" => reply(200, "", PAGES.replace("</urlset>", "")),
        "/empty" => reply(200, "", ""),
        "/html" => reply(200, "", "<!DOCTYPE html><html></html>"),
        "/gap" => reply(200, "", index(&["/absent?token=s3cret"])),
        "/elsewhere" => reply(200, "", elsewhere.clone()),
        _ => reply(404, "", ""),
    });
    let site = site.await;
    for (path, cause) in [
        ("/cut", "ends too early"),
        ("/empty", "it is empty"),
        ("/html", "no sitemap"),
        ("/gap", "/absent: the server answered 404"),
        ("/elsewhere", "--headers-for"),
    ] {
        Folder::new()
            .run(&format!("crawl {} --out out -u a:b", site.url(path)), 2)
            .await
            .says(cause);
    }
    assert!(other.visits().is_empty());
}

#[tokio::test]
async fn a_refresh_replaces_only_what_has_changed() {
    const TIME: &str = "Sun, 01 Mar 2026 10:00:00 GMT";
    let has_changed = Arc::new(AtomicBool::new(false));
    let is_new = has_changed.clone();
    let site = Site::new(move |visit| {
        let age = if is_new.load(SeqCst) { "new" } else { "old" };
        let (body, tag) = (format!("{} {age}", visit.path), visit.header("if-none-match"));
        match &*visit.path {
            "/same" if tag == "\"1\"" => reply(304, "", String::new()),
            "/same" => reply(200, "etag:\"1\"", body),
            "/dated" if visit.header("if-modified-since") == TIME => reply(304, "", String::new()),
            "/dated" => reply(200, &format!("last-modified:{TIME}"), body),
            "/tagged" if tag.contains(age) => reply(304, "", String::new()),
            "/tagged" => reply(200, &format!("etag:\"{age}\""), body),
            "/gone" if age == "new" => reply(404, "", String::new()),
            _ => reply(200, "", body),
        }
    });
    let site = site.await;
    let job = Job::new(site.list("/same /dated /tagged /plain /gone"));
    job.run(&[], 0).await;
    has_changed.store(true, SeqCst);
    let summary = job.run(&["--refresh"], 1).await.stdout;
    assert!(summary.contains("2 saved, 2 saved before, 1 skipped"), "{summary}");
    let mut pages = job.pages();
    pages.sort();
    assert_eq!(pages, ["/dated old", "/gone old", "/plain new", "/same old", "/tagged new"]);
    assert!(job.run(&["--refresh"], 1).await.stdout.contains("1 saved, 3 saved before"));
}
