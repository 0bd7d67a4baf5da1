//! Other origins, credentials and redirects.

use crate::api::*;
use crate::support::server::reply;
use http::header::{AUTHORIZATION, USER_AGENT};
use tower_http::follow_redirect::{FollowRedirect, RequestUri};
use tower_http_retry::paginate::{Endpoint, ErrorKind, Next, Paginator};

fn with_credentials() -> Endpoint {
    endpoint()
        .query("key", "query-secret")
        .header(AUTHORIZATION, "Bearer header-secret".parse().unwrap())
        .header("x-shop-pass".parse().unwrap(), "custom-secret".parse().unwrap())
        .header(USER_AGENT, "tests".parse().unwrap())
}

fn next_url() -> Next {
    Next::url("/url").unwrap()
}

fn leading_elsewhere() -> Api {
    Api::bodies(&[
        r#"{"items": [1], "url": "https://other.test/b?token=link-secret"}"#,
        r#"{"items": [2], "url": "https://api.test/c"}"#,
        r#"{"items": [3]}"#,
    ])
}

#[tokio::test]
async fn another_origin_is_named_and_not_asked() {
    let api = leading_elsewhere();
    let list = api.list_at(with_credentials(), next_url());
    assert_eq!(
        fails(list, &[1], ErrorKind::OtherOrigin).await.to_string(),
        "page 1, after 1 item: \
         the next link leads to another origin, https://other.test, from https://api.test"
    );
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn an_allowed_origin_gets_no_credentials() {
    let api = leading_elsewhere();
    let endpoint = with_credentials().allow_origin("https://OTHER.test/").unwrap();
    assert_eq!(all(api.list_at(endpoint, next_url())).await, up_to(3));
    let requests = api.requests();
    assert_eq!(requests[1].uri, "https://other.test/b?token=link-secret");
    assert_eq!(requests[1].headers.keys().collect::<Vec<_>>(), ["user-agent", "accept"]);
    assert_eq!(requests[2].headers, requests[0].headers);
}

#[tokio::test]
async fn a_trusted_origin_or_a_rebased_link_gets_them() {
    let trusting = with_credentials().trust_origin("https://other.test").unwrap();
    for (endpoint, host) in [(trusting, "other"), (with_credentials().rebase_links(true), "api")] {
        let api = leading_elsewhere();
        assert_eq!(all(api.list_at(endpoint, next_url())).await, up_to(3));
        let url = format!("https://{host}.test/b?token=link-secret&key=query-secret");
        assert_eq!(api.urls()[1], url);
        assert_eq!(api.requests()[1].headers, api.requests()[0].headers);
    }
}

fn moved() -> Api {
    Api::new(|_, request| match request.uri.path() {
        "/v1/orders" => reply(301, "location: /v2/orders/first", ""),
        "/v2/orders/first" => ok(r#"{"items": [1], "url": "second"}"#),
        "/v2/orders/second" => ok(r#"{"items": [2]}"#),
        _ => reply(404, "", ""),
    })
}

#[tokio::test]
async fn links_are_relative_to_where_a_redirect_led() {
    assert_eq!(all(moved().list(next_url())).await, [1, 2]);

    let list = Paginator::new(FollowRedirect::new(moved()), endpoint(), next_url())
        .final_uri(|extensions| extensions.get().map(|RequestUri(uri)| uri));
    assert_eq!(all(list.items_at("/items").unwrap()).await, [1, 2]);
}

#[tokio::test]
async fn redirects_keep_to_the_origin_and_come_to_an_end() {
    for (location, kind, requests) in
        [("https://other.test/", ErrorKind::OtherOrigin, 1), ("/again", ErrorKind::Repeat, 21)]
    {
        let api = Api::new(move |_, _| reply(302, &format!("location: {location}"), ""));
        fails(api.list(cursor()), &[], kind).await;
        assert_eq!(api.requests().len(), requests);
    }
}

#[tokio::test]
async fn errors_debug_output_and_checkpoints_hold_no_secrets() {
    let echo = "No header-secret, custom-secret or query-secret at /v1/orders?t=link-secret here";
    let api = Api::new(move |number, _| match number {
        1 => ok(r#"{"items": [1], "next": "abc"}"#),
        _ => reply(401, "", echo),
    });
    let list = api.list_at(with_credentials(), cursor());
    let before = format!("{list:?}");
    let error = fails(list, &[1], ErrorKind::Status).await;
    let excerpt = "No [hidden], [hidden] or [hidden] at /v1/orders?[hidden] here";
    assert!(error.to_string().ends_with(excerpt), "{error}");
    let checkpoint = error.checkpoint().unwrap();
    let stored = serde_json::to_string(checkpoint).unwrap();
    let shown = format!("{before} {error:?} {checkpoint:?} {stored}");
    assert!(!shown.contains("secret"), "{shown}");
}

#[test]
fn unusable_urls_are_refused_without_being_repeated() {
    for url in ["/a?secret", "localhost:80/?secret", "https://me:secret@api.test", "http://[secret"]
    {
        let error = Endpoint::new(url).unwrap_err().to_string();
        assert!(error.starts_with("invalid URL") && !error.contains("secret"), "{error}");
    }
}
