//! Lists that are read with POST, and GraphQL.

use crate::api::*;
use crate::support::{no_wait, server::reply};
use futures_util::StreamExt;
use serde_json::json;
use tower::{Layer, ServiceBuilder};
use tower_http_retry::paginate::{
    ErrorKind, JsonBody, Next, Paginator, ParamLocation, Step, classify_graphql,
};
use tower_http_retry::{BufferResponseLayer, StandardLayer};

fn post(api: &Api, body: &str, next: Next) -> Paginator {
    Paginator::post(api.clone(), endpoint(), JsonBody::new(body).unwrap(), next)
        .items_at("/items")
        .unwrap()
}

#[tokio::test]
async fn the_cursor_goes_in_the_body_with_its_type_and_the_rest_stays_as_written() {
    for (body, param, cursor, second) in [
        (r#"{"n": 1.10}"#, "cursor", r#""a\"b""#, r#"{"n": 1.10,"cursor":"a\"b"}"#),
        (r#"{"page": {"at": null}}"#, "/page/at", "7", r#"{"page": {"at": 7}}"#),
        ("\u{feff}{ }\r\n", "/a/b", r#"[1, "x"]"#, r#"{ "a":{"b":[1, "x"]}}"#),
        (
            r#"{"params": [{}]}"#,
            "/params/0/key",
            r#"{"id": 1}"#,
            r#"{"params": [{"key":{"id": 1}}]}"#,
        ),
    ] {
        let api =
            Api::bodies(&[&format!(r#"{{"items": [1], "next": {cursor}}}"#), r#"{"items": [2]}"#]);
        assert_eq!(all(post(&api, body, Next::cursor("/next", param).unwrap())).await, [1, 2]);
        assert_eq!((&*api.sent_bodies()[1], &*api.queries()[1]), (second, ""));
        let request = &api.requests()[1];
        assert!(request.method == "POST" && request.headers["content-type"] == "application/json");
    }
}

#[tokio::test]
async fn an_offset_counts_on_from_the_body_or_goes_in_the_query() {
    let pages = [r#"{"items": [1, 2]}"#, r#"{"items": []}"#];
    let api = Api::bodies(&pages);
    all(post(&api, r#"{"from":10}"#, Next::offset("from"))).await;
    assert_eq!(api.sent_bodies(), [r#"{"from":10}"#, r#"{"from":12}"#]);

    let api = Api::bodies(&pages);
    all(post(&api, "{}", Next::offset("from").send_in(ParamLocation::Query))).await;
    assert_eq!((&*api.sent_bodies()[1], &*api.queries()[1]), ("{}", "from=2"));

    let api = Api::bodies(&pages);
    all(post(
        &api,
        "{}",
        Next::custom(|page| Ok((page.number() == 1).then(|| Step::body([("p", "2")])))),
    ))
    .await;
    assert_eq!(api.sent_bodies()[1], r#"{"p":"2"}"#);

    fails(post(&Api::bodies(&pages), "[]", Next::offset("from")), &[1, 2], ErrorKind::Setting)
        .await;
    assert!(JsonBody::new("{'a': 1}").unwrap_err().to_string().contains("line 1 column 2"));
}

#[tokio::test]
async fn a_post_is_retried_only_on_the_users_word() {
    for (is_read_only, items) in [(false, vec![]), (true, vec![1])] {
        let api = Api::new(|number, _| if number == 1 { reply(502, "", "") } else { ok("[1]") });
        let body = JsonBody::new("{}").unwrap().read_only(is_read_only);
        let list = Paginator::post(no_wait().layer(api), endpoint(), body, Next::link());
        assert_eq!(read(list).await.0, items);
    }
}

#[tokio::test]
async fn later_pages_can_have_their_own_url_and_body() {
    let api = Api::bodies(&[r#"{"items": [1], "id": "s"}"#, r#"{"items": [], "id": "s"}"#]);
    let list = post(&api, r#"{"size":1}"#, Next::scroll("/id", "scroll_id").unwrap());
    all(list.continue_at("/scroll", JsonBody::new(r#"{"ttl":1}"#).ok()).unwrap()).await;
    assert_eq!(api.urls(), [URL, "https://api.test/scroll"]);
    assert_eq!(api.sent_bodies(), [r#"{"size":1}"#, r#"{"ttl":1,"scroll_id":"s"}"#]);
    assert!(post(&api, "{}", cursor()).continue_at("https://other.test/", None).is_err());
}

#[tokio::test]
async fn a_body_follows_a_redirect_but_not_to_an_origin_without_trust() {
    let redirecting = |status, location: &'static str| {
        Api::new(
            move |number, _| {
                if number == 1 { reply(status, location, "") } else { ok(r#"{"items": []}"#) }
            },
        )
    };
    for (status, method, body) in [(307, "POST", "{}"), (301, "POST", "{}"), (303, "GET", "")] {
        let api = redirecting(status, "location: /b");
        all(post(&api, "{}", cursor())).await;
        assert_eq!((api.requests()[1].method.as_str(), &*api.sent_bodies()[1]), (method, body));
    }
    let api = redirecting(307, "location: https://cdn.test/");
    let endpoint = endpoint().allow_origin("https://cdn.test").unwrap();
    let list = Paginator::post(api, endpoint, JsonBody::new("{}").unwrap(), cursor());
    fails(list, &[], ErrorKind::OtherOrigin).await;
}

fn connection(node: u64, has_next: bool) -> String {
    let info = json!({ "hasNextPage": has_next, "endCursor": format!("c{node}") });
    json!({ "data": { "issues": { "nodes": [node], "pageInfo": info } } }).to_string()
}

fn issues(make: impl FnOnce(JsonBody, Next) -> Paginator) -> Paginator {
    let body = JsonBody::graphql("{ \"q\" }", r#"{"n":1}"#).unwrap().read_only(true);
    make(body, Next::relay("/data/issues", "after").unwrap())
        .items_at("/data/issues/nodes")
        .unwrap()
}

fn issues_of(api: &Api) -> Paginator {
    issues(|body, next| Paginator::post(api.clone(), endpoint(), body, next))
}

#[tokio::test]
async fn a_relay_connection_is_followed_and_resumed() {
    let mut first = issues_of(&Api::bodies(&[&connection(1, true)])).items::<u64>();
    assert_eq!(first.next().await.unwrap().unwrap(), 1);
    let stored = serde_json::to_string(first.checkpoint()).unwrap();
    let api = Api::bodies(&[&connection(2, true), &connection(3, false)]);
    assert_eq!(
        all(issues_of(&api).resume(serde_json::from_str(&stored).unwrap()).unwrap()).await,
        [2, 3]
    );
    assert_eq!(api.sent_bodies()[0], r#"{"query":"{ \"q\" }","variables":{"n":1,"after":"c1"}}"#);

    let without_info = Api::bodies(&[r#"{"data": {"issues": {"nodes": [1]}}}"#]);
    let error = fails(issues_of(&without_info), &[1], ErrorKind::Shape).await;
    assert!(error.to_string().contains("pageInfo/hasNextPage is missing"), "{error}");
}

#[tokio::test]
async fn errors_in_a_200_fail_with_or_without_data() {
    let errors = r#"{"errors": [{"message": "no access"}, {}], "#;
    for body in
        [format!(r#"{errors}"data": null}}"#), connection(2, false).replacen('{', errors, 1)]
    {
        let api = Api::bodies(&[&connection(1, true), &body]);
        let error = fails(issues_of(&api), &[1], ErrorKind::GraphQl).await;
        assert!(error.to_string().ends_with(r#""no access" (and 1 more)"#), "{error}");
    }
    let api = Api::bodies(&[&connection(1, false).replacen('{', r#"{"errors": [], "#, 1)]);
    assert_eq!(all(issues_of(&api)).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_in_a_200_can_be_retried() {
    let limit = r#"{"errors": [{"message": "slow down", "extensions": {"code": "THROTTLED"}}]}"#;
    let client = ServiceBuilder::new()
        .layer(StandardLayer::new().classify(classify_graphql))
        .layer(BufferResponseLayer::new(1024))
        .service(Api::bodies(&[limit, &connection(1, false)]));
    assert_eq!(
        all(issues(|body, next| Paginator::post(client, endpoint(), body, next))).await,
        [1]
    );
}
