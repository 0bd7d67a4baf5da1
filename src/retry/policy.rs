//! `RetryLayer` as a policy for tower's own `Retry`.

use super::layer::{Progress, RetryLayer};
use super::run::{Step, Subject};
use crate::attempt::{AttemptResult, History, Outcome, Previous, Resent, has_idempotency_key};
use crate::backoff::Backoff;
use crate::body::{has_content, shares_stream};
use crate::error::{AsError, Error};
use crate::telemetry;
use http::{Request, Response};
use std::any::Any;
use tower::BoxError;
use tower::retry::Policy;

impl<ReqBody, ResBody, E> Policy<Request<ReqBody>, Response<ResBody>, E> for RetryLayer
where
    ReqBody: Clone,
    E: AsError,
{
    type Future = Backoff;

    #[inline]
    fn retry(
        &mut self,
        request: &mut Request<ReqBody>,
        result: &mut Result<Response<ResBody>, E>,
    ) -> Option<Backoff> {
        let is_plain = |response: &Response<_>| self.settings.is_plain_success(response.into());
        if self.progress.run.is_fresh() && result.as_ref().is_ok_and(is_plain) {
            return None;
        }
        self.decide(request, result)
    }

    #[inline]
    fn clone_request(&mut self, request: &Request<ReqBody>) -> Option<Request<ReqBody>> {
        // The first call is made on the policy that all requests share, just before tower clones
        // it. What is written here must therefore be written anew for every request.
        if self.progress.run.is_fresh() {
            self.progress.deadline = self.settings.begin(request.extensions());
        }
        telemetry::attempt_begun();
        Some(request.clone())
    }
}

impl RetryLayer {
    /// Apart from `retry`, so that a success is not slowed by it.
    #[inline(never)]
    fn decide<ReqBody, ResBody, E: AsError>(
        &mut self,
        request: &mut Request<ReqBody>,
        result: &mut Result<Response<ResBody>, E>,
    ) -> Option<Backoff> {
        let Progress { run, deadline } = &mut self.progress;
        let subject = Subject {
            method: request.method(),
            uri: request.uri(),
            extensions: request.extensions(),
            has_key: has_idempotency_key(request.headers()),
            is_body_shared: shares_stream::<ReqBody>()
                && has_content(request.method(), request.headers()),
            deadline: *deadline,
        };
        let attempt =
            result.as_ref().map_or_else(|error| error.as_error().into(), AttemptResult::from);
        match run.step(&self.settings, subject, attempt, || Ok(())) {
            Step::Retry(backoff, ()) => {
                let earlier = request.extensions().get().copied();
                request.extensions_mut().insert(Previous::following(earlier, Outcome::of(attempt)));
                request.extensions_mut().insert(Resent);
                return Some(backoff);
            }
            Step::Finish(history, outcome) => match result {
                Ok(response) => {
                    response.extensions_mut().insert(history);
                    outcome.attach_to(response);
                }
                Err(error) => attach(history, error),
            },
            Step::Pass => {}
        }
        None
    }
}

/// A policy cannot change the error's type, so only these two can take a history.
fn attach(history: History, error: &mut dyn Any) {
    if let Some(ours) = error.downcast_mut::<Error>() {
        ours.set_history(history);
    } else if let Some(boxed) = error.downcast_mut::<BoxError>() {
        let mut ours = Error::from(std::mem::replace(boxed, Box::new(std::fmt::Error)));
        ours.set_history(history);
        *boxed = ours.into();
    }
}
