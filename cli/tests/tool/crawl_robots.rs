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

/// Crawls both lists of paths, which spaces part. Only the second may be asked for.
async fn assert_obeys(rules: impl Into<Vec<u8>>, skipped: &str, fetched: &str) {
    let rules: Vec<u8> = rules.into();
    let shown = String::from_utf8_lossy(&rules[..rules.len().min(200)]).into_owned();
    let site = Site::new(move |visit| match &*visit.path {
        "/robots.txt" => reply(200, "content-type: text/plain", rules.clone()),
        _ => reply(200, "", "page"),
    });
    let site = site.await;
    let folder = Folder::new().with("urls", site.list(skipped) + &site.list(fetched));
    let stderr = folder.run(&format!("{CRAWL} --robots"), 1).await.stderr;
    let counts = [skipped, fetched].map(|paths| paths.split(' ').count());
    for line in 1..=counts[0] {
        assert!(stderr.contains(&format!("skipped line {line}:")), "{shown}\n{stderr}");
    }
    assert_eq!(
        [stderr.matches("disallows it").count(), site.visits().len() - 1],
        counts,
        "{shown}\n{stderr}"
    );
}

#[tokio::test]
async fn a_rule_and_a_url_are_compared_however_each_is_escaped() {
    for (rule, skipped, fetched) in [
        ("/~joe/", "/%7Ejoe/x /%7ejoe/y /~joe/", "/~joe /~Joe/"),
        ("/%7Ejoe/", "/~joe/x", "/joe/"),
        ("/caf%c3%a9", "/café /caf%C3%A9s", "/cafe"),
        ("/café", "/caf%c3%a9", "/caf%E9"),
        ("/a%2Ab", "/a*b /a%2ab", "/axb"),
        ("/a%24", "/a$ /a$b", "/a"),
        ("/{id}", "/{id} /%7bid%7d", "/id"),
        ("/a$b", "/a$b /a%24b", "/a /ab"),
        ("/a%2Fb", "/a%2fb", "/a/b"),
        ("/a/b", "/a/b", "/a%2Fb"),
        ("/a%2541", "/a%2541", "/aA /a%41"),
        ("/*?", "/a? /b?c", "/a%3F"),
        ("/go?to=https://a", "/go?to=https%3A%2F%2Fa /go?to=https://a", "/go?to=b"),
        ("/*to=%2F", "/go?to=/a /go?to=%2f", "/go?to=a"),
        ("/*.pdf$", "/a.pdf /a.pdf.pdf", "/a.pdf?x /a.pdfs /apdf"),
        ("/a*a$", "/aa /aba", "/a /ab"),
        ("/$", "/", "/a"),
    ] {
        assert_obeys(format!("User-agent: *\nDisallow: {rule}\n"), skipped, fetched).await;
    }
    assert_obeys(*b"User-agent: *\nDisallow: /caf\xe9 # \xff", "/caf%E9", "/café").await;
}

#[tokio::test]
async fn the_groups_that_name_the_crawler_count_and_the_longest_rule_wins() {
    for rules in [
        "User-agent: *\nDisallow: /\nDisallow:\nAllow: /open",
        "User-agent: *\nDisallow:\nDisallow: /\nAllow:\nAllow: /open",
        "User-agent: *\nAllow: /\n\nUser-agent: http-retry/0.1.0\nDisallow: /shut",
        "User-agent: http\nUser-agent: http-retry-2\nDisallow: /\nUser-agent: *\nDisallow: /shut",
        "User-agent: HTTP-RETRY\nDisallow: /x\nUser-agent: b\nDisallow: /\nUser-agent: http-retry\nDisallow: /shut",
        "User-agent: http-retry\rSitemap: /s.xml\r\rUser-agent: b\rDisallow: /shut",
        "Disallow: /open\nuser agent : *\nDISALLOW /shut",
        "User-agent: *\nDisallow: /open\nAllow: /%6Fpen\nAllow: /%73%68\nDisallow: /shu",
    ] {
        assert_obeys(rules, "/shut", "/open").await;
    }
}

#[tokio::test]
async fn no_rule_is_too_intricate_and_none_is_cut_in_half() {
    let long = format!("/{}", "a".repeat(200));
    let stars = format!("User-agent: *\nDisallow: /{}b\n", "*a".repeat(45));
    assert_obeys(stars, &format!("{long}b"), &format!("/open {long}")).await;

    let start = "User-agent: *\nAllow: /open\nDisallow: /\n";
    let padding = "#".repeat(500 * 1024 - start.len() - "\nAllow: /s".len());
    assert_obeys(format!("{start}{padding}\nAllow: /static\n"), "/shut", "/open").await;
}
