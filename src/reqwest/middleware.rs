//! A stack as a `reqwest_middleware::Middleware`.
//!
//! The rest of the chain is only lent to us, while the layers are built once and keep their state.
//! So the transport relays each attempt back to `handle`, which runs it.

use super::Stack;
use super::redirects::{self, Trip};
use super::stack::into_http;
use super::transport::{Relayed, Route, of_any_hop};
use crate::attempt::{ErrorClass, ErrorKind};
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
/// The chain takes one attempt at a time, so no hedge is sent.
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
        let mut answer = self.call(request, Route::Middleware(relay));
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
    mut attempts: mpsc::UnboundedReceiver<Relayed>,
    extensions: &mut Extensions,
    next: Next<'_>,
) {
    while let Some((request, mut reply)) = attempts.recv().await {
        let has_secret = redirects::has_loose_secret(request.headers());
        let attempt = async { next.clone().run(request, extensions).await.map_err(take_over) };
        let mut attempt = pin!(redirects::watch(attempt, has_secret));
        let trip = poll_fn(|cx| {
            if reply.poll_closed(cx).is_ready() {
                return Poll::Ready(None);
            }
            // A hedge that waited for its turn would leave whatever this attempt is told.
            while let Poll::Ready(Some((_, hedge))) = attempts.poll_recv(cx) {
                let refusal = Error::new(ErrorKind::Throttled, ErrorClass::NeverSent)
                    .with_message("a middleware sends one attempt at a time");
                let _ = hedge.send(Trip::Direct(Err(refusal)));
            }
            attempt.as_mut().poll(cx).map(Some)
        });
        if let Some(trip) = trip.await {
            let _ = reply.send(trip);
        }
    }
    std::future::pending().await
}

fn take_over(error: ChainError) -> Error {
    let error = match error {
        ChainError::Reqwest(error) => return of_any_hop(error),
        ChainError::Middleware(error) => error,
    };
    match error.downcast::<Error>().map_err(|other| other.downcast::<reqwest::Error>()) {
        Ok(ours) => ours,
        Err(Ok(error)) => of_any_hop(error),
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
