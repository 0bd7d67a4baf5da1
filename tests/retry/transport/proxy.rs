//! A proxy's answers to CONNECT.

use super::{assert_class, classified};
use crate::support::server::{Server, read_through};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use hyper_util::rt::TokioExecutor;
use tokio::io::AsyncWriteExt;
use tower_http_retry::classify::ErrorClass::*;

async fn proxy(status: u16) -> Server {
    Server::tcp(move |_, mut stream| async move {
        assert!(read_through(&mut stream, "\r\n\r\n").await.starts_with("CONNECT"));
        stream.write_all(format!("HTTP/1.1 {status} No\r\n\r\n").as_bytes()).await.unwrap();
    })
    .await
}

#[tokio::test]
async fn a_407_is_permanent_and_a_503_was_never_sent() {
    for (status, class, connections) in [(407, Permanent, 2), (503, NeverSent, 10)] {
        let proxy = proxy(status).await;
        let tunnel = Tunnel::new(proxy.url("/").parse().unwrap(), HttpConnector::new());
        let client = Client::builder(TokioExecutor::new()).build(tunnel);
        assert_class(client, "https://api.test/", class).await;
        assert_eq!(proxy.connections(), connections);
    }
}

/// reqwest tunnels only with TLS built in. This has its tunnel's error pass through it.
#[tokio::test]
async fn a_407_is_permanent_through_reqwest() {
    let proxy = proxy(407).await;
    let tunnel = Tunnel::new(proxy.url("/").parse().unwrap(), HttpConnector::new());
    let through_tunnel = tower::layer::layer_fn(move |_| {
        let tunnel = tunnel.clone();
        tower::service_fn(move |_| {
            let connecting =
                tower::ServiceExt::oneshot(tunnel.clone(), "https://api.test".parse().unwrap());
            async { Err(tower::BoxError::from(connecting.await.unwrap_err())) }
        })
    });
    let client = reqwest::Client::builder().no_proxy().connector_layer(through_tunnel).build();
    let error = classified(client.unwrap().get(proxy.url("/")).send().await.unwrap_err());
    assert!(error.is_connect() && error.class() == Permanent, "{error:?}");
}
