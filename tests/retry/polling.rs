//! Readiness, cancellation and draining, poll by poll.

use crate::scenarios::exact;
use crate::support::secs;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{Empty, StreamBody};
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::time::advance;
use tokio_test::{assert_pending, assert_ready, assert_ready_err, task};
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

/// Answers 503, and panics if it is called on an instance that was not polled ready.
struct Strict {
    is_ready: bool,
    readiness: Arc<Mutex<Poll<Result<(), &'static str>>>>,
    calls: Arc<AtomicUsize>,
}

impl Strict {
    fn new() -> Self {
        Self {
            is_ready: false,
            readiness: Arc::new(Mutex::new(Poll::Ready(Ok(())))),
            calls: Arc::default(),
        }
    }
}

impl Clone for Strict {
    fn clone(&self) -> Self {
        Self { is_ready: false, readiness: self.readiness.clone(), calls: self.calls.clone() }
    }
}

impl Service<Request<String>> for Strict {
    type Response = Response<Empty<Bytes>>;
    type Error = BoxError;
    type Future = Ready<Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        let readiness = *self.readiness.lock().unwrap();
        self.is_ready = readiness == Poll::Ready(Ok(()));
        readiness.map_err(Into::into)
    }

    fn call(&mut self, _: Request<String>) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready), "called without being ready");
        self.calls.fetch_add(1, SeqCst);
        ready(Ok(Response::builder().status(503).body(Empty::new()).unwrap()))
    }
}

#[tokio::test(start_paused = true)]
async fn every_attempt_waits_for_readiness() {
    let inner = Strict::new();
    let mut layered =
        task::spawn(exact().layer(inner.clone()).oneshot(Request::new(String::new())));
    let mut policed = task::spawn(
        tower::retry::Retry::new(exact(), inner.clone()).oneshot(Request::new(String::new())),
    );
    for (readiness, calls) in
        [(Poll::Pending, 0), (Poll::Ready(Ok(())), 2), (Poll::Pending, 2), (Poll::Ready(Ok(())), 4)]
    {
        *inner.readiness.lock().unwrap() = readiness;
        assert_pending!(layered.poll());
        assert_pending!(policed.poll());
        assert_eq!(inner.calls.load(SeqCst), calls);
        advance(secs(5.0)).await;
    }

    *inner.readiness.lock().unwrap() = Poll::Ready(Err("shut down"));
    let error = assert_ready_err!(layered.poll());
    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "shut down");
    assert_eq!(assert_ready_err!(policed.poll()).to_string(), "shut down");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_cancels_the_wait_and_frees_everything() {
    let inner = Strict::new();
    let mut call = task::spawn(exact().layer(inner.clone()).oneshot(Request::new(String::new())));
    assert_pending!(call.poll());
    drop(call);
    advance(secs(60.0)).await;
    assert_eq!((inner.calls.load(SeqCst), Arc::strong_count(&inner.calls)), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_endless_or_stalled_discarded_body_delays_nothing() {
    for (frame, frames_read) in
        [(Some(&[0; 1024][..]), 65), (Some(&[][..]), 64 * 1024 + 1), (None, 0)]
    {
        let read = Arc::new(AtomicUsize::new(0));
        let inner = service_fn(|_: Request<String>| {
            let read = read.clone();
            let frames = stream::iter(frame).cycle().chain(stream::pending()).map(move |data| {
                read.fetch_add(1, SeqCst);
                Ok::<_, Infallible>(Frame::data(data))
            });
            ready(Response::builder().status(503).body(StreamBody::new(frames)))
        });
        let mut call =
            task::spawn(exact().max_retries(1).layer(inner).oneshot(Request::new(String::new())));
        assert!(call.poll().is_pending());
        advance(secs(0.5)).await;
        assert!(assert_ready!(call.poll()).is_ok());
        assert_eq!(read.load(SeqCst), frames_read);
    }
}
