//! What `fetch` and `crawl` must not take for content, and what they must.

use crate::crawl::{CRAWL, gzip, pages};
use crate::program::Folder;
use crate::server::reply;
use crate::site::Site;
use std::fs;

const HTML: &str = "content-type: text/html; charset=utf-8";
const ANUBIS: &str = r#"<title>Un instant</title><script id="anubis_version">"v1"</script>"#;
const F5: &str = "<html><head><title>Request Rejected</title></head><body>The requested URL was \
    rejected. Please consult with your administrator.<br><br>Your support ID is: 7712</body></html>";
const AKAMAI: &str = r#"<body><div id="sec-if-cpt-container" role="main"></div></body>"#;
const FASTLY: &str = r#"<title>Client Challenge</title><script src="/_fs-ch-9x/a.js"></script>"#;

#[tokio::test]
async fn a_challenge_is_reported_by_its_rule_and_replaces_no_file() {
    for (status, head, body, rule) in [
        (202, "x-amzn-waf-action: challenge", Vec::new(), "aws-waf-header"),
        (202, "x-amzn-waf-action: challenge | retry-after: 1", Vec::new(), "aws-waf-header"),
        (202, "sg-captcha: challenge | content-type: image/png", b"x".into(), "siteground-header"),
        (429, "x-vercel-mitigated: challenge", Vec::new(), "vercel-header"),
        (200, HTML, ANUBIS.into(), "anubis-page"),
        (200, "etag: \"1\"", FASTLY.into(), "fastly-page"),
        (200, "content-type: TEXT/HTML | content-encoding: gzip", gzip(ANUBIS), "anubis-page"),
        (200, HTML, F5.into(), "f5-page"),
        (200, HTML, AKAMAI.into(), "akamai-page"),
        (403, HTML, AKAMAI.into(), "akamai-page"),
    ] {
        let site = Site::new(move |_| reply(status, head, body.clone())).await;
        let folder = Folder::new().with("file", "good").with("urls", site.url("/"));
        for options in ["-o file", "-o file --continue", "", "-d x"] {
            let output = folder.run(&format!("fetch {options} {}", site.url("/")), 1).await;
            assert_eq!((&*output.says(rule).stdout, &*folder.read("file")), ("", "good"));
            assert_eq!(folder.names(), ["file", "urls"]);
        }
        assert_eq!(site.visits().len(), 4, "{head}");
        folder.run(&format!("{CRAWL} --max-retries 0"), 1).await.says(rule);
        assert!(pages(&folder).is_empty());
    }
}

#[tokio::test]
async fn an_article_about_challenges_and_an_empty_page_are_saved() {
    let quoted = [ANUBIS, F5, AKAMAI, FASTLY].concat().replace('<', "&lt;");
    for (status, head, body) in [
        (200, HTML, format!("<title>Request Rejected</title><h1>Why?</h1><pre>{quoted}</pre>")),
        (200, HTML, "<title>Request Rejected</title><p>Ask for the support ID: 12.</p>".into()),
        (200, HTML, "<title>Akamai</title><code>sec-if-cpt-container</code>".into()),
        (200, "content-type: text/plain", F5.into()),
        (200, HTML, "long ".repeat(500_000)),
        (200, HTML, String::new()),
        (204, "", String::new()),
        (202, "", "queued".into()),
    ] {
        let sent = body.clone();
        let site = Site::new(move |_| reply(status, head, sent.clone())).await;
        let folder = Folder::new().with("file", "old").with("urls", site.url("/"));
        folder.run(&format!("fetch -o file {}", site.url("/")), 0).await;
        folder.run(CRAWL, 0).await;
        assert!(folder.read("file") == body && pages(&folder) == [body]);
    }
}

#[tokio::test]
async fn fetch_saves_an_encoded_page_as_it_was_sent() {
    for (coding, body) in
        [("gzip", gzip("<p>Hello")), ("gzip", b"not gzip".into()), ("lzma", vec![1])]
    {
        let (sent, head) = (body.clone(), format!("{HTML} | content-encoding: {coding}"));
        let (site, folder) =
            (Site::new(move |_| reply(200, &head, sent.clone())).await, Folder::new());
        folder.run(&format!("fetch -o file {}", site.url("/")), 0).await;
        assert_eq!(fs::read(folder.path("file")).unwrap(), body);
    }
}

#[tokio::test]
async fn a_get_that_is_accepted_for_later_is_asked_for_again() {
    let site = Site::by_path(|path, visit| match (path, visit) {
        ("/start", _) => reply(303, "location: /job", ""),
        ("/never" | "/write", _) | (_, 1) => reply(202, "retry-after: 1", "notice"),
        _ => reply(200, "", "report"),
    })
    .await;
    let folder = Folder::new().with("file", "old").with("urls", site.list("/page /never"));
    folder.run(&format!("fetch --retries 1 -o file {}", site.url("/never")), 1).await.says("202");
    assert_eq!((&*folder.read("file"), site.visits().len()), ("old", 2));
    assert!(site.shortest_gap().as_secs() >= 1);

    for (arguments, path, body) in
        [("", "/a", "report"), ("-L -d x", "/start", "report"), ("-X PUT", "/write", "notice")]
    {
        assert_eq!(
            folder.run(&format!("fetch {arguments} {}", site.url(path)), 0).await.stdout,
            body
        );
    }
    assert_eq!(site.paths()[2..], ["/a", "/a", "/start", "/job", "/job", "/write"]);

    folder.run(&format!("{CRAWL} --retries 1"), 1).await.says("/never: the server answered 202");
    assert_eq!(pages(&folder), ["report"]);
}

async fn redirecting_to(target: &'static str) -> (Site, Folder) {
    let site = Site::new(move |visit| match visit.path.strip_prefix("/doc/") {
        Some(number) => reply(302, &format!("location: {target}?next={number}&s=s3cret"), ""),
        None => reply(200, HTML, "Who are you?"),
    })
    .await;
    let list: String = (1..=20).map(|number| site.list(&format!("/doc/{number}"))).collect();
    (site, Folder::new().with("urls", list).with("file", "good"))
}

#[tokio::test]
async fn a_redirect_to_a_login_page_saves_nothing() {
    for target in ["/login", "/users/Sign_In", "/wp-login.php", "/accounts/login/"] {
        let (site, folder) = redirecting_to(target).await;
        let output = folder.run(CRAWL, 1).await.says("it redirects to a login page");
        assert!(output.stdout.starts_with("20 URLs: 0 saved") && !output.stderr.contains("s3cret"));
        folder.run(&format!("fetch -L -o file {}", site.url("/doc/1")), 1).await.says("login page");
        assert_eq!(folder.read("file"), "good");
        folder.with("urls", site.url(target)).run(CRAWL, 0).await;
    }
}

#[tokio::test]
async fn crawl_says_when_many_urls_end_at_one_page_of_any_name() {
    let (_site, folder) = redirecting_to("/anmelden").await;
    let output = folder.run(CRAWL, 0).await.says("20 URLs redirect to the same page");
    assert!(!output.stderr.contains("s3cret"));
}
