//! `ECONNREFUSED` proves that nothing was sent only if it comes from connecting.

use super::{assert_class, classified};
use crate::support::post;
use crate::support::server::{Server, read_through, refusing};
use bytes::Bytes;
use http::Uri;
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::error::Error as StdError;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, service_fn};
use tower_http_retry::classify::ErrorClass::*;

/// Reports a reset as a refusal, as a socket does after an ICMP "port unreachable".
struct Refusing(TcpStream);

impl AsyncRead for Refusing {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0)
            .poll_read(cx, buffer)
            .map_err(|_| io::ErrorKind::ConnectionRefused.into())
    }
}

impl AsyncWrite for Refusing {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

impl Connection for Refusing {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

async fn connect(uri: Uri) -> io::Result<TokioIo<Refusing>> {
    Ok(TokioIo::new(Refusing(TcpStream::connect(uri.authority().unwrap().as_str()).await?)))
}

fn client(is_http2: bool) -> Client<impl Connect + Clone + Send + Sync + 'static, Full<Bytes>> {
    let connector = service_fn(|uri| Box::pin(connect(uri)));
    Client::builder(TokioExecutor::new())
        .http2_only(is_http2)
        .pool_max_idle_per_host(0)
        .build(connector)
}

/// Resets each connection once it has a request's head.
async fn resetting(is_http2: bool) -> Server {
    Server::tcp(move |_, mut stream| async move {
        stream.set_zero_linger().unwrap();
        if is_http2 {
            h2::server::handshake(stream).await.unwrap().accept().await.unwrap().unwrap();
        } else {
            read_through(&mut stream, "\r\n\r\n").await;
        }
    })
    .await
}

#[tokio::test]
async fn from_a_read_it_may_have_been_processed() {
    for is_http2 in [false, true] {
        let server = resetting(is_http2).await;
        assert_class(client(is_http2), &server.url("/"), MaybeProcessed).await;
        assert_eq!(server.connections(), 1 + 5);
    }
}

#[tokio::test]
async fn from_any_connector_it_was_never_sent() {
    let (url, _socket) = refusing();
    assert_class(client(false), &url, NeverSent).await;
    assert_eq!(classified(connect(url.parse().unwrap()).await.err().unwrap()).class(), NeverSent);
}

#[tokio::test]
async fn tonic_tells_the_two_apart_with_any_connector() {
    let (server, (dead, _socket)) = (resetting(true).await, refusing());
    for (url, class) in [(server.url("/"), MaybeProcessed), (dead, NeverSent)] {
        let endpoint = tonic::transport::Endpoint::from_shared(url).unwrap();
        let channel = endpoint.connect_with_connector_lazy(service_fn(connect));
        let error = channel.oneshot(post("/").map(tonic::body::Body::new)).await.unwrap_err();
        assert_eq!(classified(error).class(), class);
    }
}

/// A link of a type that the classifier does not know, as all of hyper's are with its features off.
#[derive(Debug)]
struct Foreign(String, Option<BoxError>);

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl StdError for Foreign {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.1.as_deref().map(|source| source as _)
    }
}

fn foreign(error: &(dyn StdError + 'static)) -> BoxError {
    match error.downcast_ref::<io::Error>() {
        Some(error) => io::Error::from(error.kind()).into(),
        None => Foreign(error.to_string(), error.source().map(foreign)).into(),
    }
}

#[tokio::test]
async fn the_two_are_told_apart_without_hypers_types() {
    let (server, (dead, _socket)) = (resetting(false).await, refusing());
    for (url, class) in [(server.url("/"), MaybeProcessed), (dead, NeverSent)] {
        let error = client(false).request(post(&url)).await.unwrap_err();
        assert_eq!(classified(foreign(&error)).class(), class);
    }
}
