//! The adaptive concurrency limiters of other crates, set up so that they see a rejection as
//! overload. Both use AIMD, their algorithm that is driven by rejections and not by latency.

use crate::support::http1;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy::Error;
use std::time::Duration;
use tower::util::BoxCloneService;
use tower::{Layer, ServiceExt, service_fn};
use tower_resilience_adaptive::{AdaptiveError, AdaptiveLimiterLayer};

type Client = BoxCloneService<Request<Full<Bytes>>, Response<Incoming>, Error>;
type Outcome = Result<Response<Incoming>, Error>;

fn is_overload(outcome: &Outcome) -> bool {
    !outcome.as_ref().is_ok_and(|response| response.status().is_success())
}

pub fn tower_acc() -> Client {
    // By default it never goes below 20 requests at a time.
    let aimd = tower_acc::Aimd::builder().min_limit(1).build();
    tower_acc::ConcurrencyLimit::with_classifier(http1(), aimd, is_overload).boxed_clone()
}

pub fn tower_resilience() -> Client {
    // By default it takes any answer that is slower than 100 ms for overload.
    let aimd = tower_resilience_adaptive::Aimd::builder().latency_threshold(Duration::from_secs(5));
    // It learns only from errors, so a rejection is one while it passes through.
    let client = http1();
    let client = service_fn(move |request| {
        let response = client.request(request);
        async {
            let outcome = response.await;
            if is_overload(&outcome) { Err(Box::new(outcome)) } else { Ok(outcome) }
        }
    });
    let limited = AdaptiveLimiterLayer::new(aimd.build().unwrap()).layer(client);
    service_fn(move |request| {
        let response = limited.clone().oneshot(request);
        async {
            response.await.unwrap_or_else(|error| match error {
                AdaptiveError::Service(outcome) => *outcome,
                AdaptiveError::LimitReached => unreachable!("its semaphore is never closed"),
            })
        }
    })
    .boxed_clone()
}
