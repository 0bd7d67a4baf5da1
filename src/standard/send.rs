//! The innermost layer of the stack. It asks for leave, sends under the attempt timeout, reads
//! what a verdict needs of the body, and reports to the origin's record.

use super::event_stream::{self, Events, Opening};
use super::{ResponseBody, llm};
use crate::attempt::{
    Buffered, ErrorClass, ErrorKind, Health, Journey, Outcome, RetryOverride, is_failure,
};
use crate::body::{Carried, Progress, Resend, Upload, method_gets_body};
use crate::buffer::{BufferedBody, End, Reading, Settings, is_live};
use crate::classify::Rules;
use crate::error::{Answer, Error};
use crate::hint;
use crate::origin::{Gate, Passage};
use crate::util::headers::{codings, media_type};
use crate::util::{clock, take_ready};
use http::{Request, Response, request::Parts};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, Sleep, sleep_until};
use tower::{BoxError, Service};

/// A small body comes with its head, or one round trip later.
const READ_TIME: Duration = Duration::from_secs(1);
/// The body can only refine a wait that the head names.
const READ_TIME_BESIDE_A_WAIT: Duration = Duration::from_millis(100);
/// The bytes a second that an upload is given beyond the attempt timeout, if it cannot be watched.
const MIN_UPLOAD_RATE: u64 = 64 * 1024;

/// The timeouts of one attempt, and how much of its response is read ahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) attempt: Option<Duration>,
    pub(super) is_attempt_default: bool,
    pub(super) idle: Option<Duration>,
    pub(super) reads_rejections: bool,
    pub(super) is_llm: bool,
    pub(super) waits_for_source: bool,
}

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) gate: Gate,
    pub(super) rules: Rules,
    pub(super) limits: Limits,
}

#[derive(Clone, Debug)]
pub(super) struct Sender<S> {
    pub(super) client: S,
    pub(super) shared: Arc<Shared>,
}

impl<S, ReqBody, ResBody> Service<Request<Carried<ReqBody>>> for Sender<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = Error;
    type Future = Sending<S, S::Future, ReqBody, ResBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.client.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<Carried<ReqBody>>) -> Self::Future {
        let (mut head, mut body) = request.into_parts();
        if self.shared.limits.is_llm {
            llm::note_model(&mut head, &mut body);
        }
        let (size, upload, mut limits) = (body.size(), body.progress(), self.shared.limits);
        let journey = Journey::of(&head.extensions);
        if limits.is_attempt_default && journey.is_some_and(|it| it.may_take_until_deadline) {
            limits.attempt = None;
        }
        if let Some(own) = head.extensions.get::<RetryOverride>() {
            limits.attempt = own.attempt_timeout.unwrap_or(limits.attempt);
            limits.idle = own.idle_timeout.unwrap_or(limits.idle);
        }
        let unwatched = size.filter(|_| upload.is_none()).map_or(0, |size| size / MIN_UPLOAD_RATE);
        let attempt =
            limits.attempt.map(|limit| limit.saturating_add(Duration::from_secs(unwatched)));
        let for_failover = journey.and_then(|journey| journey.send_timeout);
        Sending {
            gets_body: method_gets_body(&head.method),
            has_body: size.is_some_and(|size| size > 0),
            head: (!self.shared.rules.is_empty()).then(|| Box::new(head.clone())),
            passage: Passage::new(
                take_ready(&mut self.client),
                head,
                body.body,
                size.map(|size| size == 0),
            ),
            timer: None,
            timeout: attempt.into_iter().chain(for_failover).min(),
            idle: limits.idle,
            upload,
            reading: None,
            shared: self.shared.clone(),
        }
    }
}

pin_project! {
    pub(super) struct Sending<S, F, ReqBody, ResBody> {
        #[pin]
        passage: Passage<S, F, ReqBody>,
        // Set at the first wait for an answer, so that an immediate one reads no clock.
        #[pin]
        timer: Option<Sleep>,
        timeout: Option<Duration>,
        idle: Option<Duration>,
        upload: Option<Progress>,
        reading: Option<Box<Held<ResBody>>>,
        // For the rules to see, if there are any.
        head: Option<Box<Parts>>,
        gets_body: bool,
        has_body: bool,
        shared: Arc<Shared>,
    }
}

impl<S, F, E, ReqBody, ResBody> Future for Sending<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Output = Answer<ResponseBody<ResBody>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut result = ready!(self.as_mut().poll_answer(cx));
        let mut this = self.project();
        if let Some(permit) = this.passage.as_mut().permit().take() {
            if let (Err(error), true) = (&mut result, *this.has_body) {
                error.note_body();
            }
            if let (Ok(response), true) = (&mut result, this.shared.limits.is_llm)
                && is_failure(response.status())
            {
                llm::read_failure(response).attach_to(response);
            }
            this.shared.rules.classify(this.head.as_deref(), &mut result);
            let is_stream =
                permit.is_limited() && result.as_ref().is_ok_and(|it| is_live(it.headers()));
            if let (Some(watch), Ok(response)) =
                (permit.settle(&mut result, is_stream), &mut result)
                && Outcome::attached_to((&*response).into()).is_none_or(|it| it.is_success)
            {
                response.body_mut().report_to(watch);
            }
        }
        this.passage.add_log(&mut result);
        Poll::Ready(result)
    }
}

impl<S, F, E, ReqBody, ResBody> Sending<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
    ResBody: Body<Error: Into<BoxError>>,
{
    #[inline]
    fn poll_answer(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Answer<ResponseBody<ResBody>>> {
        let mut this = self.project();
        let (limits, idle, gets_body) = (&this.shared.limits, *this.idle, *this.gets_body);
        if this.reading.is_none()
            && let Poll::Ready(result) = this.passage.as_mut().poll(&this.shared.gate, cx)
        {
            let response = result?;
            let is_of_interest = gets_body && (limits.is_llm || is_failure(response.status()));
            let held = if is_of_interest
                && limits.reads_rejections
                && is_rejection_to_read(&response, limits.is_llm)
            {
                this.passage
                    .as_mut()
                    .permit()
                    .iter_mut()
                    .for_each(|permit| permit.note_head(&response));
                Held::Rejection(read_rejection(response))
            } else if is_of_interest && limits.is_llm && event_stream::is_readable(&response) {
                Held::EventStream(Opening::new(response, idle))
            } else {
                return Poll::Ready(Ok(ResponseBody::unread(response, gets_body, idle)));
            };
            *this.reading = Some(Box::new(held));
        }
        if let Some(reading) = this.reading {
            if let Poll::Ready(end) = reading.poll_end(cx) {
                let held = this.reading.take().expect("it was just polled");
                let events = matches!(*held, Held::EventStream(_)).then(Events::default);
                let response = held.finish(end)?;
                return Poll::Ready(Ok(
                    response.map(|body| ResponseBody::read_ahead(body, events, idle))
                ));
            }
            // That reading has a time limit of its own. A timeout now would hide the status.
            if let Held::Rejection(_) = **reading {
                return Poll::Pending;
            }
        }
        if this.timer.is_none() {
            let Some(permit) = this.passage.sent_permit() else { return Poll::Pending };
            *this.timeout = this.timeout.iter().copied().chain(permit.probe_timeout()).min();
            this.timer.set(
                this.timeout
                    .and_then(|limit| clock::if_ever(Instant::now(), limit))
                    .map(sleep_until),
            );
        }
        let (Some(timer), Some(limit)) = (this.timer.as_pin_mut(), *this.timeout) else {
            return Poll::Pending;
        };
        poll_timeout(timer, limit, this.upload.as_ref(), limits.waits_for_source, cx).map(Err)
    }
}

/// The attempt timeout starts again whenever the upload moves.
fn poll_timeout(
    mut timer: Pin<&mut Sleep>,
    limit: Duration,
    upload: Option<&Progress>,
    waits_for_source: bool,
    cx: &mut Context<'_>,
) -> Poll<Error> {
    let is_sources_turn = loop {
        ready!(timer.as_mut().poll(cx));
        let upload = upload.map(Progress::get).unwrap_or_default();
        let (now, is_sources_turn) = (Instant::now(), matches!(upload, Upload::AwaitingSource(_)));
        let start =
            if is_sources_turn && waits_for_source { Some(now) } else { upload.last_moved() };
        match start.map(|start| clock::after(start, limit)).filter(|due| *due > now) {
            Some(due) => timer.as_mut().reset(due),
            None => break is_sources_turn,
        }
    };
    let mut error = Error::new(ErrorKind::Timeout, ErrorClass::MaybeProcessed);
    if is_sources_turn {
        // The server was waiting too, so this must not open its circuit.
        error.attach(Outcome::of(&error).with_health(Health::Unknown));
        error = error.with_message("timed out while waiting for more of the request body");
    }
    Poll::Ready(error)
}

/// A response that is kept back while the start of its body is read.
enum Held<B> {
    Rejection(Reading<B>),
    EventStream(Opening<B>),
}

impl<B: Body<Error: Into<BoxError>>> Held<B> {
    fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        match self {
            Self::Rejection(reading) => reading.poll_end(cx),
            Self::EventStream(opening) => opening.poll_end(cx),
        }
    }

    fn finish(self, end: End) -> Answer<BufferedBody<B>> {
        match self {
            Self::Rejection(reading) => reading.finish(end, None),
            Self::EventStream(opening) => opening.finish(end),
        }
    }
}

/// Whether this is a response that may name a limit in a small piece of JSON, which is yet unread.
/// An LLM API may do so in any failure, and labels it as the stream that was asked for.
fn is_rejection_to_read(response: &Response<impl Body>, is_llm: bool) -> bool {
    let has_json = || {
        let media_type = media_type(response.headers());
        ["", "text/event-stream"].contains(&&*media_type) || media_type.contains("json")
    };
    let is_rejection = matches!(response.status().as_u16(), 400 | 402 | 403 | 429);
    (is_rejection && has_json() || is_llm && is_failure(response.status()))
        && !response.body().is_end_stream()
        && response.body().size_hint().lower() <= hint::MAX_BODY_SIZE as u64
        && response.extensions().get::<Buffered>().is_none()
        && codings(response.headers()).is_empty()
}

fn read_rejection<B: Body<Error: Into<BoxError>>>(response: Response<B>) -> Reading<B> {
    let names_wait = hint::retry_after(response.headers(), SystemTime::now()).is_some();
    let error_body_wait = if names_wait { READ_TIME_BESIDE_A_WAIT } else { READ_TIME };
    Reading::new(
        response,
        &Settings { limit: hint::MAX_BODY_SIZE, idle_timeout: None, error_body_wait },
    )
}
