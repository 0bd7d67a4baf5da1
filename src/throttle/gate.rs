//! All that one origin has said about the pace, and what follows for a request. It reads no clock:
//! times are seconds since the origin was first seen.

use super::allowance::Shortage;
use super::control::Sent;
use super::cost::Demand;
use super::feedback::Feedback;
use super::holds::Holds;
use super::pacer::{Pacer, TIMER_SLACK};
use super::quotas::Quotas;
use super::settings::Limits;
use super::suspects::Suspects;
use crate::attempt::Load;
use crate::telemetry::NOTABLY_LONGER;
use crate::util::scope::{Group, Scope};

/// A timer set for a time in seconds may fire this much short of it, after conversion both ways.
const ROUNDING: f64 = 1e-7;
/// Scopes with a pace of their own, at one origin. Further ones are paced with the origin.
const MAX_PACERS: usize = 64;
/// A request waits for other requests' answers for this many usual latencies, or seconds if that is
/// more. An answer may never come, or never be read.
const ANSWER_WAIT: (f64, f64) = (4.0, 2.0);

/// What keeps a request back for longest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delay {
    /// An answer may end it sooner. It is infinite if only an answer can.
    pub(super) until: f64,
    /// Every request in this scope is kept back too.
    pub(super) scope: Scope,
}

/// A request that has left.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) demand: Demand,
    pub(super) sent: Sent,
    /// Its pacer's, if that is not the origin's.
    pub(super) pacer_id: Option<u32>,
}

/// What an answer changed.
#[derive(Default)]
pub(super) struct Changes {
    /// A scope that was not held before, or is now held notably longer.
    pub(super) hold: Option<Scope>,
    /// A scope whose rate is lower than it was, and that rate.
    pub(super) cut: Option<(Scope, f64)>,
    /// The answer named a wait, or changed the estimate that other processes share.
    #[cfg_attr(not(feature = "redis"), allow(dead_code, reason = "only a store asks"))]
    pub(super) has_wait: bool,
    pub(super) has_shared_estimate: bool,
    /// The request was a probe, while nothing is accepted.
    pub(super) was_probe: bool,
}

#[derive(Default)]
pub(super) struct Gate {
    pub(super) in_flight: u32,
    pub(super) holds: Holds,
    /// For all traffic that has none of its own.
    pub(super) pacer: Pacer,
    own_pacers: Vec<(u32, Pacer)>,
    pacers_made: u32,
    suspects: Suspects,
    quotas: Quotas,
    /// The earliest time that the user's rate allows.
    next_slot: f64,
    /// How long a success takes, once the origin has pushed back.
    pub(super) latency: f64,
}

impl Gate {
    /// Whether the server has said nothing that is still in force.
    #[inline]
    pub(super) fn is_healthy(&self) -> bool {
        self.pacer.controller.is_none()
            && self.own_pacers.is_empty()
            && self.holds.is_empty()
            && self.quotas.is_empty()
    }

    pub(super) fn pacers(&self) -> impl Iterator<Item = &Pacer> {
        self.own_pacers.iter().map(|(_, pacer)| pacer).chain([&self.pacer])
    }

    pub(super) fn pacer_for(&self, group: Group) -> &Pacer {
        self.pacers().find(|pacer| pacer.scope.contains(group)).unwrap_or(&self.pacer)
    }

    /// The earliest time that the user's rate and the learned one allow.
    pub(super) fn earliest_slot(&self, group: Group) -> f64 {
        let pacer = self.pacer_for(group);
        self.next_slot.max(pacer.reach(group).map_or(0.0, |_| pacer.due()))
    }

    /// Whether to forget this origin would let a request leave early.
    pub(super) fn has_promised(&self, now: f64) -> bool {
        self.next_slot > now || self.holds.active(now).any(|hold| hold.is_own)
    }

    /// The time before which a request cannot leave, because the server has said so.
    pub(super) fn held_until(&self, demand: Demand, now: f64) -> Option<f64> {
        let spent = self.quotas.shortages(demand, now).filter_map(|(_, shortage)| match shortage {
            Shortage::Until(time) => Some(time),
            Shortage::InFlight { .. } => None,
        });
        let hold = self.holds.on(demand.group, now + ROUNDING).map(|hold| hold.until);
        spent.chain(hold).reduce(f64::max)
    }

    #[inline]
    pub(super) fn delay(&self, limits: &Limits, demand: Demand, now: f64) -> Option<Delay> {
        let is_full = self.in_flight as usize >= limits.max_concurrency;
        let by_user = Delay {
            until: if is_full { f64::INFINITY } else { self.next_slot },
            scope: Scope::ORIGIN,
        };
        let delay = if self.is_healthy() {
            by_user
        } else {
            self.servers_delay(by_user, demand, now + ROUNDING)
        };
        (delay.until > now + ROUNDING).then_some(delay)
    }

    fn servers_delay(&self, least: Delay, demand: Demand, now: f64) -> Delay {
        let pacer = self.pacer_for(demand.group);
        let answer_wait = (ANSWER_WAIT.0 * self.latency).max(ANSWER_WAIT.1);
        let pace = pacer.due().max(if pacer.is_window_full() {
            pacer.last_event + answer_wait
        } else {
            0.0
        });
        let outage = pacer.outage.as_ref().filter(|outage| outage.scope.contains(demand.group));
        let quotas = self.quotas.shortages(demand, now).map(|(scope, shortage)| match shortage {
            Shortage::Until(time) => (time, scope),
            Shortage::InFlight { until, since } => (until.min(since + answer_wait), scope),
        });
        let delays = [(self.holds.scouted_until(demand.group, now), Scope::ORIGIN)]
            .into_iter()
            .chain(self.holds.on(demand.group, now).map(|hold| (hold.until, hold.scope)))
            .chain(pacer.reach(demand.group).map(|reach| (pace, reach)))
            .chain(outage.map(|outage| (outage.next_probe(), outage.scope)))
            .chain(quotas);
        delays.fold(
            least,
            |longest, (until, scope)| {
                if until > longest.until { Delay { until, scope } } else { longest }
            },
        )
    }

    /// Lets a request leave. It arrived at `since`.
    #[inline]
    pub(super) fn on_send(
        &mut self,
        limits: &Limits,
        demand: Demand,
        since: f64,
        now: f64,
    ) -> Ticket {
        let slot = if since < now { self.next_slot.clamp(now - TIMER_SLACK, now) } else { now };
        self.next_slot = slot + limits.interval;
        self.in_flight += 1;
        if limits.cautious_start && (self.pacer.controller.is_none() || self.pacer.is_stale(now)) {
            self.pacer.forget();
            self.pacer.start(now).expect_limit();
        }
        if !self.is_healthy() {
            self.own_pacers.retain(|(_, pacer)| !pacer.is_stale(now));
            self.holds.on_send(demand.group, now);
            self.quotas.on_send(demand, now);
        }
        let own = self.own_pacers.iter_mut().find(|(_, pacer)| pacer.scope.contains(demand.group));
        let (pacer_id, pacer) =
            own.map_or((None, &mut self.pacer), |(id, pacer)| (Some(*id), pacer));
        Ticket { demand, sent: pacer.on_send(demand.group, since, now), pacer_id }
    }

    /// Takes in requests that left under a lease.
    pub(super) fn add_leased(&mut self, count: u32, last_sent_at: f64) {
        self.in_flight += count;
        self.pacer.add_leased(count, last_sent_at);
    }

    /// Takes in plain successes at a healthy origin, which teach nothing.
    #[inline]
    pub(super) fn release(&mut self, count: u32) {
        self.in_flight -= count;
        self.pacer.release(count);
    }

    /// Takes in the result of a request. With `is_exact`, the origin has no narrower scopes.
    pub(super) fn settle(
        &mut self,
        ticket: &Ticket,
        feedback: &mut Feedback<'_>,
        is_exact: bool,
        now: f64,
    ) -> Changes {
        let Ticket { demand, sent, pacer_id } = *ticket;
        let sent_at = sent.at;
        self.in_flight -= 1;
        let is_accepted = feedback.load == Load::Accepted && !feedback.is_turned_away();
        if is_accepted {
            let weight = if self.latency == 0.0 { 1.0 } else { 0.1 };
            self.latency += weight * (now - sent_at - self.latency);
        }
        self.quotas.on_answer(demand, sent_at, feedback, self.in_flight, now);

        let own = self.own_pacers.iter_mut().find(|(_, pacer)| pacer.scope.contains(demand.group));
        let mut changes = Changes { has_wait: feedback.wait.is_some(), ..Changes::default() };
        let (own_scope, is_same_pacer) =
            (own.as_ref().map(|(_, it)| it.scope), own.as_ref().map(|(id, _)| *id) == pacer_id);
        let pacer = own.map_or(&mut self.pacer, |(_, pacer)| pacer);
        if is_same_pacer {
            let rate_before = pacer.rate();
            let has_changed = pacer.on_answer(demand.group, sent, feedback, now);
            changes.has_shared_estimate = has_changed && own_scope.is_none();
            // The rejections of one wave each refine the cut, and only the first is told.
            let is_cut = has_changed
                && pacer.has_found_limit()
                && pacer.rate() < rate_before
                && pacer.is_new_cut(sent, now);
            changes.cut =
                pacer.reach(demand.group).filter(|_| is_cut).map(|scope| (scope, pacer.rate()));
            changes.was_probe = feedback.is_rejection()
                && pacer.outage.as_ref().is_some_and(|it| it.is_confirmed());
        } else if pacer_id.is_none() {
            self.pacer.release(1);
        }

        let held = self.holds.on(demand.group, now).map(|hold| hold.until - now);
        let is_known = (held.zip(feedback.wait))
            .is_some_and(|(left, wait)| wait < left + NOTABLY_LONGER.as_secs_f64());
        match (feedback.wait, own_scope.or(is_exact.then_some(Scope::ORIGIN))) {
            (None, _) => self.holds.on_answer(demand.group, sent_at, is_accepted, now),
            (Some(wait), Some(scope)) => {
                self.holds.on_answer(demand.group, sent_at, false, now);
                self.holds.insert_exact(scope, now + wait, true, now);
                changes.hold = Some(scope);
            }
            (Some(wait), None) => {
                let is_limit = self.pacer.has_found_limit();
                changes.hold = Some(self.holds.on_wait(demand.group, sent_at, wait, is_limit, now));
            }
        }
        changes.hold.take_if(|_| is_known);
        if own_scope.is_none() && !is_exact && (is_accepted || feedback.is_rejection()) {
            self.weigh_scopes(demand.group, !is_accepted, sent_at, now);
        }
        changes
    }

    /// Gives a scope a pace of its own, once the rejections have proved to be its alone.
    fn weigh_scopes(&mut self, group: Group, is_rejected: bool, sent_at: f64, now: f64) {
        let Some(suspect) = self.suspects.count(group, is_rejected, sent_at, now) else { return };
        if self.own_pacers.len() == MAX_PACERS {
            return;
        }
        self.pacers_made = self.pacers_made.wrapping_add(1);
        self.own_pacers.push((self.pacers_made, Pacer::for_scope(suspect.scope, now)));
        if suspect.is_alone() {
            self.pacer.forget();
        }
    }

    /// Forgets the holds, the rates and the quotas.
    pub(super) fn forget(&mut self) {
        self.pacer.forget();
        (self.holds, self.own_pacers, self.suspects, self.quotas) = Default::default();
    }
}
