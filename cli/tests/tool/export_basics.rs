//! What `export` sends, writes and exits with.

use crate::program::{Folder, Output, finish, lines_up_to};
use crate::server::{Server, read_through, reply};
use crate::site::{Site, Visit};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use std::io::Write;
use tokio::io::AsyncWriteExt;

async fn export(site: &Site, options: &str, code: i32) -> Output {
    Folder::new().run(&format!("export {} {options}", site.url("/orders")), code).await
}

async fn assert_ends(site: &Site, options: &str, code: i32, items: u64, words: &str) {
    assert_eq!(export(site, options, code).await.says(words).stdout, lines_up_to(items));
}

async fn one_page(headers: &'static str, body: impl Into<String>) -> Site {
    let body = body.into();
    Site::new(move |_| reply(200, headers, body.clone())).await
}

pub fn param(visit: &Visit, name: &str) -> Option<u64> {
    let mut pairs = url::form_urlencoded::parse(visit.path.split_once('?')?.1.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.parse().unwrap())
}

/// The items 1 to 13 in pages of 5, by `cursor` or `offset`.
async fn thirteen() -> Site {
    Site::new(|visit| {
        let start = param(visit, "cursor").or(param(visit, "offset")).unwrap_or(0);
        let end = 13.min(start + 5);
        let (items, next) = (Vec::from_iter(start + 1..=end), (end < 13).then_some(end));
        let url = next.map(|next| format!("?cursor={next}"));
        reply(200, "", json!({ "items": items, "next": next, "url": url, "total": 13 }).to_string())
    })
    .await
}

#[tokio::test]
async fn the_built_in_api_gives_all_13_orders_through_four_faults() {
    let output = Folder::new().run("export --demo", 0).await;
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].as_u64().unwrap();
    assert!(output.stdout.lines().map(id).eq(1..=13));
    output.says("429").says("503").says("timed out").says("connection closed").says("complete: 13");
}

#[tokio::test]
async fn every_strategy_can_be_named() {
    for options in [
        "--next cursor:/next",
        "--next page:/next --param cursor",
        "--next url:/url --total /total",
        "--next Offset --max-pages 3",
    ] {
        assert_ends(&thirteen().await, options, 0, 13, "complete: 13 items").await;
    }
    let site = Site::new(|visit| match visit.number {
        1 => reply(200, "link: <?page=2>; rel=next", "[1]"),
        _ => reply(200, "", "[2]"),
    });
    assert_ends(&site.await, "--items '' --next link", 0, 2, "page 2: 1 item").await;
}

#[tokio::test]
async fn queries_and_headers_go_with_every_page() {
    let pages = [r#"{"items": [1], "next_page": 2}"#, r#"{"items": [2]}"#];
    let site = Site::new(move |visit| reply(200, "", pages[visit.number - 1])).await;
    let folder = Folder::new();
    let mut command = folder.command(&format!("export {}", site.url("/")));
    let output = finish(command.args(["--query", "q=a&b c=+é", "-H", "X-Key:  k "]), 0).await;
    assert_eq!(output.stdout, lines_up_to(2));
    assert_eq!(site.paths()[1], "/?q=a%26b%20c%3D%2B%C3%A9&page=2");
    assert!(site.visits().iter().all(|visit| visit.header("x-key") == "k"));
}

#[tokio::test]
async fn pretty_items_take_one_line_each_with_their_numbers_unchanged() {
    let page = r#"{"items": [
        { "z": 18446744073709551617,
          "a": [ 0.12345678901234567890123, 1.10, 1E400, -0 ] },
        { "text": "a \" b \\", "more": " \n é " }
    ]}"#;
    let lines = [
        r#"{"z":18446744073709551617,"a":[0.12345678901234567890123,1.10,1E400,-0]}"#,
        r#"{"text":"a \" b \\","more":" \n é "}"#,
    ];
    assert_eq!(
        Vec::from_iter(export(&one_page("", page).await, "", 0).await.stdout.lines()),
        lines
    );
}

#[tokio::test]
async fn an_incomplete_list_exits_1() {
    let (site, limited) = (thirteen().await, "--next cursor:/next --max-pages 2");
    assert_ends(&site, limited, 1, 10, "page 3, after 10 items: the page limit of 2").await;
    assert_ends(&site, "--next page:/next_page --total /total", 1, 5, "/total is 13").await;

    let site = Site::new(|_| reply(401, "", "bad key top-secret")).await;
    assert_ends(&site, "--query key=top-secret", 1, 0, "401 Unauthorized: bad key [hidden]").await;
}

#[tokio::test]
async fn an_api_that_pages_in_another_way_is_not_called_complete() {
    for (headers, rest, words) in [
        ("link: <?p=2>; rel=next", r#""n": 1"#, "the same items again"),
        ("x-total-count: 13", r#""n": 1"#, "X-Total-Count"),
        ("", r#""has_more": true, "next_page": null"#, "/has_more is true"),
        ("", r#""nextPageToken": "a""#, "/nextPageToken leads"),
        ("", r#""result_info": {"total_pages": 3}"#, "/result_info/total_pages is more"),
        ("", r#""isLast": false"#, "/isLast is false"),
        ("", r#""done": false, "nextRecordsUrl": "/b""#, "the same items again"),
        ("", r#""totalElements": 13"#, "/totalElements is more"),
        ("", r#""links": [{"rel": "next", "href": "/b"}]"#, "the same items again"),
        ("", r#""links": {"next": {"href": "/b"}}"#, "the same items again"),
        ("", r#""meta": {"total_count": 13}"#, "/meta/total_count is more"),
    ] {
        let site = one_page(headers, format!(r#"{{"items": [1], {rest}}}"#)).await;
        assert_ends(&site, "", 1, 1, words).await;
    }
    let site = one_page("", r#"{"items": [], "next_cursor": "a"}"#).await;
    assert_ends(&site, "", 1, 0, "/next_cursor leads").await;
}

#[tokio::test]
async fn a_list_of_one_page_is_complete() {
    for (rest, options) in [
        (r#""has_more": false, "next": null, "total": 1"#, ""),
        (r#""_links": {"next": {"href": null}}"#, ""),
        (r#""_links": {"next": {"href": ""}}"#, ""),
        (r#""_links": {"next": {}}"#, ""),
        (r#""total": 1250"#, "--next page:/next_page"),
    ] {
        let site = one_page("", format!(r#"{{"items": [1], {rest}}}"#)).await;
        assert_ends(&site, options, 0, 1, "complete: 1 item\n").await;
    }
    assert_ends(&one_page("", r#"{"items": []}"#).await, "", 0, 0, "0 items").await;
}

#[tokio::test]
async fn wrong_arguments_exit_1_before_any_request() {
    let site = thirteen().await;
    for (options, words) in [
        ("--next cursor", "--next must be"),
        ("--next link --param p", "--param has no meaning"),
        ("--items data", "begins with a slash"),
        ("--query key", "NAME=VALUE"),
        ("--max-pages 0", "at least 1"),
        ("-H token", "name: value"),
    ] {
        assert_ends(&site, options, 1, 0, words).await;
    }
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn a_closed_pipe_exits_1_without_a_panic() {
    let page = |number| json!({ "items": [number], "next_page": number + 1 }).to_string();
    let site = Site::new(move |visit| reply(200, "", page(visit.number))).await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::new();
    let child = folder.command(&format!("export {}", site.url("/"))).stdout(writer).spawn();
    let output = child.unwrap().wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout"));
}

#[tokio::test]
async fn a_cut_page_is_fetched_again() {
    let server = Server::tcp(|connection, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        // The first stops where a shorter text would also be valid.
        let body = if connection == 1 { r#"{"items": [1]}"# } else { r#"{"items": [1, 2]}"# };
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: 17\r\n\r\n{body}");
        stream.write_all(response.as_bytes()).await.unwrap();
    });
    let server = server.await;
    let output = Folder::new().run(&format!("export {}", server.url("/")), 0).await;
    assert_eq!(output.says("retrying").stdout, lines_up_to(2));
}

#[tokio::test]
async fn a_server_that_stays_down_is_reported_by_its_status() {
    let site = Site::new(|_| reply(503, "retry-after: 0", "down")).await;
    assert_ends(&site, "", 1, 0, "503 Service Unavailable: down (5 attempts").await;
}

#[tokio::test]
async fn a_compressed_page_is_decoded_within_the_page_limit() {
    let gzip = |data: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    };
    let whole = gzip(br#"{"items": [1, 2]}"#);
    // A body may have several members.
    let bomb = [gzip(&[b' '; 1 << 20]).repeat(65), whole.clone()].concat();
    let cut = whole[..whole.len() - 4].to_vec();
    for (body, code, items, words) in
        [(whole, 0, 2, "complete"), (bomb, 1, 0, "size limit"), (cut, 1, 0, "page 1")]
    {
        let site = Site::new(move |_| reply(200, "content-encoding: GZIP", body.clone())).await;
        assert_ends(&site, "--retries 0", code, items, words).await;
    }
}
