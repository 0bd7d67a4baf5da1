//! Each class of transport error, on real connections.
#![allow(deprecated, reason = "rustls marks the ring provider so")]

mod http2;
mod proxy;
mod refused;
mod tls;

use crate::support::server::{Server, read_through, refusing};
use crate::support::{get, http1, no_wait, post};
use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::{Connect, HttpConnector, dns::Name};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_http_retry::Error;
use tower_http_retry::classify::ErrorClass::{self, *};

/// Checks the class, and the attempts that a POST and a GET get for it.
async fn assert_class(
    client: Client<impl Connect + Clone + Send + Sync + 'static, Full<Bytes>>,
    url: &str,
    class: ErrorClass,
) {
    let (post_attempts, get_attempts) = match class {
        NeverSent => (5, 5),
        MaybeProcessed => (1, 5),
        _ => (1, 1),
    };
    for (request, attempts) in [(post(url), post_attempts), (get(url), get_attempts)] {
        let error = no_wait().layer(client.clone()).oneshot(request).await.unwrap_err();
        let history = error.history().unwrap();
        assert_eq!(
            (history.attempts()[0].error_class(), history.attempt_count()),
            (Some(class), attempts),
            "{error:?}"
        );
    }
}

fn classified(error: impl Into<BoxError>) -> Error {
    Error::from(error.into())
}

fn https() -> Client<impl Connect + Clone + Send + Sync + 'static, Full<Bytes>> {
    let tls = ClientConfig::builder()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    Client::builder(TokioExecutor::new()).build(
        HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build(),
    )
}

async fn read_request(stream: &mut TcpStream) {
    if read_through(stream, "\r\n\r\n").await.starts_with("POST") {
        read_through(stream, "payload").await;
    }
}

#[tokio::test]
async fn a_refused_connection_was_never_sent() {
    let (url, _socket) = refusing();
    assert_class(http1(), &url, NeverSent).await;
}

#[tokio::test]
async fn a_failed_lookup_was_never_sent() {
    let resolver = service_fn(|_: Name| async {
        Err::<std::iter::Empty<std::net::SocketAddr>, _>(std::io::Error::other("no such name"))
    });
    let client =
        Client::builder(TokioExecutor::new()).build(HttpConnector::new_with_resolver(resolver));
    assert_class(client, "http://api.test/", NeverSent).await;
}

#[tokio::test]
async fn a_reset_may_have_been_processed() {
    let server = Server::tcp(|_, mut stream| async move {
        read_request(&mut stream).await;
        stream.set_zero_linger().unwrap();
    })
    .await;
    assert_class(http1(), &server.url("/"), MaybeProcessed).await;
    assert_eq!(server.connections(), 1 + 5);
}

#[tokio::test]
async fn a_close_after_reading_the_request_may_have_been_processed() {
    let server = Server::tcp(|_, mut stream| async move { read_request(&mut stream).await }).await;
    assert_class(http1(), &server.url("/"), MaybeProcessed).await;
    assert_eq!(server.connections(), 1 + 5);
}

#[tokio::test]
async fn the_policy_classifies_a_bare_hyper_clients_errors_too() {
    let server = Server::tcp(|_, mut stream| async move { read_request(&mut stream).await }).await;
    let client = ServiceBuilder::new().retry(no_wait()).service(http1());
    assert!(client.clone().oneshot(post(&server.url("/"))).await.is_err());
    assert!(client.oneshot(get(&server.url("/"))).await.is_err());
    assert_eq!(server.connections(), 1 + 5);
}

#[tokio::test]
async fn a_url_that_the_client_cannot_serve_gets_one_attempt() {
    let (url, _socket) = refusing();
    assert_class(http1(), &url.replace("http", "https"), Permanent).await;
    assert_class(https(), &url.replace("http", "ftp"), Permanent).await;
    assert_class(http1(), "/relative", Permanent).await;
}

#[tokio::test]
async fn a_reply_that_is_not_http_gets_one_attempt() {
    let server = Server::tcp(|_, mut stream| async move {
        read_request(&mut stream).await;
        stream.write_all(b"SSH-2.0\r\n\r\n").await.unwrap();
    })
    .await;
    assert_class(http1(), &server.url("/"), Permanent).await;
}

#[tokio::test(start_paused = true)]
async fn a_connect_timeout_is_both_and_was_never_sent() {
    let silent = service_fn(|_: http::Uri| {
        std::future::pending::<std::io::Result<hyper_util::rt::TokioIo<TcpStream>>>()
    });
    let client = Client::builder(TokioExecutor::new()).build(
        tower::timeout::Timeout::new(silent, crate::support::secs(3.0)).map_future(Box::pin),
    );
    let error = no_wait().layer(client).oneshot(post("http://api.test/")).await.unwrap_err();
    assert!(error.is_connect() && error.is_timeout() && error.class() == NeverSent, "{error:?}");
}

#[tokio::test]
async fn a_reqwest_errors_query_is_not_shown() {
    let (url, _socket) = refusing();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let error = client.get(format!("{url}?key=secret")).send().await.unwrap_err();
    let error = classified(error);
    assert!(!format!("{error} {error:?}").contains("secret"), "{error:?}");
}

#[tokio::test]
async fn a_connection_task_that_ends_with_the_request_in_hand_may_have_sent_it() {
    let (client, mut server) = tokio::io::duplex(1024);
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(hyper_util::rt::TokioIo::new(client)).await.unwrap();
    let task = tokio::spawn(connection);
    let response = sender.send_request(post("/"));
    tokio::io::AsyncReadExt::read_u8(&mut server).await.unwrap();
    task.abort();
    let error = response.await.unwrap_err();
    assert!(error.is_user(), "{error:?}");
    assert_eq!(classified(error).class(), MaybeProcessed);
}
