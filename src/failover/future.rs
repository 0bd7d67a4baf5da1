//! The future that sends to one endpoint after another.

use super::walk::Walk;
use crate::error::Error;
use http::{Request, Response};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Service};

/// The response future of [`Failover`](super::Failover).
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct ResponseFuture<S, F, ReqBody, ResBody> {
    pub(super) response: Option<Pin<Box<F>>>,
    /// `None` for a request to some other server.
    pub(super) walk: Option<Box<(S, Walk<ReqBody, ResBody>)>>,
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResBody>, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { response, walk } = self.get_mut();
        let Some((service, walk)) = walk.as_deref_mut() else {
            let response = response.as_mut().expect("a request that passes is sent at once");
            return response.as_mut().poll(cx).map_err(Error::wrap);
        };
        loop {
            let result = match response {
                Some(response) => ready!(response.as_mut().poll(cx)).map_err(Error::wrap),
                None => {
                    ready!(service.poll_ready(cx)).map_err(Error::wrap)?;
                    match walk.next_request() {
                        Ok(request) => {
                            *response = Some(Box::pin(service.call(request)));
                            continue;
                        }
                        Err(refusal) => Err(refusal),
                    }
                }
            };
            *response = None;
            if let Some(result) = walk.conclude(result) {
                return Poll::Ready(result);
            }
        }
    }
}

impl<S, F, ReqBody, ResBody> fmt::Debug for ResponseFuture<S, F, ReqBody, ResBody> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
