//! The search in JSON text finds what `serde_json` finds in the parsed document.
#![no_main]

use futures_util::TryStreamExt;
use http::{Request, Response};
use serde_json::{Value, value::RawValue};
use std::convert::Infallible;
use tower::service_fn;
use tower_http_retry::paginate::{Endpoint, Error, Next, Page, PageView, Paginator};
use tower_http_retry_fuzz::{chunks, run};

async fn first_page(body: Vec<u8>) -> Result<Option<Page<Box<RawValue>>>, Error> {
    let service = service_fn(move |_: Request<()>| {
        std::future::ready(Ok::<_, Infallible>(Response::new(chunks(&body, 64, false))))
    });
    let endpoint = Endpoint::new("http://api.test/").unwrap();
    Paginator::new(service, endpoint, Next::link()).pages().try_next().await
}

/// Checks `pointer`, all that lies beneath it, and a step past each end.
fn compare(page: &PageView, pointer: &str, expected: &Value) {
    match page.field::<Value>(pointer) {
        Ok(found) => assert_eq!(&found.unwrap_or_default(), expected, "at {pointer:?}"),
        Err(error) => return assert!(error.to_string().contains("the key"), "{error}"),
    }
    match expected {
        Value::Array(elements) => {
            for (index, element) in elements.iter().chain([&Value::Null]).enumerate() {
                compare(page, &format!("{pointer}/{index}"), element);
            }
            let last = page.field::<Value>(&format!("{pointer}/-")).unwrap();
            assert_eq!(&last.unwrap_or_default(), elements.last().unwrap_or(&Value::Null));
        }
        Value::Object(members) => {
            for (key, member) in members {
                let token = key.replace('~', "~0").replace('/', "~1");
                compare(page, &format!("{pointer}/{token}"), member);
            }
        }
        _ => assert_eq!(page.field::<Value>(&format!("{pointer}/0")).unwrap(), None),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A NUL, which no JSON holds, parts the page's elements from a pointer.
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let body = [b"[", parts.next().unwrap_or_default(), b"]"].concat();
    let pointer = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let expected = serde_json::from_slice::<Vec<Value>>(&body);
    let page = run(first_page(body));
    if let Ok(Some(page)) = &page {
        let found = page.view().field::<&RawValue>(&pointer);
        assert!(found.is_err() || pointer.is_empty() || pointer.starts_with('/'));
    }
    if let Ok(expected) = expected {
        let page = page.unwrap().unwrap();
        let items = page.items().iter().map(|item| serde_json::from_str(item.get()).unwrap());
        assert_eq!(items.collect::<Vec<Value>>(), expected);
        compare(page.view(), "", &expected.into());
    }
});
