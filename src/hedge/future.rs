//! The race between a request and its hedge.

use super::origins::Origin;
use crate::attempt::{CopyMayHaveRun, IsHedge, NoQueue, Outcome};
use crate::backoff::Backoff;
use crate::error::Error;
use crate::telemetry;
use http::{Request, Response, request::Parts};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::time::Instant;
use tower::{BoxError, Service};

type Answer<B> = Result<Response<B>, Error>;

/// The response future of [`Hedge`](super::Hedge). Dropping it cancels both copies.
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct ResponseFuture<S, F, ReqBody, ResBody>(pub(super) Box<Race<S, F, ReqBody, ResBody>>);

pub(super) struct Race<S, F, ReqBody, ResBody> {
    pub(super) origin: Option<Origin>,
    /// Set if the request is one whose latency counts.
    pub(super) start: Option<Instant>,
    pub(super) is_read: bool,
    pub(super) first: Option<Pin<Box<F>>>,
    pub(super) plan: Option<Plan<S, ReqBody>>,
    pub(super) hedge: Option<Pin<Box<F>>>,
    /// The result of the copy that failed while the other was still out.
    pub(super) failure: Option<(Outcome, Answer<ResBody>)>,
}

/// A hedge that is not yet due.
pub(super) struct Plan<S, B> {
    pub(super) delay: Backoff,
    pub(super) service: S,
    pub(super) head: Parts,
    pub(super) spare: B,
    pub(super) fork: fn(&B) -> Option<B>,
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<ResBody>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let race = &mut *self.0;
        let of_first = poll_copy(&mut race.first, cx).and_then(|result| race.settle(result, true));
        let answer = of_first.or_else(|| {
            let result = poll_copy(&mut race.hedge, cx).or_else(|| race.send_if_due(cx))?;
            race.settle(result, false)
        });
        let Some(answer) = answer else { return Poll::Pending };
        // The caller may keep this future, and the loser must not run on in it.
        (race.first, race.hedge, race.plan, race.failure) = (None, None, None, None);
        Poll::Ready(answer)
    }
}

fn poll_copy<F, B, E>(copy: &mut Option<Pin<Box<F>>>, cx: &mut Context<'_>) -> Option<Answer<B>>
where
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
{
    let Poll::Ready(result) = copy.as_mut()?.as_mut().poll(cx) else { return None };
    *copy = None;
    Some(result.map_err(Error::wrap))
}

impl<S, F, E, ReqBody, ResBody> Race<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    /// Sends the hedge if it can leave at once. Returns its result if that comes at once too.
    fn send_if_due(&mut self, cx: &mut Context<'_>) -> Option<Answer<ResBody>> {
        let Plan { delay, mut service, mut head, spare, fork } =
            self.plan.take_if(|plan| Pin::new(&mut plan.delay).poll(cx).is_ready())?;
        let origin = self.origin.as_ref().filter(|origin| origin.withdraw())?;
        let is_ready = matches!(service.poll_ready(cx), Poll::Ready(Ok(())));
        let Some(body) = is_ready.then(|| fork(&spare)).flatten() else {
            origin.refund();
            return None;
        };
        head.extensions.insert(IsHedge);
        head.extensions.insert(NoQueue);
        let uri = head.uri.clone();
        self.hedge = Some(Box::pin(service.call(Request::from_parts(head, body))));
        let result = poll_copy(&mut self.hedge, cx);
        if matches!(&result, Some(Err(error)) if error.kind().is_refusal()) {
            origin.refund();
            return None;
        }
        telemetry::hedging(&uri, delay.duration(), origin.settings.delay.is_none());
        result
    }

    /// Returns the answer for the caller, if this result ends the race.
    fn settle(&mut self, result: Answer<ResBody>, is_first: bool) -> Option<Answer<ResBody>> {
        let outcome = Outcome::of(&result);
        if let Some(origin) = &self.origin {
            origin.note_wait(&outcome);
            if let Some(start) = self.start.filter(|_| outcome.is_success) {
                origin.note_latency(start.elapsed());
            }
        }
        // A replica that lags may answer 404, and either copy of a write may lose to the other.
        let is_final = is_first && self.is_read && result.is_ok() && !outcome.verdict.retry;
        if outcome.is_success || is_final {
            return Some(result);
        }
        if self.first.is_some() || self.hedge.is_some() {
            self.failure = Some((outcome, result));
            return None;
        }
        let Some((other_outcome, other)) = self.failure.take() else { return Some(result) };
        // The longer wait has to reach the retry layer. If they are equal, the first copy speaks.
        let is_this = (outcome.least_wait(), is_first) > (other_outcome.least_wait(), !is_first);
        let mut result = if is_this { result } else { other };
        if let Ok(response) = &mut result {
            response.extensions_mut().insert(CopyMayHaveRun);
        }
        Some(result)
    }
}

impl<S, F, ReqBody, ResBody> fmt::Debug for ResponseFuture<S, F, ReqBody, ResBody> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
