//! The `export` example, run as a program.

use crate::api::*;
use crate::support::example::{self, Output};
use crate::support::server::reply;
use serde_json::json;
use std::process::Stdio;

async fn export(api: &Api, arguments: &[&str]) -> Output {
    let server = api.serve().await;
    example::run("export", &[&[server.url("/orders").as_str()], arguments].concat()).await
}

fn assert_ends(output: &Output, code: i32, items: u64, words: &str) {
    let lines: String = (1..=items).map(|item| format!("{item}\n")).collect();
    assert_eq!((output.code, &output.stdout), (Some(code), &lines), "{}", output.stderr);
    assert!(output.stderr.contains(words), "{}", output.stderr);
}

#[tokio::test]
async fn the_built_in_api_gives_all_13_orders_through_four_faults() {
    let output = example::run("export", &[]).await;
    let id =
        |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["id"].as_u64().unwrap();
    assert_eq!(output.stdout.lines().map(id).collect::<Vec<_>>(), up_to(13));
    assert_eq!(output.code, Some(0));
    for words in ["429", "503", "timed out", "connection closed", "export: complete: 13 items"] {
        assert!(output.stderr.contains(words), "{}", output.stderr);
    }
}

#[tokio::test]
async fn every_strategy_can_be_named() {
    for arguments in [
        &["--next", "cursor:/next"][..],
        &["--next", "page:/next", "--param", "cursor"],
        &["--next", "url:/url", "--total", "/total"],
        &["--next", "Offset", "--max-pages", "3"],
    ] {
        assert_ends(&export(&Api::thirteen(), arguments).await, 0, 13, "complete: 13 items");
    }
    let api = Api::new(|number, _| match number {
        1 => reply(200, "link: <?page=2>; rel=next", "[1]"),
        _ => ok("[2]"),
    });
    assert_ends(&export(&api, &["--items", "", "--next", "link"]).await, 0, 2, "page 2: 1 item");
}

#[tokio::test]
async fn queries_and_headers_go_with_every_page() {
    let api = Api::bodies(&[r#"{"items": [1], "next_page": 2}"#, r#"{"items": [2]}"#]);
    let output = export(&api, &["--query", "q=a&b c=+é", "-H", "X-Key:  k "]).await;
    assert_ends(&output, 0, 2, "complete");
    assert_eq!(api.queries()[1], "q=a%26b%20c%3D%2B%C3%A9&page=2");
    assert!(api.requests().iter().all(|request| request.headers["x-key"] == "k"));
}

#[tokio::test]
async fn pretty_items_take_one_line_each_with_their_numbers_unchanged() {
    let api = Api::bodies(&[r#"{"items": [
        { "z": 18446744073709551617,
          "a": [ 0.12345678901234567890123, 1.10, 1E400, -0 ] },
        { "text": "a \" b \\", "more": " \n é " }
    ]}"#]);
    let lines = [
        r#"{"z":18446744073709551617,"a":[0.12345678901234567890123,1.10,1E400,-0]}"#,
        r#"{"text":"a \" b \\","more":" \n é "}"#,
    ];
    assert_eq!(export(&api, &[]).await.stdout.lines().collect::<Vec<_>>(), lines);
}

#[tokio::test]
async fn an_incomplete_list_exits_1() {
    let output = export(&Api::thirteen(), &["--next", "cursor:/next", "--max-pages", "2"]).await;
    assert_ends(&output, 1, 10, "page 3, after 10 items: the page limit of 2");
    assert_ends(&export(&Api::thirteen(), &["--total", "/total"]).await, 1, 5, "/total is 13");

    let api = Api::new(|_, _| reply(401, "", "bad key top-secret"));
    let output = export(&api, &["--query", "key=top-secret"]).await;
    assert_ends(&output, 1, 0, "401 Unauthorized: bad key [hidden]");
}

#[tokio::test]
async fn an_api_that_pages_in_another_way_is_not_called_complete() {
    for (headers, rest, words) in [
        ("link: <?p=2>; rel=next", r#""n": 1"#, "strategy link"),
        ("x-total-count: 13", r#""n": 1"#, "X-Total-Count"),
        ("", r#""has_more": true, "next_page": null"#, "/has_more is true"),
        ("", r#""nextPageToken": "a""#, "/nextPageToken leads"),
        ("", r#""result_info": {"total_pages": 3}"#, "/result_info/total_pages is more"),
        ("", r#""isLast": false"#, "/isLast is false"),
        ("", r#""done": false, "nextRecordsUrl": "/b""#, "/nextRecordsUrl leads"),
        ("", r#""totalElements": 13"#, "/totalElements is more"),
        ("", r#""links": [{"rel": "next", "href": "/b"}]"#, "/links leads"),
        ("", r#""links": {"next": {"href": "/b"}}"#, "/links/next leads"),
        ("", r#""meta": {"total_count": 13}"#, "/meta/total_count is more"),
    ] {
        let api = Api::new(move |_, _| reply(200, headers, format!(r#"{{"items": [1], {rest}}}"#)));
        assert_ends(&export(&api, &[]).await, 1, 1, words);
    }
    let api = Api::bodies(&[r#"{"items": [], "next_cursor": "a"}"#]);
    assert_ends(&export(&api, &[]).await, 1, 0, "/next_cursor leads");
}

#[tokio::test]
async fn a_list_of_one_page_is_complete() {
    let api = Api::bodies(&[r#"{"items": [1], "has_more": false, "next": null, "total": 1}"#]);
    assert_ends(&export(&api, &[]).await, 0, 1, "complete: 1 item\n");
    for next in [r#"{"href": null}"#, r#"{"href": ""}"#, "{}"] {
        let api = Api::bodies(&[&format!(r#"{{"items": [1], "_links": {{"next": {next}}}}}"#)]);
        assert_ends(&export(&api, &[]).await, 0, 1, "complete: 1 item\n");
    }
    let api = Api::bodies(&[r#"{"items": [1], "total": 1250}"#]);
    assert_ends(&export(&api, &["--next", "page:/next_page"]).await, 0, 1, "complete");
    assert_ends(&export(&Api::bodies(&[r#"{"items": []}"#]), &[]).await, 0, 0, "0 items");
}

#[tokio::test]
async fn wrong_arguments_exit_1_before_any_request() {
    let api = Api::thirteen();
    for (arguments, words) in [
        (&["--next", "cursor"][..], "--next must be"),
        (&["--next", "link", "--param", "p"], "--param has no meaning"),
        (&["--items", "data"], "begins with a slash"),
        (&["--query", "key"], "NAME=VALUE"),
        (&["--max-pages", "0"], "at least 1"),
        (&["-H", "token"], "name: value"),
    ] {
        assert_ends(&export(&api, arguments).await, 1, 0, words);
    }
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_closed_pipe_exits_1_without_a_panic() {
    let api = Api::new(|number, _| ok(json!({ "items": [number], "next_page": number + 1 })));
    let server = api.serve().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = example::command("export");
    let child = command.arg(server.url("/")).stdout(writer).stderr(Stdio::piped()).spawn();
    let output = child.unwrap().wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout"));
}

#[tokio::test]
async fn a_cut_page_is_fetched_again() {
    let server = crate::streams::cutting_once().await;
    assert_ends(&example::run("export", &[&server.url("/")]).await, 0, 2, "retrying");
}

#[tokio::test]
async fn a_server_that_stays_down_is_reported_by_its_status() {
    let api = Api::new(|_, _| reply(503, "retry-after: 0", "down"));
    assert_ends(&export(&api, &[]).await, 1, 0, "503 Service Unavailable: down (5 attempts");
}
