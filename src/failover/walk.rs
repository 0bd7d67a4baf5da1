//! One attempt's way through the endpoints.
//!
//! Each endpoint is first asked to take the request after a short wait at most. One that cannot
//! says how long it would take. The request then waits for the quickest, but only for as long as
//! the next quickest would take, and after that all are asked again.

use super::FailoverLayer;
use crate::attempt::{Activity, ErrorClass, ErrorKind, Health, Journey, Load, Log, Outcome};
use crate::attempt::{Repeatable, RetryOverride, Timing, is_effect_unknown};
use crate::body::{Carried, Resend};
use crate::error::{Answer, Error, attach_log, attach_outcome};
use crate::telemetry;
use crate::util::clock;
use http::request::Parts;
use http::{Request, Response};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::time::Instant;

/// A wait this short is no reason to leave an endpoint, and no slower than a retry's backoff.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// What an endpoint has said to this attempt.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unasked,
    /// It was not sent, and would have had to wait this long.
    Busy(Duration),
    /// It failed, and a retry would wait this long.
    Failed(Duration),
    /// It cannot serve the request, now or on a retry.
    Out,
}

pub(super) struct Walk<ReqBody, ResBody> {
    settings: Arc<FailoverLayer>,
    /// The endpoint that the request names.
    named: usize,
    head: Parts,
    /// For the next send. `None` while one is under way.
    body: Option<Carried<ReqBody>>,
    spare: Carried<ReqBody>,
    repeatable: Repeatable,
    /// The places of the endpoints in the order of asking, and what each has said.
    standings: Vec<(usize, Standing)>,
    /// The index of the one that is being asked.
    current: usize,
    /// When the first was asked.
    began: Option<Instant>,
    /// `Some` once all have been asked: how long the request waits at the current one, if not for good.
    patience: Option<Option<Duration>>,
    /// When all were last asked, and how many have since turned the request away from their queue.
    round: (Instant, usize),
    /// The failure to return if none takes the request.
    best: Option<(Rank, Outcome, Answer<ResBody>)>,
    may_have_run: bool,
    bound_to: Option<u16>,
    /// The current endpoint was not asked, because of a wait that no gate keeps.
    is_held: bool,
    /// When the first send that had only half of the time left was to be given up.
    cut_at: Option<Instant>,
    log: Log,
}

/// Lower is better to return: what can be retried, a failure before a refusal, the shorter wait,
/// and then the one that got further.
type Rank = (bool, bool, Duration, bool);

impl<ReqBody: Resend, ResBody> Walk<ReqBody, ResBody> {
    pub(super) fn new(
        settings: Arc<FailoverLayer>,
        named: usize,
        request: Request<ReqBody>,
    ) -> Self {
        let (mut head, body) = request.into_parts();
        let mut body = Carried::new(body);
        let repeatable = match settings.idempotence.of(&head) {
            Repeatable::ByKey if settings.are_keys_shared => Repeatable::Anywhere,
            other => other,
        };
        let journey = Journey::edit(&mut head.extensions);
        let slow = journey.log.endpoint().filter(|_| journey.is_hedge).map(|(place, _)| place);
        let mut bound_to = journey.previous.and_then(|previous| previous.outcome.bound_to);
        if repeatable == Repeatable::ByKey {
            bound_to = bound_to.or(slow.map(|place| place as u16));
        }
        let places = (0..settings.endpoints.len())
            .filter(|place| bound_to.is_none_or(|it| usize::from(it) == *place));
        let mut standings: Vec<_> = places.map(|place| (place, Standing::Unasked)).collect();
        standings.sort_by_key(|(place, _)| Some(*place) == slow);
        // The endpoints may have been replaced since the last attempt.
        standings.extend(standings.is_empty().then_some((0, Standing::Unasked)));
        Self {
            log: journey.log.clone(),
            spare: body.spare(&head.extensions),
            body: Some(body),
            current: 0,
            began: None,
            patience: None,
            round: (Instant::now(), 0),
            best: None,
            may_have_run: false,
            is_held: false,
            cut_at: None,
            settings,
            named,
            head,
            repeatable,
            standings,
            bound_to,
        }
    }
}

impl<ReqBody, ResBody> Walk<ReqBody, ResBody> {
    /// The request for the current endpoint, or the reason why it cannot go there.
    pub(super) fn next_request(&mut self) -> Result<Request<ReqBody>, Error> {
        let (place, now) = (self.standings[self.current].0, Instant::now());
        let (endpoints, is_hedge) = (&self.settings.endpoints, self.journey().is_hedge);
        let endpoint = &endpoints[place];
        self.began.get_or_insert(now);
        if !is_hedge {
            self.log.set_endpoint(place, endpoint.origin.clone());
        }
        let refusal = self.refusal_for_hold(place, now);
        self.is_held = refusal.is_some();
        refusal.map_or(Ok(()), Err)?;
        let failed =
            |cause| Error::unprepared(cause).with_message("the request could not be rewritten");
        let mut head = self.head.clone();
        endpoint.address(&mut head, &endpoints[self.named]).map_err(failed)?;

        let others = || self.standings.iter().filter(|(other, _)| *other != place).map(|it| it.1);
        let has_unasked = others().any(|standing| standing == Standing::Unasked);
        let has_busy =
            others().any(|standing| matches!(standing, Standing::Busy(_) | Standing::Failed(_)));
        let journey = Journey::edit(&mut head.extensions);
        let patience = self.patience.unwrap_or((has_unasked || has_busy).then_some(SHORT_WAIT));
        journey.max_wait = journey.max_wait.into_iter().chain(patience).min();
        (journey.has_alternative, journey.first_asked) = (has_unasked, self.began);
        if has_unasked && self.repeatable == Repeatable::Anywhere && !is_hedge && !self.is_off() {
            let deadline =
                journey.deadline.filter(|_| !self.settings.needs_whole_deadline.load(Relaxed));
            let half = deadline.map(|deadline| deadline.saturating_duration_since(now) / 2);
            self.cut_at = self.cut_at.or(half.map(|half| now + half));
            journey.send_timeout = Some(half.unwrap_or(Duration::MAX));
        }

        let mut body = self.body.take().expect("each send is given a body");
        if endpoint.rewrite.is_some() {
            let bytes =
                body.peek(&head.extensions).map_err(|stop| failed(stop.to_string().into()))?;
            if let Some(bytes) = endpoint.rewritten(&mut head, bytes).map_err(failed)? {
                let cause =
                    "a body of this type cannot be replaced; use `RetryLayer::replay_bodies`";
                body = body.replaced_by(bytes).ok_or_else(|| failed(cause.into()))?;
            }
        }
        Ok(Request::from_parts(head, body.body))
    }

    /// The refusal for a wait that was named to this request, or without a gate to any.
    fn refusal_for_hold(&self, place: usize, now: Instant) -> Option<Error> {
        let (settings, journey) = (&self.settings, self.journey());
        let own = self.log.named_waits().remove(&place).filter(|until| *until > now);
        let of_all = || settings.table.named(&settings.endpoints[place].origin).held_for();
        let wait = own.map(|until| until - now).max((!settings.has_gate).then(of_all).flatten())?;
        let mut error = Error::new(ErrorKind::Throttled, ErrorClass::NeverSent)
            .with_retry_after(wait)
            .with_message(format!("the endpoint is on hold for another {wait:.0?}"));
        // It is the retry layer that waits.
        let can_queue = journey.max_retry_after.is_some_and(|longest| wait <= longest)
            && journey.deadline.is_none_or(|deadline| clock::after(now, wait) < deadline);
        error.attach(Outcome { can_queue, ..Outcome::of(&error) });
        Some(error)
    }

    /// Returns the final result, or else moves to the next endpoint.
    pub(super) fn conclude(&mut self, result: Answer<ResBody>) -> Option<Answer<ResBody>> {
        let (mut outcome, mut result) = self.settle(result)?;
        if self.may_have_run && !outcome.is_success || self.bound_to.is_some() {
            outcome.copy_may_have_run |= self.may_have_run;
            outcome.bound_to = self.bound_to;
            attach_outcome(&mut result, outcome);
        }
        attach_log(&mut result, &self.log);
        Some(result)
    }

    fn settle(&mut self, result: Answer<ResBody>) -> Option<(Outcome, Answer<ResBody>)> {
        let (outcome, index) = (Outcome::of(&result), self.current);
        let (place, kind) = (self.standings[index].0, result.as_ref().err().map(Error::kind));
        let is_refusal = kind.is_some_and(ErrorKind::is_refusal);
        let is_unread = kind.is_some_and(ErrorKind::leaves_body_unread);
        let is_unprocessed = kind == Some(ErrorKind::Prepare)
            || self.settings.idempotence.is_unprocessed((&result).into(), &outcome);
        let may_have_run = !is_unprocessed && is_effect_unknown((&result).into(), &outcome);
        let has_key_here = may_have_run && !outcome.is_success || self.log.is_hedged();
        if has_key_here && self.repeatable == Repeatable::ByKey {
            self.bound_to = Some(place as u16);
            self.standings.iter_mut().for_each(|(_, standing)| *standing = Standing::Out);
        }
        if outcome.is_success && self.journey().is_hedge {
            self.log.set_endpoint(place, self.settings.endpoints[place].origin.clone());
        }
        // A send that has ended before its half was up shows nothing about halves.
        self.cut_at.take_if(|cut_at| *cut_at > Instant::now());
        if self.is_held && self.patience.is_some() {
            return Some((outcome, result));
        }
        if !is_refusal {
            self.keep_wait(place, &outcome);
            let is_safe = is_unprocessed
                || self.repeatable == Repeatable::Anywhere
                || self.repeatable == Repeatable::ByKey && !may_have_run;
            let is_kept =
                self.journey().is_hedge || self.is_off() && kind != Some(ErrorKind::Prepare);
            if !is_safe || is_kept || !may_help(kind, &outcome) {
                return Some((outcome, result));
            }
        }

        let wait = outcome.least_wait().unwrap_or_default();
        self.standings[index].1 = match () {
            () if is_refusal && self.patience != Some(None) && outcome.can_queue => {
                Standing::Busy(wait)
            }
            // A probe has cost no attempt, and its circuit says when to come back.
            () if outcome.verdict.retry && !is_refusal && outcome.is_waited_out => {
                Standing::Failed(wait.max(SHORT_WAIT))
            }
            () if outcome.verdict.retry && !is_refusal => Standing::Failed(wait),
            () => Standing::Out,
        };
        let next = self.choose_next();
        if let (Some(_), None) = (next, &self.body) {
            let is_whole =
                is_unread || !self.spare.has_content(&self.head) || self.spare.copies_are_whole();
            self.body = is_whole.then(|| self.spare.rewind().ok()).flatten();
            if self.body.is_none() {
                return Some((outcome, result));
            }
        }
        if let Some(next) = next.filter(|next| *next != index) {
            let [from, to] =
                [index, next].map(|it| &self.settings.endpoints[self.standings[it].0].url);
            telemetry::failing_over(
                self.settings.name,
                from,
                to,
                result.as_ref().ok().map(Response::status),
                kind,
            );
        }
        if next.is_some() && !is_refusal && !self.journey().is_hedge {
            let so_far = self.began.map_or(Duration::ZERO, |began| began.elapsed());
            self.log.record(Activity::Wire, self.log.unrecorded(so_far));
            if may_have_run {
                self.log.note_copy();
            }
        }
        // A refusal's time goes out of date, so the latest stands for all.
        let rank = (!outcome.verdict.retry, is_refusal, wait, result.is_err());
        let is_better = |best: &(Rank, _, _)| {
            rank < best.0 || is_refusal && best.0.1 && self.patience.is_some()
        };
        let loser = if self.best.as_ref().is_none_or(is_better) {
            self.best.replace((rank, outcome, result))
        } else {
            Some((rank, outcome, result))
        };
        self.may_have_run |= may_have_run && (next.is_some() || loser.is_some());
        let Some(next) = next else {
            return self.best.take().map(|(_, outcome, result)| (outcome, result));
        };
        self.current = next;
        None
    }

    /// The index of the endpoint to ask next. `None` if the attempt is over.
    fn choose_next(&mut self) -> Option<usize> {
        let has_waited = self.patience.take().is_some();
        self.round.1 += usize::from(has_waited);
        // Asked again at once, all would say the same, and the walk would never end.
        if has_waited && self.round.0.elapsed() >= SHORT_WAIT {
            for (_, standing) in
                self.standings.iter_mut().filter(|it| matches!(it.1, Standing::Busy(_)))
            {
                *standing = Standing::Unasked;
            }
        }
        if let Some(unasked) = self.standings.iter().position(|it| it.1 == Standing::Unasked) {
            self.round = (Instant::now(), 0);
            return Some(unasked);
        }
        let busy =
            self.standings.iter().enumerate().filter_map(|(index, (_, standing))| match standing {
                Standing::Busy(wait) => Some((*wait, index)),
                _ => None,
            });
        let mut busy: Vec<_> = busy.collect();
        busy.sort_unstable();
        let (wait, index) = *busy.first().filter(|_| self.journey().max_wait.is_none())?;
        // A failure that names no wait may be a stray one, but on a retry it no longer gets that credit.
        let is_retry = self.journey().previous.is_some();
        let is_retry_quicker = |(_, standing): &(usize, Standing)| match *standing {
            Standing::Failed(own) => wait > own.max(SHORT_WAIT) && !(own.is_zero() && is_retry),
            _ => false,
        };
        if self.standings.iter().any(is_retry_quicker) {
            return None;
        }
        let second = busy.get(1).filter(|_| self.round.1 <= self.standings.len());
        self.patience = Some(second.map(|(second, _)| second.saturating_add(SHORT_WAIT)));
        Some(index)
    }

    /// A throttle knows which requests a wait covers. Without one, it covers the endpoint.
    fn keep_wait(&self, place: usize, outcome: &Outcome) {
        let endpoint = &self.settings.endpoints[place];
        if let Some(wait) = outcome.least_wait().filter(|_| !outcome.is_success) {
            self.log.note_named_wait(place, clock::after(Instant::now(), wait));
        }
        if let Some(wait) = outcome.retry_after.filter(|wait| !outcome.is_paced && !wait.is_zero())
            && !self.settings.has_gate
            && self.settings.table.named(&endpoint.origin).hold(wait)
        {
            telemetry::holding_endpoint(
                self.settings.name,
                &endpoint.url,
                outcome.hold_reason(),
                wait,
            );
        }
    }

    fn journey(&self) -> &Journey {
        Journey::of(&self.head.extensions).expect("a walk gives its request one")
    }

    fn is_off(&self) -> bool {
        self.head.extensions.get::<RetryOverride>().is_some_and(|own| own.off)
    }
}

/// Learns from a request that runs into its deadline: if its time was halved, the halves were too
/// short, and if it was not, the next request should leave some for a second endpoint.
impl<ReqBody, ResBody> Drop for Walk<ReqBody, ResBody> {
    fn drop(&mut self) {
        let is_late = self.journey().deadline.is_some_and(|deadline| deadline <= Instant::now());
        if is_late && !self.journey().is_hedge {
            self.settings.needs_whole_deadline.store(self.cut_at.is_some(), Relaxed);
        }
    }
}

/// Whether another endpoint may do better.
fn may_help(kind: Option<ErrorKind>, outcome: &Outcome) -> bool {
    let is_in_trouble = matches!(outcome.health, Health::Failing | Health::Down)
        || matches!(outcome.load, Load::Rejected | Load::Unavailable);
    // No retry cures a bad certificate or a missing token, but another endpoint has its own.
    let is_its_own = outcome.verdict.is_for_elsewhere
        || matches!(kind, Some(ErrorKind::Tls | ErrorKind::Prepare));
    // A wait for this request alone is kept by no hold, so the retry layer has to hear of it.
    let has_own_wait = match outcome.verdict.timing {
        Timing::Schedule => false,
        Timing::AtLeast(wait) | Timing::Exactly(wait) => {
            wait > outcome.retry_after.unwrap_or_default()
        }
    };
    (outcome.verdict.retry && is_in_trouble || is_its_own) && !has_own_wait
}
