//! A request that has left, until what became of it has been reported.

use super::demand::{Demand, seconds};
use super::holds::MAX_HOLD;
use super::outage::SetbackKind;
use super::record::{Changes, Report, Ticket};
use super::table::{Origin, State};
use crate::attempt::{ErrorKind, Health, Load, Outcome, StatusSet, is_failure};
use crate::error::{Answer, attach_outcome};
use crate::hint;
use crate::telemetry;
use http::{Response, StatusCode};
use std::sync::Arc;
use std::time::Duration;

/// Counts as in flight until it is settled or dropped, and reports either.
pub(crate) struct Permit {
    origin: Arc<Origin>,
    demand: Demand,
    ticket: Ticket,
    /// `None` until the first report. Then the wait that was named, and what the report changed.
    reported: Option<Box<(Option<Duration>, Changes)>>,
    is_in_flight: bool,
    /// The breaker's, where that keeps its circuits apart from the throttle's records.
    pub(super) earlier: Option<Box<Permit>>,
}

impl Permit {
    #[inline]
    pub(super) fn new(origin: Arc<Origin>, demand: Demand, ticket: Ticket) -> Self {
        if ticket.is_probe {
            telemetry::circuit_probed(origin.layer());
        }
        Self { origin, demand, ticket, reported: None, is_in_flight: true, earlier: None }
    }

    /// Whether it takes a place under a limit on concurrency.
    #[inline]
    pub(crate) fn is_limited(&self) -> bool {
        self.ticket.is_limited
    }

    /// For the probe of a silent server: a time that leaves its caller some for another endpoint.
    pub(crate) fn probe_timeout(&self) -> Option<Duration> {
        let patience = || self.origin.read(|state, _| state.record.callers_patience);
        let own = (self.ticket.is_probe && self.demand.survives_timeout).then(patience).flatten();
        own.map(|patience| seconds(patience / 2.0))
            .or_else(|| self.earlier.as_ref()?.probe_timeout())
    }

    /// Lets a wait in a response's head take effect, while its body is being read.
    pub(crate) fn note_head<B>(&mut self, response: &Response<B>) {
        let outcome = Outcome::of(response);
        if self.demand.is_throttled && outcome.retry_after.is_some_and(|wait| !wait.is_zero()) {
            let changes = self.report(Ok(response), Some(outcome), false).0;
            self.reported = Some(Box::new((outcome.retry_after, changes)));
        }
    }

    /// Reports the result, and tells the outer layers what follows from it.
    ///
    /// With `is_stream` the request keeps its place. The watch is for a body whose end matters.
    #[inline]
    pub(crate) fn settle<B>(
        mut self,
        result: &mut Answer<B>,
        is_stream: bool,
    ) -> Option<BodyWatch> {
        let mut is_watched = self.earlier.as_mut().is_some_and(|it| it.settle_own(result, false));
        is_watched |= self.settle_own(result, is_stream);
        let is_success = result.as_ref().is_ok_and(|response| !is_failure(response.status()));
        (is_success && (is_watched || is_stream || self.demand.has_alternative))
            .then(|| BodyWatch(Box::new(self)))
    }

    /// Says whether the origin is in doubt.
    #[inline]
    fn settle_own<B>(&mut self, result: &mut Answer<B>, keeps_place: bool) -> bool {
        // The built-in reading of a success would only search its headers for quotas once more.
        let outcome = match &*result {
            Ok(it) if !is_failure(it.status()) => Outcome::attached_to(it.into()),
            _ => Some(Outcome::of(&*result)),
        };
        let (changes, is_in_doubt) = match self.reported.take() {
            Some(reported) => (self.refine(*reported, outcome.unwrap_or(Outcome::SUCCESS)), false),
            None => {
                let answer = result.as_ref().map_err(|error| (error.kind(), error.is_connect()));
                self.report(answer, outcome, !keeps_place)
            }
        };
        if self.is_in_flight {
            self.reported = Some(Box::default());
        }
        if outcome.is_some() || changes.wait.is_some() {
            self.tell(result, &changes);
        }
        is_in_doubt
    }

    #[inline(never)]
    fn tell<B>(&self, result: &mut Answer<B>, changes: &Changes) {
        let mut outcome = Outcome::of(&*result);
        if self.demand.is_throttled && result.is_ok() {
            let is_shortened = |wait: &Duration| {
                changes.wait.is_none_or(|own| own < wait.as_secs_f64().min(MAX_HOLD))
            };
            if outcome.retry_after.is_some_and(|wait| !wait.is_zero() && is_shortened(&wait)) {
                outcome.retry_after = changes.wait.map(seconds);
            }
            outcome.is_paced = changes.wait.is_some();
        }
        // A 500 comes from an application that is running, so it uses an attempt as usual. So does
        // a rejection that names its own wait.
        let status = result.as_ref().ok().map(Response::status);
        let is_failing = matches!(outcome.health, Health::Failing | Health::Down);
        outcome.is_waited_out |= changes.is_waited_out
            && status != Some(StatusCode::INTERNAL_SERVER_ERROR)
            && (is_failing || changes.wait.is_none());
        outcome.is_waited_out |= changes.was_probing;
        outcome.is_in_wave |= changes.is_in_wave;
        attach_outcome(result, outcome);
    }

    /// Takes in what the body has added to a head that was reported.
    fn refine(
        &mut self,
        (named, mut changes): (Option<Duration>, Changes),
        outcome: Outcome,
    ) -> Changes {
        self.is_in_flight = false;
        self.origin.update(|State { record, .. }, now| {
            record.in_flight -= 1;
            if outcome.retry_after > named {
                let wait = wait_in_seconds(outcome.retry_after).unwrap_or(0.0);
                changes.wait = Some(wait);
                record.hold(&self.demand, wait, &mut Changes::default(), now);
            } else if outcome.retry_after.is_none() {
                changes = Changes::default();
                record.outages.retract(self.demand.traits);
            }
            if outcome.verdict.is_for_elsewhere {
                record.doubt(self.demand.traits, self.ticket.sent_at, now);
            }
        });
        changes
    }

    /// `outcome` is `None` for a success that no rule has touched.
    #[inline]
    fn report<B>(
        &mut self,
        answer: Result<&Response<B>, (ErrorKind, bool)>,
        outcome: Option<Outcome>,
        releases: bool,
    ) -> (Changes, bool) {
        let headers = answer.ok().map(Response::headers).filter(|_| self.demand.is_throttled);
        let quotas = headers.map_or_else(Default::default, hint::quotas);
        let outcome = outcome.unwrap_or_else(|| match answer {
            Ok(response) if quotas.iter().any(|quota| quota.remaining == 0) => {
                Outcome::of(response)
            }
            _ => Outcome::SUCCESS,
        });
        let wait = wait_in_seconds(outcome.retry_after);
        let states_wait = |name: &http::HeaderName| name.as_str().contains("retry-after");
        let mut report = Report {
            is_success: outcome.is_success,
            failure: match (outcome.health, answer) {
                (Health::Up | Health::Unknown, _) => None,
                (Health::Failing, _) => Some(SetbackKind::Error),
                (Health::Down, Err((_, true))) => Some(SetbackKind::Unreachable),
                (Health::Down, Err((ErrorKind::Timeout, _))) => Some(SetbackKind::Silence),
                (Health::Down, _) => Some(SetbackKind::Broken),
            },
            is_up: outcome.health == Health::Up,
            is_for_elsewhere: outcome.verdict.is_for_elsewhere,
            wait,
            is_wait_stated: wait.is_some() && headers.is_some_and(|it| it.keys().any(states_wait)),
            quotas: &quotas,
            ..Report::default()
        };
        let status = answer.ok().map(Response::status).filter(|_| !outcome.is_vetoed());
        self.is_in_flight = !releases;
        let (changes, is_in_doubt) = self.origin.update(|state, now| {
            let listed = state.record.settings.limits.statuses.as_deref().zip(status);
            let load = listed
                .map_or(outcome.load, |(listed, status)| listed_load(listed, status, outcome.load));
            report.is_rejected = matches!(load, Load::Rejected | Load::Unavailable);
            report.is_accepted = load == Load::Accepted;
            let changes = state.take_report(&self.demand, &self.ticket, &report, now);
            state.record.in_flight -= u32::from(releases);
            (changes, !state.record.doubts.is_empty())
        });
        self.origin.announce(&changes, outcome.hold_reason());
        (changes, is_in_doubt)
    }

    #[cold]
    fn abandon(&mut self) {
        let changes = self.origin.update(|state, now| {
            let report = Report { is_dropped: true, ..Report::default() };
            let changes = self.reported.is_none().then(|| {
                // The queue has cost this call if it took longer than the server.
                if self.ticket.sent_at - self.demand.since > now - self.ticket.sent_at {
                    state.queue.note_giving_up(now - self.demand.since, now);
                }
                state.take_report(&self.demand, &self.ticket, &report, now)
            });
            state.record.in_flight -= 1;
            changes
        });
        self.origin.announce(&changes.unwrap_or_default(), "");
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if self.is_in_flight {
            self.abandon();
        }
    }
}

/// Reports how a response's body ends, and holds a stream's place until then.
pub(crate) struct BodyWatch(Box<Permit>);

impl BodyWatch {
    pub(crate) fn end(self, is_whole: bool) {
        let permit = self.0.earlier.as_ref().unwrap_or(&self.0);
        let (traits, sent_at) = (permit.demand.traits, permit.ticket.sent_at);
        permit.origin.update(|State { record, .. }, now| match is_whole {
            true => drop(record.doubts.on_accept(traits, sent_at)),
            false => record.doubt(traits, sent_at, now),
        });
    }
}

crate::util::opaque_debug!(BodyWatch);

fn wait_in_seconds(wait: Option<Duration>) -> Option<f64> {
    wait.filter(|wait| !wait.is_zero()).map(|wait| wait.as_secs_f64().min(MAX_HOLD))
}

/// The load under the statuses that the user has put in place of the built-in ones.
fn listed_load(rejections: &StatusSet, status: StatusCode, load: Load) -> Load {
    match load {
        _ if rejections.contains(status) => Load::Rejected,
        // A 403 that shows a rate limit goes with 429.
        Load::Rejected if !rejections.contains(StatusCode::TOO_MANY_REQUESTS) => Load::Accepted,
        Load::Unavailable => Load::Unknown,
        other => other,
    }
}
