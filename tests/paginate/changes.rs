//! Lists that change while they are read, pages that do not join, and items that only seem doubled.

use crate::api::*;
use crate::checkpoints::stored;
use crate::support::server::reply;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tower_http_retry::paginate::{CompletenessCheck, Error, ErrorKind, JsonBody, Next, Paginator};

type Shape = fn(u64, usize) -> Value;

/// Each gets an item's number and the request's.
const BARE: Shape = |number, _| json!(number);
const WITH_ID: Shape = |number, _| json!({ "id": number });
const NAMED: Shape = |number, _| json!({ "sku": number });
const RESTLESS: Shape = |number, request| json!({ "id": number, "views": request });

/// Serves `rows(request's number)` in tens, by `offset` or `page`, with a link and a count.
fn table(
    shape: Shape,
    count: &'static str,
    rows: impl Fn(usize) -> Vec<u64> + Send + Sync + 'static,
) -> Api {
    Api::new(move |request, head| {
        let number = |name| param(&head.uri, name).map(|it| it.parse::<usize>().unwrap());
        let start = number("page").map(|page| page.saturating_sub(1) * 10).or(number("offset"));
        let (start, rows) = (start.unwrap_or(0), rows(request));
        let items = Vec::from_iter(rows.iter().skip(start).take(10).map(|it| shape(*it, request)));
        let url = (start + 10 < rows.len()).then(|| format!("?offset={}", start + 10));
        let mut body = json!({ "items": items, "url": url });
        if !count.is_empty() {
            body[count] = rows.len().into();
        }
        ok(body)
    })
}

fn counting() -> [Next; 3] {
    [Next::offset("offset"), Next::number("page"), Next::url("/url").unwrap()]
}

/// The items' numbers, and the error. With `stops`, every page comes from a resumed stream.
async fn numbers(list: impl Fn() -> Paginator, stops: bool) -> (Vec<u64>, Option<Error>) {
    let (mut numbers, mut pages) = (Vec::new(), list().pages::<Value>());
    while let Some(page) = pages.next().await {
        let page = match page {
            Ok(page) => page,
            Err(error) => return (numbers, Some(error)),
        };
        let number = |item: &Value| item.as_u64().or(item["id"].as_u64()).or(item["sku"].as_u64());
        numbers.extend(page.items().iter().map(|item| number(item).unwrap()));
        if stops && pages.checkpoint().page() > page.view().number() {
            pages = list().resume(stored(pages.checkpoint())).unwrap().pages();
        }
    }
    (numbers, None)
}

/// Reads 25 rows that become `after` once the first page has been sent, in every way.
async fn each_run(
    after: Vec<u64>,
    counts: &[&'static str],
    check: impl Fn(Vec<u64>, Option<Error>),
) {
    for (next, stops) in counting().into_iter().flat_map(|it| [(it.clone(), false), (it, true)]) {
        for (shape, count) in
            [BARE, WITH_ID, NAMED, RESTLESS].into_iter().zip(counts.iter().cycle())
        {
            let after = after.clone();
            let api = table(shape, count, move |n| if n == 1 { up_to(25) } else { after.clone() });
            let (numbers, error) = numbers(|| api.list(next.clone()), stops).await;
            println!("{next:?}, {}, {count:?}, stops: {stops}", shape(1, 1));
            check(numbers, error);
        }
    }
}

#[tokio::test]
async fn a_list_that_shifts_fails_before_a_gap_or_a_double() {
    let deleted = (4..=25).collect();
    let inserted = (101..=103).chain(1..=25).collect();
    let many_inserted = (101..=117).chain(1..=25).collect();
    let deleted_and_grown = (2..=30).collect();
    for after in [deleted, inserted, many_inserted, deleted_and_grown] {
        for counts in [["total_count", "total"], ["count", "totalElements"]] {
            each_run(Vec::clone(&after), &counts, |numbers, error| {
                assert_eq!((numbers, error.unwrap().kind()), (up_to(10), ErrorKind::Shifted));
            })
            .await;
        }
    }
}

#[tokio::test]
async fn a_change_ahead_of_the_reader_leaves_the_list_whole() {
    let deleted_ahead = (1..=14).chain(18..=25).collect();
    for after in [up_to(28), up_to(47), deleted_ahead] {
        each_run(after.clone(), &["total_count", "total"], |numbers, error| {
            assert!(error.is_none() && numbers == after, "{numbers:?}, {error:?}");
        })
        .await;
    }
}

#[tokio::test]
async fn a_list_that_keeps_growing_at_its_end_is_whole() {
    for (next, step) in counting().into_iter().flat_map(|it| [1, 2, 4].map(|n| (it.clone(), n))) {
        for (size, is_named) in (21..=30).zip([false, true].into_iter().cycle()) {
            let api = table(WITH_ID, "total_count", move |n| up_to(size + step * n.min(9) as u64));
            let list = || match is_named {
                true => api.list(next.clone()).total_at("/total_count").unwrap(),
                false => api.list(next.clone()),
            };
            let (numbers, error) = numbers(list, false).await;
            assert!(error.is_none(), "{next:?}, {size} + {step}: {error:?}");
            assert!(numbers.len() as u64 > size && numbers == up_to(numbers.len() as u64));
        }
    }
}

#[tokio::test]
async fn doubles_show_without_a_count_and_across_a_resume() {
    for (shape, stops) in
        [BARE, WITH_ID, NAMED].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let api = table(shape, "", |n| (101..if n > 1 { 102 } else { 0 }).chain(1..=25).collect());
        let (numbers, error) = numbers(|| api.list(Next::number("page")), stops).await;
        assert_eq!((numbers, error.unwrap().kind()), (up_to(10), ErrorKind::Shifted));
    }
    let pages = [
        r#"{"items": [{"id": 1}, {"id": 2}], "next": "b"}"#,
        r#"{"items": [{"id": 3}, {"id": 1}]}"#,
    ];
    let api = Api::bodies(&pages);
    let (found, error) = numbers(|| api.list(cursor()), false).await;
    let error = error.unwrap();
    assert_eq!((found, error.kind()), (vec![1, 2], ErrorKind::Repeat));
    let resumed = || api.list(cursor()).resume(stored(error.checkpoint().unwrap())).unwrap();
    let (found, again) = numbers(resumed, false).await;
    assert_eq!((found, again.unwrap().kind()), (vec![], ErrorKind::Repeat));
    let api = Api::bodies(&pages);
    let unchecked = || api.list(cursor()).completeness_check(CompletenessCheck::Off);
    assert_eq!(numbers(unchecked, false).await.0, [1, 2, 3, 1]);
}

#[tokio::test]
async fn a_count_that_falls_fails_where_no_second_reading_can_clear_it() {
    let cached = Api::new(|_, head| match param(&head.uri, "offset").as_deref() {
        None => ok(r#"{"items": [1, 2], "total": 5}"#),
        Some("2") => ok(r#"{"items": [4, 5], "total": 4}"#),
        _ => ok(r#"{"items": [], "total": 4}"#),
    });
    fails(cached.list(Next::offset("offset")), &[1, 2, 4, 5], ErrorKind::Shifted).await;

    let api = Api::bodies(&[
        r#"{"items": [1, 2], "total": 5}"#,
        r#"{"items": [4, 5], "total": 4}"#,
        r#"{"items": []}"#,
    ]);
    let body = JsonBody::new("{}").unwrap();
    let post = Paginator::post(api.clone(), endpoint(), body, Next::offset("from"));
    fails(post.items_at("/items").unwrap(), &[1, 2, 4, 5], ErrorKind::Shifted).await;
    assert_eq!(api.sent_bodies(), ["{}", r#"{"from":2}"#, r#"{"from":4}"#], "no POST goes twice");
}

#[tokio::test]
async fn a_sum_for_each_page_costs_one_request_and_no_failure() {
    let api = Api::new(|_, head| {
        let mut page = page_of(13, 3, &head.uri);
        page["total"] = (900 - page["items"][0].as_u64().unwrap_or(900)).into();
        page["next"].take();
        ok(page)
    });
    assert_eq!(all(api.list(Next::offset("offset"))).await, up_to(13));
    assert_eq!(api.requests().len(), 7);
}

#[tokio::test]
async fn a_cursor_is_not_troubled_by_a_count_that_falls() {
    let api = Api::bodies(&[
        r#"{"items": [1, 2], "total_count": 5, "next": 2}"#,
        r#"{"items": [3, 4, 5], "total_count": 4}"#,
    ]);
    assert_eq!((all(api.list(cursor())).await, api.requests().len()), (up_to(5), 2));
}

#[tokio::test]
async fn items_that_are_merely_alike_are_delivered() {
    let seam = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 11];
    let readings = [5, 5, 6, 7, 5, 6, 7, 5, 6, 7, 7, 5, 6];
    let apart = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 3, 11, 10];
    for (shape, count, rows) in [
        (NAMED, "total", &seam[..]),
        (BARE, "", &readings),
        (WITH_ID, "", &readings),
        (NAMED, "", &apart),
        // Revisions of one record.
        (RESTLESS, "", &seam),
    ] {
        for next in counting() {
            let own = rows.to_vec();
            let api = table(shape, count, move |_| own.clone());
            let (numbers, error) = numbers(|| api.list(next.clone()), false).await;
            assert!(error.is_none() && numbers == rows, "{rows:?}, {next:?}: {error:?}");
        }
    }
    let api = Api::bodies(&[r#"{"items": [1, 2], "next": "b"}"#, r#"{"items": [2, 3]}"#]);
    assert_eq!(all(api.list(cursor())).await, [1, 2, 2, 3]);
}

#[tokio::test]
async fn an_inclusive_bound_fails_before_any_double() {
    for (shape, field) in [(BARE, ""), (WITH_ID, "/id"), (NAMED, "/sku"), (RESTLESS, "/id")] {
        let api = Api::new(move |request, head| {
            let from = param(&head.uri, "from").map_or(1, |it| it.parse().unwrap());
            ok(json!({ "items": Vec::from_iter((from..=25).take(10).map(|n| shape(n, request))) }))
        });
        let (numbers, error) =
            numbers(|| api.list(Next::last_item(field, "from").unwrap()), false).await;
        assert_eq!((numbers, error.unwrap().kind()), (up_to(10), ErrorKind::Repeat));
    }
}

/// `rows` rows in tens from a `startIndex` that counts from 1, under this total.
fn from_one(shape: Shape, rows: u64, total: Option<u64>) -> Api {
    Api::new(move |request, head| {
        let start = param(&head.uri, "startIndex").map_or(1, |it| it.parse().unwrap()).max(1);
        let items = Vec::from_iter((start..=rows).take(10).map(|it| shape(it, request)));
        ok(json!({ "items": items, "totalResults": total }))
    })
}

#[tokio::test]
async fn offsets_that_count_from_1_fail_until_the_first_one_is_given() {
    let next = || Next::offset("startIndex");
    for (shape, total) in [(BARE, None), (BARE, Some(25)), (WITH_ID, None), (WITH_ID, Some(25))] {
        let api = from_one(shape, 25, total);
        let error = numbers(|| api.list(next()), false).await.1.unwrap();
        let start = error.suggested_start().unwrap();
        let (numbers, error) =
            numbers(|| api.list_at(endpoint().query("startIndex", start), next()), false).await;
        assert!(error.is_none() && numbers == up_to(25), "{error:?}");
    }
    let counted = |rows, start| {
        let list =
            from_one(BARE, rows, Some(25)).list_at(endpoint().query("startIndex", start), next());
        list.total_at("/totalResults").unwrap()
    };
    assert_eq!(all(counted(25, 1)).await, up_to(25));
    assert_eq!(all(counted(25, 11)).await, up_to(25)[10..]);
    fails(counted(24, 1), &up_to(24), ErrorKind::Incomplete).await;
    fails(counted(23, 1), &up_to(23), ErrorKind::Total).await;

    let from_zero = Api::thirteen().list_at(endpoint().query("offset", 1), Next::offset("offset"));
    assert_eq!(all(from_zero.total_at("/total").unwrap()).await, up_to(13)[1..]);
}

#[tokio::test]
async fn pages_that_count_from_0_fail_until_the_first_one_is_given() {
    for (rows, total) in [(15, None), (35, None), (35, Some(35))] {
        let api = Api::new(move |_, head| {
            let page: u64 = param(&head.uri, "page").map_or(0, |it| it.parse().unwrap());
            let items = Vec::from_iter((page * 10 + 1..=rows).take(10));
            ok(json!({ "items": items, "total_count": total }))
        });
        let error = numbers(|| api.list(Next::number("page")), true).await.1.unwrap();
        let endpoint = endpoint().query("page", error.suggested_start().unwrap());
        assert_eq!(all(api.list_at(endpoint, Next::number("page"))).await, up_to(rows));
    }
}

#[tokio::test]
async fn pages_that_count_from_1_pass_however_page_0_and_page_1_are_answered() {
    // No two readings of a page are the same.
    let restless =
        table(|number, request| json!({ "sku": number, "n": request }), "", |_| up_to(25));
    let (numbers, error) = numbers(|| restless.list(Next::number("page")), false).await;
    assert!(error.is_none() && numbers == up_to(25), "{error:?}");

    for status in [400, 404, 422] {
        let api = Api::new(move |_, head| match param(&head.uri, "page").as_deref() {
            None => ok(r#"{"items": [1]}"#),
            Some("2") => ok(r#"{"items": []}"#),
            _ => reply(status, "", ""),
        });
        assert_eq!(all(api.list(Next::number("page"))).await, [1]);
    }
}
