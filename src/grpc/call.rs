//! Drives one call through its attempts.

use super::plan::{Failure, Plan, Reach, Step};
use super::response_body::ResponseBody;
use super::status::{code_of_head, name, write_timeout};
use crate::attempt::{
    self, Activity, Attempt, AttemptResult, Ending, ErrorClass, ErrorKind, History, Journey,
    Previous, RetryOverride, Stop,
};
use crate::body::{ReaderId, Recording};
use crate::error::Error;
use crate::telemetry::Name;
use crate::telemetry::grpc::{self as telemetry, AttemptKind};
use bytes::Bytes;
use http::{HeaderName, Request, Response, request::Parts};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};
use tonic::{Code, Status, body::Body};
use tower::{BoxError, Service};
use tracing::Span;

const PREVIOUS_ATTEMPTS: HeaderName = HeaderName::from_static("grpc-previous-rpc-attempts");

type CallResult = Result<Response<Body>, Status>;
type Steps = Vec<attempt::Step>;

pub(super) struct Call<S, F> {
    service: S,
    head: Parts,
    messages: Recording<Body>,
    plan: Plan,
    layer: Name,
    deadline: Option<Pin<Box<Sleep>>>,
    /// Runs until the plan's next attempt is due.
    timer: Option<Pin<Box<Sleep>>>,
    /// Transparent retries that wait for the service, each with its count of previous attempts.
    repeats: Vec<u32>,
    in_flight: Vec<InFlight<F>>,
    /// The attempts that have failed, in the order in which they did.
    ended: Vec<Attempt>,
    /// What the caller gets if nothing better comes.
    last_failure: Option<Failure>,
    /// Whether one of the failed attempts may have reached the server's application.
    may_have_run: bool,
}

struct InFlight<F> {
    response: Pin<Box<F>>,
    reader: ReaderId,
    previous_attempts: u32,
    began: Instant,
    span: Span,
}

impl<S, F, E, B> Call<S, F>
where
    S: Service<Request<Body>, Response = Response<B>, Error = E, Future = F>,
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    /// Sends the first attempt. `service` must be ready.
    pub(super) fn start(
        service: S,
        head: Parts,
        messages: Recording<Body>,
        plan: Plan,
        deadline: Option<Instant>,
        layer: Name,
    ) -> Self {
        let mut call = Self {
            service,
            head,
            messages,
            plan,
            layer,
            deadline: deadline.map(|at| Box::pin(sleep_until(at))),
            timer: None,
            repeats: Vec::new(),
            in_flight: Vec::new(),
            ended: Vec::new(),
            last_failure: None,
            may_have_run: false,
        };
        if !call.is_late() {
            call.send_next();
        }
        call
    }

    pub(super) async fn run(mut self) -> CallResult {
        poll_fn(|cx| self.poll(cx)).await
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<CallResult> {
        loop {
            if self.is_late()
                || self.deadline.as_mut().is_some_and(|it| it.as_mut().poll(cx).is_ready())
            {
                let is_unsent = self.in_flight.is_empty() && self.ended.is_empty();
                let class =
                    if is_unsent { ErrorClass::NeverSent } else { ErrorClass::MaybeProcessed };
                return Poll::Ready(
                    self.abort(Error::new(ErrorKind::Deadline, class), Stop::Deadline),
                );
            }
            self.follow_commitment(Some(cx));
            if !self.repeats.is_empty() || self.is_due(cx) {
                match self.service.poll_ready(cx) {
                    Poll::Ready(Ok(())) => {
                        self.send_next();
                        continue;
                    }
                    Poll::Ready(Err(error)) if self.in_flight.is_empty() => {
                        return Poll::Ready(self.abort(Error::wrap(error), Stop::NotRetryable));
                    }
                    Poll::Ready(Err(_)) => self.end_all(Stop::NotRetryable),
                    Poll::Pending => {}
                }
            }
            if self.in_flight.is_empty() && self.repeats.is_empty() && self.plan.due().is_none() {
                return Poll::Ready(self.give_up(self.plan.stop().unwrap_or(Stop::Vetoed)));
            }
            let Some((attempt, result)) = self.poll_attempts(cx) else { return Poll::Pending };
            if let Some(result) = self.conclude(&attempt, result.map_err(Error::wrap)) {
                return Poll::Ready(result);
            }
        }
    }

    fn is_late(&self) -> bool {
        self.deadline.as_ref().is_some_and(|timer| Instant::now() >= timer.deadline())
    }

    fn is_due(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(due) = self.plan.due() else { return false };
        self.timer.take_if(|timer| timer.deadline() != due);
        Instant::now() >= due
            || self
                .timer
                .get_or_insert_with(|| Box::pin(sleep_until(due)))
                .as_mut()
                .poll(cx)
                .is_ready()
    }

    /// Once the messages have outgrown the record, only the attempt that is furthest goes on.
    fn follow_commitment(&mut self, cx: Option<&Context<'_>>) {
        if let Some((stop, only)) = self.messages.loss(cx.map(Context::waker)) {
            self.in_flight.retain(|attempt| Some(attempt.reader) == only);
            self.end_all(stop);
        }
    }

    fn end_all(&mut self, stop: Stop) {
        self.repeats.clear();
        self.plan.end_all(stop);
    }

    fn send_next(&mut self) {
        let (now, kind) = (Instant::now(), self.next_kind());
        let Some(previous_attempts) = self.repeats.pop().or_else(|| self.plan.begin(now)) else {
            return;
        };
        let mut head = self.head.clone();
        if previous_attempts > 0 {
            head.headers.insert(PREVIOUS_ATTEMPTS, previous_attempts.into());
        }
        let deadline = self.deadline.as_ref().map(|timer| timer.deadline());
        if let Some(at) = deadline {
            write_timeout(&mut head.headers, at.saturating_duration_since(now));
        }
        let own = head.extensions.get::<RetryOverride>().and_then(|own| own.max_outage_wait);
        let journey = Journey::edit(&mut head.extensions);
        // gRPC calls fail fast while their server is down, unless they ask to wait.
        journey.outage_wait.get_or_insert((own.unwrap_or_default(), None));
        (journey.deadline, journey.may_take_until_deadline) = (deadline, deadline.is_some());
        // A retry layer further in must send once, or the two layers' attempts would multiply.
        journey.is_retried_outside |=
            previous_attempts > 0 || !self.ended.is_empty() || self.plan.has_policy();
        let earlier = (self.ended.len() + self.in_flight.len()) as u32;
        if let Some(failure) = &self.last_failure {
            journey.previous = Some(Previous {
                number: earlier,
                outcome: failure.outcome(),
                timed_out_after: None,
            });
        }
        if !self.in_flight.is_empty() {
            journey.max_wait = Some(Duration::ZERO);
        }
        let (reader, body) = self.messages.reader();
        let span = telemetry::attempt_begun(self.layer, &self.head.uri, kind, earlier + 1);
        let request = Request::from_parts(head, Body::new(body));
        let response = Box::pin(span.in_scope(|| self.service.call(request)));
        self.in_flight.push(InFlight { response, reader, previous_attempts, began: now, span });
    }

    fn next_kind(&self) -> AttemptKind {
        if !self.repeats.is_empty() {
            AttemptKind::Transparent
        } else if !self.in_flight.is_empty() {
            AttemptKind::Hedge(self.plan.hedging_delay())
        } else if !self.ended.is_empty() {
            AttemptKind::Retry
        } else {
            AttemptKind::First
        }
    }

    fn poll_attempts(&mut self, cx: &mut Context<'_>) -> Option<(InFlight<F>, F::Output)> {
        (0..self.in_flight.len()).find_map(|index| {
            let InFlight { response, span, .. } = &mut self.in_flight[index];
            match span.in_scope(|| response.as_mut().poll(cx)) {
                Poll::Ready(result) => Some((self.in_flight.remove(index), result)),
                Poll::Pending => None,
            }
        })
    }

    /// Gives the call's result, if this attempt's end settles it.
    fn conclude(
        &mut self,
        attempt: &InFlight<F>,
        result: Result<Response<B>, Error>,
    ) -> Option<CallResult> {
        let failure = match result {
            Err(error) => {
                // One that was abandoned for another attempt says nothing of the call.
                let was_polled = self.messages.abandon(attempt.reader)?;
                Failure::of_attempt(error, was_polled)
            }
            Ok(mut response) => {
                if attempt.previous_attempts > 0 {
                    response
                        .headers_mut()
                        .insert(PREVIOUS_ATTEMPTS, attempt.previous_attempts.into());
                }
                match code_of_head(response.status(), response.headers()) {
                    Some(code) if code != Code::Ok => {
                        self.messages.abandon(attempt.reader)?;
                        Failure::of_response(code, response.map(drop))
                    }
                    code => return self.succeed(attempt, response, code).map(Ok),
                }
            }
        };
        telemetry::attempt_failed(&attempt.span, name(failure.code), failure.ending());
        self.may_have_run |= failure.may_have_run();
        self.follow_commitment(None);
        if !self.plan.has_policy() && failure.is_given_up() {
            return Some(failure.into_result());
        }

        let now = Instant::now();
        let step = self.plan.after(&failure, now, fastrand::f64());
        let wait = match step {
            Step::Repeat => Some(Duration::ZERO),
            Step::Continue => self.plan.due().map(|due| due.saturating_duration_since(now)),
            Step::Finish(_) => None,
        };
        // Beside an attempt in flight, the next one is a hedge, and is logged as it leaves.
        let is_retry =
            wait.is_some() && (matches!(step, Step::Repeat) || self.in_flight.is_empty());
        let steps = steps((&failure.result).into(), failure.history(), attempt.began);
        self.record(failure.ending(), failure.named_wait(), wait, steps);
        if let Some(ended) = self.ended.last().filter(|_| is_retry) {
            telemetry::retrying(self.layer, &self.head.uri, ended, name(failure.code));
        }
        match step {
            Step::Repeat => self.repeats.push(attempt.previous_attempts),
            Step::Continue => {}
            Step::Finish(stop) => return Some(self.fail(failure, stop)),
        }
        // A hedge that was kept back says less than an attempt that the server answered.
        if failure.reach != Reach::Refused
            || self.in_flight.is_empty()
            || self.last_failure.is_none()
        {
            self.last_failure = Some(failure);
        }
        None
    }

    /// `code` is that of a response that ends with its head. `None` if another attempt has outrun it.
    fn succeed(
        &mut self,
        attempt: &InFlight<F>,
        mut response: Response<B>,
        code: Option<Code>,
    ) -> Option<Response<Body>> {
        let abandon_request = self.messages.commit(attempt.reader)?;
        if !self.ended.is_empty() {
            let steps = steps((&response).into(), History::of(&response), attempt.began);
            self.record(Ending::Response(response.status()), None, None, steps);
            response.extensions_mut().insert(self.history(code, Stop::Succeeded));
        }
        let (tokens, codes) = (std::mem::take(&mut self.plan.tokens), self.plan.codes());
        if let Some(code) = code {
            tokens.record(code, None, codes);
        }
        Some(response.map(|body| {
            Body::new(ResponseBody {
                inner: Some(body),
                deadline: self.deadline.take(),
                abandon_request,
                tokens: code.is_none().then_some((tokens, codes)),
            })
        }))
    }

    /// Ends the call with an error that no attempt returned.
    fn abort(&mut self, error: Error, stop: Stop) -> CallResult {
        let failure = Failure::of_error(error);
        if !self.in_flight.is_empty() || self.ended.is_empty() {
            self.record(failure.ending(), None, None, Vec::new());
        }
        self.last_failure = Some(failure);
        self.give_up(stop)
    }

    fn give_up(&mut self, stop: Stop) -> CallResult {
        let failure = self.last_failure.take().expect("no attempt is left, so one has failed");
        self.fail(failure, stop)
    }

    fn fail(&mut self, mut failure: Failure, stop: Stop) -> CallResult {
        if self.may_have_run || !self.in_flight.is_empty() {
            failure.doubt();
        }
        failure.set_history(self.history(Some(failure.code), stop));
        failure.into_result()
    }

    fn record(
        &mut self,
        ending: Ending,
        retry_after: Option<Duration>,
        wait: Option<Duration>,
        steps: Steps,
    ) {
        let number = self.ended.len() as u32 + 1;
        self.ended.push(Attempt { retry_after, wait, steps, ..Attempt::new(number, ending) });
    }

    fn history(&mut self, code: Option<Code>, stop: Stop) -> History {
        let attempts = std::mem::take(&mut self.ended);
        if let Some(last) = attempts.last() {
            telemetry::stopped(self.layer, &self.head.uri, last, code.map(name), stop);
        }
        History { attempts, stop, write_may_have_succeeded: false }
    }
}

/// Where an attempt's time went. An inner retry layer has put that in its history already.
fn steps(result: AttemptResult<'_>, inner: Option<&History>, began: Instant) -> Steps {
    if let Some(history) = inner {
        return history.attempts().iter().flat_map(Attempt::steps).cloned().collect();
    }
    let log = result.log().cloned().unwrap_or_default();
    log.record(Activity::Wire, log.unrecorded(began.elapsed()));
    log.take_steps()
}

/// A client may go on sending the body of a request whose future it has lost.
impl<S, F> Drop for Call<S, F> {
    fn drop(&mut self) {
        self.in_flight.iter().for_each(|attempt| _ = self.messages.abandon(attempt.reader));
    }
}
