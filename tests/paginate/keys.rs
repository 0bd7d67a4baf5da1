//! Lists whose items have a key.

use crate::api::{Api, all, fails, ok, param, read, up_to};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tower_http_retry::paginate::{ErrorKind, Next, Paginator};

fn keyed(api: &Api, next: Next) -> Paginator {
    api.list(next).key("").unwrap()
}

fn number(request: &http::request::Parts, name: &str) -> Option<u64> {
    param(&request.uri, name).map(|it| it.parse().unwrap())
}

fn inclusive(total: u64) -> Api {
    Api::new(move |_, request| {
        let first = number(request, "from").unwrap_or(1);
        ok(json!({ "items": Vec::from_iter((first..=total).take(5)) }))
    })
}

#[tokio::test]
async fn an_inclusive_bound_gives_each_item_once_also_after_a_resume() {
    let list = |api: &Api| keyed(api, Next::last_item("", "from").unwrap());
    for total in 0..=14 {
        assert_eq!(all(list(&inclusive(total))).await, up_to(total));
    }
    for taken in 1..=13 {
        let mut items = list(&inclusive(13)).items::<u64>();
        let had: Vec<_> = items.by_ref().take(taken).map(Result::unwrap).collect().await;
        assert_eq!(items.checkpoint().items(), taken as u64);
        let mut resumed = list(&inclusive(13)).resume(items.checkpoint().clone()).unwrap();
        had.iter().for_each(|item| resumed.remember(&item.to_string()).unwrap());
        assert_eq!([had, all(resumed).await].concat(), up_to(13));
    }
}

#[tokio::test]
async fn items_may_share_an_inclusive_bound_unless_they_fill_a_page() {
    for (shared, total) in (1..=6).flat_map(|shared| (1..=20).map(move |total| (shared, total))) {
        let api = Api::new(move |_, request| {
            let first = number(request, "from").unwrap_or(0) * shared;
            let items = (first..total).take(5).map(|id| json!({ "id": id, "at": id / shared }));
            ok(json!({ "items": Vec::from_iter(items) }))
        });
        let list = api.list(Next::last_item("/at", "from").unwrap()).key("/id").unwrap();
        let items: Vec<_> = list.items::<serde_json::Value>().collect().await;
        match items.last().unwrap() {
            Ok(_) => assert_eq!(items.len() as u64, total, "{shared} alike"),
            // A list of one value looks like a full page of it.
            Err(error) => assert!(shared >= 5 || total <= shared, "{shared} of {total}: {error}"),
        }
    }
}

/// The items 1 to 30 stay, while others come or go before them.
#[tokio::test]
async fn a_list_that_shifts_either_way_is_whole_or_fails() {
    for (before, after) in [(0, 1), (0, 5), (0, 9), (1, 0), (4, 0), (5, 0), (9, 0)] {
        for changes_at in 3..=6 {
            let api = Api::new(move |visit, request| {
                let others = if visit < changes_at { before } else { after };
                let rows: Vec<u64> = (101..101 + others).chain(1..=30).collect();
                let by_page = number(request, "page").map(|page| page.saturating_sub(1) * 5);
                let start = by_page.or(number(request, "offset")).unwrap_or(0) as usize;
                let items = Vec::from_iter(rows.iter().skip(start).take(5));
                ok(json!({ "items": items, "total_count": rows.len() }))
            });
            let next =
                if changes_at % 2 == 0 { Next::offset("offset") } else { Next::number("page") };
            let (mut items, error) = read(keyed(&api, next)).await;
            items.retain(|item| *item < 100);
            match error {
                Some(error) => {
                    assert!(before >= 5 && error.kind() == ErrorKind::Shifted, "{error}")
                }
                None => assert_eq!(items, up_to(30), "{before} to {after} at {changes_at}"),
            }
        }
    }
}

#[tokio::test]
async fn pages_with_nothing_new_end_the_list() {
    let last_again = Api::bodies(&[r#"{"items":[1,2]}"#, r#"{"items":[3,4]}"#]);
    assert_eq!(all(keyed(&last_again, Next::number("page"))).await, up_to(4));
    let polling = Api::new(|visit, _| {
        ok(json!({ "items": if visit == 1 { [1, 2] } else { [2, 3] }, "next": visit }))
    });
    assert_eq!(all(keyed(&polling, crate::api::cursor())).await, up_to(3));
}

#[tokio::test]
async fn a_list_that_is_stuck_has_not_ended() {
    let ignoring = Api::bodies(&[r#"{"items":[1,2]}"#]);
    fails(keyed(&ignoring, Next::offset("offset")), &[1, 2], ErrorKind::Repeat).await;

    // More items have one time than a page holds.
    let api = Api::new(|_, request| {
        let rows = (1..=9).map(|id: u64| (id, id.clamp(1, 3)));
        let rows = rows.filter(|row| Some(row.1) >= number(request, "from")).take(4);
        ok(json!({ "items": Vec::from_iter(rows.map(|(id, at)| json!({ "id": id, "at": at }))) }))
    });
    let list = api.list(Next::last_item("/at", "from").unwrap()).key("/id").unwrap();
    let last = list.items::<Value>().collect::<Vec<_>>().await.pop().unwrap();
    assert_eq!(last.unwrap_err().kind(), ErrorKind::Repeat);
}

#[tokio::test]
async fn doubles_do_not_make_up_a_count() {
    let pages = ["[1,2]", "[2,4]", "[]"].map(|it| format!(r#"{{"items":{it},"total_count":4}}"#));
    let api = Api::bodies(&pages.each_ref().map(String::as_str));
    fails(keyed(&api, Next::offset("offset")), &[1, 2, 4], ErrorKind::Incomplete).await;
}

#[tokio::test]
async fn keys_are_compared_as_values_and_must_be_there() {
    let count = async |items: &str| {
        let api = Api::bodies(&[&format!(r#"{{"items":{items}}}"#)]);
        let items = api.list(Next::link()).key("/k").unwrap().items::<Value>();
        let items: Result<Vec<_>, _> = items.collect::<Vec<_>>().await.into_iter().collect();
        items.map(|items| items.len()).map_err(|error| error.to_string())
    };
    assert_eq!(count(r#"[{"k":"a/"},{"k":"\u0061\/"},{"k":[1, 2]},{"k":[1,2]}]"#).await, Ok(2));
    assert_eq!(
        count(r#"[{"k":1},{"k":"1"},{"k":18446744073709551617},{"k":18446744073709551618}]"#).await,
        Ok(4)
    );
    assert!(count(r#"[{"k":1},{"k":null}]"#).await.unwrap_err().contains("/items/1/k is missing"));
}
