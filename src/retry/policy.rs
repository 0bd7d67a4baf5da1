//! `RetryLayer` as a policy for tower's own `Retry`.

use super::layer::RetryLayer;
use super::run::{Ended, Next, Run};
use crate::attempt::{AttemptResult, History, Stop, has_content};
use crate::backoff::Backoff;
use crate::body::Resend;
use crate::error::{AsError, Error};
use crate::telemetry;
use http::{Request, Response};
use http_body::Body;
use std::any::Any;
use tower::BoxError;
use tower::retry::Policy;

impl<ReqBody, ResBody, E> Policy<Request<ReqBody>, Response<ResBody>, E> for RetryLayer
where
    ReqBody: Body + Clone + 'static,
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
        if self.run.is_fresh() && result.as_ref().is_ok_and(is_plain) {
            return None;
        }
        self.decide(request, result)
    }

    #[inline]
    fn clone_request(&mut self, request: &Request<ReqBody>) -> Option<Request<ReqBody>> {
        // The first call is made on the policy that all requests share, just before tower clones
        // it. What is written here must therefore be written anew for every request.
        if self.run.is_fresh() {
            self.run.deadline = self.settings.begin(request.extensions());
            self.body_size = request.body().size();
        }
        telemetry::count_attempt(self.settings.name);
        Some(request.clone())
    }
}

impl RetryLayer {
    /// Apart from `retry`, so that a success is not slowed by it.
    #[inline(never)]
    fn decide<ReqBody: Body + Clone + 'static, ResBody, E: AsError>(
        &mut self,
        request: &mut Request<ReqBody>,
        result: &mut Result<Response<ResBody>, E>,
    ) -> Option<Backoff> {
        let (head, body) = request.clone().into_parts();
        let has_content = self.body_size.map_or_else(|| has_content(&head), |size| size > 0);
        let attempt =
            result.as_ref().map_or_else(|error| error.as_error().into(), AttemptResult::from);
        let ended = Ended { result: attempt, began: None, log: None };
        let check = |is_unread: bool| {
            (is_unread || !has_content || body.copies_are_whole())
                .then_some(())
                .ok_or(Stop::BodyShared)
        };
        match self.run.step(&self.settings, &head, ended, check) {
            Next::Retry(backoff, ()) => {
                self.run.brief(&self.settings, request.extensions_mut());
                return Some(backoff);
            }
            Next::Finish(history, outcome) => match result {
                Ok(response) => {
                    response.extensions_mut().insert(history);
                    outcome.attach_to(response);
                }
                Err(error) => explain(&self.run, history, error),
            },
            Next::Pass => {}
        }
        None
    }
}

/// A policy cannot change the error's type, so only these two can take a history.
fn explain(run: &Run, history: History, error: &mut dyn Any) {
    if let Some(ours) = error.downcast_mut::<Error>() {
        run.explain(ours, history);
    } else if let Some(boxed) = error.downcast_mut::<BoxError>() {
        let mut ours = Error::from(std::mem::replace(boxed, Box::new(std::fmt::Error)));
        run.explain(&mut ours, history);
        *boxed = ours.into();
    }
}
