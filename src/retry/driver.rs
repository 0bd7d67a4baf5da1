//! Drives one request through its attempts.

use super::drain::Drain;
use super::run::{Run, Step, Subject};
use super::sender::{AttemptContext, Sender};
use crate::attempt::{CopyMayHaveRun, IdempotencyKey, Outcome, Previous, Snapshot};
use crate::attempt::{Deadline, ErrorClass, ErrorKind, Resent, Stop, is_idempotency_key};
use crate::backoff::Backoff;
use crate::body::{BodyMode, Carried, Resend, has_content};
use crate::error::Error;
use crate::telemetry;
use http::{Request, Response, Uri};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::time::{Sleep, sleep_until};

pin_project! {
    pub(crate) struct Driver<S, F, ReqBody, ResBody> {
        // `None` between attempts, so that no permit or connection is held during a wait.
        #[pin]
        attempt: Option<F>,
        // Boxed, so that a request with no deadline does not carry room for it.
        timer: Option<Pin<Box<Sleep>>>,
        state: State<S, ReqBody, ResBody>,
    }
}

struct State<S, ReqBody, ResBody> {
    sender: S,
    head: Snapshot,
    spare_body: Carried<ReqBody>,
    /// That of the attempt in progress.
    deadline: Option<Deadline>,
    /// Set if we made it.
    key: Option<IdempotencyKey>,
    /// Allocated at the first failure.
    retrying: Option<Box<RetryState<ReqBody, ResBody>>>,
}

struct RetryState<ReqBody, ResBody> {
    run: Run,
    previous: Previous,
    pause: Option<Pause<ReqBody, ResBody>>,
}

struct Pause<ReqBody, ResBody> {
    backoff: Backoff,
    discarded: Drain<ResBody>,
    next: Request<ReqBody>,
}

impl<S, F, ReqBody, ResBody> Driver<S, F, ReqBody, ResBody>
where
    S: Sender<ReqBody, Attempt = F, ResBody = ResBody>,
    ResBody: Body,
{
    /// Sends the first attempt through `sender`, which was polled ready. Its clone serves the retries.
    #[inline]
    pub(crate) fn start<B, M: BodyMode<B, Body = ReqBody>>(
        sender: &mut S,
        mode: &M,
        request: Request<B>,
    ) -> Self
    where
        S: Clone,
        ReqBody: Resend,
    {
        let (settings, mut request) = (sender.settings(), mode.convert(request));
        let key = settings.generate_keys.then(|| settings.add_key(&mut request)).flatten();
        let deadline = settings.begin(request.extensions()).map(Deadline::new);
        let head = Snapshot::of(&request);
        if let Some(deadline) = &deadline {
            request.extensions_mut().insert(deadline.clone());
        }
        let spare_body = Carried::new::<B, M>(request.body_mut().spare(&head.extensions));
        telemetry::attempt_begun();
        let context =
            AttemptContext { head: &head, spare_body: &spare_body, deadline: deadline.as_ref() };
        let attempt = Some(sender.send(request, context));
        let sender = sender.clone();
        let state = State { sender, head, spare_body, deadline, key, retrying: None };
        Self { attempt, timer: None, state }
    }

    #[inline]
    pub(crate) fn poll(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<ResBody>, Error>> {
        let mut this = self.project();
        loop {
            if let Some(mut attempt) = this.attempt.as_mut().as_pin_mut() {
                let State { sender, head, retrying, .. } = &*this.state;
                let mut polled = sender.poll_attempt(attempt.as_mut(), head, cx);
                let Poll::Ready(result) = &mut polled else { break };
                sender.finish(attempt, head, retrying.is_some(), result);
                if result.as_ref().is_ok_and(|response| this.state.is_done_with(response)) {
                    return polled;
                }
                let Poll::Ready(result) = polled else { break };
                this.attempt.set(None);
                if let Some(result) = this.state.conclude(result) {
                    return Poll::Ready(this.state.add_key(result));
                }
            }
            match this.state.poll_next_attempt(cx) {
                Poll::Ready(attempt) => this.attempt.set(Some(attempt?)),
                Poll::Pending => break,
            }
        }

        if let Some(deadline) = &this.state.deadline {
            let timer = this.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline.at())));
            if timer.as_mut().poll(cx).is_ready() {
                let has_left = this.attempt.is_some() && !deadline.is_queued();
                this.attempt.set(None);
                let class =
                    if has_left { ErrorClass::MaybeProcessed } else { ErrorClass::NeverSent };
                let error = Error::new(ErrorKind::Deadline, class);
                return Poll::Ready(Err(this.state.abort(error, Stop::Deadline)));
            }
        }
        Poll::Pending
    }
}

impl<S, ReqBody, ResBody> State<S, ReqBody, ResBody>
where
    S: Sender<ReqBody>,
    ResBody: Body,
{
    #[inline]
    fn is_done_with(&self, response: &Response<ResBody>) -> bool {
        self.retrying.is_none()
            && self.key.is_none()
            && self.sender.settings().is_plain_success(response.into())
    }

    /// Returns the result if it is final, and otherwise starts the pause before the next attempt.
    #[inline(never)]
    fn conclude(
        &mut self,
        mut result: Result<Response<ResBody>, Error>,
    ) -> Option<Result<Response<ResBody>, Error>> {
        let earlier = self.retrying.as_ref().map(|retrying| retrying.previous);
        let mut run = self.take_run();
        if result.as_ref().is_ok_and(|it| it.extensions().get::<CopyMayHaveRun>().is_some()) {
            run.note_unknown_effect();
        }
        let uri = self.head.uri();
        let step = run.step(self.sender.settings(), self.subject(&uri), (&result).into(), || {
            let head = self.head.rebuild().ok_or(Stop::NotRetryable)?;
            let body = self.spare_body.rewind()?.body;
            Ok(head.map(|()| body))
        });
        match step {
            Step::Retry(backoff, mut next) => {
                let previous = Previous::following(earlier, Outcome::of(&result));
                next.extensions_mut().insert(Resent);
                next.extensions_mut().insert(previous);
                self.head.shrink();
                let discarded = Drain::new(result.ok().map(Response::into_body));
                self.retrying = Some(Box::new(RetryState {
                    run,
                    previous,
                    pause: Some(Pause { backoff, discarded, next }),
                }));
                return None;
            }
            Step::Finish(history, _) if history.stop == Stop::BodyShared => {
                let mut error = result.err().unwrap_or_else(|| {
                    Error::new(ErrorKind::InvalidRequest, ErrorClass::MaybeProcessed)
                        .with_message("the request failed and cannot be sent again")
                });
                error.set_history(history);
                return Some(Err(error));
            }
            Step::Finish(history, outcome) => match &mut result {
                Ok(response) => {
                    response.extensions_mut().insert(history);
                    outcome.attach_to(response);
                }
                Err(error) => {
                    error.set_history(history);
                    error.attach(outcome);
                }
            },
            Step::Pass => {}
        }
        Some(result)
    }

    #[inline(never)]
    fn poll_next_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Result<S::Attempt, Error>> {
        let slot = self.retrying.as_mut().map(|retrying| &mut retrying.pause);
        let slot = slot.expect("`ResponseFuture` polled after completion");
        if let Some(pause) = slot {
            pause.discarded.advance(cx);
            std::task::ready!(Pin::new(&mut pause.backoff).poll(cx));
            pause.discarded = Drain::new(None);
        }
        if let Err(error) = std::task::ready!(self.sender.poll_ready(cx)) {
            return Poll::Ready(Err(self.abort(error, Stop::NotRetryable)));
        }
        let mut pause = slot.take().expect("a pause stands between any two attempts");
        if let Some(deadline) = &mut self.deadline {
            *deadline = Deadline::new(deadline.at());
            pause.next.extensions_mut().insert(deadline.clone());
        }
        telemetry::attempt_begun();
        let Self { sender, head, spare_body, deadline, .. } = self;
        let context = AttemptContext { head, spare_body, deadline: deadline.as_ref() };
        Poll::Ready(Ok(sender.send(pause.next, context)))
    }

    fn add_key(
        &mut self,
        mut result: Result<Response<ResBody>, Error>,
    ) -> Result<Response<ResBody>, Error> {
        match (self.key.take(), &mut result) {
            (Some(key), Ok(response)) => drop(response.extensions_mut().insert(key)),
            (Some(key), Err(error)) => error.set_idempotency_key(key),
            (None, _) => {}
        }
        result
    }

    #[cold]
    fn abort(&mut self, mut error: Error, stop: Stop) -> Error {
        if let Some(key) = self.key.take() {
            error.set_idempotency_key(key);
        }
        self.take_run().abort(self.subject(&self.head.uri()), error, stop)
    }

    fn take_run(&mut self) -> Run {
        self.retrying.take().map(|retrying| retrying.run).unwrap_or_default()
    }

    fn subject<'a>(&'a self, uri: &'a Uri) -> Subject<'a> {
        let Snapshot { method, extensions, .. } = &self.head;
        let has_key = self.head.headers().any(|(name, value, _)| is_idempotency_key(name, value));
        let is_body_shared = self.spare_body.is_shared()
            && self.head.rebuild().is_some_and(|head| has_content(method, head.headers()));
        let deadline = self.deadline.as_ref().map(Deadline::at);
        Subject { method, uri, extensions, has_key, is_body_shared, deadline }
    }
}
