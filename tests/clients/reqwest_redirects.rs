//! What reqwest does beneath the layers, with each of the three ways to send.

use crate::support::server::{Server, refusing, reply};
use crate::support::{headers, no_wait};
use crate::upstream::{Recorder, builder, client, resetting, stream};
use reqwest::{ClientBuilder, RequestBuilder, Response, redirect::Policy};
use tower::BoxError;
use tower_http_retry::block::BlockLayer;
use tower_http_retry::failover::Endpoint;
use tower_http_retry::prepare::Token;
use tower_http_retry::reqwest::Stack;
use tower_http_retry::{Error, FailoverLayer, PrepareLayer, StandardLayer};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Own,
    Foreign,
    Middleware,
}

const WAYS: [Way; 3] = [Way::Own, Way::Foreign, Way::Middleware];

impl Way {
    async fn send(self, stack: &Stack, request: RequestBuilder) -> Result<Response, Error> {
        self.send_with(builder(), stack, request).await
    }

    async fn send_with(
        self,
        builder: ClientBuilder,
        stack: &Stack,
        request: RequestBuilder,
    ) -> Result<Response, Error> {
        let (stack, request) = (stack.clone(), request.build().unwrap());
        match self {
            Self::Own => stack.client(builder, Policy::default()).unwrap().execute(request).await,
            Self::Foreign => {
                stack.send(RequestBuilder::from_parts(builder.build().unwrap(), request)).await
            }
            Self::Middleware => {
                let chain = reqwest_middleware::ClientBuilder::new(builder.build().unwrap());
                chain.with(stack).build().execute(request).await.map_err(|error| match error {
                    reqwest_middleware::Error::Middleware(error) => error.downcast().unwrap(),
                    other => panic!("{other:?}"),
                })
            }
        }
    }
}

fn standard() -> StandardLayer {
    StandardLayer::new().retry(no_wait())
}

fn with_token(url: &str, header: &'static str) -> Stack {
    let token = Token::new([url], || async { Ok::<_, BoxError>("secret".to_owned()) }).unwrap();
    Stack::new(standard().prepare(PrepareLayer::new().token(token.header(header.parse().unwrap()))))
}

fn posts(upstream: &Recorder) -> usize {
    upstream.requests().iter().filter(|request| request.method() == "POST").count()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_is_repeated_after_its_own_rejection_and_never_after_that_of_a_later_hop() {
    let on_429 = || no_wait().retry_writes_on_429(true);
    let stack = |case, url: &str| match case {
        0 => with_token(url, "authorization"),
        1 => {
            Stack::new(StandardLayer::llm().map_retry(|it| it.schedule(crate::upstream::at_once())))
        }
        2 => Stack::new(on_429()),
        _ => Stack::new((on_429(), BlockLayer::new().on_match("reply [12]$").unwrap())),
    };
    let bodies: [fn() -> reqwest::Body; 3] = [|| "order".into(), || "".into(), || stream(b"order")];
    for (case, rejection) in ["401", "502", "429", "429"].into_iter().enumerate() {
        for (way, body, is_http2) in WAYS.into_iter().flat_map(|way| {
            bodies.into_iter().flat_map(move |body| [(way, body, false), (way, body, true)])
        }) {
            for (first, expected) in
                [(rejection, 2), ("303 location: /", 1), ("302 location: /receipt", 1)]
            {
                let upstream = Recorder::start(&[first, rejection, "200"]).await;
                let builder = if is_http2 { builder().http2_prior_knowledge() } else { builder() };
                let post = client().post(upstream.url()).body(body());
                let _ = way.send_with(builder, &stack(case, &upstream.url()), post).await;
                let found = posts(&upstream).min(2);
                assert_eq!(found, expected, "{way:?} {case} {first} {is_http2}");
            }
        }
    }
}

#[tokio::test]
async fn reqwest_itself_never_repeats_a_post_that_has_no_body() {
    for way in [Way::Foreign, Way::Middleware] {
        let (server, streams) = resetting(h2::Reason::REFUSED_STREAM).await;
        let (post, http2) = (client().post(server.url("/")), builder().http2_prior_knowledge());
        assert!(way.send_with(http2, &Stack::new(no_wait()), post).await.is_err());
        assert_eq!(streams(), 1, "{way:?}");

        let upstream = Recorder::start(&["307 location: /there", "200"]).await;
        let response = way.send(&Stack::new(no_wait()), client().post(upstream.url())).await;
        assert_eq!((response.unwrap().status().as_u16(), posts(&upstream)), (200, 2));
        assert!(!upstream.requests()[0].headers().contains_key("transfer-encoding"));
    }
}

#[tokio::test]
async fn a_secret_header_never_follows_a_redirect_to_another_origin() {
    for (way, is_token) in WAYS.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        let abroad = Recorder::start(&["200"]).await;
        let home = Recorder::start(&["200", &format!("302 location: {}", abroad.url())]).await;
        let endpoint = Endpoint::new(&home.url()).unwrap();
        let endpoint = endpoint.credential("x-plain".parse().unwrap(), "secret".parse().unwrap());
        let stack = match is_token {
            true => with_token(&home.url(), "x-plain"),
            false => Stack::new(standard().failover(FailoverLayer::new([endpoint]).unwrap())),
        };
        assert_eq!(way.send(&stack, client().get(home.url())).await.unwrap().status(), 200);
        let result = way.send(&stack, client().get(home.url())).await;
        assert!(home.requests().iter().all(|request| request.headers()["x-plain"] == "secret"));
        if way == Way::Own {
            assert_eq!(result.unwrap().url().as_str(), abroad.url());
            assert!(!abroad.requests()[0].headers().contains_key("x-plain"));
        } else {
            assert!(result.unwrap_err().to_string().contains("Stack::client"));
            assert_eq!((home.server.requests(), abroad.server.connections()), (2, 0));
        }
    }
}

#[tokio::test]
async fn our_client_goes_on_abroad_as_reqwest_would_but_without_any_credential() {
    for (status, method, body) in [(303, "GET", ""), (302, "GET", ""), (307, "POST", "order")] {
        let abroad = Recorder::start(&["200"]).await;
        let away = format!("{status} location: {}", abroad.url());
        let home = Recorder::start(&["308 location: /moved", &away]).await;
        let defaults = headers("authorization: secret | x-goog-api-key: secret | x-team: blue");
        let post = client().post(home.url()).header("x-api-key", "secret").body("order");
        let stack = Stack::new(no_wait());
        Way::Own.send_with(builder().default_headers(defaults), &stack, post).await.unwrap();
        assert_eq!(home.requests()[1].headers()["x-api-key"], "secret");
        let [seen] = &abroad.requests()[..] else { panic!("not one request") };
        assert_eq!((seen.method().as_str(), &seen.body()[..]), (method, body.as_bytes()));
        assert!(seen.headers().values().all(|value| value != "secret"), "{seen:?}");
        assert_eq!(seen.headers()["x-team"], "blue");
    }
}

#[tokio::test]
async fn a_request_with_a_secret_obeys_the_redirect_policy() {
    let abroad = Recorder::start(&["200"]).await;
    let home = Recorder::start(&[&format!("302 location: {}", abroad.url())]).await;
    let stack = with_token(&home.url(), "x-api-key");
    for policy in [Policy::none(), Policy::custom(|hop| hop.stop())] {
        let own = stack.clone().client(builder(), policy).unwrap();
        assert_eq!(own.send(|http| http.get(home.url())).await.unwrap().status(), 302);
    }
    let staying = builder().redirect(Policy::none());
    let response = Way::Foreign.send_with(staying, &stack, client().get(home.url())).await;
    assert_eq!((response.unwrap().status().as_u16(), abroad.server.connections()), (302, 0));
}

#[tokio::test]
async fn a_failure_after_a_redirect_does_not_count_against_the_first_origin() {
    let ((dead, _socket), failing) = (refusing(), Recorder::start(&["503"]).await);
    for (way, target) in
        WAYS.into_iter().flat_map(|way| [(way, dead.clone()), (way, failing.url())])
    {
        let home = Server::http(move |_, request| {
            let status = if request.uri() == "/well" { 200 } else { 302 };
            std::future::ready(reply(status, &format!("location: {target}"), ""))
        })
        .await;
        let stack = Stack::new(standard());
        let all = async {
            for page in "abcdefghij".chars() {
                let result = way.send(&stack, client().get(home.url(&format!("/{page}")))).await;
                assert!(result.map_or_else(|it| it.is_connect(), |it| it.status() == 503));
            }
            way.send(&stack, client().get(home.url("/well"))).await.unwrap()
        };
        let response = tokio::time::timeout(crate::support::secs(20.0), all).await.unwrap();
        assert!(response.extensions().get::<tower_http_retry::History>().is_none(), "{way:?}");
        assert_eq!(home.requests(), 10 * 5 + 1);
    }
}

#[tokio::test]
async fn a_clients_default_credentials_reach_only_the_endpoints_that_have_none() {
    for (way, has_own) in WAYS.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        let (first, second) = (Recorder::start(&["503"]).await, Recorder::start(&["200"]).await);
        let mut endpoints = [&first, &second].map(|server| Endpoint::new(&server.url()).unwrap());
        if has_own {
            endpoints[1] =
                endpoints[1].clone().credential("api-key".parse().unwrap(), "own".parse().unwrap());
        }
        let stack = Stack::new(standard().failover(FailoverLayer::new(endpoints).unwrap()));
        let mut defaults = headers("authorization:a | x-auth-key:a | x-plain:a | x-team:blue");
        defaults.get_mut("x-plain").unwrap().set_sensitive(true);
        let builder = builder().default_headers(defaults);
        let result = way.send_with(builder, &stack, client().get(first.url())).await;
        if way == Way::Middleware && has_own {
            assert!(result.unwrap_err().to_string().contains("Stack::client"));
            assert_eq!(second.server.connections(), 0);
            continue;
        }
        assert_eq!(result.unwrap().status(), 200);
        let seen = second.requests().remove(0).into_parts().0.headers;
        let of_first = seen.values().filter(|value| *value == "a").count();
        assert_eq!(
            (of_first, seen.contains_key("api-key")),
            (if has_own { 0 } else { 3 }, has_own)
        );
        assert_eq!(seen["x-team"], "blue");
    }
}
