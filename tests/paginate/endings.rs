//! Lists that end or go on in their own way.

use crate::api::*;
use crate::support::{no_wait, script::Script, secs, server::reply};
use futures_util::TryStreamExt;
use http::HeaderName;
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http_retry::classify::Verdict;
use tower_http_retry::paginate::{ErrorKind, Next, Paginator, ParamLocation};

fn array(api: &Api, next: Next) -> Paginator {
    api.list(next).items_at("").unwrap()
}

#[tokio::test]
async fn page_numbers_count_up_from_wherever_the_list_begins() {
    for (own, first, queries) in [
        (None, r#"{"items": [1]}"#, &["", "page=2", "page=3", "page=1"][..]),
        (None, r#"{"items": [1], "page": 0}"#, &["", "page=1", "page=2"]),
        (None, r#"{"items": [1], "page": 1}"#, &["", "page=2", "page=3"]),
        (Some(7), r#"{"items": [1]}"#, &["page=7", "page=8", "page=9"]),
    ] {
        let api = Api::bodies(&[first, r#"{"items": [2]}"#, r#"{"items": [], "next_page": 4}"#]);
        let endpoint = own.into_iter().fold(endpoint(), |it, page| it.query("page", page));
        assert_eq!(all(api.list_at(endpoint, Next::number("page"))).await, [1, 2]);
        assert_eq!(api.queries(), queries);
    }
    let ignored = Api::bodies(&[r#"{"items": [1]}"#]);
    fails(ignored.list(Next::number("page")), &[1], ErrorKind::Repeat).await;
}

#[tokio::test]
async fn a_refused_or_repeated_page_number_is_the_end_only_if_the_count_is_reached() {
    for (status, kind) in
        [(404, ErrorKind::Status), (400, ErrorKind::Status), (200, ErrorKind::Repeat)]
    {
        let api = |count: &'static str| {
            Api::new(move |number, _| reply(if number == 1 { 200 } else { status }, count, "[1]"))
        };
        assert_eq!(all(array(&api("x-wp-total: 1"), Next::number("page"))).await, [1]);
        fails(array(&api("x-wp-total: 2"), Next::number("page")), &[1], kind).await;
        fails(array(&api(""), Next::number("page")), &[1], kind).await;
    }
}

#[tokio::test]
async fn a_cursor_in_a_header_goes_back_in_the_query_or_in_a_header() {
    let name = || HeaderName::from_static("x-continuation");
    let api = || {
        Api::new(|number, _| match number {
            1 => reply(200, "x-continuation: a+b", "[1]"),
            _ => reply(200, "x-continuation: ", "[2]"),
        })
    };
    let (by_query, by_header) = (api(), api());
    assert_eq!(all(array(&by_query, Next::header(name(), "from"))).await, [1, 2]);
    assert_eq!(by_query.queries(), ["", "from=a%2Bb"]);
    let next = Next::header(name(), "x-from").send_in(ParamLocation::Header);
    assert_eq!(all(array(&by_header, next)).await, [1, 2]);
    assert_eq!(by_header.requests()[1].headers["x-from"], "a+b");
}

#[tokio::test]
async fn the_last_item_gives_the_cursor() {
    let pages = [
        r#"{"items": [{"id": "a"}, {"id": "b"}], "has_more": true}"#,
        r#"{"items": [{"id": "c"}], "has_more": false}"#,
        r#"{"items": [], "has_more": false}"#,
    ];
    let next = || Next::last_item("/id", "after").unwrap();
    for (next, requests) in [(next().has_more("/has_more").unwrap(), 2), (next(), 3)] {
        let api = Api::bodies(&pages);
        let items: Vec<Value> = api.list(next).items().try_collect().await.unwrap();
        assert_eq!(items, ["a", "b", "c"].map(|id| json!({ "id": id })));
        assert_eq!(api.queries(), ["", "after=b", "after=c"][..requests]);
    }
    let error =
        fails(Api::bodies(&[r#"{"items": [1]}"#]).list(next()), &[1], ErrorKind::Next).await;
    assert!(error.to_string().contains("/items/-/id is missing"), "{error}");
}

fn scroll() -> Next {
    Next::scroll("/scroll", "scroll").unwrap()
}

/// Gives 1, 2, 3 and then nothing, whatever is asked. A failure takes the place of a reply.
fn scrolling(failure: Option<(usize, u16)>) -> Api {
    Api::new(move |number, _| match failure {
        Some((at, status)) if at == number => reply(status, "", ""),
        _ => {
            let number = number
                - usize::from(failure.is_some_and(|(_, status)| status == 429 && number > 2));
            ok(json!({ "items": Vec::from_iter((number <= 3).then_some(number)), "scroll": "s" }))
        }
    })
}

#[tokio::test]
async fn a_scroll_is_followed_to_its_empty_page() {
    assert_eq!(all(scrolling(None).list(scroll())).await, [1, 2, 3]);
    let as_cursor = scrolling(None).list(Next::cursor("/scroll", "scroll").unwrap());
    let error = fails(as_cursor, &[1, 2], ErrorKind::Repeat).await;
    assert!(error.to_string().contains("try the strategy scroll"));
}

#[tokio::test]
async fn a_scroll_is_neither_retried_nor_resumed_once_a_reply_may_be_lost() {
    let list = |retry: tower_http_retry::RetryLayer, status| {
        let client = retry.layer(scrolling(Some((2, status))));
        Paginator::new(client, endpoint(), scroll()).items_at("/items").unwrap()
    };
    assert_eq!(all(list(no_wait().retry_writes_on_429(true), 429)).await, [1, 2, 3]);
    let error = fails(list(no_wait(), 504), &[1], ErrorKind::Status).await;
    let refusal = list(no_wait(), 504).resume(error.checkpoint().unwrap().clone()).unwrap_err();
    assert!(refusal.to_string().contains("may have moved on"));

    let forced =
        no_wait().classify_response(|it| (it.status() == 504).then(Verdict::retry_unprocessed));
    fails(list(forced, 504), &[1], ErrorKind::Incomplete).await;
}

#[tokio::test]
async fn an_end_value_is_never_sent() {
    let pages = [
        r#"{"items": [1], "next": 7}"#,
        r#"{"items": [2], "next": 0}"#,
        r#"{"items": [9, 1], "next": 7}"#,
    ];
    let api = Api::bodies(&pages);
    assert_eq!(all(api.list(cursor().end_value(0))).await, [1, 2]);
    assert_eq!(api.requests().len(), 2);
    // Unnamed, it starts the list over.
    fails(Api::bodies(&pages).list(cursor()), &[1, 2], ErrorKind::Repeat).await;

    let api = Api::bodies(&[r#"{"items": [1], "next": "LTE="}"#]);
    assert_eq!(all(api.list(cursor().end_value("LTE="))).await, [1]);
}

#[tokio::test]
async fn a_204_is_an_empty_page_and_a_total_must_still_match() {
    let api = || {
        Api::new(
            |number, _| {
                if number == 1 { reply(200, "x-n: 3", "[1, 2]") } else { reply(204, "", "") }
            },
        )
    };
    assert_eq!(all(array(&api(), Next::offset("offset"))).await, [1, 2]);
    let counted =
        array(&api(), Next::offset("offset")).total_header(HeaderName::from_static("x-n"));
    fails(counted, &[1, 2], ErrorKind::Total).await;
    assert!(all(Api::new(|_, _| reply(204, "", "")).list(cursor())).await.is_empty());
}

#[tokio::test]
async fn null_items_can_be_an_empty_page_unless_an_error_comes_with_them() {
    let list = |last| {
        Api::bodies(&[r#"{"items": [1], "next": "b"}"#, last]).list(cursor()).allow_null_items(true)
    };
    assert_eq!(all(list(r#"{"items": null, "error": null}"#)).await, [1]);
    for last in [r#"{"items": null, "error": "busy"}"#, r#"{"items": null, "ok": false}"#, "{}"] {
        fails(list(last), &[1], ErrorKind::Shape).await;
    }
}

#[tokio::test]
async fn a_next_link_without_results_ends_the_list() {
    let api = Api::new(|number, _| {
        let (body, results) =
            [("[1]", true), ("[2]", false)].get(number - 1).unwrap_or(&("[]", false));
        let links = format!(
            r#"link: <?c=0>; rel="previous"; results="false", <?c={number}>; rel="next"; results="{results}""#
        );
        reply(200, &links, *body)
    });
    assert_eq!(all(array(&api, Next::link())).await, [1, 2]);
    assert_eq!(api.requests().len(), 2);
}

#[tokio::test]
async fn a_link_that_may_not_be_added_to_is_sent_as_it_came() {
    let api = Api::new(|_, request| {
        match (param(&request.uri, "page_info").as_deref(), param(&request.uri, "status")) {
            (None, _) => reply(200, "link: <?limit=1&page_info=p2>; rel=next", "[1]"),
            (Some(_), Some(_)) => reply(400, "", "status cannot be passed with page_info"),
            (Some("p2"), None) => reply(200, "link: <?limit=1&page_info=p3>; rel=next", "[2]"),
            (Some(_), None) => ok("[3]"),
        }
    });
    let endpoint = endpoint().query("limit", 1).query("status", "any");
    assert_eq!(all(Paginator::new(api.clone(), endpoint, Next::link())).await, [1, 2, 3]);
    assert_eq!(api.requests().len(), 4, "the refusal is met once");
}

#[tokio::test]
async fn a_206_is_a_page_only_if_it_counts_items() {
    for range in ["", "content-range: bytes 0-2/90", "content-range: 0-0/*", "content-range: 0-0/9"]
    {
        let (_, error) =
            read(array(&Api::new(move |_, _| reply(206, range, "[1]")), Next::link())).await;
        assert_eq!(error.unwrap().kind(), ErrorKind::Incomplete, "{range}");
    }
    let api = Api::new(|number, _| match number {
        1 => reply(206, "content-range: 0-0/2", "[1]"),
        2 => reply(206, "content-range: 1-1/2", "[2]"),
        _ => reply(416, "", ""),
    });
    assert_eq!(all(array(&api, Next::offset("offset"))).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_redirect_is_followed_after_its_retry_after_and_a_page_asks_for_no_wait() {
    let steps =
        ["303 location: /b | retry-after: 2", "200 link: </c>; rel=next | retry-after: 600", "200"];
    let script = Script::new(&steps);
    let client = ServiceExt::<http::Request<String>>::map_response(script.clone(), |it| {
        it.map(|_| "[]".to_owned())
    });
    let client = tower_http_retry::StandardLayer::new().layer(client);
    all(Paginator::new::<_, String, _>(client, endpoint(), Next::link())).await;
    assert_eq!(script.gaps(), [secs(2.0), secs(0.0)]);

    let (api, start) =
        (Api::new(|_, _| reply(307, "location: /b | retry-after: 121", "")), Instant::now());
    let error = fails(api.list(cursor()), &[], ErrorKind::Status).await;
    assert!(error.to_string().contains("a wait of 121s") && start.elapsed().is_zero(), "{error}");
}

/// Were the white space passed over again for each item, this would take hours.
#[tokio::test]
async fn white_space_around_a_page_is_passed_over_once() {
    let (padding, items) = ("\n".repeat(8 << 20), json!({ "items": up_to(20_000) }));
    let api = Api::bodies(&[&format!("{padding}{items}{padding}")]);
    assert_eq!(all(api.list(cursor())).await, up_to(20_000));
}
