//! A stack as a `reqwest_middleware::Middleware`.
//!
//! The rest of the chain is only lent to us, while the layers are built once and keep their state.
//! So the transport relays each attempt back to `handle`, which runs it.

use super::relay::{Attempt, Relay};
use super::stack::into_http;
use super::transport::Route;
use super::{Stack, failure};
use crate::attempt::ErrorClass;
use crate::error::Error;
use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Error as ChainError, Middleware, Next};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use tokio::sync::mpsc;

/// The layers see the request's `Extensions`, so `with_extension` can pass a
/// [`RetryOverride`](crate::retry::RetryOverride). A failure is `Error::Middleware`, holding our
/// [`Error`].
///
/// Middleware that is added later runs once for each attempt. It cannot be reached after the
/// response has been returned, so a [`ResumeLayer`](crate::resume::ResumeLayer) cannot resume here.
///
/// ```
/// use tower_http_retry::{RetryLayer, reqwest::Stack};
///
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(Stack::new(RetryLayer::new()))
///     .build();
/// ```
#[async_trait::async_trait]
impl Middleware for Stack {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, ChainError> {
        let mut request = into_http(Ok(request)).map_err(ChainError::middleware)?;
        request.extensions_mut().extend(extensions.clone());
        let (relay, attempts) = mpsc::unbounded_channel();
        let mut answer = self.call(request, Route::Middleware(Relay(relay)));
        let mut serving = pin!(serve(attempts, extensions, next));
        let result = poll_fn(|cx| {
            let polled = answer.as_mut().poll(cx);
            if polled.is_pending() {
                let _never_ready = serving.as_mut().poll(cx);
            }
            polled
        });
        result.await.map(Response::from).map_err(ChainError::middleware)
    }
}

/// Runs attempts in turn, and cancels one that the layers have given up. It never ends.
async fn serve(
    mut attempts: mpsc::UnboundedReceiver<Attempt>,
    extensions: &mut Extensions,
    next: Next<'_>,
) {
    while let Some((request, mut reply)) = attempts.recv().await {
        let mut attempt = next.clone().run(request, extensions);
        let result = poll_fn(|cx| match reply.poll_closed(cx) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => attempt.as_mut().poll(cx).map(Some),
        });
        if let Some(result) = result.await {
            let _ = reply.send(result.map_err(take_over));
        }
    }
    std::future::pending().await
}

fn take_over(error: ChainError) -> Error {
    let error = match error {
        ChainError::Reqwest(error) => return failure::of_any_hop(error),
        ChainError::Middleware(error) => error,
    };
    match error.downcast::<Error>().map_err(|other| other.downcast::<reqwest::Error>()) {
        Ok(ours) => ours,
        Err(Ok(error)) => failure::of_any_hop(error),
        Err(Err(other)) => {
            // What a middleware failed to send may have come after the request itself.
            let mut ours = Error::like(&*other);
            if ours.class() == ErrorClass::NeverSent {
                ours = ours.with_class(ErrorClass::MaybeProcessed);
            }
            ours.with_source(other)
        }
    }
}
