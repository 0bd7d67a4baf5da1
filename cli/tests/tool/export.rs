//! The strategies and bodies of `export`.

use crate::program::{Folder, Output, lines_up_to};
use crate::server::reply;
use crate::site::Site;

/// Exports pages written as `HEADERS => BODY`, or as a bare body or status. The last repeats.
async fn export(options: &str, pages: &'static [&str], code: i32) -> (Output, Site) {
    let site = Site::new(|visit| {
        let page = pages[visit.number.min(pages.len()) - 1];
        let (headers, body) = page.split_once(" => ").unwrap_or(("", page));
        body.parse().map_or_else(|_| reply(200, headers, body), |status| reply(status, "", ""))
    });
    let (site, folder) = (site.await, Folder::new().with("body.json", "\u{feff}{\"q\":1}\r\n"));
    (folder.run(&format!("export {} {options}", site.url("/")), code).await, site)
}

#[tokio::test]
async fn each_strategy_gives_the_whole_list() {
    let cases: [(&str, &[&str], &str); 9] = [
        (
            "--next cursor:/mark --repeat-is-end",
            &[r#"{"items":[1,2],"mark":"m"}"#, r#"{"items":[],"mark":"m"}"#],
            "/?cursor=m",
        ),
        ("--items '' --next number", &["[1]", "[2]", "[]"], "/?page=2"),
        ("--items '' --next offset", &["[1]", "[2]", "204"], "/?offset=1"),
        ("--items '' --next header:X-Next --param c", &["x-next: a => [1]", "[2]"], "/?c=a"),
        ("--items '' --next last:", &["[1]", "[2]", "[]"], "/?starting_after=1"),
        (
            "--next cursor:/metadata/continue --param continue",
            &[
                r#"{"metadata":{"continue":"t1"},"items":[1]}"#,
                r#"{"metadata":{"continue":""},"items":[2]}"#,
            ],
            "/?continue=t1",
        ),
        (
            "--next cursor:/next --end-value -1",
            &[r#"{"items":[1],"next":7}"#, r#"{"items":[2],"next":-1}"#],
            "/?cursor=7",
        ),
        (
            "--next scroll:/id --next-url /scroll",
            &[r#"{"items":[1],"id":"s"}"#, r#"{"items":[2],"id":"s"}"#, r#"{"items":[],"id":"s"}"#],
            "/scroll?scroll_id=s",
        ),
        ("", &[r#"{"items":[1,2],"next_page":2}"#, r#"{"items":null}"#], "/?page=2"),
    ];
    for (options, pages, second) in cases {
        let (output, site) = export(options, pages, 0).await;
        assert_eq!((&*output.stdout, &*site.paths()[1]), ("1\n2\n", second), "{options}");
    }
}

#[tokio::test]
async fn a_short_list_exits_1_and_names_the_option_to_use() {
    let kubernetes = &[r#"{"metadata":{"continue":"t1"},"items":[1]}"#];
    export("", kubernetes, 1).await.0.says("try --next cursor:/metadata/continue --param NAME");
    assert_eq!(export("--no-check", kubernetes, 0).await.0.stdout, "1\n");

    let gitea = &["x-total-count: 3 => [1,2]"];
    export("--items '' --next link", gitea, 1).await.0.says("X-Total-Count is more");
    export("--items '' --next link --total header:x-total-count", gitea, 1).await.0.says("is 3");
    export("--items '' --next link", &["x-total-count: 2 => [1,2]"], 0).await;
    export("--next link", &[r#"{"items":[1],"total":950}"#], 0).await;
}

#[tokio::test]
async fn a_scroll_whose_reply_is_lost_exits_1() {
    let pages =
        &[r#"{"items":[1],"s":"s"}"#, "504", r#"{"items":[3],"s":"s"}"#, r#"{"items":[],"s":"s"}"#];
    assert_eq!(export("--next scroll:/s", pages, 1).await.0.stdout, "1\n");
    export("--next cursor:/s", pages, 1).await.0.says("repeats");
}

#[tokio::test]
async fn a_post_carries_its_cursor_and_is_retried_only_if_it_is_read_only() {
    let pages = &[r#"{"items":[1],"next":"b"}"#, "502", r#"{"items":[2]}"#];
    export("-d @body.json --next cursor:/next", pages, 1).await.0.says("--read-only");
    let (output, site) = export("-d @body.json --next cursor:/next --read-only", pages, 0).await;
    assert_eq!(
        (output.stdout, &*site.visits()[2].body),
        (lines_up_to(2), r#"{"q":1,"cursor":"b"}"#)
    );
}

#[tokio::test]
async fn a_graphql_query_is_retried_and_a_mutation_is_not() {
    let page = r#"{"data":{"list":{"nodes":[1],"pageInfo":{"hasNextPage":false}}}}"#;
    let after_block_string = r#"fragment F on T { a(b: """ \""" { """) } mutation"#;
    for (operation, code) in [("# no mutation\nquery", 0), ("mutation", 1), (after_block_string, 1)]
    {
        let site =
            Site::new(move |visit| reply(if visit.number == 1 { 502 } else { 200 }, "", page))
                .await;
        let folder = Folder::new()
            .with("q", format!("{operation}($c: String) {{ list(after: $c) {{ mutation }} }}"));
        folder
            .run(&format!("export {} --graphql q --items /data/list/nodes", site.url("/")), code)
            .await;
    }
}

#[tokio::test]
async fn options_that_cannot_work_are_named() {
    for (options, cause) in [
        ("-d {a}", "not JSON"),
        ("-d @absent", "cannot read absent"),
        ("--graphql body.json", "--items"),
        ("--graphql body.json --items /data/a/nodes", "takes no cursor"),
        ("--next offset --param-in body", "needs -d"),
        ("--next relay", "needs --graphql"),
        ("-o absent/file", "cannot write absent/file"),
        ("-o .", "not a regular file"),
    ] {
        let (output, site) = export(options, &["[]"], 1).await;
        output.says(cause);
        assert!(site.visits().is_empty());
    }
}

/// The window outlasts all four retries. Another process has its own clock, so the wait is real.
#[tokio::test]
async fn a_limit_that_sends_no_header_is_waited_out() {
    let window = std::sync::OnceLock::new();
    let site = Site::new(move |visit| {
        let start = window.get_or_init(std::time::Instant::now);
        match visit.path.split_once('=').map_or(1, |(_, page)| page.parse().unwrap()) {
            page if page >= 4 && start.elapsed().as_secs() < 12 => reply(429, "", String::new()),
            page @ ..=4 => reply(200, "", format!("[{page}]")),
            _ => reply(200, "", "[]".to_owned()),
        }
    });
    let site = site.await;
    let output =
        Folder::new().run(&format!("export {} --items '' --next number", site.url("/")), 0).await;
    assert_eq!(output.says("429").stdout, lines_up_to(4));
}
