//! A tonic client that follows a service config, against a server that fails twice.
//!
//! `cargo run --example grpc --features grpc [CONFIG.json]`

#[path = "../tests/grpc/codec.rs"]
mod codec;

use bytes::Bytes;
use codec::Raw;
use std::convert::Infallible;
use std::process::ExitCode;
use std::time::Instant;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status};
use tower::{BoxError, ServiceBuilder, service_fn};
use tower_http_retry::classify::ClassifyLayer;
use tower_http_retry::grpc::{GrpcClassifier, GrpcLayer};
use tower_http_retry::{BreakerLayer, ThrottleLayer};

const CONFIG: &str = r#"{
  "methodConfig": [{
    "name": [{ "service": "demo.Echo" }],
    "timeout": "5s",
    "retryPolicy": {
      "maxAttempts": 4,
      "initialBackoff": "0.1s",
      "maxBackoff": "1s",
      "backoffMultiplier": 2,
      "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"]
    }
  }],
  "retryThrottling": { "maxTokens": 10, "tokenRatio": 0.1 }
}"#;

#[tokio::main]
async fn main() -> ExitCode {
    run().await.map_or_else(
        |error| {
            eprintln!("grpc: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run() -> Result<(), BoxError> {
    let config = match std::env::args().nth(1) {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => CONFIG.to_owned(),
    };
    let channel = ServiceBuilder::new()
        .layer(GrpcLayer::from_service_config(&config)?)
        .layer(BreakerLayer::new())
        .layer(ThrottleLayer::new())
        .layer(ClassifyLayer::new(GrpcClassifier::new()))
        .service(Endpoint::from_shared(start_server()?)?.connect_lazy());

    // A generated client takes the channel in the same way: `EchoClient::new(channel)`.
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await?;
    let reply = client.unary(Request::new("hello".into()), "/demo.Echo/Say".parse()?, Raw).await?;
    println!("reply: {}", String::from_utf8_lossy(reply.get_ref()));
    Ok(())
}

/// Gives the server's URL.
fn start_server() -> Result<String, BoxError> {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    let (url, start) = (format!("http://{}", incoming.local_addr()?), Instant::now());
    let service = service_fn(move |request: http::Request<tonic::body::Body>| async move {
        let handler = service_fn(move |request| std::future::ready(say(request, start)));
        Ok::<_, Infallible>(tonic::server::Grpc::new(Raw).unary(handler, request).await)
    });
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    Ok(url)
}

fn say(request: Request<Bytes>, start: Instant) -> Result<Response<Bytes>, Status> {
    let previous = request.metadata().get("grpc-previous-rpc-attempts");
    let status = match previous.map(|count| count.as_bytes()) {
        None => Status::unavailable("starting up"),
        Some(b"1") => {
            let mut status = Status::resource_exhausted("come back in 400 ms");
            status.metadata_mut().insert("grpc-retry-pushback-ms", 400.into());
            status
        }
        Some(_) => Status::ok("done"),
    };
    eprintln!(
        "{:>4} ms  server: {:?}, {}",
        start.elapsed().as_millis(),
        status.code(),
        status.message()
    );
    if status.code() == tonic::Code::Ok {
        Ok(Response::new(request.into_inner()))
    } else {
        Err(status)
    }
}
