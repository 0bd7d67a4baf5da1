//! Two scripted servers behind one client, for tests on the paused clock.

use crate::support::script::Script;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full};
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio_util::task::TaskTracker;
use tower::{BoxError, Service};
use tower_http_retry::FailoverLayer;
use tower_http_retry::failover::Endpoint;

pub const A: &str = "http://a.test/";
pub const B: &str = "http://b.test/";

pub fn both() -> FailoverLayer {
    FailoverLayer::new([A, B].map(|url| Endpoint::new(url).unwrap())).unwrap()
}

/// `b` answers for `b.test`, and `a` for the rest.
#[derive(Clone)]
pub struct Hosts {
    pub a: Script,
    pub b: Script,
    bodies: Arc<Mutex<Vec<Bytes>>>,
    open: TaskTracker,
}

impl Hosts {
    pub fn new(a: &[&str], b: &[&str]) -> Self {
        Self {
            a: Script::new(a),
            b: Script::new(b),
            bodies: Arc::default(),
            open: TaskTracker::new(),
        }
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
        let script = if head.uri.host() == Some("b.test") { &mut self.b } else { &mut self.a };
        let answer = script.call(Request::from_parts(head, ()));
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
