//! A service that answers from a script, for tests on the paused clock.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, request::Parts};
use http_body_util::Full;
use std::io;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tower::{BoxError, Service};

/// Each step is a status with optional headers (`"429 retry-after: 1 | x: y"`), or one of
/// `refused`, `reset`, `unknown` and `hang`. The last step repeats. One with `x-takes: 2` takes two
/// seconds.
#[derive(Clone)]
pub struct Script {
    steps: Arc<[String]>,
    calls: Arc<Mutex<Vec<(Instant, Parts)>>>,
}

impl Script {
    pub fn new(steps: &[&str]) -> Self {
        Self { steps: steps.iter().map(ToString::to_string).collect(), calls: Arc::default() }
    }

    pub fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    pub fn requests(&self) -> Vec<Parts> {
        self.calls.lock().unwrap().iter().map(|(_, parts)| parts.clone()).collect()
    }

    pub fn times(&self) -> Vec<Instant> {
        self.calls.lock().unwrap().iter().map(|(time, _)| *time).collect()
    }

    /// The time from each call to the next.
    pub fn gaps(&self) -> Vec<Duration> {
        self.times().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

impl<B> Service<Request<B>> for Script {
    type Response = Response<Full<Bytes>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let mut calls = self.calls.lock().unwrap();
        let step = self.steps[calls.len().min(self.steps.len() - 1)].clone();
        calls.push((Instant::now(), request.into_parts().0));
        let number = calls.len();
        Box::pin(async move {
            let (word, headers) = step.split_once(' ').unwrap_or((&step, ""));
            match word {
                "refused" => Err(io::Error::from(io::ErrorKind::ConnectionRefused).into()),
                "reset" => Err(io::Error::from(io::ErrorKind::ConnectionReset).into()),
                "unknown" => Err("something else".into()),
                "hang" => std::future::pending().await,
                status => {
                    let mut response = Response::builder()
                        .status(status)
                        .body(format!("reply {number}").into())?;
                    *response.headers_mut() = super::headers(headers);
                    if let Some(time) = response.headers().get("x-takes") {
                        tokio::time::sleep(super::secs(time.to_str()?.trim().parse()?)).await;
                    }
                    Ok(response)
                }
            }
        })
    }
}
