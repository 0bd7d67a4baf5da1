//! All that is known of one origin, and what follows from it for a request.

use super::budget::Budget;
use super::demand::{Demand, ROUNDING, Stage};
use super::holds::{Hold, Holds};
use super::outage::{Outage, Restraint, Setback, SetbackKind, set::Outages};
use super::pace::{self, Pace, Pressure, Spacing};
use super::quota::{self, Quotas, Shortage};
use super::scope::{Scope, Traits};
use super::settings::Settings;
use super::suspects::Suspects;
use crate::attempt::Activity;
use crate::hint::Quota;
use crate::telemetry::NOTABLY_LONGER;
use std::sync::Arc;

/// An answer is overdue after this many usual latencies, or seconds if that is more. It may never
/// come, or never be read, so no request waits for another's answer for longer.
const OVERDUE: (f64, f64) = (4.0, 2.0);

/// What keeps a request back for longest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delay {
    /// An answer may end it sooner. It is infinite if only an answer can.
    pub(super) until: f64,
    /// Every request in this scope is kept back too.
    pub(super) scope: Scope,
    pub(super) reason: Activity,
}

/// A request that has left.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) sent_at: f64,
    number: u64,
    paced: pace::Sent,
    pub(super) is_probe: bool,
    /// The user has limited the concurrency.
    pub(super) is_limited: bool,
}

/// What became of a request.
#[derive(Default)]
pub(super) struct Report<'a> {
    pub(super) is_success: bool,
    pub(super) is_accepted: bool,
    /// It was rejected for its pace.
    pub(super) is_rejected: bool,
    pub(super) failure: Option<SetbackKind>,
    /// The server has answered, and not with an error of its own.
    pub(super) is_up: bool,
    pub(super) is_for_elsewhere: bool,
    /// Its caller gave it up.
    pub(super) is_dropped: bool,
    /// The named wait, in seconds above zero.
    pub(super) wait: Option<f64>,
    /// The wait was stated as one, and is not merely a quota's reset.
    pub(super) is_wait_stated: bool,
    pub(super) quotas: &'a [Quota<'a>],
}

/// What a report has changed.
#[derive(Default)]
pub(super) struct Changes {
    /// The named wait, which is shorter if the quota that it stands for refills.
    pub(super) wait: Option<f64>,
    /// A scope that was not held before, or is now held notably longer.
    pub(super) hold: Option<Scope>,
    /// Requests in the queue may now have to give up.
    pub(super) is_stricter: bool,
    pub(super) is_waited_out: bool,
    pub(super) is_in_wave: bool,
    /// The wave met a pace that we chose to try, so it costs the caller no attempt.
    pub(super) was_probing: bool,
    /// The interval of a circuit that has opened, or `None` for one that has closed.
    pub(super) circuit: Option<Option<f64>>,
    /// How long an outage has lasted whose backlog now begins to leave.
    pub(super) ended_outage: Option<f64>,
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) settings: Arc<Settings>,
    /// It has no narrower scopes.
    pub(super) is_exact: bool,
    pub(super) in_flight: u32,
    /// Requests that have had their turn, and whose hooks are running again.
    pub(super) preparing: u32,
    pub(super) holds: Holds,
    pub(super) outages: Outages,
    /// Cut bodies and "try elsewhere". They turn away only a request that has somewhere else to go.
    pub(super) doubts: Outages,
    pub(super) quotas: Quotas,
    pub(super) pace: Pace,
    suspects: Suspects,
    given_rate: Spacing,
    budget: Budget,
    sent: u64,
    /// How long an accepted request takes. Zero until one has been.
    pub(super) latency: f64,
    /// When the first request left that is later than the last answer, and whether one has timed out.
    silence: Option<(f64, bool)>,
    /// When the latest accepted request left, and its group.
    last_accepted: Option<(f64, Traits)>,
    /// How long the last caller waited who gave up on a silent server.
    pub(super) callers_patience: Option<f64>,
    /// The usual rate before the present outage.
    rate_before: f64,
}

impl Record {
    pub(super) fn new(settings: Arc<Settings>, is_exact: bool) -> Self {
        Self { settings, is_exact, ..Self::default() }
    }

    /// Whether the server has said nothing that is still in force.
    pub(super) fn is_healthy(&self) -> bool {
        self.pace.is_open() && self.outages.is_empty() && self.quotas.is_empty()
    }

    /// The traits, marked as a repeat if such requests are being rejected while others are accepted.
    #[inline]
    pub(super) fn weigh(&self, traits: Traits, is_retry: bool) -> Traits {
        let is_overtaken = |since| self.last_accepted.is_some_and(|(sent_at, _)| sent_at > since);
        let is_singled_out = !is_retry && self.suspects.since(traits).is_some_and(is_overtaken)
            || self.outages.singles_out(traits);
        if is_singled_out { traits.singled_out() } else { traits }
    }

    /// The time before which to forget this origin would let a request leave early.
    pub(super) fn promised_until(&self, now: f64) -> f64 {
        let holds = self.holds.active(now).filter(|(_, hold)| hold.is_own);
        let slot = self.given_rate.due(Stage::Send, self.settings.limits.interval);
        holds.map(|(_, hold)| hold.until).fold(slot, f64::max)
    }

    /// The end of the longest named wait that keeps anything back.
    pub(super) fn longest_wait(&self, now: f64) -> Option<f64> {
        let named = self.outages.iter().map(|outage| outage.named_until);
        let ends = self.holds.active(now).map(|(_, hold)| hold.until).chain(named);
        ends.chain(self.quotas.empty_until(now)).filter(|until| *until > now).reduce(f64::max)
    }

    /// The time before which a request is not expected to be accepted, because the server has said so.
    pub(super) fn held_until(&self, demand: &Demand, now: f64) -> Option<f64> {
        if !demand.is_throttled {
            return None;
        }
        let spent = self.quotas.shortages(demand, 0, now).filter_map(|shortage| match shortage {
            Shortage::Until(time) => Some(time),
            Shortage::InFlight { .. } => None,
        });
        let hold = self.holds.on(demand, now + ROUNDING).map(|(until, _)| until);
        let named = self.restraint(demand, now).filter(|it| it.probe_at > now + ROUNDING);
        spent.chain(hold).chain(named.and_then(|it| it.named_until)).reduce(f64::max)
    }

    #[inline]
    pub(super) fn restraint(&self, demand: &Demand, now: f64) -> Option<Restraint> {
        self.outages.on(demand, &self.settings.thresholds, now)
    }

    /// Whether a request that has somewhere else to go should go there.
    pub(super) fn is_in_doubt(&self, demand: &Demand, now: f64) -> bool {
        let thresholds = &self.settings.thresholds;
        let is_silent = self.silence.is_some_and(|(since, has_timed_out)| {
            has_timed_out || self.latency > 0.0 && now - since > self.overdue()
        });
        is_silent && self.in_flight >= thresholds.failures
            || self.doubts.on(demand, thresholds, now).is_some_and(|it| it.probe_at > now)
    }

    /// The seconds from one send to the next, as far as they are known.
    pub(super) fn interval(&self, demand: &Demand) -> f64 {
        let (interval, max_concurrency) =
            (self.given_interval(demand), self.settings.limits.max_concurrency);
        let learned = self.pace.scope_of(demand.traits).map_or(0.0, |_| 1.0 / self.pace.rate());
        let latency = if self.latency > 0.0 { self.latency } else { OVERDUE.1 };
        interval.max(learned).max(latency / max_concurrency as f64)
    }

    #[inline]
    pub(super) fn given_interval(&self, demand: &Demand) -> f64 {
        demand.interval.unwrap_or(self.settings.limits.interval)
    }

    #[inline]
    fn overdue(&self) -> f64 {
        (OVERDUE.0 * self.latency).max(OVERDUE.1)
    }

    #[inline]
    pub(super) fn delay(&self, demand: &Demand, now: f64) -> Option<Delay> {
        let mut longest = None::<Delay>;
        let mut wait = |until: f64, scope: Scope, reason: Activity| {
            if until > longest.map_or(now + ROUNDING, |longest| longest.until) {
                longest = Some(Delay { until, scope, reason });
            }
        };
        let (stage, traits) = (demand.stage, demand.traits);
        let preparing = if stage == Stage::Prepared { 0 } else { self.preparing };
        if let Some(Restraint { probe_at, scope, named_until, .. }) = self.restraint(demand, now) {
            let reason = if named_until.is_some() { Activity::Hold } else { Activity::Outage };
            // One of those that are being prepared will be the probe.
            wait(
                if preparing > 0 { probe_at.max(now + OVERDUE.1) } else { probe_at },
                scope,
                reason,
            );
        }
        if demand.timed_out_after.is_some() && demand.is_broken_off {
            let retries = Scope::ORIGIN.for_attempts_like(traits);
            wait(self.budget.due(), retries, Activity::RetryBudget);
        }
        if !demand.is_throttled {
            return longest;
        }
        if let Some((until, scope)) = self.holds.on(demand, now) {
            wait(until, scope, Activity::Hold);
        }
        for shortage in self.quotas.shortages(demand, preparing, now) {
            let until = match shortage {
                Shortage::Until(time) => time,
                Shortage::InFlight { until, since } => until.min(since + self.overdue()),
            };
            wait(until, Scope::group(traits), Activity::Quota);
        }
        if let Some(scope) = self.pace.scope_of(traits) {
            wait(self.pace.due(stage), scope, Activity::LearnedLimit);
            if self.pace.is_window_full(preparing) {
                wait(self.pace.last_event + self.overdue(), scope, Activity::LearnedLimit);
            }
        }
        let (interval, max_concurrency) =
            (self.given_interval(demand), self.settings.limits.max_concurrency);
        let is_full = (self.in_flight + preparing) as usize >= max_concurrency;
        let due = if is_full { f64::INFINITY } else { self.given_rate.due(stage, interval) };
        wait(due, Scope::ORIGIN, Activity::GivenLimit);
        longest
    }

    /// Gives a request its turn to be prepared again.
    pub(super) fn on_turn(&mut self, demand: &Demand, now: f64) {
        self.preparing += 1;
        if demand.is_throttled {
            self.take_given_slot(demand, now);
            self.pace.on_turn(demand, now);
        }
    }

    #[inline]
    fn take_given_slot(&mut self, demand: &Demand, now: f64) {
        let (interval, burst) = (self.given_interval(demand), self.settings.limits.burst);
        self.given_rate.take(demand.stage, interval, f64::from(burst - 1), demand.since < now, now);
    }

    #[inline]
    pub(super) fn on_send(&mut self, demand: &Demand, pressure: Pressure, now: f64) -> Ticket {
        (self.in_flight, self.sent) = (self.in_flight + 1, self.sent + 1);
        self.silence.get_or_insert((now, false));
        if self.outages.is_empty() {
            self.rate_before = 0.0;
        }
        let thresholds = &self.settings.thresholds;
        let is_probe = self.outages.on_send(demand, thresholds, now);
        self.doubts.on_send(demand, thresholds, now);
        if demand.timed_out_after.is_some() {
            self.budget.spend(now);
        }
        if demand.is_throttled {
            self.take_given_slot(demand, now);
            self.quotas.on_send(demand, self.sent, now);
            if self.settings.limits.cautious_start {
                self.pace.expect_limit(now);
            }
        }
        let paced = if demand.is_throttled {
            self.pace.on_send(demand, pressure, now)
        } else {
            pace::Sent::default()
        };
        let is_limited = self.settings.limits.max_concurrency != usize::MAX;
        Ticket { sent_at: now, number: self.sent, paced, is_probe, is_limited }
    }

    /// Takes in what became of a request, whose place stays taken until `in_flight` is lowered.
    #[inline]
    pub(super) fn on_report(
        &mut self,
        demand: &Demand,
        ticket: &Ticket,
        report: &Report<'_>,
        pressure: Pressure,
        now: f64,
    ) -> Changes {
        let (sent_at, traits) = (ticket.sent_at, demand.traits);
        let mut changes = Changes { wait: report.wait, ..Changes::default() };
        self.pace.release(ticket.paced, now);
        if demand.is_throttled && !(report.quotas.is_empty() && self.quotas.is_empty()) {
            self.read_quotas(demand, ticket, report, &mut changes, now);
        }
        let failure = self.failure(ticket, traits, report, now);
        if !report.is_dropped {
            self.silence.take_if(|_| failure != Some(SetbackKind::Silence));
        }
        let wait = changes.wait.filter(|_| demand.is_throttled);
        if let Some(wait) = wait {
            self.hold(demand, wait, &mut changes, now);
        }
        let is_rejection =
            demand.is_throttled && (report.is_rejected || wait.is_some() && !report.is_success);
        if is_rejection && report.is_rejected {
            // Its wait stops the traffic, so no second rejection could follow to show a limit.
            let is_like = |(_, other)| Scope::same(traits).contains(other);
            let stops_all = changes.hold.is_some() && self.last_accepted.is_some_and(is_like);
            changes.is_in_wave = self.pace.on_reject(
                self.weigh(traits, demand.is_retry),
                ticket.paced,
                stops_all,
                sent_at,
                now,
            );
            if !demand.has_content {
                self.suspects.add(traits, sent_at);
            }
        }
        let failure = failure.filter(|_| demand.is_broken_off);
        if is_rejection || failure.is_some() {
            let kind = failure.or(report.failure).unwrap_or(SetbackKind::Answer);
            let setback = Setback {
                traits,
                sent_at,
                kind,
                is_rejection,
                wait,
                strays: self.pace.strays(),
                is_urgent: pressure.are_giving_up,
            };
            self.on_setback(setback, demand.is_broken_off, &mut changes, now);
        } else if report.is_accepted || report.is_up && report.failure.is_none() {
            self.on_accept(demand, ticket, report.is_accepted, pressure, &mut changes, now);
        } else {
            self.outages.on_no_answer(sent_at);
        }

        changes.was_probing = changes.is_in_wave && ticket.paced.was_climbing;
        if report.is_for_elsewhere {
            self.doubt(traits, sent_at, now);
        } else if !report.is_success {
            self.doubts.on_no_answer(sent_at);
        }
        changes
    }

    /// What a report counts as for the breaker, if anything.
    #[inline]
    fn failure(
        &mut self,
        ticket: &Ticket,
        traits: Traits,
        report: &Report<'_>,
        now: f64,
    ) -> Option<SetbackKind> {
        let took = now - ticket.sent_at;
        // A caller that gives up on an answer long overdue has met a timeout of its own.
        let is_abandoned = report.is_dropped && took > (OVERDUE.0 * self.latency).max(0.1);
        let kind = if is_abandoned { SetbackKind::Silence } else { report.failure? };
        if is_abandoned {
            self.callers_patience = Some(took);
        }
        if let (Some((since, has_timed_out)), SetbackKind::Silence) = (&mut self.silence, kind) {
            *has_timed_out |= *since <= ticket.sent_at;
        }
        // A later request like it has been accepted, so this is old news.
        let is_old =
            |(sent_at, other)| sent_at > ticket.sent_at && Scope::group(other).contains(traits);
        Some(kind).filter(|_| !self.last_accepted.is_some_and(is_old))
    }

    fn read_quotas(
        &mut self,
        demand: &Demand,
        ticket: &Ticket,
        report: &Report<'_>,
        changes: &mut Changes,
        now: f64,
    ) {
        let answer = quota::Answer {
            number: ticket.number,
            sent_at: ticket.sent_at,
            quotas: report.quotas,
            is_success: report.is_success,
            stated_wait: report.wait.filter(|_| report.is_wait_stated),
            in_flight: self.in_flight - 1,
            last_number: self.sent,
        };
        let until_it_fits = self.quotas.on_answer(demand, &answer, now);
        // The reset of a bucket is when it is full again, and a request fits long before that. If
        // its retry is rejected too, others are emptying the bucket.
        let is_binding = report.is_wait_stated || demand.is_retry && !report.is_success;
        if let (Some(fits), Some(wait), false) = (until_it_fits, report.wait, is_binding) {
            changes.wait = Some(fits.min(wait))
                .filter(|wait| *wait > 0.0 || !report.is_success)
                .map(|wait| wait.max(0.001));
        }
    }

    pub(super) fn hold(&mut self, demand: &Demand, wait: f64, changes: &mut Changes, now: f64) {
        let scope = match (self.is_exact, demand.has_content) {
            (true, _) => Scope::ORIGIN,
            (false, false) => Scope::same(demand.traits),
            (false, true) => return,
        };
        let growth = self.holds.insert(scope, Hold { until: now + wait, is_own: true }, now);
        if growth >= NOTABLY_LONGER.as_secs_f64() {
            (changes.hold, changes.is_stricter) = (Some(scope), true);
        }
    }

    fn on_setback(&mut self, setback: Setback, has_breaker: bool, changes: &mut Changes, now: f64) {
        if self.rate_before == 0.0 {
            self.rate_before = self.pace.usual_rate(now);
        }
        let named_before = self.outages.iter().map(|outage| outage.named_until).fold(now, f64::max);
        let thresholds = has_breaker.then_some(&self.settings.thresholds);
        let effect = self.outages.on_setback(setback, thresholds, now);
        // A burst of rejections is logged once, and not for each of its URLs.
        let is_longer =
            |wait| named_before <= now || now + wait >= named_before + NOTABLY_LONGER.as_secs_f64();
        changes.hold = setback.wait.is_some_and(is_longer).then_some(effect.scope);
        changes.is_stricter |= effect.is_new_round || effect.opened_for.is_some();
        changes.is_waited_out = effect.is_waited_out;
        changes.circuit = effect.opened_for.map(Some).or(effect.has_closed.then_some(None));
    }

    #[inline]
    fn on_accept(
        &mut self,
        demand: &Demand,
        ticket: &Ticket,
        is_accepted: bool,
        pressure: Pressure,
        changes: &mut Changes,
        now: f64,
    ) {
        let (traits, sent_at) = (demand.traits, ticket.sent_at);
        if is_accepted {
            let weight = if self.latency == 0.0 { 1.0 } else { 0.1 };
            self.latency += weight * (now - sent_at + ROUNDING - self.latency);
            self.pace.on_accept(ticket.paced, sent_at, pressure);
            self.budget.on_accept(now - sent_at, demand.timed_out_after);
            self.suspects.remove(traits);
        }
        if self.last_accepted.is_none_or(|(latest, _)| sent_at >= latest) {
            self.last_accepted = Some((sent_at, traits));
        }
        if let Some(outage) = self.outages.on_accept(traits, sent_at).filter(Outage::was_open) {
            let lasted = now - outage.since;
            (changes.circuit, changes.ended_outage) = (Some(None), Some(lasted));
            let usual = self.rate_before.max(pressure.queued as f64 / lasted.max(1.0));
            // If an earlier request was served all along, the server was only full.
            if sent_at >= outage.since {
                self.pace.on_return(outage.scope, usual, lasted, now);
            }
        }
    }

    /// Counts a cut body or a "try elsewhere".
    pub(super) fn doubt(&mut self, traits: Traits, sent_at: f64, now: f64) {
        let setback = Setback {
            traits,
            sent_at,
            kind: SetbackKind::Broken,
            is_rejection: false,
            wait: None,
            strays: 0.0,
            is_urgent: false,
        };
        self.doubts.on_setback(setback, Some(&self.settings.thresholds), now);
    }

    /// Forgets the holds, the outages, the rate and the quotas.
    pub(super) fn forget(&mut self) {
        self.pace.forget();
        (self.holds, self.outages, self.doubts, self.quotas, self.suspects) = Default::default();
    }
}
