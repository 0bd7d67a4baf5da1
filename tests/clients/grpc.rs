//! A real tonic channel within the retry layer.

#[path = "../grpc/codec.rs"]
mod codec;

use crate::support::no_wait;
use crate::support::server::{Server, refusing};
use crate::upstream::{Recorder, resetting};
use bytes::Bytes;
use codec::Raw;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::connect::HttpConnector;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tower::{ServiceBuilder, service_fn};
use tower_http_retry::RetryLayer;
use tower_http_retry::body::ReplayBody;

/// One unary call, spawned as a server's handler would.
async fn call(retry: RetryLayer, channel: Channel) -> Result<Bytes, Status> {
    let service = ServiceBuilder::new()
        .layer(retry.replay_bodies(64 * 1024))
        .map_request(|request: Request<ReplayBody<Body>>| request.map(Body::new))
        .service(channel);
    let call = tokio::spawn(async move {
        let mut grpc = tonic::client::Grpc::new(service);
        grpc.ready().await.unwrap();
        let request = tonic::Request::new(Bytes::from("ping"));
        grpc.unary(request, "/test.Echo/Echo".parse().unwrap(), Raw).await
    });
    call.await.unwrap().map(tonic::Response::into_inner)
}

fn channel(url: String) -> Channel {
    Endpoint::from_shared(url).unwrap().connect_lazy()
}

async fn echo() -> Server {
    Server::http(|_, request| async {
        let message = request.into_body().collect().await.unwrap().to_bytes();
        let trailers = async { Some(Ok(crate::support::headers("grpc-status:0"))) };
        let body = Full::new(message).with_trailers(trailers);
        http::Response::builder().header("content-type", "application/grpc").body(body).unwrap()
    })
    .await
}

#[tokio::test]
async fn a_call_outlasts_a_failed_lookup_and_a_refused_connection() {
    let (server, (_, dead)) = (echo().await, refusing());
    let answers: Vec<Option<SocketAddr>> = vec![None, dead.local_addr().ok(), Some(server.address)];
    let answers = Arc::new(Mutex::new(answers.into_iter()));
    let resolver = service_fn(move |_| {
        let answer = answers.lock().unwrap().next().unwrap();
        std::future::ready(answer.map(std::iter::once).ok_or("no such name"))
    });
    let channel = Endpoint::from_static("http://localhost")
        .connect_with_connector_lazy(HttpConnector::new_with_resolver(resolver));
    assert_eq!(call(no_wait(), channel).await.unwrap(), "ping");
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_dead_server_is_unavailable_after_every_attempt() {
    let (dead, _socket) = refusing();
    let retries = Arc::new(Mutex::new(0));
    let count = retries.clone();
    let retry = no_wait().on_retry(move |_| *count.lock().unwrap() += 1);
    assert_eq!(call(retry, channel(dead)).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(*retries.lock().unwrap(), 4);
}

#[tokio::test]
async fn a_refused_stream_is_retried_and_another_reset_is_not() {
    for (reason, attempts) in [(h2::Reason::REFUSED_STREAM, 5), (h2::Reason::INTERNAL_ERROR, 1)] {
        let (server, streams) = resetting(reason).await;
        call(no_wait(), channel(server.url("/"))).await.unwrap_err();
        assert_eq!(streams(), attempts, "{reason}");
    }
}

#[tokio::test]
async fn a_call_that_was_answered_is_not_retried() {
    for answer in ["503", "200 content-type: application/grpc | grpc-status:14"] {
        let upstream = Recorder::start(&[answer]).await;
        call(no_wait(), channel(upstream.url())).await.unwrap_err();
        assert_eq!(upstream.server.requests(), 1);
    }
}
