//! Pages that are not what they should be.

use crate::api::*;
use crate::support::{no_wait, server::reply};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http::{Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::StreamBody;
use std::convert::Infallible;
use tower::{Layer, service_fn};
use tower_http_retry::paginate::{ErrorKind, Paginator};

/// The message, less its page and count, for a second page like this.
async fn second_page(status: u16, headers: &'static str, body: &[u8], kind: ErrorKind) -> String {
    let body = Bytes::copy_from_slice(body);
    let api = Api::new(move |number, _| match number {
        1 => ok(r#"{"items": [1, 2], "next": 2}"#),
        _ => reply(status, headers, body.clone()),
    });
    let list = Paginator::new(no_wait().layer(api.clone()), endpoint(), cursor());
    let error = fails(list.items_at("/items").unwrap(), &[1, 2], kind).await;
    assert_eq!(api.requests().len(), 2);
    error.to_string().strip_prefix("page 2, after 2 items: ").unwrap().into()
}

#[tokio::test]
async fn a_final_status_comes_at_once_with_a_short_escaped_excerpt() {
    let body = "{\"error\":\r\n \"\u{1b}[2J\u{202e}é\"}".as_bytes();
    assert_eq!(
        second_page(401, "", body, ErrorKind::Status).await,
        r#"the server answered 401 Unauthorized: {"error": "\u{1b}[2J\u{202e}é"}"#
    );
    assert_eq!(
        second_page(404, "", "é".repeat(50_000).as_bytes(), ErrorKind::Status).await,
        format!("the server answered 404 Not Found: {}…", "é".repeat(200))
    );
}

#[tokio::test]
async fn a_status_that_outlasts_the_retries_has_their_history() {
    let client = no_wait().layer(Api::new(|_, _| reply(503, "", "")));
    let error = fails(Paginator::new(client, endpoint(), cursor()), &[], ErrorKind::Status).await;
    assert_eq!(error.status(), Some(StatusCode::SERVICE_UNAVAILABLE));
    assert_eq!(error.history().unwrap().attempt_count(), 5);
    assert!(error.to_string().contains("5 attempts"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_bad_status_does_not_wait_for_a_stalled_body() {
    let service = service_fn(|_: Request<()>| async {
        let body = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
        Response::builder().status(403).body(body)
    });
    fails(Paginator::new(service, endpoint(), cursor()), &[], ErrorKind::Status).await;
}

#[tokio::test]
async fn html_and_empty_bodies_are_called_that() {
    assert_eq!(
        second_page(200, "content-type: text/html", b"\n<h1>Log in</h1>", ErrorKind::NotJson).await,
        "expected JSON but got HTML (status 200 OK, content type text/html): <h1>Log in</h1>"
    );
    let mislabelled = "content-type: application/json";
    let message = second_page(200, mislabelled, b"<!DOCTYPE HTML>\xe9", ErrorKind::NotJson).await;
    assert!(message.contains("got HTML (status 200 OK, content type application/json)"));
    assert_eq!(
        second_page(204, "", b"", ErrorKind::NotJson).await,
        "expected JSON but got an empty body (status 204 No Content, content type none)"
    );
}

#[tokio::test]
async fn broken_json_gives_none_of_its_items() {
    for body in [&br#"{"items": [3, 4"#[..], br#"{"items": [3]} {"items": [4]}"#, b"\"\xff\""] {
        let message = second_page(200, "", body, ErrorKind::NotJson).await;
        assert!(message.starts_with("the body is not valid JSON"), "{message}");
    }
}

#[tokio::test]
async fn json_is_read_whatever_its_label_spacing_or_byte_order_mark() {
    let body = "\u{feff} {\r\n\t\"items\" : [\r\n 1 ,\r\n 2\r\n ]\r\n}\r\n";
    let api = Api::new(move |_, _| reply(200, "content-type: text/html", body));
    assert_eq!(all(api.list(cursor())).await, [1, 2]);
}

#[tokio::test]
async fn the_items_field_must_be_one_array() {
    for (body, expected) in [
        (r#"{"ok": false}"#, r#"the field /items is missing from {"ok": false}"#),
        (r#"{"items": null}"#, "/items is not an array: null"),
        (r#"{"items": {"id": 3}}"#, r#"/items is not an array: {"id": 3}"#),
        (
            r#"{"items": [3], "items": []}"#,
            r#"/items has the wrong shape: the key "items" appears twice, with different values"#,
        ),
    ] {
        assert_eq!(second_page(200, "", body.as_bytes(), ErrorKind::Shape).await, expected);
    }
}

#[tokio::test]
async fn a_repeated_key_is_an_error_only_if_it_is_ambiguous() {
    let api = Api::bodies(&[r#"{"items": [1], "items": [1], "next": "a", "next": null}"#]);
    fails(api.list(cursor()), &[1], ErrorKind::Shape).await;
}

#[tokio::test]
async fn missing_items_can_be_declared_an_empty_page() {
    let api =
        Api::bodies(&[r#"{"next": 1}"#, r#"{"items": [1], "next": 2}"#, r#"{"items": null}"#]);
    assert_eq!(all(api.list(cursor()).allow_missing_items(true)).await, [1]);
}

#[tokio::test]
async fn an_item_of_the_wrong_shape_is_named_by_its_path() {
    type Order = std::collections::HashMap<String, Vec<u32>>;
    let api = Api::bodies(&[r#"{"items": [{"lines": [1]}, {"lines": [2, "three"]}]}"#]);
    let error = api.list(cursor()).items::<Order>().try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "page 1, after 1 item: /items/1/lines/1 has the wrong shape: \
         invalid type: string \"three\", expected u32"
    );
}

#[tokio::test]
async fn deep_nesting_does_not_overflow_the_stack() {
    let body = format!(r#"{{"items": [{}{}]}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let mut items = Api::bodies(&[&body]).list(cursor()).items::<serde_json::Value>();
    assert_eq!(items.try_next().await.unwrap_err().kind(), ErrorKind::Shape);
}

#[tokio::test]
async fn a_body_that_is_still_compressed_is_called_that() {
    assert_eq!(
        second_page(200, "content-encoding: gzip", b"\x1f\x8b\x08", ErrorKind::NotJson).await,
        "the body has the content encoding gzip, which the client did not decode"
    );
}
