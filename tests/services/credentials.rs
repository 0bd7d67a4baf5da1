//! A credential reaches only the server that it is for.

use crate::hosts::{A, B, Hosts, both};
use crate::support::{get, headers};
use http::{HeaderMap, HeaderValue};
use tower::{Layer, ServiceExt};
use tower_http_retry::failover::Endpoint;
use tower_http_retry::prepare::Token;
use tower_http_retry::{ErrorKind, FailoverLayer, PrepareLayer, StandardLayer};

const SECRET_HEADERS: &str = "authorization: secret | x-auth-key: secret | x-api-secret: secret \
    | cookie: secret | x-project-api-key: secret | x-amz-security-token: secret | apikey: secret";
const PLAIN_HEADERS: &str = "accept: */* | idempotency-key: 7";
const SECRET_QUERY: &str = "api_key=secret&accessToken=secret&page_access_token=secret&sig=secret";
const PLAIN_QUERY: &str = "q=keys&pageToken=2&sort_key=name";

fn token(url: &'static str) -> Token {
    Token::new([url], move || async move { Ok(format!("for {url}")) }).unwrap()
}

fn with_credential(url: &str) -> Endpoint {
    let value = HeaderValue::from_static("own");
    Endpoint::new(url).unwrap().credential("x-tenant".parse().unwrap(), value)
}

/// The query and the headers that B gets of a request for `target` that is full of secrets.
async fn seen_by_b(layer: StandardLayer, target: &str) -> (String, HeaderMap) {
    let mut request = get(&format!("{target}?{SECRET_QUERY}&{PLAIN_QUERY}"));
    *request.headers_mut() = headers(&format!("{SECRET_HEADERS} | {PLAIN_HEADERS}"));
    let mut marked = HeaderValue::from_static("secret");
    marked.set_sensitive(true);
    request.headers_mut().insert("x-odd-name", marked);
    let hosts = Hosts::new(&["503"], &["200"]);
    layer.layer(hosts.clone()).oneshot(request).await.unwrap();
    let head = hosts.b.requests().remove(0);
    (head.uri.query().unwrap().into(), head.headers)
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_with_a_token_or_a_credential_gets_nothing_that_may_be_anothers() {
    let keyed = || FailoverLayer::new([Endpoint::new(A).unwrap(), with_credential(B)]).unwrap();
    let tokens = || PrepareLayer::new().token(token(A)).token(token(B));
    for target in [A, "/"] {
        for (layer, own) in [
            (StandardLayer::new().failover(keyed()), "x-tenant:own"),
            (
                StandardLayer::new().failover(both()).prepare(tokens()),
                "authorization:Bearer for http://b.test/",
            ),
            (
                StandardLayer::new().failover(keyed()).prepare(tokens()),
                "x-tenant:own | authorization:Bearer for http://b.test/",
            ),
        ] {
            let expected = (PLAIN_QUERY.into(), headers(&format!("{PLAIN_HEADERS} | {own}")));
            assert_eq!(seen_by_b(layer, target).await, expected, "{target}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_endpoint_that_a_request_is_for_gets_its_whole_query() {
    let hosts = Hosts::new(&["200"], &[]);
    let client = FailoverLayer::new([A, B].map(with_credential)).unwrap().layer(hosts.clone());
    for url in ["/lookup?code=US&key=7", "http://a.test/lookup?code=US&key=7"] {
        client.clone().oneshot(get(url)).await.unwrap();
    }
    let seen = Vec::from_iter(hosts.a.requests().iter().map(|head| head.uri.to_string()));
    assert_eq!(seen, ["http://a.test/lookup?code=US&key=7"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_names_no_server_gets_no_token_if_there_are_some_for_several() {
    let hosts = Hosts::new(&["200"], &[]);
    let several = PrepareLayer::new().token(token(A)).token(token(B));
    let error = several.layer(hosts.clone()).oneshot(get("/shop.Cart/Add")).await.unwrap_err();
    assert_eq!((error.kind(), hosts.a.count()), (ErrorKind::Prepare, 0));
    assert!(error.to_string().contains("give it an origin"), "{error}");

    let one = PrepareLayer::new().token(token(B));
    one.layer(hosts.clone()).oneshot(get("/shop.Cart/Add")).await.unwrap();
    assert_eq!(hosts.a.requests()[0].headers["authorization"], "Bearer for http://b.test/");
}
