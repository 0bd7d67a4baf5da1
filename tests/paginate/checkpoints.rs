//! Going on from where a stream stopped.

use crate::api::*;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;
use tower_http_retry::paginate::{Checkpoint, Endpoint, Error, ErrorKind, Next};

pub fn stored(checkpoint: &Checkpoint) -> Checkpoint {
    serde_json::from_str(&serde_json::to_string(checkpoint).unwrap()).unwrap()
}

fn after(error: &Error) -> Checkpoint {
    stored(error.checkpoint().unwrap())
}

#[tokio::test]
async fn a_stream_resumes_exactly_after_any_item() {
    for next in [cursor(), Next::offset("offset"), Next::url("/url").unwrap()] {
        let list = || Api::thirteen().list(next.clone()).total_at("/total").unwrap();
        for taken in 0..=13 {
            let mut items = list().items::<u64>();
            assert_eq!(items.by_ref().take(taken).count().await, taken);
            assert_eq!(items.checkpoint().items(), taken as u64);
            let resumed = || list().resume(stored(items.checkpoint())).unwrap();
            assert_eq!(all(resumed()).await, up_to(13)[taken..]);
            let pages = resumed().pages::<u64>().map_ok(|page| page.into_items());
            assert_eq!(pages.try_concat().await.unwrap(), up_to(13)[taken..]);
        }
    }
}

#[tokio::test]
async fn a_bad_item_is_where_the_next_stream_begins() {
    let broken = Api::bodies(&[r#"{"items": [1, 2, "3", 4]}"#]);
    let error = fails(broken.list(cursor()), &[1, 2], ErrorKind::Shape).await;
    let mended = Api::bodies(&[r#"{"items": [1, 2, 3, 4]}"#]);
    assert_eq!(all(mended.list(cursor()).resume(after(&error)).unwrap()).await, [3, 4]);

    let error = broken.list(cursor()).pages::<u64>().try_next().await.unwrap_err();
    assert_eq!(all(mended.list(cursor()).resume(after(&error)).unwrap()).await, up_to(4));
}

#[tokio::test]
async fn a_changed_page_is_refused_until_it_is_restarted() {
    let list = Api::bodies(&[r#"{"items": [1, 2, "3"]}"#]).list(cursor());
    let checkpoint = after(&fails(list, &[1, 2], ErrorKind::Shape).await);
    for (changed, items) in [("[0, 1, 2, 3]", &[0, 1, 2, 3][..]), ("[1]", &[1])] {
        let api = Api::bodies(&[&format!(r#"{{"items": {changed}}}"#)]);
        let from = |checkpoint| api.list(cursor()).resume(checkpoint).unwrap();
        let error = fails(from(checkpoint.clone()), &[], ErrorKind::Checkpoint).await;
        assert_eq!(all(from(after(&error).restart_page())).await, items);
    }
}

#[tokio::test]
async fn the_page_limit_starts_again_and_the_count_goes_on() {
    let list = || Api::thirteen().list(cursor()).max_pages(1).unwrap();
    let error = fails(list(), &up_to(5), ErrorKind::PageLimit).await;
    let resumed = list().resume(after(&error)).unwrap();
    let error = fails(resumed, &up_to(10)[5..], ErrorKind::PageLimit).await;
    assert_eq!((after(&error).page(), after(&error).items()), (3, 10));
}

#[tokio::test]
async fn resuming_does_not_turn_a_lasting_failure_into_success_or_repeats() {
    let cycle = Api::new(|_, request| match param(&request.uri, "cursor").as_deref() {
        None => ok(json!({ "items": [1], "next": "a" })),
        Some("a") => ok(json!({ "items": [2], "next": "b" })),
        Some(_) => ok(json!({ "items": [3], "next": "a" })),
    });
    let short = Api::bodies(&[r#"{"items": [1], "total": 2}"#]);
    for (api, next, items, kind) in [
        (cycle, cursor(), up_to(3), ErrorKind::Repeat),
        (Api::thirteen(), Next::offset("typo"), up_to(5), ErrorKind::Repeat),
        (Api::thirteen(), Next::cursor("/next", "typo").unwrap(), up_to(5), ErrorKind::Repeat),
        (short, cursor(), up_to(1), ErrorKind::Total),
    ] {
        let list = || api.list(next.clone()).total_at("/total").unwrap();
        let mut error = fails(list(), &items, kind).await;
        for _ in 0..2 {
            error = fails(list().resume(after(&error)).unwrap(), &[], kind).await;
        }
    }
}

#[tokio::test]
async fn a_complete_list_resumes_to_nothing() {
    let api = Api::thirteen();
    let mut items = api.list(cursor()).items::<u64>();
    assert_eq!(items.by_ref().count().await, 13);
    assert!(items.checkpoint().is_complete());
    assert!(all(api.list(cursor()).resume(stored(items.checkpoint())).unwrap()).await.is_empty());
    assert_eq!(api.requests().len(), 3);
}

/// After the seventh item of `Api::thirteen`. Users keep these, so it must go on being read.
const VERSION_1: &str = concat!(
    r#"{"version":1,"list":4564740325076745,"page":2,"items":7,"#,
    r#""position":{"query":[["cursor","5"]]},"skip":2,"skipped":7722882253747088,"#,
    r#""total":null,"seen":[6515034633132525]}"#,
);

#[tokio::test]
async fn the_stored_form_is_stable_and_versioned() {
    let mut items = Api::thirteen().list(cursor()).items::<u64>();
    assert_eq!(items.by_ref().take(7).count().await, 7);
    // Fields are only ever added.
    let stored = serde_json::to_string(items.checkpoint()).unwrap();
    assert!(stored.starts_with(VERSION_1.trim_end_matches('}')), "{stored}");

    let newer = VERSION_1.replace(r#""version":1"#, r#""version":2"#);
    let error = serde_json::from_str::<Checkpoint>(&newer).unwrap_err();
    assert!(error.to_string().contains("has version 2"), "{error}");
}

#[tokio::test]
async fn a_checkpoint_leads_to_no_other_list_or_origin() {
    let api = Api::thirteen();
    let users = Endpoint::new("https://api.test/v1/users").unwrap();
    assert!(api.list_at(users, cursor()).resume(serde_json::from_str(VERSION_1).unwrap()).is_err());

    let mut edited: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
    edited["position"] = json!({ "url": "https://other.test/" });
    let list = api.list(cursor()).resume(serde_json::from_value(edited).unwrap()).unwrap();
    fails(list, &[], ErrorKind::OtherOrigin).await;
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_checkpoint_of_version_1_is_resumed() {
    let by_link = VERSION_1.replace(
        r#"{"query":[["cursor","5"]]}"#,
        r#"{"url":"https://api.test/v1/orders?cursor=5"}"#,
    );
    for stored in [VERSION_1, &by_link] {
        let list = Api::thirteen().list(cursor()).resume(serde_json::from_str(stored).unwrap());
        assert_eq!(all(list.unwrap()).await, up_to(13)[7..]);
    }
}

#[tokio::test]
async fn a_checkpoint_is_for_one_request_but_for_its_credentials_and_limits() {
    let list = |header: &'static str, param: &str, value: &str| {
        let endpoint = endpoint().header(header.parse().unwrap(), value.parse().unwrap());
        Api::thirteen().list_at(endpoint.query(param, value), cursor())
    };
    for (header, param, may_differ) in [
        ("authorization", "api_key", true),
        ("x-shop-access-token", "limit", true),
        ("cookie", "hapikey", true),
        ("x-request-id", "access_token", true),
        ("x-tenant", "key", false),
        ("x-tenant-key", "key", false),
        ("x-auth-account", "key", false),
        ("accept-language", "key", false),
        ("x-api-key", "status", false),
    ] {
        let first = list(header, param, "a").max_pages(1).unwrap();
        let stopped = after(&fails(first, &up_to(5), ErrorKind::PageLimit).await);
        assert!(list(header, param, "a").resume(stopped.clone()).is_ok());
        assert_eq!(list(header, param, "b").resume(stopped).is_ok(), may_differ, "{header}");
    }
}

#[tokio::test]
async fn a_key_that_the_server_copies_into_its_links_is_not_stored() {
    let api = Api::new(|_, request| {
        let mut page = page_of(13, 5, &request.uri);
        let key = param(&request.uri, "api_key").unwrap();
        page["url"] = json!(page["url"].as_str().map(|url| format!("{url}&api_key={key}&n=1")));
        ok(page)
    });
    let list = |key| {
        let endpoint = Endpoint::new(format!("{URL}?api_key={key}")).unwrap();
        api.list_at(endpoint, Next::url("/url").unwrap())
    };
    let error =
        fails(list("0ld/key").max_pages(2).unwrap(), &up_to(10), ErrorKind::PageLimit).await;
    assert!(!serde_json::to_string(&error.checkpoint()).unwrap().contains("0ld"));
    assert_eq!(all(list("new").resume(after(&error)).unwrap()).await, [11, 12, 13]);
    assert_eq!(api.queries()[1..], ["cursor=5&api_key=0ld/key&n=1", "cursor=10&api_key=new&n=1"]);
}
