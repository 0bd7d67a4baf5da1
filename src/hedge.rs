//! Sends a second copy of a request whose answer is late, and takes the first good answer.
//!
//! ```
//! use std::time::Duration;
//! use tower_http_retry::{StandardLayer, hedge::HedgeLayer};
//!
//! let learned = StandardLayer::new().hedge(HedgeLayer::new());
//! let fixed = StandardLayer::new().hedge(HedgeLayer::new().delay(Duration::from_millis(50)));
//! ```
//!
//! - Only reads are hedged unless you [opt in](HedgeLayer::writes), and a streamed body only once
//!   it is recorded whole.
//! - A success wins, and the other copy is cancelled. A failure waits for the other copy, unless it
//!   is the first copy's final answer to a read, such as a 404.
//! - A hedge never waits: not for a hold, a throttle's queue or a service that is not ready.
//! - With a [`FailoverLayer`](crate::failover::FailoverLayer) further in, it goes to another
//!   endpoint if one is free.
//! - Each origin gets at most 5 hedges for 100 such requests, so one that is slow for all
//!   gets little extra load.
//!
//! In a stack of your own, put the layer just inside the retry layer.

use crate::attempt::{ErrorClass, ErrorKind, Idempotence, Journey, Log, Outcome, Repeatable};
use crate::attempt::{RetryOverride, Stop, has_content, is_effect_unknown, is_read};
use crate::backoff::Backoff;
use crate::body::Resend;
use crate::error::{Answer, Error, attach_log, attach_outcome};
use crate::origin::{Channel, Origin, Table};
use crate::telemetry::{self, Name};
use crate::util::SettingError;
use http::{Request, Response, request::Parts};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tower::{BoxError, Layer, Service};

/// Hedges slow requests. See the [module](self).
///
/// Clones of the layer and all the services that they make share one state, and a setter keeps it.
#[derive(Clone, Debug)]
#[must_use]
pub struct HedgeLayer {
    table: Arc<Table>,
    /// `None` to learn it.
    delay: Option<Duration>,
    /// Hedges for each request.
    budget: f64,
    hedges_writes: bool,
    idempotence: Idempotence,
    channel: Channel,
    pub(crate) name: Name,
    /// A gate further in keeps every wait, and refuses a hedge that one covers.
    has_gate: bool,
}

impl HedgeLayer {
    /// A layer that learns each origin's delay: the 97.5th percentile of its last 1,000 successes.
    /// It hedges nothing until it has seen 40.
    pub fn new() -> Self {
        let (table, idempotence) = Default::default();
        Self {
            table,
            delay: None,
            budget: 0.05,
            hedges_writes: false,
            idempotence,
            channel: Channel::new(),
            name: Name::default(),
            has_gate: false,
        }
    }

    /// Hedges after this time, and learns nothing.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    /// The hedges that an origin may get for each request that may be hedged; 0.05 by default. It starts
    /// with one and saves up at most ten. A learned delay is set to use half of the budget.
    ///
    /// # Errors
    ///
    /// Unless `share` is above 0 and at most 1.
    pub fn budget(self, share: f64) -> Result<Self, SettingError> {
        if !(share > 0.0 && share <= 1.0) {
            let problem = format!("{share} is not above 0 and at most 1; 5% is 0.05");
            return Err(SettingError::new("budget", problem));
        }
        Ok(Self { budget: share, ..self })
    }

    /// Hedges idempotent writes too, such as a PUT; off by default. The cancelled copy may reach the
    /// server after a later write and undo it, so make such writes conditional.
    ///
    /// A single request opts in with [`RetryOverride::idempotent`].
    pub fn writes(self, hedge: bool) -> Self {
        Self { hedges_writes: hedge, ..self }
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// For a `StandardLayer`: with its records and its retry layer's rules.
    pub(crate) fn within(
        &self,
        table: Arc<Table>,
        channel: Channel,
        idempotence: Idempotence,
    ) -> Self {
        Self { table, channel, idempotence, has_gate: true, ..self.clone() }
    }

    fn may_copy(&self, request: &Parts) -> bool {
        let own = request.extensions.get::<RetryOverride>();
        let is_wanted = is_read(&request.method)
            || self.hedges_writes
            || own.is_some_and(|it| it.idempotent.is_some());
        is_wanted
            && !own.is_some_and(|own| own.off)
            && self.idempotence.of(request) != Repeatable::No
    }
}

impl Default for HedgeLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for HedgeLayer {
    type Service = Hedge<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Hedge { inner, settings: Some(Arc::new(Self { channel: Channel::new(), ..self.clone() })) }
    }
}

/// A service that hedges slow requests. Made by [`HedgeLayer`].
#[derive(Clone, Debug)]
pub struct Hedge<S> {
    pub(crate) inner: S,
    /// `None` in a `StandardLayer` that does not hedge.
    pub(crate) settings: Option<Arc<HedgeLayer>>,
}

impl<S> Hedge<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Hedge<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ReqBody: Resend,
{
    type Response = Response<ResBody>;
    type Error = Error;
    type Future = ResponseFuture<S, S::Future, ReqBody, ResBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let Some(settings) = self.settings.clone() else {
            return ResponseFuture { first: Some(self.inner.call(request)), race: None };
        };
        let (mut head, mut body) = request.into_parts();
        let origin = settings.table.of(&head, None, false, settings.channel);
        let may_copy = settings.may_copy(&head);
        let delay = may_copy.then(|| {
            origin.hedging(|hedging| {
                hedging.deposit(settings.budget);
                settings.delay.or(hedging.percentile())
            })
        });
        let mut race = Box::new(Race {
            start: may_copy.then(Instant::now),
            is_read: is_read(&head.method),
            plan: None,
            log: None,
            hedge: None,
            failure: None,
            settings,
            origin,
        });
        // A body of unknown size may be a stream that clones share, and reading it would tell too late.
        let size = body.size().or((!has_content(&head)).then_some(0));
        if let Some(delay) = delay.flatten().filter(|_| size.is_some() || body.progress().is_some())
        {
            if size != Some(0) && !body.copies_are_whole() {
                let error = Error::new(ErrorKind::InvalidRequest, ErrorClass::Permanent);
                let error = error.with_message(Stop::BodyShared.to_string());
                race.failure = Some((Outcome::of(&error), Err(error)));
                return ResponseFuture { first: None, race: Some(race) };
            }
            let spare = body.spare(&head.extensions);
            race.log = Some(Journey::edit(&mut head.extensions).log.clone());
            let (delay, service) = (Backoff::lasting(delay), self.inner.clone());
            race.plan =
                Some(Plan { delay, service, head: head.clone(), spare, fork: Resend::fork });
        }
        ResponseFuture {
            first: Some(self.inner.call(Request::from_parts(head, body))),
            race: Some(race),
        }
    }
}

pin_project! {
    /// The response future of [`Hedge`]. Dropping it cancels both copies.
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, ReqBody, ResBody> {
        #[pin]
        first: Option<F>,
        race: Option<Box<Race<S, F, ReqBody, ResBody>>>,
    }
}

struct Race<S, F, ReqBody, ResBody> {
    settings: Arc<HedgeLayer>,
    origin: Arc<Origin>,
    /// Set if the request is one whose latency counts.
    start: Option<Instant>,
    is_read: bool,
    plan: Option<Plan<S, ReqBody>>,
    /// That of both copies, if there is a plan for a second.
    log: Option<Log>,
    hedge: Option<Pin<Box<F>>>,
    /// The result of the copy that failed while the other was still out.
    failure: Option<(Outcome, Answer<ResBody>)>,
}

/// A hedge that is not yet due.
struct Plan<S, B> {
    delay: Backoff,
    service: S,
    head: Parts,
    spare: B,
    fork: fn(&B) -> Option<B>,
}

impl<S, F, E, ReqBody, ResBody> Future for ResponseFuture<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<ResBody>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let polled =
            this.first.as_mut().as_pin_mut().map(|first| first.poll(cx).map_err(Error::wrap));
        let Some(race) = this.race else { return polled.expect("polled after completion") };
        let mut answer = None;
        if let Some(Poll::Ready(result)) = polled {
            this.first.set(None);
            answer = race.settle(result, true, race.hedge.is_some());
        } else if polled.is_none() && race.hedge.is_none() {
            answer = race.failure.take().map(|(_, refused)| refused);
        }
        let answer = answer.or_else(|| {
            let result = race.poll_hedge(cx).or_else(|| race.send_if_due(cx))?;
            race.settle(result, false, this.first.is_some())
        });
        let Some(mut answer) = answer else { return Poll::Pending };
        race.log.iter().for_each(|log| attach_log(&mut answer, log));
        // The caller may keep this future, and the loser must not run on in it.
        this.first.set(None);
        *this.race = None;
        Poll::Ready(answer)
    }
}

impl<S, F, E, ReqBody, ResBody> Race<S, F, ReqBody, ResBody>
where
    S: Service<Request<ReqBody>, Error = E, Future = F>,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    fn poll_hedge(&mut self, cx: &mut Context<'_>) -> Option<Answer<ResBody>> {
        let Poll::Ready(result) = self.hedge.as_mut()?.as_mut().poll(cx) else { return None };
        self.hedge = None;
        Some(result.map_err(Error::wrap))
    }

    /// Sends the hedge if it can leave at once. Returns its result if that comes at once too.
    fn send_if_due(&mut self, cx: &mut Context<'_>) -> Option<Answer<ResBody>> {
        let Plan { delay, mut service, mut head, spare, fork } =
            self.plan.take_if(|plan| Pin::new(&mut plan.delay).poll(cx).is_ready())?;
        // A request that has not left is not late.
        let log = self.log.clone().filter(|log| !log.is_waiting())?;
        let is_free = (self.settings.has_gate || self.origin.held_for().is_none())
            && matches!(service.poll_ready(cx), Poll::Ready(Ok(())));
        let body = is_free.then(|| fork(&spare)).flatten()?;
        self.origin.hedging(|hedging| hedging.withdraw()).then_some(())?;
        let journey = Journey::edit(&mut head.extensions);
        (journey.is_hedge, journey.max_wait) = (true, Some(Duration::ZERO));
        journey.log = log.for_hedge();
        let uri = head.uri.clone();
        self.hedge = Some(Box::pin(service.call(Request::from_parts(head, body))));
        let result = self.poll_hedge(cx);
        if matches!(&result, Some(Err(error)) if error.kind().is_refusal()) {
            self.origin.hedging(|hedging| hedging.deposit(1.0));
            return None;
        }
        log.note_hedge();
        telemetry::hedging(
            self.settings.name,
            &uri,
            delay.duration(),
            self.settings.delay.is_none(),
        );
        result
    }

    /// Returns the answer for the caller, if this result ends the race.
    fn settle(
        &mut self,
        result: Answer<ResBody>,
        is_first: bool,
        is_other_out: bool,
    ) -> Option<Answer<ResBody>> {
        let outcome = Outcome::of(&result);
        // Failover keeps each endpoint's waits.
        let is_routed = self.log.as_ref().is_some_and(|log| log.endpoint().is_some());
        let is_kept = is_routed || self.settings.has_gate || outcome.is_paced;
        if let Some(wait) = outcome.retry_after.filter(|_| !is_kept) {
            self.origin.hold(wait);
        }
        if let Some(start) =
            self.start.filter(|_| outcome.is_success && self.settings.delay.is_none())
        {
            // The learned delay spends half of the budget, which leaves the rest for a bad spell.
            self.origin
                .hedging(|hedging| hedging.record(start.elapsed(), self.settings.budget / 2.0));
        }
        // A replica that lags may answer 404, and either copy of a write may lose to the other.
        let is_final = is_first && self.is_read && result.is_ok() && !outcome.verdict.retry;
        if outcome.is_success || is_final {
            return Some(result);
        }
        if is_other_out {
            self.failure = Some((outcome, result));
            return None;
        }
        let Some(other) = self.failure.take() else { return Some(result) };
        // The longer wait has to reach the retry layer. Otherwise the first copy speaks.
        let named_wait = |outcome: &Outcome, result: &Answer<ResBody>| {
            let is_refusal = result.as_ref().is_err_and(|error| error.kind().is_refusal());
            outcome.least_wait().filter(|_| !is_routed && !is_refusal)
        };
        let is_this =
            (named_wait(&outcome, &result), is_first) > (named_wait(&other.0, &other.1), !is_first);
        let ((mut outcome, mut result), lost) =
            if is_this { ((outcome, result), other) } else { (other, (outcome, result)) };
        outcome.copy_may_have_run |= is_effect_unknown((&lost.1).into(), &lost.0);
        outcome.bound_to = outcome.bound_to.or(lost.0.bound_to);
        attach_outcome(&mut result, outcome);
        Some(result)
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, ReqBody, ResBody>);
