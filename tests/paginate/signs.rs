//! Pages that show that their list is not whole, and pages that only seem to.

use crate::api::*;
use crate::support::server::reply;
use tower_http_retry::paginate::{CompletenessCheck, ErrorKind, Next, Paginator};

/// One page with the item 1, these headers, and these members beside `items`.
fn page(headers: &'static str, rest: &str) -> Paginator {
    let body = format!(r#"{{"items": [1], {rest}}}"#);
    Api::new(move |_, _| reply(200, headers, body.clone()))
        .list(Next::cursor("/absent", "cursor").unwrap())
}

#[tokio::test]
async fn a_field_that_shows_more_is_named_with_its_strategy() {
    for (rest, sign, strategy) in [
        (
            r#""metadata": {"continue": "t1"}"#,
            "/metadata/continue leads",
            "cursor:/metadata/continue",
        ),
        (r#""metadata": {"remainingItemCount": 4}"#, "remainingItemCount is above", ""),
        (r#""a": {"b": {"NextToken": "t"}}"#, "/a/b/NextToken leads", "cursor:/a/b/NextToken"),
        (r#""@odata.nextLink": "https://a.test/""#, "nextLink leads", "url:/@odata.nextLink"),
        (r#""paging": {"next": {"after": "7", "link": "/b"}}"#, "leads", "url:/paging/next/link"),
        (r#""next_page": 2"#, "/next_page leads", "page:/next_page"),
        (r#""link": [{"relation": "next", "url": "/b"}]"#, "/link leads", "url:/link/0/url"),
        (r#""LastEvaluatedKey": {"id": 1}"#, "leads", "cursor:/LastEvaluatedKey"),
        (r#""has_more": true, "cursor": "c""#, "/has_more is true", "cursor:/cursor"),
        (r#""hasMoreResults": "true""#, "/hasMoreResults is true", ""),
        (r#""IsTruncated": true"#, "/IsTruncated is true", ""),
        (r#""additional_data": {"pagination": {"more_items_in_collection": true}}"#, "is true", ""),
        (r#""end_of_stream": false"#, "/end_of_stream is false", ""),
        (r#""total": 3, "startAt": 0"#, "/total is more", ""),
        (r#""meta": {"total": "3"}"#, "/meta/total is more", ""),
        (r#""total": {"value": 3, "relation": "eq"}"#, "/total is more", ""),
        (r#""summary": {"all": {"total_count": 3}}"#, "/summary/all/total_count is more", ""),
        (r#""numFound": 3"#, "/numFound is more", ""),
        (r#""count": 3, "next": null, "previous": null"#, "/count is more", ""),
        (r#""nbPages": 2, "page": 0"#, "/nbPages is more", ""),
    ] {
        let error = fails(page("", rest), &[1], ErrorKind::Incomplete).await;
        assert!(error.to_string().contains(sign), "{error}");
        assert!(error.to_string().contains(&format!("try the strategy {strategy}")), "{error}");
        assert_eq!(error.suggested_strategy().unwrap_or_default(), strategy);
        assert_eq!(all(page("", rest).completeness_check(CompletenessCheck::Off)).await, [1]);
    }
}

#[tokio::test]
async fn a_header_that_shows_more_is_named() {
    for (header, words) in [
        ("link: <?p=2>; rel=next", "strategy link"),
        ("x-total-count: 3", "X-Total-Count is more"),
        ("x-total: 3", "X-Total is more"),
        ("x-wp-totalpages: 2", "X-Wp-Totalpages is more"),
        ("pagination-count: 3", "Pagination-Count is more"),
        ("total-records: 3", "Total-Records is more"),
        ("content-range: items 0-0/3", "Content-Range is more"),
        (r#"x-pagination: {"TotalCount": 3}"#, "/TotalCount is more"),
        ("x-has-more: True", "X-Has-More is true"),
        ("x-next-page: 2", "strategy header:x-next-page"),
        ("x-ms-continuation: abc", "strategy header:x-ms-continuation"),
    ] {
        let error = fails(page(header, r#""n": 1"#), &[1], ErrorKind::Incomplete).await;
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn look_alikes_are_no_signs() {
    let headers = "x-total-count: 1 | x-next-page: | x-ratelimit-total: 60 | x-cache-hits: 9 \
        | x-retry-count: 4 | x-total-time: 30";
    for rest in [
        r#""total": 950"#,
        r#""meta": {"total": 950, "currency": "EUR"}"#,
        r#""paging": {"count": 10, "start": 0, "cursors": {"after": "a"}}"#,
        r#""metadata": {"continue": ""}, "next_cursor": 0, "nextSyncToken": "s""#,
        r#""has_more": false, "next_cursor": "for polling""#,
        r#""next_billing_date": "2030-01-01", "billing": {"next": "May", "partial": true}"#,
        r#""owner": {"id": 1, "has_more": true}, "included": [{"next_page": 2}]"#,
        r#""labels": {"nodes": [], "pageInfo": {"hasNextPage": true}}, "stars": {"totalCount": 9}"#,
        r#""timed_out": false, "_shards": {"total": 5, "failed": 0}, "tests": {"failed": 2}"#,
    ] {
        assert_eq!(all(page(headers, rest)).await, [1], "{rest}");
    }
    let records = Api::bodies(&[r#"{"items": [{"hasNextPage": true, "timed_out": true}]}"#]);
    let records = records.list(cursor()).items::<serde_json::Value>();
    assert_eq!(futures_util::TryStreamExt::try_collect::<Vec<_>>(records).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_strict_check_takes_doubtful_signs_too() {
    for rest in [r#""total": 950"#, r#""cursor": "c""#, r#""offset": "itr1/rec2""#] {
        assert_eq!(all(page("", rest)).await, [1]);
        let strict = page("", rest).completeness_check(CompletenessCheck::Strict);
        fails(strict, &[1], ErrorKind::Incomplete).await;
    }
}

#[tokio::test]
async fn a_count_that_the_api_calls_an_estimate_is_doubtful() {
    for (headers, rest) in [
        ("", r#""total_count": 3, "total_is_estimate": true"#),
        ("", r#""meta": {"total": 3, "totalPages": 2, "approximate": true}"#),
        ("", r#""estimate": {"total_count": 3}"#),
        ("x-estimated-total-count: 3", r#""n": 1"#),
        ("x-total-count: 3 | x-total-count-approximate: True", r#""n": 1"#),
        ("content-range: 0-0/3 | preference-applied: count=planned", r#""n": 1"#),
    ] {
        assert_eq!(all(page(headers, rest)).await, [1], "{headers}{rest}");
        let strict = page(headers, rest).completeness_check(CompletenessCheck::Strict);
        fails(strict, &[1], ErrorKind::Incomplete).await;
    }
    for (headers, rest, blames_count) in [
        ("", r#""total_count": 3, "total_is_estimate": false, "prices_estimated": true"#, true),
        ("content-range: 0-0/3 | preference-applied: count=exact", r#""n": 1"#, true),
        ("", r#""total_count": 3, "approximate": true, "has_more": true"#, false),
    ] {
        let error = fails(page(headers, rest), &[1], ErrorKind::Incomplete).await;
        assert_eq!(error.to_string().contains("only an estimate"), blames_count, "{error}");
    }
}

#[tokio::test]
async fn paging_fields_are_found_beside_nested_items() {
    let list = |more: bool| {
        let body = format!(
            r#"{{"data":{{"issues":{{"nodes":[1],"pageInfo":{{"hasNextPage":{more}}}}}}}}}"#
        );
        Api::bodies(&[&body]).list(cursor()).items_at("/data/issues/nodes").unwrap()
    };
    let error = fails(list(true), &[1], ErrorKind::Incomplete).await;
    assert_eq!(error.suggested_strategy(), Some("relay:/data/issues"));
    assert_eq!(all(list(false)).await, [1]);

    let api = Api::bodies(&[r#"[{"rows": [1], "has_more": true}]"#]);
    fails(api.list(cursor()).items_at("/0/rows").unwrap(), &[1], ErrorKind::Incomplete).await;
}

#[tokio::test]
async fn a_page_that_the_server_calls_partial_fails_wherever_it_comes() {
    for rest in [
        r#""incomplete_results": true"#,
        r#""timed_out": true"#,
        r#""_shards": {"total": 2, "failed": 1, "failures": [{}]}"#,
        r#""responseHeader": {"partialResults": true}"#,
        r#""unreachable": ["zone-b"]"#,
    ] {
        let second = format!(r#"{{"items": [2], "next": "c", {rest}}}"#);
        let api = Api::bodies(&[r#"{"items": [1], "next": "b"}"#, &second, r#"{"items": [3]}"#]);
        let error = fails(api.list(cursor()), &[1], ErrorKind::Incomplete).await;
        assert!(error.to_string().contains("the server left results out"), "{error}");
    }
}

#[tokio::test]
async fn a_count_holds_from_any_page_and_across_a_resume() {
    let first = r#"{"total_count": 3, "items": [1], "next": "b"}"#;
    let api = Api::bodies(&[first, r#"{"total_count": 3, "items": [2]}"#]);
    let error = fails(api.list(cursor()), &[1, 2], ErrorKind::Incomplete).await;
    assert!(error.to_string().contains("/total_count is more than was received; the API may cap"));

    let stopped = Api::bodies(&[first]).list(cursor()).max_pages(1).unwrap();
    let stopped = fails(stopped, &[1], ErrorKind::PageLimit).await;
    let stored = serde_json::to_string(&stopped.checkpoint()).unwrap();
    let rest = Api::bodies(&[r#"{"items": [2]}"#]).list(cursor());
    let rest = rest.resume(serde_json::from_str(&stored).unwrap()).unwrap();
    let error = fails(rest, &[2], ErrorKind::Incomplete).await;
    assert!(error.to_string().contains("an earlier page counted 3"), "{error}");
}

#[tokio::test]
async fn a_list_may_grow_be_begun_midway_or_be_left_on_purpose() {
    let grown =
        [r#"{"total_count": 2, "items": [1], "next": "b"}"#, r#"{"total_count": 3, "items": [2]}"#];
    assert_eq!(all(Api::bodies(&grown).list(cursor())).await, [1, 2]);

    let last = Api::bodies(&[r#"{"total_count": 3, "total_pages": 3, "items": [3]}"#]);
    assert_eq!(all(last.list_at(endpoint().query("page", 3), Next::link())).await, [3]);
    for (name, value) in
        [("from", "USD"), ("start", "1798200000"), ("after", "2026-01-01"), ("page", "1")]
    {
        fails(
            last.list_at(endpoint().query(name, value), Next::link()),
            &[3],
            ErrorKind::Incomplete,
        )
        .await;
    }
    assert_eq!(all(last.list(Next::custom(|_| Ok(None)))).await, [3]);
}

#[tokio::test]
async fn deep_nesting_beside_the_items_is_passed_over() {
    let rest = format!(r#""a": {}1{}"#, r#"{"meta":"#.repeat(50_000), "}".repeat(50_000));
    assert_eq!(all(page("", &rest)).await, [1]);
}

#[tokio::test]
async fn a_sign_on_the_page_before_stands_against_an_empty_page() {
    let strategies =
        || [Next::number("page"), Next::offset("offset"), Next::last_item("", "after").unwrap()];
    for (headers, rest, strategy) in [
        ("link: <?_next=1>; rel=next", r#""n": 1"#, Some("link")),
        ("", r#""next": "/v1/orders?at=b", "count": 1"#, Some("url:/next")),
        ("", r#""nextPageToken": "b""#, Some("cursor:/nextPageToken")),
        ("", r#""has_more": true"#, None),
        ("", r#""total_pages": 2"#, None),
        ("", r#""filtered_table_rows_count": 25"#, None),
    ] {
        for next in strategies() {
            let api = Api::new(move |number, _| match number {
                1 => reply(200, headers, format!(r#"{{"items": [1], {rest}}}"#)),
                _ => ok(r#"{"items": [], "next": null, "has_more": false, "total_pages": 0}"#),
            });
            let error = fails(api.list(next), &[1], ErrorKind::Incomplete).await;
            assert_eq!(error.suggested_strategy(), strategy, "{error}");
        }
    }
    // The cursor is right, and its parameter is not.
    let api =
        Api::bodies(&[r#"{"items": [1], "next_url": "?_next=1", "next": 1}"#, r#"{"items": []}"#]);
    fails(api.list(cursor()), &[1], ErrorKind::Incomplete).await;

    let more = |item| format!(r#"{{"items": [{item}], "has_more": true}}"#);
    let capped = Api::bodies(&[&more(1), &more(2), r#"{"items": []}"#]);
    fails(capped.list(Next::offset("offset")), &[1, 2], ErrorKind::Incomplete).await;
}

#[tokio::test]
async fn an_api_that_offers_more_after_every_full_page_may_end_with_an_empty_one() {
    let (offset, end) = (|| Next::offset("offset"), r#"{"items": [], "has_more": false}"#);
    let (first, second) =
        (r#"{"items": [1], "has_more": true}"#, r#"{"items": [2], "has_more": true}"#);
    for (next, pages) in [
        (offset(), &[r#"{"items": [1], "next": "?limit=1&offset=1", "has_more": true}"#][..]),
        (offset(), &[r#"{"items": [1], "next_offset": 1}"#]),
        (offset(), &[r#"{"items": [1], "next_cursor": "b", "total_count": 1}"#]),
        (offset(), &[r#"{"items": [1], "next": "b"}"#, r#"{"items": [2], "next": "c"}"#]),
        (offset(), &[first, second]),
        (offset().has_more("/has_more").unwrap(), &[first]),
        (cursor(), &[r#"{"items": [1], "next": "b", "has_more": true}"#]),
        (Next::url("/next").unwrap(), &[r#"{"items": [1], "next": "?b", "has_more": true}"#]),
    ] {
        let api = Api::bodies(&[pages, &[end]].concat());
        assert_eq!(all(api.list(next)).await, up_to(pages.len() as u64), "{pages:?}");
    }
}

#[tokio::test]
async fn a_repeated_page_is_no_end_while_a_sign_says_more() {
    for next in [Next::offset("offset"), Next::number("page")] {
        let list = |rest| {
            let api = Api::bodies(&[&format!(r#"{{"items": [1], {rest}}}"#)]);
            api.list(next.clone().repeat_is_end(true))
        };
        for rest in
            [r#""total": 25"#, r#""numFound": 25"#, r#""has_more": true"#, r#""next": "?c=b""#]
        {
            fails(list(rest), &[1], ErrorKind::Incomplete).await;
        }
        for rest in [r#""total": 1"#, r#""cursor": "b""#] {
            assert_eq!(all(list(rest)).await, [1]);
        }
    }
}

#[tokio::test]
async fn a_total_that_matches_does_not_outweigh_a_flag() {
    let list = page("", r#""count": 1, "has_more": true"#).total_at("/count").unwrap();
    fails(list, &[1], ErrorKind::Incomplete).await;
}

/// A list whose second and last page has this status, these items and these other members.
fn second(status: u16, items: &str, rest: &str) -> Paginator {
    let body = format!(r#"{{"items": [{items}], {rest}}}"#);
    let api = Api::new(move |number, _| match number {
        1 => ok(r#"{"items": [1], "next": "b"}"#),
        _ => reply(status, "", body.clone()),
    });
    api.list_at(endpoint().query("state", "expired"), cursor())
}

#[tokio::test]
async fn a_page_that_reports_an_error_fails_with_status_200_too() {
    for (items, rest) in [
        ("", r#""error": "backend timeout""#),
        ("", r#""Error": {"code": 7, "message": "busy"}"#),
        ("", r#""errors": [{"detail": "busy"}]"#),
        ("", r#""errcode": 45009, "errmsg": "api freq out of limit""#),
        ("", r#""ok": false"#),
        ("", r#""id": "request-7", "error": "busy""#),
        ("", r#""status": "INVALID_REQUEST""#),
        ("", r#""status": "OVER_QUERY_LIMIT""#),
        ("", r#""stat": "fail""#),
        ("", r#""meta": {"code": 503}"#),
        ("", r#""status": {"error_code": 1008}"#),
        ("2", r#""error": "one shard did not answer""#),
        ("2", r#""success": false"#),
        ("2", r#""status": "error""#),
    ] {
        let error = fails(second(200, items, rest), &[1], ErrorKind::Reported).await;
        assert!(error.to_string().contains(rest), "{error}");
        all(second(200, items, rest).completeness_check(CompletenessCheck::Off)).await;
    }
    fails(second(202, "", r#""n": 1"#), &[1], ErrorKind::Reported).await;

    let nested = Api::bodies(&[r#"{"result": {"rows": [], "error": "busy"}}"#]).list(cursor());
    fails(nested.items_at("/result/rows").unwrap(), &[], ErrorKind::Reported).await;
    let missing = Api::bodies(&[r#"{"error": "busy"}"#]).list(cursor()).allow_missing_items(true);
    fails(missing, &[], ErrorKind::Shape).await;
}

#[tokio::test]
async fn what_only_looks_like_an_error_is_none() {
    for (items, rest) in [
        ("", r#""error": null, "errors": [], "ok": true, "status": "ZERO_RESULTS""#),
        ("", r#""errcode": 0, "errmsg": "ok", "code": 200, "status": "NO_ERROR""#),
        ("", r#""error": {"code": "0", "message": ""}, "errorCode": "200""#),
        ("", r#""error": "None", "error_count": 3, "errors": 3, "error_rate": 0.5"#),
        ("", r#""status": "expired""#),
        ("", r#""status": "transferred""#),
        ("2", r#""id": 7, "status": "failed", "error": "step 3 crashed""#),
        ("", r#""last_run": {"status": "failed", "error": "disk full"}"#),
        ("2", r#""status": "failed", "code": 404"#),
        ("2", r#""errors": [{"level": "warning", "detail": "deprecated"}]"#),
    ] {
        assert_eq!(all(second(200, items, rest)).await.len(), 1 + items.len(), "{rest}");
    }
    let job = |items| format!(r#"{{"id": 7, "status": "failed", "items": [{items}]}}"#);
    assert_eq!(all(Api::bodies(&[&job("1"), &job("")]).list(Next::offset("offset"))).await, [1]);
    let errors = Api::bodies(&[r#"{"errors": [1, 2]}"#]).list(cursor());
    assert_eq!(all(errors.items_at("/errors").unwrap()).await, [1, 2]);
    let past_end = [r#"{"items": [1], "numFound": 1}"#, r#"{"items": [], "error": "no more"}"#];
    assert_eq!(all(Api::bodies(&past_end).list(Next::offset("offset"))).await, [1]);
}
