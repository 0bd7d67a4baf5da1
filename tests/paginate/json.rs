//! The one-call helper.

use crate::api::*;
use crate::support::{http1, no_wait, server::reply};
use http::header::{ACCEPT, AUTHORIZATION};
use serde_json::json;
use tower::Layer;
use tower_http_retry::paginate::{Error, ErrorKind, get_json};

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Found {
    text: String,
}

#[tokio::test]
async fn one_call_encodes_retries_and_decodes() {
    let api = Api::new(|number, request| match number {
        1 => reply(503, "", ""),
        _ => ok(json!({ "text": param(&request.uri, "q") })),
    });
    let server = api.serve().await;
    let client = no_wait().layer(http1::<String>());
    let call = get_json(client, &server.url("/?v=1"), &[("q", "a&b c+é")]);
    let found: Found = tokio::spawn(call).await.unwrap().unwrap();
    assert_eq!(found.text, "a&b c+é");
    assert_eq!(api.queries()[1], "v=1&q=a%26b%20c%2B%C3%A9");
}

#[tokio::test]
async fn an_endpoint_sends_its_headers() {
    let api = Api::bodies(&["[1]"]);
    let endpoint = endpoint()
        .header(AUTHORIZATION, "Bearer t".parse().unwrap())
        .header(ACCEPT, "application/vnd.api+json".parse().unwrap());
    let found: Vec<u8> = get_json(api.clone(), endpoint, &[]).await.unwrap();
    let sent = crate::support::headers("authorization:Bearer t | accept:application/vnd.api+json");
    assert_eq!((found, &api.requests()[0].headers), (vec![1], &sent));
}

#[tokio::test]
async fn its_errors_are_the_paginators_without_a_page() {
    for (status, body, expected) in [
        (404, "gone", "the server answered 404 Not Found: gone"),
        (200, "<html>", "expected JSON but got HTML (status 200 OK, content type none): <html>"),
        (200, " ", "expected JSON but got an empty body (status 200 OK, content type none)"),
        (200, "{}", "the body has the wrong shape: missing field `text`"),
        (
            200,
            r#"{"text": 1}"#,
            "/text has the wrong shape: invalid type: integer `1`, expected a string",
        ),
    ] {
        let api = Api::new(move |_, _| reply(status, "", body));
        let result: Result<Found, Error> = get_json(api, URL, &[]).await;
        assert_eq!(result.unwrap_err().to_string(), expected);
    }
    let result: Result<Found, Error> = get_json(Api::thirteen(), "api.test", &[]).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Setting);
}
