//! One attempt's way through the endpoints.

use super::pool::Pool;
use super::setbacks::{Answer, Setback, Setbacks};
use crate::attempt::is_effect_unknown;
use crate::attempt::{AttemptResult, CopyMayHaveRun, EndpointInUse, ErrorClass, ErrorKind, Health};
use crate::attempt::{Idempotence, IsHedge, Load, NoQueue, Outcome, Paced, Resent, Stop, Timing};
use crate::body::{Resend, has_content};
use crate::error::Error;
use crate::telemetry;
use http::Request;
use http::request::Parts;
use std::sync::Arc;

pub(super) struct Walk<ReqBody, ResBody> {
    pool: Arc<Pool>,
    idempotence: Idempotence,
    head: Parts,
    /// For the next send. `None` while one is under way.
    body: Option<ReqBody>,
    spare: ReqBody,
    rewind: fn(&ReqBody) -> Result<ReqBody, Stop>,
    is_body_shared: bool,
    /// The endpoint to send to, and the others with the next one last.
    current: usize,
    untried: Vec<usize>,
    /// Every endpoint has been tried, and the request waits its turn at the current one.
    is_queueing: bool,
    setbacks: Setbacks<ResBody>,
    may_have_run: bool,
}

impl<ReqBody: Resend, ResBody> Walk<ReqBody, ResBody> {
    pub(super) fn new(
        pool: Arc<Pool>,
        idempotence: Idempotence,
        request: Request<ReqBody>,
    ) -> Self {
        let (head, mut body) = request.into_parts();
        let spare = body.spare(&head.extensions);
        let mut untried: Vec<usize> = (0..pool.endpoints.len()).rev().collect();
        if let (Some(IsHedge), Some(slow)) =
            (head.extensions.get(), head.extensions.get::<EndpointInUse>().map(EndpointInUse::get))
        {
            untried.sort_by_key(|index| *index != slow);
        }
        Self {
            current: untried.pop().expect("a pool is never empty"),
            untried,
            is_body_shared: spare.is_shared() && has_content(&head.method, &head.headers),
            pool,
            idempotence,
            head,
            body: Some(body),
            spare,
            rewind: Resend::rewind,
            is_queueing: false,
            setbacks: Setbacks::new(),
            may_have_run: false,
        }
    }
}

impl<ReqBody, ResBody> Walk<ReqBody, ResBody> {
    /// The request for the current endpoint, or the refusal if that is held.
    pub(super) fn next_request(&mut self) -> Result<Request<ReqBody>, Error> {
        if let Some(wait) = self.pool.held_for(self.current) {
            return Err(Error::new(ErrorKind::Throttled, ErrorClass::NeverSent)
                .with_retry_after(wait)
                .with_message(format!("the endpoint is on hold for another {wait:.0?}")));
        }
        let mut head = self.head.clone();
        self.pool.endpoints[self.current].address(&mut head);
        if !self.is_queueing {
            head.extensions.insert(NoQueue);
        }
        if let Some(in_use) =
            head.extensions.get::<EndpointInUse>().filter(|_| !self.has::<IsHedge>())
        {
            in_use.set(self.current);
        }
        Ok(Request::from_parts(head, self.body.take().expect("each send is given a body")))
    }

    /// Returns the final result, or else moves to the next endpoint.
    pub(super) fn conclude(&mut self, result: Answer<ResBody>) -> Option<Answer<ResBody>> {
        let mut result = self.settle(result)?;
        if let (Ok(response), true) = (&mut result, self.may_have_run) {
            response.extensions_mut().insert(CopyMayHaveRun);
        }
        Some(result)
    }

    fn settle(&mut self, result: Answer<ResBody>) -> Option<Answer<ResBody>> {
        let outcome = Outcome::of(&result);
        let setback = Setback::of(&result, &outcome);
        if setback.refusal.is_none() {
            self.keep_wait((&result).into(), &outcome);
            if self.is_queueing || !self.may_move_on(&result, &outcome) {
                return Some(result);
            }
        }
        self.setbacks.note(self.current, setback);
        let Some(next) = self.untried.pop().or_else(|| self.join_queue()) else {
            return Some(self.setbacks.best_with(setback, result));
        };
        if self.body.is_none() {
            let Ok(body) = (self.rewind)(&self.spare) else { return Some(result) };
            self.body = Some(body);
        }
        if next != self.current {
            let [from, to] = [self.current, next].map(|index| &self.pool.endpoints[index].url);
            let status = result.as_ref().ok().map(|response| response.status());
            telemetry::failing_over(from, to, status, result.as_ref().err().map(Error::kind));
        }
        self.may_have_run |= is_effect_unknown((&result).into(), &outcome);
        self.setbacks.keep(setback, result);
        self.current = next;
        None
    }

    /// A throttle knows which requests a wait covers. Without one, it covers the endpoint.
    fn keep_wait(&self, result: AttemptResult<'_>, outcome: &Outcome) {
        let is_kept = result.response().is_some_and(|it| it.extensions().get::<Paced>().is_some());
        if let Some(wait) = outcome.retry_after.filter(|_| !is_kept) {
            let held = self.pool.held_for(self.current);
            if !wait.is_zero() && held.is_none_or(|left| wait >= left + telemetry::NOTABLY_LONGER) {
                telemetry::holding_endpoint(&self.pool.endpoints[self.current].url, outcome, wait);
            }
            self.pool.hold(self.current, wait);
        }
    }

    fn may_move_on(&self, result: &Answer<ResBody>, outcome: &Outcome) -> bool {
        let kind = result.as_ref().err().map(Error::kind);
        let is_in_trouble = matches!(outcome.health, Health::Failing | Health::Down)
            || matches!(outcome.load, Load::Rejected | Load::Unavailable);
        // No retry cures a bad certificate, but another endpoint may.
        let may_help = outcome.verdict.retry && is_in_trouble || kind == Some(ErrorKind::Tls);
        // A wait for this request alone is kept by no hold, so the retry layer has to hear of it.
        let has_own_wait = match outcome.verdict.timing {
            Timing::Schedule => false,
            Timing::AtLeast(wait) | Timing::Exactly(wait) => {
                wait > outcome.retry_after.unwrap_or_default()
            }
        };
        may_help
            && !has_own_wait
            && !self.has::<IsHedge>()
            && self.idempotence.allows_repeat(&self.head, result.into(), outcome)
            && (!self.is_body_shared || kind.is_some_and(ErrorKind::leaves_body_unread))
    }

    fn join_queue(&mut self) -> Option<usize> {
        if self.is_queueing || self.has::<NoQueue>() {
            return None;
        }
        self.is_queueing = true;
        self.setbacks.queue_to_join(self.has::<Resent>())
    }

    fn has<Extension: Send + Sync + 'static>(&self) -> bool {
        self.head.extensions.get::<Extension>().is_some()
    }
}
