//! `crawl --robots`.

use crate::crawl::{CRAWL, pages};
use crate::program::Folder;
use crate::server::reply;
use crate::site::Site;

async fn site(status: u16, rules: &'static str) -> Site {
    Site::new(move |visit| match &*visit.path {
        "/robots.txt" => reply(status, "content-type: text/plain", rules),
        "/hop" => reply(302, "location: /private/b", ""),
        path => reply(200, "", path.to_owned()),
    })
    .await
}

#[tokio::test]
async fn what_is_disallowed_is_never_asked_for_even_behind_a_redirect() {
    let rules = "\u{feff}User-agent: *\r\nDisallow: /\r\n\r\nuser-agent: HTTP-Retry\r\n\
        disallow: /private # staff\r\nAllow: /private/open$\r\n";
    let site = site(200, rules).await;
    let folder = Folder::new().with("urls", site.list("/a /private/a /private/open /hop"));
    folder.run(&format!("{CRAWL} --robots"), 1).await.says("/hop: robots.txt disallows it");
    assert_eq!(pages(&folder), ["/a", "/private/open"]);
    assert_eq!((site.paths().len(), &*site.paths()[0]), (4, "/robots.txt"));

    folder.run(&format!("{CRAWL} --robots -H user-agent:other/1"), 1).await;
    assert_eq!(site.paths().len(), 5);
    folder.run(CRAWL, 0).await;
}

#[tokio::test]
async fn the_crawl_delay_parts_all_requests_and_redirects() {
    let site = site(200, "User-agent: *\nCrawl-delay: 0.5\n").await;
    let folder = Folder::new().with("urls", site.list("/a /hop /c"));
    folder.run(&format!("{CRAWL} --robots"), 0).await;
    assert!(site.visits().len() == 5 && site.shortest_gap().as_millis() >= 500);
}

#[tokio::test]
async fn a_long_delay_is_told_and_an_endless_one_is_refused() {
    let (slow, endless) = (
        site(200, "User-agent: *\nCrawl-delay: 60").await,
        site(200, "User-agent: *\nCrawl-delay: 1e30").await,
    );
    let crawl = format!("{CRAWL} --robots");
    Folder::new().with("urls", slow.url("/a")).run_until(&crawl, "its Crawl-delay").await;
    Folder::new().with("urls", endless.url("/a")).run(&crawl, 1).await.says("more than a day");
}

#[tokio::test]
async fn no_rules_allow_everything_and_unreadable_ones_nothing() {
    for (status, code, requests) in [(404, 0, 3), (403, 0, 3), (500, 1, 2)] {
        let site = site(status, "User-agent: *\nDisallow: /").await;
        let folder = Folder::new().with("urls", site.list("/a /b"));
        let output = folder.run(&format!("{CRAWL} --robots --retries 1"), code).await;
        assert_eq!(output.stderr.contains("robots.txt cannot be read"), code == 1);
        assert_eq!(site.visits().len(), requests);
    }
}
