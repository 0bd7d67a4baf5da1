//! Two scripted servers behind one client, for tests on the paused clock.

use crate::support::{script::Script, secs};
use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full};
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tower::{BoxError, Service};
use tower_http_retry::FailoverLayer;
use tower_http_retry::failover::Endpoint;

pub const A: &str = "http://a.test/";
pub const B: &str = "http://b.test/";

pub fn both() -> FailoverLayer {
    FailoverLayer::new([A, B].map(|url| Endpoint::new(url).unwrap())).unwrap()
}

/// Begins so many calls, this many seconds apart, and returns their results in order.
pub async fn paced<F: Future>(count: u32, gap: f64, call: impl Fn(u32) -> F) -> Vec<F::Output> {
    let call = &call;
    join_all((0..count).map(|number| async move {
        if gap > 0.0 {
            tokio::time::sleep(secs(gap) * number).await;
        }
        call(number).await
    }))
    .await
}

pub fn is_ok<B, E>(result: &Result<Response<B>, E>) -> bool {
    result.as_ref().is_ok_and(|response| response.status() == 200)
}

/// `b` answers for `b.test`, and `a` for the rest.
#[derive(Clone)]
pub struct Hosts {
    pub a: Script,
    pub b: Script,
    bodies: Arc<Mutex<Vec<Bytes>>>,
    open: TaskTracker,
    plan: Option<Arc<Plan>>,
}

type Plan = dyn Fn(&str) -> &'static str + Send + Sync;

impl Hosts {
    pub fn new(a: &[&str], b: &[&str]) -> Self {
        Self {
            a: Script::new(a),
            b: Script::new(b),
            bodies: Arc::default(),
            open: TaskTracker::new(),
            plan: None,
        }
    }

    /// Answers with the step that `plan` gives for `A` or `B`, and the seconds from now.
    pub fn planned(plan: impl Fn(&str, f64) -> &'static str + Send + Sync + 'static) -> Self {
        let start = Instant::now();
        let plan = move |url: &str| plan(url, start.elapsed().as_secs_f64());
        Self { plan: Some(Arc::new(plan)), ..Self::new(&["200"], &["200"]) }
    }

    pub fn counts(&self) -> (usize, usize) {
        (self.a.count(), self.b.count())
    }

    pub fn bodies(&self) -> Vec<Bytes> {
        self.bodies.lock().unwrap().clone()
    }

    /// Calls that have been neither answered nor cancelled.
    pub fn open(&self) -> usize {
        self.open.len()
    }
}

impl<T: Body<Data = Bytes> + Send + 'static> Service<Request<T>> for Hosts {
    type Response = Response<Full<Bytes>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<T>) -> Self::Future {
        let (head, body) = request.into_parts();
        let is_b = head.uri.host() == Some("b.test");
        let script = if is_b { &mut self.b } else { &mut self.a };
        let mut answer = script.call(Request::from_parts(head, ()));
        if let Some(plan) = &self.plan {
            answer = Script::new(&[plan(if is_b { B } else { A })]).call(Request::new(()));
        }
        let (bodies, open) = (self.bodies.clone(), self.open.token());
        Box::pin(async move {
            let _open = open;
            let body = body.collect().await.map_err(|_| "the upload failed")?.to_bytes();
            bodies.lock().unwrap().push(body);
            answer.await
        })
    }
}

/// A body whose clones read from one stream, as octocrab's do.
#[derive(Clone)]
pub struct SharedStream(Arc<Mutex<Option<Bytes>>>);

impl SharedStream {
    pub fn put(uri: &str) -> Request<Self> {
        Request::put(uri).body(Self(Arc::new(Mutex::new(Some("payload".into()))))).unwrap()
    }
}

impl Body for SharedStream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.lock().unwrap().take().map(|data| Ok(Frame::data(data))))
    }
}
