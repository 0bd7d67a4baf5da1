//! When the next request may leave, for the traffic that shares one limit.

use super::control::{Controller, Meter, RateController, Rejection, Sent};
use super::feedback::Feedback;
use super::outage::Outage;
use crate::attempt::Load;
use crate::util::scope::{Group, Scope};

/// Timers fire late. A slot this recent may still be used, or the rate would fall short.
pub(super) const TIMER_SLACK: f64 = 0.004;
/// A controller that has delayed nothing for this many seconds is dropped.
pub(super) const MEMORY: f64 = 600.0;

/// Requests that are not paced may count against the same limit, so they use up slots. After this
/// many in a row a paced request gets one, or it would starve.
const MAX_SLOTS_LENT: u8 = 4;

#[derive(Default)]
pub(super) struct Pacer {
    pub(super) scope: Scope,
    /// What the requests that were turned away have in common. Only those are paced.
    reach: Option<Scope>,
    /// `None` until the server pushes back.
    pub(super) controller: Option<Box<dyn Controller>>,
    pub(super) outage: Option<Box<Outage>>,
    /// For each of our requests, how many other processes send under the same limit.
    pub(super) peer_weight: f64,
    /// When a request within `reach` last left or was answered.
    pub(super) last_event: f64,
    in_flight: u32,
    sent: u64,
    meter: Meter,
    last_slot: f64,
    last_needed: f64,
    /// Slots in a row that requests beyond `reach` have used.
    slots_lent: u8,
    cut_at: Option<f64>,
    /// When an answer last made room in a full window.
    window_freed_at: f64,
}

impl Pacer {
    pub(super) fn for_scope(scope: Scope, now: f64) -> Self {
        let mut pacer = Self { scope, ..Self::default() };
        pacer.start(now);
        pacer
    }

    /// This process's part of the learned rate; infinite if there is none.
    #[inline]
    pub(super) fn rate(&self) -> f64 {
        self.controller.as_ref().map_or(f64::INFINITY, |it| it.rate() / (1.0 + self.peer_weight))
    }

    /// The earliest time that the rate allows.
    #[inline]
    pub(super) fn due(&self) -> f64 {
        if self.sent == 0 { 0.0 } else { self.last_slot + 1.0 / self.rate() }
    }

    /// The scope that is paced, if the group is in it.
    #[inline]
    pub(super) fn reach(&self, group: Group) -> Option<Scope> {
        Some(self.reach.unwrap_or(self.scope)).filter(|reach| reach.contains(group))
    }

    pub(super) fn is_window_full(&self) -> bool {
        self.controller.as_ref().is_some_and(|it| self.in_flight >= it.window())
    }

    pub(super) fn has_found_limit(&self) -> bool {
        self.controller.as_ref().is_some_and(|it| it.has_found_limit())
    }

    pub(super) fn is_stale(&self, now: f64) -> bool {
        now - self.last_needed > MEMORY
    }

    /// Turns pacing on, if it is off.
    pub(super) fn start(&mut self, until: f64) -> &mut dyn Controller {
        self.last_needed = self.last_needed.max(until);
        let new = || Box::new(RateController::new(&self.meter, self.last_slot)) as _;
        &mut **self.controller.get_or_insert_with(new)
    }

    /// Whether a cut for this request is the first since it left.
    pub(super) fn is_new_cut(&mut self, sent: Sent, now: f64) -> bool {
        self.cut_at.replace(now).is_none_or(|last| sent.at >= last)
    }

    /// The controller's estimate, and the scope that it paces.
    #[cfg(feature = "redis")]
    pub(super) fn estimate(&self) -> Option<(super::control::RateEstimate, Scope)> {
        Some((self.controller.as_ref()?.estimate(), self.reach.unwrap_or(self.scope)))
    }

    /// Paces this scope too, which has been turned away until that time.
    pub(super) fn reach_to(&mut self, scope: Scope, until: f64) -> &mut dyn Controller {
        let paced = if self.controller.is_some() { self.scope } else { scope };
        self.reach = Some(self.reach.unwrap_or(paced).joined(scope));
        self.start(until)
    }

    pub(super) fn forget(&mut self) {
        (self.controller, self.outage, self.reach) = (None, None, None);
    }

    /// Takes the slot that is due. `waited_since` is when the request arrived.
    #[inline]
    pub(super) fn on_send(&mut self, group: Group, waited_since: f64, now: f64) -> Sent {
        if self.controller.is_some() && self.is_stale(now) {
            self.forget();
        }
        let is_reached = self.reach(group).is_some();
        let due = self.due();
        let was_paced = self.controller.is_some()
            && is_reached
            && waited_since.max(self.window_freed_at) < due
            && now - due < 0.1;
        if is_reached {
            self.last_slot = if was_paced { due.clamp(now - TIMER_SLACK, now) } else { now };
            (self.slots_lent, self.last_event) = (0, now);
        } else if self.slots_lent < MAX_SLOTS_LENT {
            self.last_slot = due.max(now);
            self.slots_lent += 1;
        }
        (self.sent, self.in_flight) = (self.sent + 1, self.in_flight + 1);
        self.meter.add(now);
        let sent =
            Sent { at: now, number: self.sent, in_flight: self.in_flight, app_limited: !was_paced };
        if was_paced {
            self.last_needed = now;
        }
        if let Some(controller) = &mut self.controller {
            controller.on_send(sent, 1.0 + self.peer_weight);
        }
        if let Some(outage) = self.outage.as_mut().filter(|it| it.scope.contains(group)) {
            outage.on_send(now);
        }
        sent
    }

    /// The time at which a lease must end, so that its requests fall in one period of the meter.
    pub(super) fn lease_end(&self) -> f64 {
        self.meter.period_end()
    }

    /// Takes in requests that left under a lease.
    pub(super) fn add_leased(&mut self, count: u32, last_sent_at: f64) {
        (self.sent, self.in_flight) = (self.sent + u64::from(count), self.in_flight + count);
        self.last_slot = self.last_slot.max(last_sent_at);
        self.meter.add_in_period(count);
    }

    /// So many requests are no longer in flight.
    #[inline]
    pub(super) fn release(&mut self, count: u32) {
        self.in_flight = self.in_flight.saturating_sub(count);
    }

    /// Takes in an answer. Returns whether the estimate of the rate changed.
    pub(super) fn on_answer(
        &mut self,
        group: Group,
        sent: Sent,
        feedback: &Feedback<'_>,
        now: f64,
    ) -> bool {
        if feedback.is_rejection() || feedback.wait.is_some() {
            self.reach_to(Scope::group(group), now);
        }
        if self.reach(group).is_some() {
            self.last_event = now;
        }
        if self.is_window_full() {
            self.window_freed_at = now;
        }
        self.release(1);
        let resume_at = now + feedback.wait.unwrap_or(0.0);
        let mut has_changed = false;
        if feedback.is_turned_away() {
            let outage = Outage::after(self.outage.as_deref().copied(), group, sent.at, now);
            self.outage = Some(Box::new(outage));
            if feedback.is_rejection() {
                self.start(resume_at);
                self.meter.remove(sent.at);
                let rejection = Rejection {
                    sent,
                    at: now,
                    resume_at: resume_at.max(outage.next_probe()),
                    recent_rate: self.meter.rate(now) * (1.0 + self.peer_weight),
                    in_flight: self.in_flight,
                    is_repeat: outage.is_repeat(),
                };
                has_changed = self.start(resume_at).on_reject(rejection);
            }
        } else if feedback.load == Load::Accepted {
            self.outage.take_if(|outage| sent.at >= outage.since);
            if let Some(controller) = &mut self.controller {
                controller.on_accept(sent);
            }
        } else if let Some(outage) = &mut self.outage {
            outage.on_answer(sent.at);
        }
        if feedback.wait.is_some() {
            let recent_rate = self.meter.rate(now);
            self.start(resume_at).on_hold(sent, recent_rate);
        }
        has_changed
    }
}
