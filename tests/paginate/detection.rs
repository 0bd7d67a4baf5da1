//! Lists that are read with no strategy and no pointer.

use crate::api::{Api, all, endpoint, fails, ok, param, read, up_to};
use crate::support::server::reply;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tower_http_retry::paginate::{ErrorKind, Items, JsonBody, Next, Paginator};

/// What a style's parameter holds.
#[derive(Clone, Copy)]
enum By {
    /// `t` and an offset.
    Token,
    /// Counting from this number.
    Page(u64),
    Offset(u64),
    LastId,
}
use By::*;

/// A parameter, and a page as `HEADERS => BODY` with these in it: `ITEMS`, `TOTAL`, `PAGES`, `MORE`,
/// `LAST`, `HERE` for the parameter's value, and `NEXT` or `URL` for the next, which are null at the end.
const STYLES: &[(&str, By, &str)] = &[
    ("page", Page(1), "link: <URL>; rel=next => ITEMS"),
    ("page", Page(1), r#"{"count":TOTAL,"next":URL,"previous":null,"results":ITEMS}"#),
    ("p", Page(0), r#"{"_embedded":{"things":ITEMS},"_links":{"next":{"href":URL}}}"#),
    ("page[cursor]", Token, r#"{"data":ITEMS,"included":[{"id":0}],"links":{"next":URL}}"#),
    ("$skiptoken", Token, r#"{"@odata.context":"c","value":ITEMS,"@odata.nextLink":URL}"#),
    ("$skiptoken", Token, r#"{"d":{"results":ITEMS,"__next":URL}}"#),
    ("at", Token, r#"{"id":"b","link":[{"relation":"next","url":URL}],"entry":ITEMS}"#),
    ("at", Token, r#"{"hydra:member":ITEMS,"hydra:view":{"hydra:next":URL}}"#),
    ("at", Token, r#"{"totalSize":TOTAL,"done":LAST,"nextRecordsUrl":URL,"records":ITEMS}"#),
    ("at", Token, r#"{"data":ITEMS,"next_page":{"path":null,"uri":URL}}"#),
    (
        "_next",
        Token,
        r#"{"rows":ITEMS,"columns":["id"],"primary_keys":["id"],"next":NEXT,"next_url":URL}"#,
    ),
    ("_next", Token, r#"{"ok":true,"next":NEXT,"rows":ITEMS,"truncated":false}"#),
    ("pageToken", Token, r#"{"kind":"k","files":ITEMS,"nextPageToken":NEXT}"#),
    ("page_token", Token, r#"{"things":ITEMS,"next_page_token":NEXT}"#),
    ("next_page_token", Token, r#"{"things":ITEMS,"next_page_token":NEXT}"#),
    ("NextToken", Token, r#"{"Things":ITEMS,"NextToken":NEXT}"#),
    (
        "continuation-token",
        Token,
        r#"{"Contents":ITEMS,"IsTruncated":MORE,"NextContinuationToken":NEXT}"#,
    ),
    ("pagination_token", Token, r#"{"data":ITEMS,"meta":{"next_token":NEXT}}"#),
    ("start_cursor", Token, r#"{"results":ITEMS,"has_more":MORE,"next_cursor":NEXT}"#),
    ("continue", Token, r#"{"kind":"PodList","metadata":{"continue":NEXT},"items":ITEMS}"#),
    (
        "cursor",
        Token,
        r#"{"ok":true,"members":ITEMS,"response_metadata":{"next_cursor":NEXT,"messages":[]}}"#,
    ),
    ("after", Token, r#"{"results":ITEMS,"paging":{"next":{"after":NEXT}}}"#),
    ("after", Token, r#"{"data":{"after":NEXT,"children":ITEMS}}"#),
    ("after", Token, r#"{"nodes":ITEMS,"pageInfo":{"hasNextPage":MORE,"endCursor":"tEND"}}"#),
    ("offset", Token, r#"{"records":ITEMS,"offset":NEXT}"#),
    ("bookmark", Token, r#"{"docs":ITEMS,"bookmark":"tEND"}"#),
    (
        "cursorMark",
        Token,
        r#"{"response":{"numFound":TOTAL,"docs":ITEMS},"nextCursorMark":"tEND"}"#,
    ),
    ("apcontinue", Token, r#"{"continue":{"apcontinue":NEXT},"query":{"allpages":ITEMS}}"#),
    ("page", Token, r#"{"data":ITEMS,"has_more":MORE,"next_page":NEXT}"#),
    ("cursor", Token, "x-next-cursor: NEXT => ITEMS"),
    ("page", Page(1), "x-next-page: NEXT => ITEMS"),
    ("page", Page(1), r#"{"items":ITEMS,"next_page":NEXT}"#),
    ("page_number", Page(1), r#"{"items":ITEMS,"next_page":NEXT,"total_count":TOTAL}"#),
    ("starting_point", Token, r#"{"items":ITEMS,"next_starting_point":NEXT}"#),
    ("paging_state", Token, r#"{"rows":ITEMS,"paging_state":NEXT}"#),
    ("page", Page(1), r#"{"things":ITEMS,"next":NEXT}"#),
    ("offset", Offset(0), r#"{"things":ITEMS,"next":NEXT}"#),
    ("offset", Offset(0), r#"{"things":ITEMS,"next_offset":NEXT}"#),
    ("page", Page(1), r#"{"items":ITEMS,"total":TOTAL,"page":HERE,"size":5,"pages":PAGES}"#),
    (
        "page",
        Page(1),
        r#"{"result":ITEMS,"errors":[],"messages":[],"result_info":{"page":HERE,"total_pages":PAGES}}"#,
    ),
    ("page", Page(1), r#"{"data":ITEMS,"meta":{"current_page":HERE,"last_page":PAGES}}"#),
    (
        "page",
        Page(0),
        r#"{"content":ITEMS,"number":HERE,"last":LAST,"totalElements":TOTAL,"sort":[]}"#,
    ),
    ("page", Page(0), r#"{"hits":ITEMS,"page":HERE,"nbPages":PAGES}"#),
    ("pageNo", Page(1), r#"{"code":0,"data":{"list":ITEMS,"pageNo":HERE}}"#),
    ("page", Page(1), r#"[{"page":HERE,"pages":PAGES,"total":TOTAL},ITEMS]"#),
    ("page", Page(1), "x-wp-total: TOTAL | x-wp-totalpages: PAGES => ITEMS"),
    ("offset", Offset(0), r#"{"items":ITEMS,"total":TOTAL,"limit":5,"offset":HERE}"#),
    ("offset", Offset(1), r#"{"items":ITEMS,"offset":HERE,"limit":5}"#),
    ("skip", Offset(0), r#"{"products":ITEMS,"total":TOTAL,"skip":HERE,"limit":5}"#),
    ("startAt", Offset(0), r#"{"startAt":HERE,"maxResults":5,"total":TOTAL,"issues":ITEMS}"#),
    ("start", Offset(0), r#"{"response":{"numFound":TOTAL,"start":HERE,"docs":ITEMS}}"#),
    (
        "startIndex",
        Offset(1),
        r#"{"schemas":["s"],"totalResults":TOTAL,"startIndex":HERE,"Resources":ITEMS}"#,
    ),
    ("from", Offset(0), r#"{"hits":{"total":{"value":TOTAL,"relation":"eq"},"hits":ITEMS}}"#),
    ("starting_after", LastId, r#"{"object":"list","data":ITEMS,"has_more":MORE}"#),
    ("after", LastId, r#"{"data":ITEMS,"first_id":1,"has_more":MORE}"#),
    ("page", Page(1), r#"{"items":ITEMS,"has_more":MORE}"#),
    ("page", Page(1), r#"{"rows":ITEMS,"facet_results":{"a":{"results":[{}]}},"next_url":URL}"#),
    ("skip", Offset(0), r#"{"data":ITEMS,"count":TOTAL}"#),
    ("at", Token, r#"{"things":ITEMS,"a":{"b":{"next":URL}}}"#),
    ("at", Token, r#"{"things":ITEMS,"pagination":{"older_url":URL,"newer_url":null}}"#),
    ("at", Token, r#"{"things":ITEMS,"more":URL}"#),
    ("at", Token, r#"{"things":ITEMS,"links":[{"rel":["next"],"href":URL}]}"#),
    ("at", Token, r#"{"things":ITEMS,"things_links":[{"rel":"next","href":URL}]}"#),
    ("at", Token, r#"{"id":"o","orderedItems":ITEMS,"next":URL}"#),
    ("pageKey", Token, r#"{"things":ITEMS,"pageKey":NEXT}"#),
    ("currentPage", Page(1), r#"{"things":ITEMS,"currentPage":HERE}"#),
    ("pageNr", Page(1), r#"{"things":ITEMS,"pageNr":HERE}"#),
    ("startPosition", Offset(1), r#"{"things":ITEMS,"startPosition":HERE}"#),
    ("firstResult", Offset(0), r#"{"things":ITEMS,"firstResult":HERE}"#),
    ("offset", Offset(0), r#"{"things":ITEMS,"limit":5}"#),
    ("offset", Offset(0), r#"{"things":ITEMS,"endOfRecords":LAST}"#),
    ("offset", Offset(0), r#"{"things":ITEMS,"thing_count":TOTAL.0}"#),
    ("offset", Offset(0), r#"{"data":ITEMS,"totalOrders":TOTAL}"#),
    ("offset", Offset(0), r#"{"hits":ITEMS,"estimatedTotalHits":TOTAL}"#),
    ("page", Page(1), "ITEMS"),
    ("page", Page(0), "ITEMS"),
    ("skip", Offset(0), "ITEMS"),
    ("start", Offset(1), "ITEMS"),
];

/// Pages with no sign that the list goes on.
const SILENT_STYLES: &[(&str, By, &str)] = &[
    ("from", Token, r#"{"chunk":ITEMS,"end":NEXT}"#),
    ("token", Token, r#"{"things":ITEMS,"token":NEXT}"#),
    ("position", Token, r#"{"things":ITEMS,"position":NEXT}"#),
    ("since", Token, r#"{"results":ITEMS,"last_seq":"tEND"}"#),
    ("cursor", Token, r#"{"things":ITEMS,"extra":{"next":NEXT}}"#),
    ("last_seen", LastId, r#"{"things":ITEMS,"last_seen":NEXT}"#),
    ("page", Page(1), r#"{"things":ITEMS,"next_cursor":null,"page":HERE}"#),
    ("since_id", LastId, "ITEMS"),
    ("$offset", Offset(0), "ITEMS"),
    ("pageNo", Page(1), "ITEMS"),
];

/// How a server meets a parameter that it does not know.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Unknown {
    Ignores,
    Refuses,
    Filters,
}

/// Pages of 5, with ids that are not offsets.
fn serve(
    (name, by, template): (&'static str, By, &'static str),
    total: u64,
    unknown: Unknown,
) -> Api {
    Api::new(move |_, request| {
        let sent = param(&request.uri, name);
        let is_unknown = sent.is_none() && request.uri.query().is_some();
        let number = sent.map(|it| it.trim_start_matches('t').parse::<u64>());
        if is_unknown && unknown == Unknown::Refuses || matches!(number, Some(Err(_))) {
            return reply(400, "", "unknown");
        }
        let total = if is_unknown && unknown == Unknown::Filters { 0 } else { total };
        let start = number.map_or(0, |number| match (by, number.unwrap()) {
            (Token, number) => number,
            (Page(first), number) => number.saturating_sub(first) * 5,
            (Offset(first), number) => number.saturating_sub(first),
            (LastId, id) => id / 7,
        });
        let end = total.min(start + 5).max(start);
        let value = |at: u64| match by {
            Token => json!(format!("t{at}")),
            Page(first) => json!(at / 5 + first),
            Offset(first) => json!(at + first),
            LastId => json!(at * 7),
        };
        let next = (end < total).then(|| value(end));
        let url = next
            .as_ref()
            .map(|it| format!("/v1/orders?{name}={}", it.to_string().trim_matches('"')));
        let items = Vec::from_iter((start + 1..=end).map(|number| json!({ "id": number * 7 })));
        let page = [
            ("ITEMS", json!(items)),
            ("TOTAL", json!(total)),
            ("PAGES", json!(total.div_ceil(5))),
            ("MORE", json!(end < total)),
            ("LAST", json!(end >= total)),
            ("HERE", value(start)),
            ("NEXT", json!(next)),
            ("URL", json!(url)),
            ("END", json!(end)),
        ];
        let page = page
            .iter()
            .fold(template.to_owned(), |it, (key, value)| it.replace(key, &value.to_string()));
        let (headers, body) = page.split_once(" => ").unwrap_or(("", &page));
        let headers =
            if headers.contains("null") { String::new() } else { headers.replace('"', "") };
        reply(200, &headers.replace(": ", ":"), body.to_owned())
    })
}

fn detecting(api: &Api) -> Paginator {
    Paginator::new(api.clone(), endpoint(), Next::detect())
}

async fn ids(items: Items<Value>) -> Result<Vec<u64>, tower_http_retry::paginate::Error> {
    items.map_ok(|item| item["id"].as_u64().unwrap() / 7).try_collect().await
}

#[tokio::test]
async fn every_style_is_read_whole_at_every_length() {
    let mut faults = Vec::new();
    for &style in STYLES {
        for unknown in [Unknown::Ignores, Unknown::Refuses, Unknown::Filters] {
            for total in [0, 1, 3, 5, 6, 10, 13] {
                let outcome = ids(detecting(&serve(style, total, unknown)).items()).await;
                // There an empty answer to every guess leaves open whether more follows.
                let may_fail = unknown == Unknown::Filters && total <= 5;
                if !outcome.as_ref().map_or(may_fail, |ids| *ids == up_to(total)) {
                    faults
                        .push(format!("{} {} {unknown:?} {total}: {outcome:?}", style.0, style.2));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn a_parameter_that_nobody_could_guess_is_never_short() {
    let has_sign = |template: &str| template != "ITEMS" && !template.contains("URL");
    for &(_, by, template) in STYLES.iter().filter(|style| has_sign(style.2)) {
        for unknown in [Unknown::Ignores, Unknown::Refuses, Unknown::Filters] {
            // The server itself has named page 2, and has answered that it is empty.
            if unknown == Unknown::Filters && template.ends_with(r#"ITEMS,"next_page":NEXT}"#) {
                continue;
            }
            let api = serve(("zq", by, template), 13, unknown);
            let outcome = ids(detecting(&api).items()).await;
            assert!(outcome.is_err(), "{template} {unknown:?}: {outcome:?}");
            let named = Paginator::new(api, endpoint(), Next::detect_for("zq"));
            let outcome = ids(named.items()).await;
            assert!(
                !outcome.as_ref().is_ok_and(|ids| *ids != up_to(13)),
                "{template}: {outcome:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_list_without_a_sign_is_found_to_go_on() {
    for &style in SILENT_STYLES {
        for total in [0, 3, 5, 6, 13] {
            let outcome = ids(detecting(&serve(style, total, Unknown::Ignores)).items()).await;
            assert_eq!(outcome.unwrap(), up_to(total), "{} {}", style.0, style.2);
        }
    }
    for style in [("first", Offset(0), "ITEMS"), ("since", LastId, "ITEMS")] {
        let outcome = ids(detecting(&serve(style, 13, Unknown::Ignores)).items()).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Incomplete, "{}", style.0);
    }
    let only_sized = Api::new(|_, request| {
        ok(json!(up_to(param(&request.uri, "per_page").map_or(3, |it| it.parse().unwrap()))))
    });
    fails(detecting(&only_sized), &up_to(3), ErrorKind::Incomplete).await;
    let shoes = Api::new(|_, request| match param(&request.uri, "size").as_deref() {
        Some("42") => ok("[1,2,3]"),
        _ => ok("[4]"),
    });
    let list = Paginator::new(shoes, endpoint().query("size", 42), Next::detect());
    assert_eq!(all(list).await, up_to(3));
}

#[tokio::test]
async fn a_count_under_another_name_does_not_overrule_a_given_strategy() {
    let api = Api::bodies(&[r#"{"items":[1,2],"order_count":9}"#]);
    assert_eq!(all(api.list(Next::link())).await, up_to(2));
    fails(detecting(&api), &up_to(2), ErrorKind::Incomplete).await;
}

#[tokio::test]
async fn items_that_differ_at_each_reading_prove_no_guess() {
    let readings = |number: usize| json!([{ "load": number }, { "free": number }]);
    let unpaged = Api::new(move |number, _| ok(readings(number)));
    let items: Vec<Value> = detecting(&unpaged).items::<Value>().try_collect().await.unwrap();
    assert_eq!(json!(items), readings(1));

    let paged = Api::new(move |number, request| match param(&request.uri, "page").as_deref() {
        None | Some("1" | "2") => ok(readings(number)),
        _ => ok("[]"),
    });
    fails(detecting(&paged), &[], ErrorKind::Next).await;
}

#[tokio::test]
async fn every_style_resumes_at_every_item() {
    for &style in STYLES {
        let api = serve(style, 13, Unknown::Ignores);
        for taken in 1..=13 {
            let mut items = detecting(&api).items::<Value>();
            items.by_ref().take(taken).for_each(async |item| drop(item.unwrap())).await;
            let stored = serde_json::to_string(items.checkpoint()).unwrap();
            let resumed = detecting(&api).resume(serde_json::from_str(&stored).unwrap()).unwrap();
            let rest = ids(resumed.items()).await;
            assert_eq!(rest.unwrap(), up_to(13)[taken..], "{} after {taken}", style.2);
        }
    }
}

#[tokio::test]
async fn the_page_that_proves_a_guess_is_not_asked_for_again() {
    let style = ("pageToken", Token, r#"{"files":ITEMS,"nextPageToken":NEXT}"#);
    let api = serve(style, 13, Unknown::Ignores);
    let mut items = detecting(&api).items::<Value>();
    assert_eq!(items.by_ref().count().await, 13);
    assert_eq!(api.queries(), ["", "pageToken=t5", "pageToken=t10"]);
    let layout = items.checkpoint().layout().unwrap();
    assert_eq!(
        (layout.items(), layout.strategy(), layout.param()),
        (Some("/files"), Some("cursor:/nextPageToken"), Some("pageToken"))
    );
}

#[tokio::test]
async fn a_page_that_says_it_is_the_only_one_costs_one_request() {
    for rest in [r#""next":null"#, r#""has_more":false,"cursor":"c""#, r#""total":2"#] {
        let api = Api::bodies(&[&format!(r#"{{"things":[1,2],{rest}}}"#)]);
        assert_eq!((all(detecting(&api)).await, api.requests().len()), (up_to(2), 1), "{rest}");
    }
}

#[tokio::test]
async fn the_items_are_found_or_the_candidates_named() {
    for page in [
        r#"{"tags":["a"],"things":[1,2],"results":null,"orders":[1,2]}"#,
        r#"{"items":[1,2],"data":[3]}"#,
        r#"{"a":{"b":{"c":[1,2]}},"errors":[],"links":[{"rel":"self"}]}"#,
    ] {
        assert_eq!(all(detecting(&Api::bodies(&[page]))).await, up_to(2), "{page}");
    }
    for (page, candidates) in [
        (r#"{"users":[{}],"groups":[{}]}"#, &["/users", "/groups"][..]),
        (r#"{"users":[],"groups":[{}]}"#, &["/users", "/groups"]),
        (r#"{"results":[],"users":[{}]}"#, &["/results", "/users"]),
        (r#"{"id":1,"tags":[1]}"#, &["/tags"]),
        (r#"{"message":"hello"}"#, &[]),
    ] {
        let error = fails(detecting(&Api::bodies(&[page])), &[], ErrorKind::Shape).await;
        assert_eq!(Vec::from_iter(error.candidates().iter().flat_map(|it| it.items())), candidates);
    }
}

#[tokio::test]
async fn two_leads_must_agree() {
    let api = |second| {
        Api::new(move |_, request| match request.uri.query() {
            None => ok(r#"{"items":[1],"next_cursor":"a","next_marker":"b"}"#),
            Some("cursor=a") => ok(r#"{"items":[2]}"#),
            _ => ok(json!({ "items": [second] })),
        })
    };
    assert_eq!(all(detecting(&api(2))).await, up_to(2));
    let error = fails(detecting(&api(3)), &[], ErrorKind::Next).await;
    assert_eq!(
        Vec::from_iter(error.candidates().iter().flat_map(|it| it.param())),
        ["cursor", "marker"]
    );
}

#[tokio::test]
async fn a_second_page_that_fails_is_not_taken_for_the_end() {
    for status in [401, 403, 429, 500, 503] {
        let api = Api::new(
            move |number, _| if number == 1 { ok("[1,2]") } else { reply(status, "", "") },
        );
        fails(detecting(&api), &[], ErrorKind::Status).await;
        let api = Api::new(move |_, request| match request.uri.query() {
            Some("page=2") => reply(status, "", ""),
            _ => ok("[1,2]"),
        });
        fails(detecting(&api), &[], ErrorKind::Status).await;
    }
}

#[tokio::test]
async fn a_whole_list_is_not_failed_by_the_guesses_about_it() {
    let signed = Api::new(|_, request| match request.uri.query() {
        None => ok("[1,2,3]"),
        Some(_) => reply(403, "", "the signature does not match"),
    });
    assert_eq!(all(detecting(&signed)).await, up_to(3));
    for rest in [
        r#""number":1"#,
        r#""start":1995"#,
        r#""next_step":"review""#,
        r#""next_run":"2027-01-01""#,
    ] {
        let api = Api::bodies(&[&format!(r#"{{"items":[1,2,3],{rest}}}"#)]);
        assert_eq!(all(detecting(&api)).await, up_to(3), "{rest}");
    }
    let paged_on_request = Api::new(|_, request| match request.uri.query() {
        Some("page=1") => ok("[1]"),
        Some("page=2") => ok("[2]"),
        _ => ok("[1,2,3]"),
    });
    assert_eq!(all(detecting(&paged_on_request)).await, up_to(3));
}

#[tokio::test]
async fn a_list_that_shifts_during_the_guess_needs_a_key() {
    for added in 1..=3 {
        let api = || {
            Api::new(move |number, request| {
                let rows: Vec<u64> =
                    (101..101 + if number > 1 { added } else { 0 }).chain(1..=13).collect();
                let offset = param(&request.uri, "offset").map_or(0, |it| it.parse().unwrap());
                let items = Vec::from_iter(rows.iter().skip(offset).take(5));
                ok(json!({ "items": items, "offset": offset, "total": rows.len() }))
            })
        };
        fails(detecting(&api()), &up_to(5), ErrorKind::Shifted).await;
        assert_eq!(all(detecting(&api()).key("").unwrap()).await, up_to(13));
    }
}

#[tokio::test]
async fn a_guess_never_replaces_a_filter_or_a_credential() {
    let api = Api::bodies(&[r#"{"items":[1,2],"next_token":"t","total_count":9}"#]);
    let endpoint = endpoint().query("from", "2026-01-01").query("token", "s3cret");
    read(Paginator::new(api.clone(), endpoint, Next::detect())).await.1.unwrap();
    assert!(api.queries().iter().all(|it| it.starts_with("from=2026-01-01&token=s3cret")));
}

#[tokio::test]
async fn a_new_item_does_not_make_an_ignored_parameter_look_right() {
    let api = Api::new(|number, _| {
        let items = Vec::from_iter((1..=4 + number).rev().take(5));
        ok(json!({ "items": items, "next_cursor": format!("c{number}") }))
    });
    assert!(read(detecting(&api).key("").unwrap()).await.1.is_some());
}

#[tokio::test]
async fn a_cursor_of_0_ends_the_list_and_a_post_carries_its_cursor() {
    let api = Api::bodies(&[r#"{"ids":[1],"next_cursor":7}"#, r#"{"ids":[2],"next_cursor":0}"#]);
    assert_eq!((all(detecting(&api)).await, api.requests().len()), (up_to(2), 2));

    let pages = [r#"{"Items":[1],"LastEvaluatedKey":{"k":{"N":"1"}}}"#, r#"{"Items":[2]}"#];
    let (api, body) = (Api::bodies(&pages), JsonBody::new("{}").unwrap());
    assert_eq!(
        all(Paginator::post(api.clone(), endpoint(), body.clone(), Next::detect())).await,
        up_to(2)
    );
    assert_eq!(api.sent_bodies()[1], r#"{"ExclusiveStartKey":{"k":{"N":"1"}}}"#);

    // A POST that may have an effect is not repeated on the off chance.
    let api = Api::bodies(&["[1,2]"]);
    all(Paginator::post(api.clone(), endpoint(), body, Next::detect())).await;
    assert_eq!(api.requests().len(), 1);
}
