//! The future that runs the steps, and then sends.

use super::steps::Work;
use super::token::Lease;
use crate::error::Error;
use crate::util::lock;
use http::{Request, Response, request::Parts};
use std::fmt;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Service};

/// The response future of [`Prepare`](super::Prepare).
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct ResponseFuture<S, F, B>(Box<State<S, F, B>>);

struct State<S, F, B> {
    /// The mutex only makes this future `Sync`, which a hook's need not be.
    work: Mutex<Work<(Parts, Vec<Lease>), Error>>,
    unsent: Option<(S, B)>,
    response: Option<Pin<Box<F>>>,
    leases: Vec<Lease>,
}

impl<S, F, B> ResponseFuture<S, F, B> {
    pub(super) fn new(work: Work<(Parts, Vec<Lease>), Error>, unsent: Option<(S, B)>) -> Self {
        Self(Box::new(State { work: Mutex::new(work), unsent, response: None, leases: Vec::new() }))
    }
}

impl<S, F, E, B, ResBody> Future for ResponseFuture<S, F, B>
where
    S: Service<Request<B>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResBody>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let State { work, unsent, response, leases } = &mut *self.0;
        let response = match response {
            Some(response) => response,
            None => {
                let head;
                (head, *leases) = ready!(lock(work).as_mut().poll(cx))?;
                let (mut service, body) = unsent.take().expect("work that succeeds has a request");
                response.insert(Box::pin(service.call(Request::from_parts(head, body))))
            }
        };
        let mut response = ready!(response.as_mut().poll(cx)).map_err(Error::wrap)?;
        leases.drain(..).for_each(|lease| lease.settle(&mut response));
        Poll::Ready(Ok(response))
    }
}

impl<S, F, B> fmt::Debug for ResponseFuture<S, F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
