//! The quotas that an origin reports, and which requests draw on each.
//!
//! A server seldom says whom a quota is for. So a quota covers only the kinds of request that have
//! reported it, and only for as long as their reports agree. Where ids, models or nodes have a count
//! each, the reports contradict each other long before one is empty.

use super::demand::Demand;
use super::holds::MAX_HOLD;
use super::scope::Scope;
use crate::hint::Quota;
use std::collections::VecDeque;

/// For one origin. The one reported longest ago makes room.
const MAX_QUOTAS: usize = 128;
/// In one response. Anthropic reports the most, with four.
const MAX_REPORTED: usize = 8;
/// The groups that one quota tells apart. With more it covers their credential.
const MAX_GROUPS: usize = 32;
/// The requests that one quota remembers as sent since its last report.
const MAX_UNREPORTED: usize = 4096;
const MAX_NAME_LENGTH: usize = 80;
/// Resets are rounded up and `Date` down, so two reports of one instant differ by this many seconds.
const ROUNDING: f64 = 2.0;
/// Counts may differ by this share of the quota and still be one count.
const TOLERANCE: f64 = 0.05;
/// The seconds for which a quota that has contradicted itself keeps nothing back.
const DOUBT: f64 = 600.0;

/// A response's word on one quota.
#[derive(Clone, Copy)]
struct Report {
    /// The number of its request, in the order of sending.
    number: u64,
    sent_at: f64,
    received_at: f64,
    remaining: f64,
    full: f64,
    resets_at: f64,
}

impl Report {
    fn used(&self) -> f64 {
        self.full - self.remaining
    }

    fn reset(&self) -> f64 {
        self.resets_at - self.received_at
    }

    /// What is left at `time`, if the quota refills evenly and nothing is taken.
    fn refilled(&self, time: f64) -> f64 {
        self.remaining
            + self.used() * ((time - self.sent_at) / self.reset().max(1e-3)).clamp(0.0, 1.0)
    }
}

struct Count {
    name: Box<str>,
    place: u8,
    credential: Scope,
    /// What the requests that have reported it have in common, and their groups.
    common: Scope,
    groups: Vec<Scope>,
    latest: Report,
    /// The report with which the present fall began.
    peak: Report,
    /// The reset is when a bucket is full again, and not the end of a window.
    refills: bool,
    doubted_until: f64,
    /// The requests sent after that of the latest report, each with its number and its units.
    unreported: VecDeque<(u64, f64)>,
    unreported_units: f64,
    last_sent_at: f64,
    /// What the quota has fallen by lately, and the units of the requests that did it.
    spent: (f64, f64),
    /// What the latest request with a cost declared, for those without one.
    usual_units: f64,
}

/// Why a request has to wait.
pub(super) enum Shortage {
    /// Too little is left before this time.
    Until(f64),
    /// The requests in flight may use up what is left before `until`. An answer may tell better;
    /// the last sign of them was at `since`.
    InFlight { until: f64, since: f64 },
}

impl Count {
    fn covers(&self, demand: &Demand) -> bool {
        self.credential.contains(demand.traits)
            && (self.groups.len() == MAX_GROUPS
                || self.groups.iter().any(|group| group.contains(demand.traits)))
    }

    /// What a request declares, or else one unit of a cost that has to be learned.
    fn units(&self, demand: &Demand) -> f64 {
        match &demand.cost {
            Some(cost) => {
                let unnamed = if self.name.contains("request") { 1 } else { cost.units };
                cost.named_for(&self.name).unwrap_or(unnamed).into()
            }
            None => self.usual_units,
        }
    }

    /// What one unit takes from the quota.
    fn scale(&self) -> f64 {
        let is_learned =
            self.spent.1 > 0.0 && (self.usual_units != 1.0 || self.name.contains("token"));
        if is_learned { (self.spent.0 / self.spent.1).max(0.0) } else { 1.0 }
    }

    /// When the quota has this much.
    fn time_of(&self, amount: f64) -> f64 {
        let Report { remaining, sent_at, received_at, resets_at, .. } = self.latest;
        let time = match amount {
            _ if amount <= remaining => f64::MIN,
            _ if self.refills => {
                sent_at + self.latest.reset() * (amount - remaining) / self.latest.used().max(1.0)
            }
            _ if amount > self.latest.full => f64::INFINITY,
            _ => resets_at,
        };
        time.min(received_at + MAX_HOLD)
    }

    fn cost(&self, demand: &Demand) -> f64 {
        (self.units(demand) * self.scale()).min(self.latest.full)
    }

    /// Whether it is a window that waiting for its rounded reset would leave half unused.
    fn is_too_short(&self) -> bool {
        !self.refills && self.peak.reset() < 1.5 + ROUNDING
    }

    fn shortage(&self, demand: &Demand, preparing: u32, now: f64) -> Option<Shortage> {
        if now < self.doubted_until
            || self.is_too_short()
            || self.common.is_one_url() && !self.common.contains(demand.traits)
        {
            return None;
        }
        let own = self.cost(demand);
        let ahead = self.unreported_units * self.scale() + own * f64::from(preparing);
        // In a window that has something left, a request of unknown cost may go and ask.
        let is_sure = self.refills || demand.cost.is_some() || self.latest.remaining == 0.0;
        // A time that is as good as now keeps nothing back, and must not hide the requests in flight.
        let now = now + super::demand::ROUNDING;
        match (self.time_of(own), self.time_of(own + ahead)) {
            (alone, _) if alone > now && is_sure => Some(Shortage::Until(alone)),
            (_, together) if together > now && ahead > 0.0 => {
                let since = self.last_sent_at.max(self.latest.received_at);
                Some(Shortage::InFlight { until: together, since })
            }
            _ => None,
        }
    }

    fn note_sent(&mut self, number: u64, units: f64) {
        if self.unreported.len() < MAX_UNREPORTED {
            self.unreported.push_back((number, units));
            self.unreported_units += units;
        }
    }

    /// Forgets the requests up to this number, and returns their units.
    fn note_reported(&mut self, number: u64) -> f64 {
        let mut units = 0.0;
        while let Some(&(_, cost)) = self.unreported.front().filter(|it| it.0 <= number) {
            self.unreported.pop_front();
            units += cost;
        }
        self.unreported_units =
            if self.unreported.is_empty() { 0.0 } else { self.unreported_units - units };
        units
    }

    /// Whether a later request found more than this count can have had.
    fn is_contradicted_by(&self, report: &Report) -> bool {
        let tolerance = 1.0 + TOLERANCE * report.full;
        let taken = self.unreported_units * self.scale();
        let is_new_window = report.used() <= taken + tolerance;
        report.sent_at >= self.latest.received_at
            && report.remaining > self.latest.refilled(report.received_at) + tolerance
            && !is_new_window
    }

    /// Whether a report from another group looks like one of this count.
    fn agrees_with(&self, report: &Report, in_flight: u32) -> bool {
        let tolerance = f64::from(in_flight + 2) * self.scale() * self.usual_units;
        let (least, most) = (self.latest.remaining, self.latest.refilled(report.received_at));
        (least - tolerance..=most + tolerance).contains(&report.remaining)
    }

    fn take_in(&mut self, report: Report, has_limit: bool, is_success: bool) {
        let (latest, peak) = (self.latest, self.peak);
        // Answers overtake each other, so only a lower figure from an earlier request is news.
        let is_later = report.sent_at > latest.sent_at;
        let units = self.note_reported(report.number);
        // A rejected request takes nothing. Learning from it would lower the cost, and so draw the next.
        self.spent.1 += if is_success { units } else { 0.0 };
        if !is_later && report.remaining >= latest.remaining {
            return;
        }
        // A window's reset comes nearer as it is used up. A bucket's moves away, in step.
        let has_moved_away = report.reset() > peak.reset() + ROUNDING;
        let is_in_step =
            (report.reset() * peak.used() / report.used() - peak.reset()).abs() <= ROUNDING;
        let has_risen = report.remaining > latest.remaining;
        if has_risen || has_moved_away && !is_in_step {
            self.peak = report;
        } else {
            self.refills |= has_limit && has_moved_away;
        }
        let before = match () {
            () if self.refills => latest.refilled(report.sent_at),
            () if has_risen => report.full,
            () => latest.remaining,
        };
        const FADE: f64 = 0.95;
        if is_success {
            self.spent = (FADE * (self.spent.0 + before - report.remaining), FADE * self.spent.1);
        }
        // Each reset is rounded up, so within one window the earliest is the truest.
        let is_same_window = !self.refills && !has_risen && latest.resets_at > report.received_at;
        let is_truer =
            is_same_window && (0.0..=ROUNDING).contains(&(report.resets_at - latest.resets_at));
        let resets_at = if is_truer { latest.resets_at } else { report.resets_at };
        self.latest = Report { number: report.number.max(latest.number), resets_at, ..report };
    }
}

/// An answer, as far as quotas are concerned.
pub(super) struct Answer<'a> {
    pub(super) number: u64,
    pub(super) sent_at: f64,
    pub(super) quotas: &'a [Quota<'a>],
    pub(super) is_success: bool,
    /// A wait that the response states as one, and that is not merely a quota's reset.
    pub(super) stated_wait: Option<f64>,
    /// The requests still out, and the number of the last that was sent.
    pub(super) in_flight: u32,
    pub(super) last_number: u64,
}

#[derive(Default)]
pub(super) struct Quotas(Vec<Count>);

impl Quotas {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each quota that is too low for the request.
    #[inline]
    pub(super) fn shortages(
        &self,
        demand: &Demand,
        preparing: u32,
        now: f64,
    ) -> impl Iterator<Item = Shortage> {
        let covering = self.0.iter().filter(move |count| count.covers(demand));
        covering.filter_map(move |count| count.shortage(demand, preparing, now))
    }

    /// The end of the longest wait for a window that is empty.
    pub(super) fn empty_until(&self, now: f64) -> Option<f64> {
        let empty = self.0.iter().filter(|it| it.latest.remaining == 0.0 && it.doubted_until < now);
        empty.map(|count| count.time_of(1.0)).filter(|time| *time > now).reduce(f64::max)
    }

    #[inline]
    pub(super) fn on_send(&mut self, demand: &Demand, number: u64, now: f64) {
        for count in self.0.iter_mut().filter(|count| count.covers(demand)) {
            let units = count.units(demand);
            count.note_sent(number, units);
            (count.last_sent_at, count.usual_units) = (now, units);
        }
    }

    /// Takes in an answer. If a quota in it refills, returns the time until such a request fits.
    #[inline]
    pub(super) fn on_answer(
        &mut self,
        demand: &Demand,
        answer: &Answer<'_>,
        now: f64,
    ) -> Option<f64> {
        let (mut fits_at, mut refills) = (now, false);
        for quota in answer.quotas.iter().take(MAX_REPORTED) {
            let Some(count) = self.report(quota, demand, answer, now) else { continue };
            refills |= count.refills;
            if count.refills || quota.remaining == 0 {
                fits_at = fits_at.max(count.time_of(count.cost(demand)));
            }
        }
        for count in &mut self.0 {
            if answer.in_flight == 0 {
                count.unreported.clear();
                count.unreported_units = 0.0;
            }
            let is_mentioned = answer.quotas.iter().any(|quota| is_named(count, quota));
            // Where two counts cover a request, one has taken its report.
            if is_mentioned && count.covers(demand) {
                count.note_reported(answer.number);
            }
            // Requests that look alike do not all draw on it, or it is gone.
            if answer.is_success && !is_mentioned && count.covers(demand) {
                count.doubted_until = now + DOUBT;
            }
        }
        refills.then_some(fits_at - now)
    }

    fn report(
        &mut self,
        quota: &Quota<'_>,
        demand: &Demand,
        answer: &Answer<'_>,
        now: f64,
    ) -> Option<&Count> {
        let reset = quota.reset.filter(|_| quota.name.len() <= MAX_NAME_LENGTH)?.as_secs_f64();
        let remaining = quota.remaining as f64;
        let mut report = Report {
            number: answer.number,
            sent_at: answer.sent_at,
            received_at: now,
            remaining,
            full: quota.limit.map_or(remaining + 1.0, |limit| limit as f64).max(remaining),
            resets_at: now + reset.min(2.0 * MAX_HOLD),
        };
        let (group, same) = (Scope::group(demand.traits), Scope::same(demand.traits));
        let is_like =
            |count: &Count| is_named(count, quota) && count.credential.contains(demand.traits);
        let known = self.0.iter().position(|count| is_like(count) && count.covers(demand));
        let mut place = known.or_else(|| {
            self.0
                .iter()
                .position(|count| is_like(count) && count.agrees_with(&report, answer.in_flight))
        });
        if let Some(count) = place.map(|place| &mut self.0[place]) {
            if quota.limit.is_none() {
                report.full = report.full.max(count.latest.full);
            }
            match (known.is_some() && count.is_contradicted_by(&report), count.groups.len()) {
                (true, 2..MAX_GROUPS) => {
                    count.groups.retain(|other| *other != group);
                    place = None;
                }
                (true, _) => count.doubted_until = now + DOUBT,
                (false, _) => count.groups.extend(known.is_none().then_some(group)),
            }
        }
        let place = place.unwrap_or_else(|| self.insert(quota, demand, answer, report));
        let count = &mut self.0[place];
        if !count.common.contains(demand.traits) {
            count.common = count.common.joined(same);
        }
        count.take_in(report, quota.limit.is_some(), answer.is_success);
        if let Some(wait) = answer.stated_wait.filter(|_| !count.refills) {
            count.latest.resets_at = count.latest.resets_at.min(now + wait);
        }
        Some(count)
    }

    #[cold]
    fn insert(
        &mut self,
        quota: &Quota<'_>,
        demand: &Demand,
        answer: &Answer<'_>,
        report: Report,
    ) -> usize {
        if self.0.len() == MAX_QUOTAS {
            let times = self.0.iter().map(|count| count.latest.received_at).enumerate();
            self.0.swap_remove(
                times.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(place, _)| place),
            );
        }
        let mut count = Count {
            name: quota.name.into(),
            place: quota.place,
            credential: Scope::credential(demand.traits),
            common: Scope::same(demand.traits),
            groups: vec![Scope::group(demand.traits)],
            latest: report,
            peak: report,
            refills: false,
            doubted_until: 0.0,
            unreported: VecDeque::new(),
            unreported_units: 0.0,
            last_sent_at: report.sent_at,
            spent: (0.0, 0.0),
            usual_units: 1.0,
        };
        // The later requests that are still out may draw on it too.
        count.usual_units = count.units(demand);
        for number in (answer.number + 1..=answer.last_number).take(answer.in_flight as usize) {
            count.note_sent(number, count.usual_units);
        }
        self.0.reserve_exact(1);
        self.0.push(count);
        self.0.len() - 1
    }
}

#[inline]
fn is_named(count: &Count, quota: &Quota<'_>) -> bool {
    *count.name == *quota.name && count.place == quota.place
}
