//! The throttle, the breaker and the standard stack.

#[cfg(feature = "redis")]
#[path = "../support/redis.rs"]
mod redis;
#[path = "../support/mod.rs"]
mod support;

mod bounds;
mod breaker;
mod budget;
mod holds;
mod learning;
mod misleading;
mod options;
mod queue;
mod quotas;
mod refills;
mod scopes;
#[cfg(feature = "redis")]
mod sharing;
mod snapshots;
mod standard;
mod turns;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use std::convert::Infallible;
use tokio::task::JoinHandle;
use tower::{Service, ServiceExt};
use tower_http_retry::Error;

const API: &str = "https://api.test/";

/// Sends a GET in the background, and returns once it has left or taken its place in the queue.
async fn start<S, B>(client: &S, url: &str) -> JoinHandle<Result<u16, Error>>
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Error = Error, Future: Send>
        + Clone
        + Send
        + 'static,
{
    let call = client.clone().oneshot(support::get(url));
    let task = tokio::spawn(async { call.await.map(|response| response.status().as_u16()) });
    tokio::task::yield_now().await;
    task
}

async fn send<S, B>(client: &S, url: &str) -> Result<u16, Error>
where
    S: Service<Request<Full<Bytes>>, Response = Response<B>, Error = Error> + Clone,
{
    Ok(client.clone().oneshot(support::get(url)).await?.status().as_u16())
}

/// A server that answers after 50 ms, with the status and the headers that `answer` gives.
fn server(
    answer: impl Fn(&Request<Full<Bytes>>) -> (u16, String) + Clone,
) -> impl Service<Request<Full<Bytes>>, Response = Response<Full<Bytes>>, Error = Infallible> + Clone
{
    tower::service_fn(move |request| {
        let (status, headers) = answer(&request);
        async move {
            tokio::time::sleep(support::secs(0.05)).await;
            Ok(support::server::reply(status, &headers, ""))
        }
    })
}

fn with_token(token: &str, path: &str) -> Request<Full<Bytes>> {
    let request = Request::get(format!("{API}{path}")).header("authorization", token);
    request.body(Full::default()).unwrap()
}
