//! Service configs, and calls through tonic's client.

use crate::codec::Raw;
use crate::server::Scripted;
use bytes::Bytes;
use futures_util::Stream;
use serde_json::{Value, json};
use std::time::Duration;
use tonic::body::Body;
use tonic::client::GrpcService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status};
use tower::{BoxError, Layer};
use tower_http_retry::grpc::{Grpc, GrpcLayer};

pub const ECHO: &str = "/test.Echo/Echo";

/// A config whose one entry is for all methods.
pub fn for_all(mut entry: Value) -> Value {
    entry["name"] = json!([{}]);
    json!({ "methodConfig": [entry] })
}

/// Retries `UNAVAILABLE` and `RESOURCE_EXHAUSTED` after 100, 200, 400 and 500 ms.
pub fn retrying(attempts: u32) -> Value {
    for_all(json!({ "retryPolicy": {
        "maxAttempts": attempts,
        "initialBackoff": "0.1s",
        "maxBackoff": "0.5s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
    }}))
}

/// Hedges every 500 ms, and goes on after `UNAVAILABLE`.
pub fn hedging(attempts: u32) -> Value {
    for_all(json!({ "hedgingPolicy": {
        "maxAttempts": attempts,
        "hedgingDelay": "0.5s",
        "nonFatalStatusCodes": ["UNAVAILABLE"],
    }}))
}

pub fn throttled(mut config: Value, max_tokens: u32, ratio: f64) -> Value {
    config["retryThrottling"] = json!({ "maxTokens": max_tokens, "tokenRatio": ratio });
    config
}

pub fn layer(config: &Value) -> GrpcLayer {
    GrpcLayer::from_service_config(&config.to_string()).unwrap()
}

pub fn channel(url: String) -> Channel {
    Endpoint::from_shared(url).unwrap().connect_lazy()
}

pub fn connect(config: &Value, steps: &[&str]) -> (Grpc<Channel>, Scripted) {
    let server = Scripted::new(steps);
    (layer(config).layer(server.channel.clone()), server)
}

/// What tonic's generated clients ask of a channel.
pub trait Client:
    GrpcService<Body, ResponseBody: http_body::Body<Error: Into<BoxError>> + Send + 'static> + Clone
{
}

impl<T> Client for T where
    T: GrpcService<Body, ResponseBody: http_body::Body<Error: Into<BoxError>> + Send + 'static>
        + Clone
{
}

pub async fn ready<T: Client>(client: &T) -> tonic::client::Grpc<T> {
    let mut grpc = tonic::client::Grpc::new(client.clone());
    grpc.ready().await.map_err(Into::<BoxError>::into).unwrap();
    grpc
}

pub fn ping(timeout: Option<u64>) -> Request<Bytes> {
    let mut request = Request::new(Bytes::from("ping"));
    if let Some(millis) = timeout {
        request.set_timeout(Duration::from_millis(millis));
    }
    request
}

pub async fn unary(
    client: &impl Client,
    path: &str,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Status> {
    ready(client).await.unary(request, path.parse().unwrap(), Raw).await
}

pub async fn upload(
    client: &impl Client,
    messages: impl Stream<Item = Bytes> + Send + 'static,
) -> Result<Bytes, Status> {
    let mut grpc = ready(client).await;
    Ok(grpc
        .client_streaming(Request::new(messages), ECHO.parse().unwrap(), Raw)
        .await?
        .into_inner())
}

/// The code of one unary call.
pub async fn call(client: &impl Client) -> Code {
    call_within(client, None).await
}

pub async fn call_within(client: &impl Client, timeout: Option<u64>) -> Code {
    match unary(client, ECHO, ping(timeout)).await {
        Ok(response) => {
            assert_eq!(response.into_inner(), "ping");
            Code::Ok
        }
        Err(status) => status.code(),
    }
}

/// Checks that each gap is within a fifth of its backoff. The timer rounds up to a millisecond.
#[track_caller]
pub fn assert_backoffs(gaps: &[u128], backoffs: &[u128]) {
    let fits =
        |(gap, backoff): (&u128, &u128)| (backoff * 4 / 5..=backoff * 6 / 5 + 1).contains(gap);
    assert!(gaps.len() == backoffs.len() && gaps.iter().zip(backoffs).all(fits), "{gaps:?}");
}
