//! The streams as values: lazy, nameable, and at home on any stack.

use crate::api::*;
use crate::support::server::{Server, read_through, refusing, reply};
use crate::support::{http1, http2, no_wait};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream::FusedStream};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http::{decompression::DecompressionLayer, follow_redirect::FollowRedirectLayer};
use tower_http_retry::paginate::{Endpoint, ErrorKind, Items, Paginator};
use tower_http_retry::{StandardLayer, buffer::BufferResponseLayer, retry::RetryOverride};

#[tokio::test]
async fn a_page_is_requested_only_when_it_is_needed() {
    let api = Api::thirteen();
    let mut items = api.list(cursor()).items::<u64>();
    assert_eq!(api.requests().len(), 0);
    for taken in 1..=13_usize {
        items.try_next().await.unwrap().unwrap();
        assert_eq!(api.requests().len(), taken.div_ceil(5));
    }
    assert!(items.next().await.is_none() && items.is_terminated());
    assert!(items.next().await.is_none());
}

#[tokio::test]
async fn pages_show_their_numbers_headers_and_fields() {
    let pages: Vec<_> = Api::thirteen().list(cursor()).pages::<u64>().try_collect().await.unwrap();
    let (items, view) = (pages[2].items(), pages[2].view());
    assert_eq!((pages.len(), items, view.number()), (3, &[11, 12, 13][..], 3));
    assert_eq!(view.headers()["content-type"], "application/json");
    assert_eq!(view.field("/total").unwrap(), Some(13));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_poll_loses_nothing() {
    let slow = Api::thirteen().then(|result| async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        result
    });
    let list = Paginator::new(slow, endpoint(), cursor()).items_at("/items").unwrap();
    let mut items = list.items::<u64>();
    assert!(items.next().now_or_never().is_none());
    assert_eq!(items.try_collect::<Vec<_>>().await.unwrap(), up_to(13));
}

#[tokio::test]
async fn a_stream_over_a_full_stack_can_be_kept_in_a_struct_and_spawned() {
    struct Export {
        orders: Items<u64>,
    }
    let server = Api::thirteen().serve().await;
    let endpoint = Endpoint::new(server.url("/")).unwrap();
    let task = tokio::spawn(async {
        let client = ServiceBuilder::new()
            .layer(FollowRedirectLayer::new())
            .layer(DecompressionLayer::new())
            .layer(StandardLayer::new().retry(no_wait()))
            .concurrency_limit(1)
            .service(http2::<String>());
        let orders = Paginator::new(client, endpoint, cursor()).items_at("/items")?.items();
        Ok::<Vec<_>, tower::BoxError>(Export { orders }.orders.try_collect().await?)
    });
    assert_eq!(task.await.unwrap().unwrap(), up_to(13));
}

#[tokio::test]
async fn extensions_reach_the_stack() {
    let api = Api::new(|_, _| reply(503, "", ""));
    let endpoint = endpoint().extension(RetryOverride::new().max_retries(1));
    let list = Paginator::new(no_wait().layer(api.clone()), endpoint, cursor());
    fails(list, &[], ErrorKind::Status).await;
    assert_eq!(api.requests().len(), 2);
}

#[tokio::test]
async fn a_failure_of_the_service_keeps_its_meaning() {
    let (url, _socket) = refusing();
    let client = no_wait().layer(http1::<String>());
    let list = Paginator::new(client, Endpoint::new(url).unwrap(), cursor());
    let error = fails(list, &[], ErrorKind::Transport).await;
    assert!(error.transport().unwrap().is_connect());
    assert_eq!(error.history().unwrap().attempt_count(), 5);
}

/// Sends `{"items": [1, 2]}`, but the first time stops where a shorter text would also be valid.
async fn cutting_once() -> Server {
    Server::tcp(|connection, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        let body = if connection == 1 { r#"{"items": [1]}"# } else { r#"{"items": [1, 2]}"# };
        let response = format!("HTTP/1.1 200 OK\r\ncontent-length: 17\r\n\r\n{body}");
        stream.write_all(response.as_bytes()).await.unwrap();
    })
    .await
}

#[tokio::test]
async fn a_cut_page_is_an_error() {
    let server = cutting_once().await;
    let list = Paginator::new(http1::<String>(), Endpoint::new(server.url("/")).unwrap(), cursor());
    let error = fails(list.items_at("/items").unwrap(), &[], ErrorKind::Transport).await;
    assert!(error.to_string().contains("the body broke off"), "{error}");
    assert!(error.transport().unwrap().is_body(), "{error}");
}

#[tokio::test]
async fn a_cut_page_is_retried_if_it_is_buffered() {
    let server = cutting_once().await;
    let client = no_wait().layer(BufferResponseLayer::new(1024).layer(http1::<String>()));
    let list = Paginator::new(client, Endpoint::new(server.url("/")).unwrap(), cursor());
    assert_eq!(all(list.items_at("/items").unwrap()).await, [1, 2]);
}
