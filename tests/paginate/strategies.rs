//! Each way from one page to the next.

use crate::api::*;
use http::header::AUTHORIZATION;
use serde_json::json;
use tower_http_retry::paginate::{Endpoint, ErrorKind, Next, Step};

#[tokio::test]
async fn a_page_number_replaces_the_callers() {
    let api = Api::bodies(&[
        r#"{"items": [1], "next": 2}"#,
        r#"{"items": [2], "next": " 3"}"#,
        r#"{"items": [3], "next": 4.0}"#,
        r#"{"items": [4], "next": null}"#,
    ]);
    let endpoint = Endpoint::new(format!("{URL}?page=1&fields=id,total&flag")).unwrap();
    assert_eq!(all(api.list_at(endpoint, Next::page("/next", "page").unwrap())).await, up_to(4));
    assert_eq!(api.queries()[3], "fields=id,total&flag&page=4");
}

#[tokio::test]
async fn a_url_in_place_of_a_page_number_is_an_error() {
    let api = Api::bodies(&[r#"{"items": [1], "next": "/v1/orders?page=2"}"#]);
    let error = fails(api.list(Next::page("/next", "page").unwrap()), &[1], ErrorKind::Next).await;
    assert!(error.to_string().contains("/next is not a page number"), "{error}");
}

#[tokio::test]
async fn a_null_empty_false_or_absent_cursor_ends_the_list() {
    for end in [r#", "next": null"#, r#", "next": """#, r#", "next": false"#, ""] {
        let api = Api::bodies(&[&format!(r#"{{"items": [1]{end}}}"#)]);
        assert_eq!(all(api.list(cursor())).await, [1]);
        assert_eq!(api.urls(), [URL]);
    }
}

#[tokio::test]
async fn empty_pages_with_cursors_go_on_and_numbers_are_sent_as_written() {
    let api = Api::bodies(&[
        r#"{"items": [], "next": 0}"#,
        r#"{"items": [ ], "next": 123456789012345678901234567890}"#,
        r#"{"items": [1], "next": 1700000000.000100}"#,
        r#"{"items": [2]}"#,
    ]);
    assert_eq!(all(api.list(cursor())).await, [1, 2]);
    let sent = ["cursor=0", "cursor=123456789012345678901234567890", "cursor=1700000000.000100"];
    assert_eq!(api.queries()[1..], sent);
}

#[tokio::test]
async fn a_cursor_of_another_type_is_an_error() {
    for next in ["true", "[1]", r#"{"id": 1}"#] {
        let api = Api::bodies(&[&format!(r#"{{"items": [1], "next": {next}}}"#)]);
        fails(api.list(cursor()), &[1], ErrorKind::Next).await;
    }
}

#[tokio::test]
async fn values_cursors_and_headers_arrive_intact_on_every_page() {
    const TEXTS: [&str; 5] = ["a&b c", "+", "żółć 東京", "dXNlcg+/==", " %2F#?\r\n\""];
    let api = Api::new(|number, _| ok(json!({ "items": [number], "next": TEXTS.get(number - 1) })));
    let server = api.serve().await;
    let mut endpoint = Endpoint::new(server.url("/?own=a%20b")).unwrap();
    for (index, text) in TEXTS.iter().enumerate() {
        endpoint = endpoint.query(format!("q &{index}"), text);
    }
    let endpoint = endpoint.header(AUTHORIZATION, "Bearer t".parse().unwrap());
    let client = crate::support::http1::<String>();
    let list = tower_http_retry::paginate::Paginator::new(client, endpoint, cursor());
    assert_eq!(all(list.items_at("/items").unwrap()).await, up_to(6));

    for (page, request) in api.requests().iter().enumerate() {
        let sent = page.checked_sub(1).map(|before| TEXTS[before]);
        assert_eq!(param(&request.uri, "cursor").as_deref(), sent);
        assert_eq!(param(&request.uri, "own").unwrap(), "a b");
        assert_eq!(request.headers[AUTHORIZATION], "Bearer t");
        for (index, text) in TEXTS.iter().enumerate() {
            assert_eq!(param(&request.uri, &format!("q &{index}")).unwrap(), *text);
        }
    }
}

#[tokio::test]
async fn a_next_url_gains_only_the_parameters_that_it_lacks() {
    let api = Api::bodies(&[r#"{"items": [1], "url": "b?size=2&t=a+b"}"#, r#"{"items": [2]}"#]);
    let endpoint =
        Endpoint::new(format!("{URL}?top=1")).unwrap().query("size", 9).query("key", "k");
    // Sent again, it would skip five items on every page.
    let endpoint = endpoint.query("$skip", 5);
    assert_eq!(all(api.list_at(endpoint, Next::url("/url").unwrap())).await, [1, 2]);
    assert_eq!(api.urls()[1], "https://api.test/v1/b?size=2&t=a+b&key=k");
}

#[tokio::test]
async fn offsets_advance_by_what_was_received() {
    let api = Api::thirteen();
    let list = api.list_at(endpoint().query("limit", 100), Next::offset("offset"));
    assert_eq!(all(list).await, up_to(13));
    let offsets = ["limit=100&offset=5", "limit=100&offset=10", "limit=100&offset=13"];
    assert_eq!(api.queries()[1..], offsets);
}

#[tokio::test]
async fn offsets_and_the_total_count_from_the_callers_offset() {
    let from = |offset| {
        Api::thirteen().list_at(endpoint().query("offset", offset), Next::offset("offset"))
    };
    assert_eq!(all(from("6").total_at("/total").unwrap()).await, up_to(13)[6..]);
    fails(from("six"), &[], ErrorKind::Setting).await;
}

#[tokio::test]
async fn a_function_can_lead_on_by_query_or_by_url() {
    let api = Api::thirteen();
    let next = Next::custom(|page| {
        Ok(match page.number() {
            1 => Some(Step::query([("offset", page.items_so_far())])),
            _ => page.field::<String>("/url")?.map(Step::url),
        })
    });
    assert_eq!(all(api.list(next)).await, up_to(13));
    assert_eq!(api.queries(), ["", "offset=5", "cursor=10"]);

    let broken = Next::custom(|_| Err("no idea".into()));
    let error = fails(api.list(broken), &up_to(5), ErrorKind::Next).await;
    assert!(error.to_string().ends_with("no idea"), "{error}");
}

fn every_strategy() -> [Next; 6] {
    let custom = Next::custom(|page| Ok(page.field::<String>("/url")?.map(Step::url)));
    let (page, url) = (Next::page("/next", "page").unwrap(), Next::url("/url").unwrap());
    [Next::link(), page, cursor(), url, Next::offset("offset"), custom]
}

#[tokio::test]
async fn an_end_flag_ends_any_strategy() {
    let api = Api::new(|_, _| {
        let body = r#"{"items": [1], "next": 2, "url": "?p=2", "more": "False", "last": true}"#;
        crate::support::server::reply(200, "link: <?p=2>; rel=next", body)
    });
    for next in every_strategy() {
        assert_eq!(all(api.list(next.clone().has_more("/more").unwrap())).await, [1]);
        assert_eq!(all(api.list(next.last_page_flag("/last").unwrap())).await, [1]);
    }
    assert_eq!(api.requests().len(), 12);
}

#[tokio::test]
async fn more_without_a_way_to_it_is_an_error() {
    for next in every_strategy() {
        let api = Api::bodies(&[r#"{"items": [], "more": true}"#]);
        fails(api.list(next.has_more("/more").unwrap()), &[], ErrorKind::Next).await;
    }
}

#[tokio::test]
async fn an_absent_flag_leaves_it_to_the_strategy_and_an_odd_one_is_an_error() {
    let flagged = cursor().has_more("/more").unwrap();
    assert_eq!(all(Api::thirteen().list(flagged.clone())).await, up_to(13));
    let api = Api::bodies(&[r#"{"items": [1], "more": "perhaps"}"#]);
    fails(api.list(flagged), &[1], ErrorKind::Shape).await;
}

#[tokio::test]
async fn pointers_have_escapes_and_indices() {
    let api = Api::bodies(&[r#"{"a/b": [0, {"\u007e1": [1, 2]}]}"#]);
    assert_eq!(all(api.list(cursor()).items_at("/a~1b/1/~01").unwrap()).await, [1, 2]);
    for malformed in ["items", "/a~b", "/a~"] {
        assert_eq!(api.list(cursor()).items_at(malformed).unwrap_err().setting(), "items");
    }
}
