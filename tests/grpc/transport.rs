//! Failures of the connection and of proxies, on real sockets.

use crate::client::*;
use crate::support::server::{Server, refusing, reply};
use h2::Reason;
use serde_json::{Value, json};
use std::error::Error as _;
use std::sync::{Arc, Mutex};
use tonic::Code;
use tower::{Layer, ServiceExt};
use tower_http_retry::{Error, ErrorKind, classify::ErrorClass};

fn quick(attempts: u32) -> Value {
    let mut config = retrying(attempts);
    config["methodConfig"][0]["retryPolicy"]["maxBackoff"] = json!("0.001s");
    config
}

/// The call's code, and each stream's count of previous attempts, if the server resets them all.
async fn reset(config: &Value, reason: Reason) -> (Code, Vec<String>) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let own_log = log.clone();
    let server = Server::tcp(move |_, stream| {
        let log = own_log.clone();
        async move {
            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((request, mut respond))) = connection.accept().await {
                let previous = request.headers().get("grpc-previous-rpc-attempts");
                log.lock()
                    .unwrap()
                    .push(previous.map_or("0", |it| it.to_str().unwrap()).to_owned());
                respond.send_reset(reason);
            }
        }
    })
    .await;
    let code = call(&layer(config).layer(channel(server.url("/")))).await;
    (code, log.lock().unwrap().clone())
}

#[tokio::test]
async fn a_refused_stream_is_retried_once_outside_the_policy_and_the_tokens() {
    for (config, previous) in [
        (json!({}), &["0", "0"][..]),
        (quick(3), &["0", "0", "1", "2"]),
        (throttled(quick(5), 4, 0.1), &["0", "0", "1"]),
    ] {
        let (code, seen) = reset(&config, Reason::REFUSED_STREAM).await;
        assert!(code == Code::Unavailable && seen == previous, "{code:?} {seen:?}");
    }
}

#[tokio::test]
async fn other_resets_have_the_codes_that_grpc_gives_them() {
    for (reason, code, attempts) in [
        (Reason::INTERNAL_ERROR, Code::Internal, 1),
        (Reason::CANCEL, Code::Cancelled, 1),
        (Reason::ENHANCE_YOUR_CALM, Code::ResourceExhausted, 3),
    ] {
        let (seen_code, seen) = reset(&quick(3), reason).await;
        assert_eq!((seen_code, seen.len()), (code, attempts));
    }
}

#[tokio::test]
async fn a_dead_or_dying_server_is_unavailable_under_the_policy() {
    let (dead, _socket) = refusing();
    let dying = Server::tcp(|_, stream| async {
        h2::server::handshake(stream).await.unwrap().accept().await;
    })
    .await;
    for url in [dead, dying.url("/")] {
        for (config, attempts) in [(json!({}), 1), (quick(3), 3)] {
            let status = unary(&layer(&config).layer(channel(url.clone())), ECHO, ping(None))
                .await
                .unwrap_err();
            let error = status.source().unwrap().downcast_ref::<Error>().unwrap();
            assert_eq!(
                (status.code(), error.history().unwrap().attempt_count()),
                (Code::Unavailable, attempts),
                "{error:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_proxys_page_counts_by_its_http_status() {
    for (status, code, attempts) in [(503, Code::Unavailable, 3), (404, Code::Unimplemented, 1)] {
        let proxy = Server::http(move |_, request| async move {
            http_body_util::BodyExt::collect(request.into_body()).await.unwrap();
            reply(status, "content-type: text/html", "<h1>No</h1>")
        })
        .await;
        let client = layer(&quick(3)).layer(channel(proxy.url("/")));
        assert_eq!((call(&client).await, proxy.requests()), (code, attempts));
    }
}

#[tokio::test(start_paused = true)]
async fn a_proxys_retry_after_is_kept() {
    let proxy = crate::support::script::Script::new(&["503 retry-after: 7", "200 grpc-status:0"]);
    layer(&quick(3)).layer(proxy.clone()).oneshot(crate::support::post(ECHO)).await.unwrap();
    assert_eq!(proxy.gaps(), [crate::support::secs(7.0)]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_never_written_gets_five_transparent_retries() {
    let closed = tower::service_fn(|_| async {
        Err::<http::Response<String>, _>(Error::new(ErrorKind::Closed, ErrorClass::NeverSent))
    });
    for (config, attempts) in [(json!({}), 1 + 5), (quick(3), 3 + 5)] {
        let status = unary(&layer(&config).layer(closed), ECHO, ping(None)).await.unwrap_err();
        let error = status.source().unwrap().downcast_ref::<Error>().unwrap();
        assert_eq!(error.history().unwrap().attempt_count(), attempts);
    }
}
