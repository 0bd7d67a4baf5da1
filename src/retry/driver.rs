//! Drives one request through its attempts.

use super::drain::Drain;
use super::run::{Ended, Next, Run};
use super::settings::Settings;
use crate::attempt::{Ending, ErrorClass, ErrorKind, IdempotencyKey, Journey, Log, Snapshot, Stop};
use crate::backoff::Backoff;
use crate::body::{Carried, Resend};
use crate::error::{Answer, Error, attach_outcome};
use crate::telemetry;
use crate::util::{Closed, take_ready};
use http::{Request, Response, request::Parts};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tokio::time::{Instant, Sleep, sleep_until};
use tower::{BoxError, Service};
use tracing::Span;

pin_project! {
    pub(crate) struct Driver<S, F, ReqBody, ResBody> {
        // `None` between attempts, so that no permit or connection is held during a wait.
        #[pin]
        attempt: Option<F>,
        state: State<S, ReqBody, ResBody>,
    }
}

struct State<S, ReqBody, ResBody> {
    service: S,
    settings: Arc<Settings>,
    head: Snapshot,
    spare_body: Carried<ReqBody>,
    /// That of the attempt in progress.
    span: Span,
    /// When that attempt was first found pending. One that is answered at once reads no clock.
    began: Option<Instant>,
    /// Allocated for a deadline, a generated key or the first failure.
    extras: Option<Box<Extras<ReqBody, ResBody>>>,
}

struct Extras<ReqBody, ResBody> {
    run: Run,
    deadline: Option<Pin<Box<Sleep>>>,
    key: Option<IdempotencyKey>,
    /// That of the attempt in progress.
    log: Option<Log>,
    pause: Option<Pause<ReqBody, ResBody>>,
}

/// The time before an attempt.
struct Pause<ReqBody, ResBody> {
    backoff: Option<Backoff>,
    closed: Option<Closed>,
    discarded: Drain<ResBody>,
    next: Request<Carried<ReqBody>>,
}

impl<ReqBody, ResBody> Extras<ReqBody, ResBody> {
    fn new(run: Run, key: Option<IdempotencyKey>) -> Box<Self> {
        Box::new(Self { run, deadline: None, key, log: None, pause: None })
    }
}

impl<S, F, E, ReqBody, ResBody> Driver<S, F, ReqBody, ResBody>
where
    S: Service<Request<Carried<ReqBody>>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body,
{
    /// Sends the first attempt through `service`, which was polled ready. Its clone serves the retries.
    #[inline]
    pub(crate) fn start(
        service: &mut S,
        settings: &Arc<Settings>,
        mut request: Request<ReqBody>,
    ) -> Self
    where
        S: Clone,
        ReqBody: Resend,
    {
        let key = settings.generate_keys.then(|| settings.add_key(&mut request)).flatten();
        let deadline = settings.begin(request.extensions());
        let head = Snapshot::of(&request);
        let spare_body = Carried::new(request.body_mut().spare(&head.extensions));
        let next = request.map(|body| spare_body.beside(body));
        let mut extras =
            (key.is_some() || deadline.is_some()).then(|| Extras::new(Run::until(deadline), key));
        let (attempt, span, service) = match extras.as_mut().filter(|_| deadline.is_some()) {
            // The deadline may have passed by the first poll, and then nothing must have left.
            Some(extras) => {
                let discarded = Drain::new(None);
                extras.pause = Some(Pause { backoff: None, closed: None, discarded, next });
                (None, Span::none(), take_ready(service))
            }
            None => {
                let span = telemetry::attempt_begun(settings.name, next.method(), next.uri(), 1);
                (Some(span.in_scope(|| service.call(next))), span, service.clone())
            }
        };
        let settings = settings.clone();
        let state = State { service, settings, head, spare_body, span, began: None, extras };
        Self { attempt, state }
    }

    #[inline]
    pub(crate) fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer<ResBody>> {
        let mut this = self.project();
        let state = this.state;
        loop {
            if let Some(attempt) = this.attempt.as_mut().as_pin_mut() {
                let polled = state.span.in_scope(|| attempt.poll(cx));
                let Poll::Ready(result) = polled else {
                    state.began.get_or_insert_with(Instant::now);
                    break;
                };
                let result = result.map_err(Error::wrap);
                telemetry::attempt_ended(&mut state.span, ending(&result));
                let is_plain = |it: &Response<_>| state.settings.is_plain_success(it.into());
                if state.extras.is_none() && result.as_ref().is_ok_and(is_plain) {
                    return Poll::Ready(result);
                }
                this.attempt.set(None);
                if let Some(result) = state.conclude(result) {
                    return Poll::Ready(result);
                }
            }
            match state.poll_next_attempt(cx) {
                Poll::Ready(attempt) => this.attempt.set(Some(attempt?)),
                Poll::Pending => break,
            }
        }

        let Some(extras) = &mut state.extras else { return Poll::Pending };
        let Some(deadline) = extras.run.deadline else { return Poll::Pending };
        let timer = extras.deadline.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        ready!(timer.as_mut().poll(cx));
        let has_left = extras.log.as_ref().is_some_and(Log::has_left);
        this.attempt.set(None);
        let class = if has_left { ErrorClass::MaybeProcessed } else { ErrorClass::NeverSent };
        Poll::Ready(Err(state.abort(Error::new(ErrorKind::Deadline, class), Stop::Deadline)))
    }
}

impl<S, ReqBody, ResBody> State<S, ReqBody, ResBody>
where
    S: Service<Request<Carried<ReqBody>>, Error: Into<BoxError>>,
    ResBody: Body,
{
    /// Returns the result if it is final, and otherwise starts the pause before the next attempt.
    #[inline(never)]
    fn conclude(&mut self, mut result: Answer<ResBody>) -> Option<Answer<ResBody>> {
        let Self { settings, spare_body, .. } = self;
        let extras = self.extras.get_or_insert_with(|| Extras::new(Run::default(), None));
        let is_plain = |it: &Response<_>| settings.is_plain_success(it.into());
        if extras.run.is_fresh() && result.as_ref().is_ok_and(is_plain) {
            return Some(extras.with_key(result));
        }
        let Some(mut head) = self.head.rebuild().map(|request| request.into_parts().0) else {
            return Some(extras.with_key(result));
        };
        if let (Err(error), Some(1..)) = (&mut result, spare_body.size()) {
            error.note_body();
        }
        let ended =
            Ended { result: (&result).into(), began: self.began.take(), log: extras.log.take() };
        let next = extras.run.step(settings, &head, ended, |is_unread| {
            let is_whole =
                is_unread || !spare_body.has_content(&head) || spare_body.copies_are_whole();
            if is_whole { spare_body.rewind() } else { Err(Stop::BodyShared) }
        });
        match next {
            Next::Retry(backoff, body) => {
                self.head.shrink();
                extras.run.brief(settings, &mut head.extensions);
                extras.pause = Some(Pause {
                    backoff: Some(backoff),
                    closed: settings.closing.as_ref().map(|closing| closing.closed()),
                    discarded: Drain::new(result.ok().map(Response::into_body)),
                    next: Request::from_parts(head, body),
                });
                return None;
            }
            Next::Finish(history, outcome) => {
                attach_outcome(&mut result, outcome);
                if history.stop == Stop::BodyShared && result.is_ok() {
                    let error = Error::new(ErrorKind::InvalidRequest, ErrorClass::MaybeProcessed);
                    result = Err(error.with_message("the request failed and cannot be sent again"));
                }
                match &mut result {
                    Ok(response) => drop(response.extensions_mut().insert(history)),
                    Err(error) => extras.run.explain(error, history),
                }
            }
            Next::Pass => {}
        }
        Some(extras.with_key(result))
    }

    #[inline(never)]
    fn poll_next_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Result<S::Future, Error>> {
        const POLLED_AGAIN: &str = "`ResponseFuture` polled after completion";
        let Extras { run, log, pause, .. } = &mut **self.extras.as_mut().expect(POLLED_AGAIN);
        let Pause { backoff, closed, discarded, .. } = pause.as_mut().expect(POLLED_AGAIN);
        let unsent = |kind| Error::new(kind, ErrorClass::NeverSent);
        if closed.as_mut().is_some_and(|closed| closed.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(Err(self.abort(unsent(ErrorKind::ShutDown), Stop::ShutDown)));
        }
        if let Some(sleep) = backoff {
            discarded.advance(cx);
            ready!(Pin::new(sleep).poll(cx));
            (*backoff, *discarded) = (None, Drain::new(None));
        }
        if let Err(error) = ready!(self.service.poll_ready(cx)) {
            return Poll::Ready(Err(self.abort(Error::wrap(error), Stop::NotRetryable)));
        }
        if run.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Poll::Ready(Err(self.abort(unsent(ErrorKind::Deadline), Stop::Deadline)));
        }
        let mut next = pause.take().expect(POLLED_AGAIN).next;
        let journey = Journey::edit(next.extensions_mut());
        journey.deadline = run.deadline.into_iter().chain(journey.deadline).min();
        *log = Some(journey.log.clone());
        self.span = telemetry::attempt_begun(
            self.settings.name,
            next.method(),
            next.uri(),
            run.next_number(),
        );
        Poll::Ready(Ok(self.span.in_scope(|| self.service.call(next))))
    }

    /// Ends the request with an error that no attempt returned.
    #[cold]
    fn abort(&mut self, mut error: Error, stop: Stop) -> Error {
        let mut extras = self.extras.take().expect("only a request with extras is aborted");
        let (mut head, ()): (Parts, ()) = Request::default().into_parts();
        (head.method, head.uri) = (self.head.method.clone(), self.head.uri());
        let ended = Ended { result: (&error).into(), began: self.began, log: extras.log.take() };
        let history = extras.run.abort(&self.settings, &head, ended, stop);
        extras.run.explain(&mut error, history);
        let result = extras.with_key::<()>(Err(error));
        telemetry::attempt_ended(&mut self.span, ending(&result));
        result.expect_err("it was made an error")
    }
}

impl<ReqBody, ResBody> Extras<ReqBody, ResBody> {
    fn with_key<B>(&mut self, mut result: Answer<B>) -> Answer<B> {
        match (self.key.take(), &mut result) {
            (Some(key), Ok(response)) => drop(response.extensions_mut().insert(key)),
            (Some(key), Err(error)) => error.set_idempotency_key(key),
            (None, _) => {}
        }
        result
    }
}

#[inline]
fn ending<B>(result: &Answer<B>) -> Ending {
    match result {
        Ok(response) => Ending::Response(response.status()),
        Err(error) => Ending::Error(error.kind(), error.class()),
    }
}
