//! What is left of one quota.

use super::cost::Cost;
use super::feedback::MAX_HOLD;
use crate::hint::Quota;

/// Resets are rounded up and `Date` down, so two reports of one instant differ by this many seconds.
const ROUNDING: f64 = 2.0;

/// A report: how much was used, the seconds until the reset, and when it came.
#[derive(Clone, Copy, Debug)]
struct Report {
    used: f64,
    reset: f64,
    at: f64,
}

#[derive(Debug)]
pub(super) struct Allowance {
    counts_requests: bool,
    counts_tokens: bool,
    remaining: f64,
    /// What a reset is expected to restore.
    full: f64,
    /// Only a request that was sent after this can prove `remaining` too low.
    pub(super) reported_at: f64,
    pub(super) resets_at: f64,
    /// The report with which the quota's present fall began, and the answers since.
    peak: Report,
    answers: f64,
    /// The reset is when a bucket is full again, and not the end of a window.
    pub(super) refills: bool,
    /// What a request that declares no cost takes.
    usual_cost: f64,
    /// The requests in flight that it covers, and what they have declared.
    undeclared: u32,
    declared: f64,
    /// When one of them last left or reported.
    last_event: f64,
}

/// Why a request has to wait.
pub(super) enum Shortage {
    /// Too little is left before this time.
    Until(f64),
    /// The requests in flight may use up what is left before `until`. An answer may tell better;
    /// the last sign of them was at `since`.
    InFlight { until: f64, since: f64 },
}

impl Allowance {
    /// `in_flight` requests left before the quota was known, and may draw on it.
    pub(super) fn new(quota: &Quota, in_flight: u32, now: f64) -> Self {
        let mut allowance = Self {
            counts_requests: quota.name.contains("request"),
            counts_tokens: quota.name.contains("token"),
            remaining: f64::MIN,
            full: 0.0,
            reported_at: f64::MIN,
            resets_at: now,
            peak: Report { used: 0.0, reset: 0.0, at: now },
            answers: 0.0,
            refills: false,
            usual_cost: 1.0,
            undeclared: in_flight,
            declared: 0.0,
            last_event: now,
        };
        allowance.report(quota, now, now);
        allowance
    }

    pub(super) fn shortage(&self, cost: Option<Cost>, now: f64) -> Option<Shortage> {
        let declared = self.declared_cost(cost);
        let own = declared.unwrap_or(self.usual_cost).min(self.full);
        let in_flight = self.declared + f64::from(self.undeclared) * self.usual_cost;
        // In a window, a request of unknown cost may go and ask. An empty one is a hold.
        let is_sure = self.refills || declared.is_some();
        match (self.time_of(own), self.time_of(own + in_flight)) {
            (alone, _) if alone > now && is_sure => Some(Shortage::Until(alone)),
            (_, together) if together > now && in_flight > 0.0 => {
                Some(Shortage::InFlight { until: together, since: self.last_event })
            }
            _ => None,
        }
    }

    /// When a request of this cost fits, going by the last report.
    pub(super) fn time_for(&self, cost: Option<Cost>) -> f64 {
        self.time_of(self.declared_cost(cost).unwrap_or(self.usual_cost).min(self.full))
    }

    pub(super) fn on_send(&mut self, cost: Option<Cost>, now: f64) {
        self.last_event = now;
        match self.declared_cost(cost) {
            Some(cost) => self.declared += cost,
            None => self.undeclared += 1,
        }
    }

    pub(super) fn on_answer(&mut self, cost: Option<Cost>) {
        match self.declared_cost(cost) {
            Some(cost) => self.declared = (self.declared - cost).max(0.0),
            None => self.undeclared = self.undeclared.saturating_sub(1),
        }
    }

    pub(super) fn forget_in_flight(&mut self) {
        (self.undeclared, self.declared) = (0, 0.0);
    }

    /// Takes in the quota that came with the answer to a request sent at `sent_at`.
    pub(super) fn report(&mut self, quota: &Quota, sent_at: f64, now: f64) {
        let (remaining, is_later) = (quota.remaining as f64, sent_at >= self.reported_at);
        let reset = quota.reset.unwrap_or_default().min(2 * MAX_HOLD).as_secs_f64();
        self.full = quota.limit.map_or(self.full.max(remaining + 1.0), |limit| limit as f64);
        let report = Report { used: self.full - remaining, reset, at: now };
        (self.answers, self.last_event) = (self.answers + 1.0, now);
        // A window's reset comes nearer as it is used up. A bucket's moves away, in step.
        let has_moved_away = reset > self.peak.reset + ROUNDING;
        let is_in_step = (reset * self.peak.used / report.used - self.peak.reset).abs() <= ROUNDING;
        let is_next_window = has_moved_away && !is_in_step && !self.refills;
        if is_next_window
            || is_later && (remaining > self.remaining || now > self.resets_at + ROUNDING)
        {
            (self.peak, self.answers) = (report, 0.0);
        } else if remaining < self.remaining {
            self.refills |= quota.limit.is_some() && has_moved_away && is_in_step;
            if self.counts_tokens {
                // Early on, the fall is mostly the work of requests that are still in flight.
                let requests = self.answers + f64::from(self.undeclared) / self.answers.powi(2);
                let refill_rate =
                    if self.refills { report.used / reset.max(ROUNDING) } else { 0.0 };
                let spent = report.used - self.peak.used + refill_rate * (now - self.peak.at);
                self.usual_cost = (spent / requests).max(1.0);
            }
        }
        // Answers overtake each other, so a higher figure from a concurrent request is stale.
        if remaining < self.remaining || is_later {
            (self.remaining, self.resets_at, self.reported_at) = (remaining, now + reset, now);
        }
    }

    fn declared_cost(&self, cost: Option<Cost>) -> Option<f64> {
        cost.filter(|_| !self.counts_requests).map(|cost| cost.0.into())
    }

    /// When the quota has this much.
    fn time_of(&self, amount: f64) -> f64 {
        let time = match amount {
            _ if amount <= self.remaining => f64::MIN,
            _ if amount > self.full => return f64::INFINITY,
            _ if !self.refills => self.resets_at,
            _ => {
                let share = (amount - self.remaining) / (self.full - self.remaining);
                self.reported_at + share * (self.resets_at - self.reported_at)
            }
        };
        time.min(self.reported_at + MAX_HOLD.as_secs_f64())
    }
}
