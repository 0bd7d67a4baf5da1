//! The future that attaches an outcome to its result.

use super::Rules;
use crate::attempt::{Outcome, is_failure};
use crate::error::Error;
use http::Response;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::BoxError;

pin_project! {
    /// The response future of [`Classified`](super::Classified).
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<F> {
        #[pin]
        response: F,
        rules: Option<Arc<Rules>>,
    }
}

impl<F> ResponseFuture<F> {
    #[inline]
    pub(super) fn new(response: F, rules: Option<Arc<Rules>>) -> Self {
        Self { response, rules }
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<B>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut result = ready!(this.response.poll(cx)).map_err(Error::wrap);
        classify(this.rules.as_deref(), &mut result);
        Poll::Ready(result)
    }
}

/// Attaches the outcome under these rules, or else the built-in one.
#[inline]
pub(super) fn classify<B>(rules: Option<&Rules>, result: &mut Result<Response<B>, Error>) {
    let passes = |status| rules.map_or(!is_failure(status), |rules| rules.pass(status));
    if !result.as_ref().is_ok_and(|response| passes(response.status())) {
        attach_outcome(rules, result);
    }
}

#[inline(never)]
fn attach_outcome<B>(rules: Option<&Rules>, result: &mut Result<Response<B>, Error>) {
    let outcome =
        rules.map_or_else(|| Outcome::of(&*result), |rules| rules.apply((&*result).into()));
    match result {
        // Attaching allocates, which a plain success must not.
        Ok(response) if outcome.is_success && outcome == Outcome::of(&*response) => {}
        Ok(response) => outcome.attach_to(response),
        Err(error) => error.attach(outcome),
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
