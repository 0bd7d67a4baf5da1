//! Asks an origin for leave, at the first poll and just before the send.

use super::demand::{Cost, Demand, Priority, Stage, Tenant};
use super::permit::Permit;
use super::queue::Place;
use super::refusal::Refusal;
use super::scope::Traits;
use super::table::{Channel, KeyFn, Origin, State, Table};
use super::waiter::Waiter;
use crate::attempt::{
    Activity, ErrorClass, ErrorKind, Journey, Log, RetryOverride, Waiting, Work, has_content,
};
use crate::attempt::{Health, Outcome, Verdict};
use crate::error::{Answer, Error, attach_log};
use crate::telemetry::{self, Name};
use crate::util::{Closed, Closing, lock};
use http::request::Parts;
use http::{Request, Response};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::Instant;
use tower::{BoxError, Service};

/// A request that has been prepared again and waits this much longer is prepared once more.
const FRESH_FOR: Duration = Duration::from_secs(1);
const POLLED_AGAIN: &str = "`ResponseFuture` polled after completion";

/// A table, and what is asked of its records.
#[derive(Clone)]
pub(crate) struct Desk {
    pub(crate) table: Arc<Table>,
    pub(crate) key: Option<Arc<KeyFn>>,
    pub(crate) is_throttle: bool,
    pub(crate) is_breaker: bool,
}

pub(crate) struct Gate {
    /// One, unless a breaker and a throttle keep their records under different keys.
    pub(crate) desks: Vec<Desk>,
    pub(crate) channel: Channel,
    /// For a request that brings none of its own.
    pub(crate) outage_wait: Duration,
    /// Whether such a request may be retried. One that may not fails at an open circuit.
    pub(crate) has_retries: bool,
    pub(crate) closing: Option<Closing>,
}

crate::util::opaque_debug!(Gate);

enum Leave {
    Granted(Permit),
    Later(Waiter),
}

impl Gate {
    pub(crate) fn alone(desks: Vec<Desk>, outage_wait: Duration) -> Arc<Self> {
        Arc::new(Self {
            desks,
            channel: Channel::new(),
            outage_wait,
            has_retries: true,
            closing: None,
        })
    }

    #[inline]
    fn ask(&self, desk: usize, head: &Parts, is_empty: Option<bool>) -> Result<Leave, Error> {
        if self.closing.as_ref().is_some_and(Closing::is_closed) {
            return Err(shut_down());
        }
        let (desk, journey) = (&self.desks[desk], Journey::of(&head.extensions));
        // A token or a signature may differ each time, and the caller's credential does not.
        let original =
            journey.and_then(|it| it.preparation.as_ref()).map_or(head, |it| it.original());
        let is_routed = journey.is_some_and(|journey| journey.named_origin.is_some());
        let origin = desk.table.of(original, desk.key.as_deref(), is_routed, self.channel);
        let mut demand = Demand {
            is_throttled: desk.is_throttle,
            is_broken_off: desk.is_breaker,
            has_content: is_empty.map_or_else(|| has_content(head), |is_empty| !is_empty),
            cost: head.extensions.get::<Cost>().copied().map(Box::new),
            ..Demand::default()
        };
        let previous = journey.and_then(|journey| journey.previous);
        let is_repeat =
            previous.is_some_and(|it| !it.outcome.is_in_wave && !it.outcome.verdict.renews_token);
        let traits = Traits::of(original, journey.and_then(|it| it.subject), is_repeat);
        demand.is_retry = previous.is_some();
        demand.timed_out_after =
            previous.and_then(|it| it.timed_out_after).map(|it| it.as_secs_f64());
        let traits = if demand.timed_out_after.is_some() { traits.budgeted() } else { traits };

        let ticket = origin.update(|state, now| {
            demand.since = now;
            demand.traits = if state.record.is_exact {
                traits.alike()
            } else {
                state.record.weigh(traits, demand.is_retry)
            };
            self.add_limits(&mut demand, head, &origin, now);
            let State { record, queue, .. } = state;
            if record.restraint(&demand, now).is_some_and(|it| it.is_circuit)
                && self.fails_fast(head)
            {
                demand.outage_wait.0 = 0.0;
            }
            if demand.deadline.is_some_and(|deadline| deadline <= now) {
                return Err(Refusal::TooLate(0.0, 0.0));
            }
            if demand.has_alternative && record.is_in_doubt(&demand, now) {
                return Err(Refusal::CircuitOpen(record.settings.thresholds.intervals.0));
            }
            let is_free = record.delay(&demand, now).is_none()
                && !(queue.has_line()
                    && queue.has_claim_before(&demand, |it| record.delay(it, now), now));
            if is_free {
                return Ok(Ok(record.on_send(&demand, queue.pressure(now), now)));
            }
            if journey.is_some_and(|journey| journey.preparation.is_some()) {
                demand.stage = Stage::Prepare;
            }
            Waiter::new(&origin, state, demand.clone(), place(head, traits), now).map(Err)
        });
        // Failover comes back to an endpoint that it has only passed over, if it finds no better.
        let ticket = ticket.map_err(|refusal| {
            let is_passed_over = demand.has_alternative
                && matches!(refusal, Refusal::CircuitOpen(_) | Refusal::NothingAccepted(_));
            let mut error = Error::from(refusal);
            if is_passed_over {
                error.attach(Outcome { can_queue: true, ..Outcome::of(&error) });
            }
            error
        });
        Ok(match ticket? {
            Ok(ticket) => Leave::Granted(Permit::new(origin, demand, ticket)),
            Err(waiter) => Leave::Later(waiter),
        })
    }

    fn fails_fast(&self, head: &Parts) -> bool {
        let own = head.extensions.get::<RetryOverride>();
        let retries = own.and_then(|own| if own.off { Some(0) } else { own.max_retries });
        retries.map_or(!self.has_retries, |retries| retries == 0)
            && Journey::of(&head.extensions).is_none_or(|journey| journey.outage_wait.is_none())
    }

    /// Adds how long the request may wait.
    #[inline]
    fn add_limits(&self, demand: &mut Demand, head: &Parts, origin: &Origin, now: f64) {
        let own = head.extensions.get::<RetryOverride>().and_then(|own| own.max_outage_wait);
        demand.outage_wait = (own.unwrap_or(self.outage_wait).as_secs_f64(), now);
        let Some(journey) = Journey::of(&head.extensions) else { return };
        if let Some((patience, since)) = journey.outage_wait {
            demand.outage_wait =
                (patience.as_secs_f64(), since.map_or(now, |since| origin.time(since)));
        }
        if let Some(first_asked) = journey.first_asked {
            demand.outage_wait.1 = demand.outage_wait.1.min(origin.time(first_asked));
        }
        if journey.has_alternative || journey.is_hedge {
            demand.outage_wait.0 = 0.0;
        }
        demand.deadline = journey.deadline.map(|deadline| origin.time(deadline));
        demand.latest = journey.max_wait.map(|wait| now + wait.as_secs_f64());
        (demand.has_alternative, demand.interval) = (journey.has_alternative, journey.interval);
        demand.survives_timeout = journey.send_timeout.is_some();
    }
}

fn place(head: &Parts, traits: Traits) -> Place {
    let rank = match head.extensions.get().copied().unwrap_or_default() {
        Priority::High => 1,
        Priority::Normal => 2,
        Priority::Low => 3,
    };
    let tenant = head.extensions.get::<Tenant>().map_or(traits.credential(), |tenant| tenant.0);
    Place { rank, tenant, number: 0 }
}

fn shut_down() -> Error {
    let mut error = Error::new(ErrorKind::ShutDown, ErrorClass::NeverSent);
    error.attach(Outcome::of(&error).with_verdict(Verdict::stop()).with_health(Health::Unknown));
    error
}

pin_project! {
    /// One request's way through the gate and to the head of its response.
    pub(crate) struct Passage<S, F, B> {
        #[pin]
        response: Option<F>,
        // The service is the instance that was polled ready.
        unsent: Option<(S, Parts, B)>,
        // Whether the body is empty, where the caller can see that.
        is_empty: Option<bool>,
        // Boxed, so that a request that leaves at once does not carry room for all this.
        wait: Option<Box<Wait>>,
        permit: Option<Permit>,
    }
}

/// What only a request that has waited needs.
struct Wait {
    waiter: Option<Waiter>,
    /// The desk that the waiter is at.
    desk: usize,
    since: Instant,
    layer: Name,
    log: Log,
    /// `None` once the wait is over.
    logged: Option<Waiting>,
    closed: Option<Closed>,
    /// Whether the service has been polled for readiness. A fresh clone gives up what that reserved.
    is_reserving: bool,
    /// The mutex only makes this future `Sync`, which a hook's need not be.
    preparing: Option<Mutex<Work<Parts>>>,
    prepared_at: Option<Instant>,
}

impl<S, F, B> Passage<S, F, B> {
    #[inline]
    pub(crate) fn new(service: S, head: Parts, body: B, is_empty: Option<bool>) -> Self {
        Self {
            response: None,
            unsent: Some((service, head, body)),
            is_empty,
            wait: None,
            permit: None,
        }
    }

    /// That of a request that has been sent.
    #[inline]
    pub(crate) fn permit(self: Pin<&mut Self>) -> &mut Option<Permit> {
        self.project().permit
    }

    /// `None` while the request is being kept back.
    pub(crate) fn sent_permit(&self) -> Option<&Permit> {
        self.permit.as_ref().filter(|_| self.unsent.is_none())
    }

    /// Leaves the account of any wait on the result.
    #[inline]
    pub(crate) fn add_log<R>(self: Pin<&mut Self>, result: &mut Answer<R>) {
        if let Some(mut wait) = self.project().wait.take() {
            wait.end();
            attach_log(result, &wait.log);
        }
    }
}

impl<S, F, E, B, ResBody> Passage<S, F, B>
where
    S: Service<Request<B>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    /// The response's head, or an error. Unless that is a refusal, the permit is still to be settled.
    #[inline]
    pub(crate) fn poll(
        self: Pin<&mut Self>,
        gate: &Gate,
        cx: &mut Context<'_>,
    ) -> Poll<Answer<ResBody>> {
        let mut this = self.project();
        if let Some((service, head, _)) = this.unsent {
            let leave = poll_leave(gate, service, head, *this.is_empty, this.wait, this.permit, cx);
            let (leave, unsent) = (ready!(leave), this.unsent.take());
            leave.inspect_err(|_| *this.permit = None)?;
            let (mut service, head, body) = unsent.expect("it was just borrowed");
            this.response.set(Some(service.call(Request::from_parts(head, body))));
        }
        this.response.as_pin_mut().expect(POLLED_AGAIN).poll(cx).map_err(Error::wrap)
    }
}

#[inline]
fn poll_leave<S: Service<Request<B>, Error: Into<BoxError>> + Clone, B>(
    gate: &Gate,
    service: &mut S,
    head: &mut Parts,
    is_empty: Option<bool>,
    wait: &mut Option<Box<Wait>>,
    permit: &mut Option<Permit>,
    cx: &mut Context<'_>,
) -> Poll<Result<(), Error>> {
    let mut desk = wait.as_ref().map_or(0, |wait| wait.desk);
    while desk < gate.desks.len() {
        let mut granted = match wait.as_mut().filter(|wait| wait.waiter.is_some()) {
            Some(wait) => ready!(wait.poll_permit(service, head, cx))?,
            None => match gate.ask(desk, head, is_empty)? {
                Leave::Granted(permit) => permit,
                Leave::Later(waiter) => {
                    // Give up what `poll_ready` reserved, or a waiting origin would starve the others.
                    *service = service.clone();
                    let wait = wait.get_or_insert_with(|| Wait::new(gate, head, &waiter));
                    (wait.waiter, wait.desk, wait.is_reserving) = (Some(waiter), desk, false);
                    continue;
                }
            },
        };
        granted.earlier = permit.take().map(Box::new);
        (*permit, desk) = (Some(granted), desk + 1);
    }
    wait.iter_mut().for_each(|wait| wait.end());
    Poll::Ready(Ok(()))
}

impl Wait {
    #[cold]
    fn new(gate: &Gate, head: &Parts, waiter: &Waiter) -> Box<Self> {
        let log = Journey::of(&head.extensions).map(|it| it.log.clone()).unwrap_or_default();
        Box::new(Self {
            waiter: None,
            desk: 0,
            since: Instant::now(),
            logged: Some(log.wait(waiter.reason)),
            layer: waiter.origin.layer(),
            log,
            closed: gate.closing.as_ref().map(Closing::closed),
            is_reserving: false,
            preparing: None,
            prepared_at: None,
        })
    }

    /// Readiness is asked for last: it may reserve capacity that other origins could use.
    #[inline(never)]
    fn poll_permit<S: Service<Request<B>, Error: Into<BoxError>> + Clone, B>(
        &mut self,
        service: &mut S,
        head: &mut Parts,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Permit, Error>> {
        let (waiter, logged) = self.waiter.as_mut().zip(self.logged.as_mut()).expect(POLLED_AGAIN);
        if self.closed.as_mut().is_some_and(|closed| closed.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(Err(shut_down()));
        }
        loop {
            if let Some(work) = &self.preparing {
                let fresh = ready!(lock(work).as_mut().poll(cx)).map_err(Error::wrap)?;
                let journey = head.extensions.remove::<Journey>();
                *head = fresh;
                head.extensions.insert(journey.expect("it had the preparation"));
                (self.preparing, self.prepared_at) = (None, Some(Instant::now()));
            }
            if !self.is_reserving {
                let turn = waiter.poll_turn(cx);
                logged.switch(waiter.reason);
                ready!(turn)?;
                let preparation =
                    Journey::of(&head.extensions).and_then(|it| it.preparation.clone());
                if let Some(preparation) = preparation
                    .filter(|_| self.prepared_at.is_none_or(|at| at.elapsed() > FRESH_FOR))
                {
                    waiter.prepare();
                    logged.switch(Activity::Hook);
                    self.preparing = Some(Mutex::new(preparation.repeat()));
                    continue;
                }
                self.is_reserving = true;
            }
            let Poll::Ready(readiness) = service.poll_ready(cx) else {
                waiter.step_aside();
                logged.switch(Activity::GivenLimit);
                return Poll::Pending;
            };
            readiness.map_err(Error::wrap)?;
            if let Some(ticket) = waiter.depart() {
                let permit = Permit::new(waiter.origin.clone(), waiter.demand.clone(), ticket);
                self.waiter = None;
                return Poll::Ready(Ok(permit));
            }
            (*service, self.is_reserving) = (service.clone(), false);
        }
    }

    fn end(&mut self) {
        (self.waiter, self.closed) = (None, None);
        if self.logged.take().is_some() {
            telemetry::queued_for(self.layer, self.since.elapsed());
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.end();
    }
}

pin_project! {
    /// The response future of a [`Throttle`](crate::throttle::Throttle) or a
    /// [`Breaker`](crate::breaker::Breaker). Dropping it frees its place.
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct ResponseFuture<S, F, B> {
        #[pin]
        passage: Passage<S, F, B>,
        gate: Arc<Gate>,
    }
}

impl<S, F, B> ResponseFuture<S, F, B> {
    #[inline]
    pub(crate) fn new(gate: &Arc<Gate>, service: S, request: Request<B>) -> Self {
        let (head, body) = request.into_parts();
        Self { passage: Passage::new(service, head, body, None), gate: gate.clone() }
    }
}

impl<S, F, E, B, ResBody> Future for ResponseFuture<S, F, B>
where
    S: Service<Request<B>, Error = E, Future = F> + Clone,
    F: Future<Output = Result<Response<ResBody>, E>>,
    E: Into<BoxError>,
{
    type Output = Answer<ResBody>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let mut result = ready!(this.passage.as_mut().poll(this.gate, cx));
        // The body is out of this layer's sight, so it counts as whole.
        let watch =
            this.passage.as_mut().permit().take().and_then(|it| it.settle(&mut result, false));
        watch.into_iter().for_each(|watch| watch.end(true));
        this.passage.add_log(&mut result);
        Poll::Ready(result)
    }
}

crate::util::opaque_debug!(ResponseFuture<S, F, B>);
