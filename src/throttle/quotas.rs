//! The quotas that an origin reports, and which requests draw on each.
//!
//! A quota belongs to a credential. One that names a resource covers only the routes that have
//! reported it.

use super::allowance::{Allowance, Shortage};
use super::cost::Demand;
use super::feedback::Feedback;
use crate::util::scope::{Group, Scope, hash};

/// For one origin. The one reported longest ago makes room.
const MAX_QUOTAS: usize = 128;
/// In one response. Anthropic reports the most, with four.
const MAX_REPORTED: usize = 8;
/// For one resource. The one that joined first makes room.
const MAX_ROUTES: usize = 32;

#[derive(Debug)]
struct Entry {
    credential: Scope,
    /// A hash of its name and resource, so that a server's long names cost no memory.
    name: u64,
    /// Empty if it names no resource.
    routes: Vec<Scope>,
    /// Requests that left before this were all counted as drawing on it.
    known_since: f64,
    allowance: Allowance,
}

impl Entry {
    fn covers(&self, group: Group) -> bool {
        self.credential.contains(group)
            && (self.routes.is_empty() || self.routes.iter().any(|route| route.contains(group)))
    }
}

#[derive(Debug, Default)]
pub(super) struct Quotas(Vec<Entry>);

impl Quotas {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each quota that is too low for the request, with a scope whose requests all draw on it.
    pub(super) fn shortages(
        &self,
        demand: Demand,
        now: f64,
    ) -> impl Iterator<Item = (Scope, Shortage)> {
        self.0.iter().filter(move |entry| entry.covers(demand.group)).filter_map(move |entry| {
            let scope =
                if entry.routes.is_empty() { entry.credential } else { Scope::group(demand.group) };
            Some((scope, entry.allowance.shortage(demand.cost, now)?))
        })
    }

    pub(super) fn on_send(&mut self, demand: Demand, now: f64) {
        let covering = self.0.iter_mut().filter(|entry| entry.covers(demand.group));
        covering.for_each(|entry| entry.allowance.on_send(demand.cost, now));
    }

    /// Takes in an answer, after which `in_flight` requests are out. If its wait is the time that a
    /// bucket takes to fill, this shortens it to the time until such a request fits.
    pub(super) fn on_answer(
        &mut self,
        demand: Demand,
        sent_at: f64,
        feedback: &mut Feedback<'_>,
        in_flight: u32,
        now: f64,
    ) {
        for entry in &mut self.0 {
            if in_flight == 0 {
                entry.allowance.forget_in_flight();
            } else if sent_at < entry.known_since {
                entry.allowance.on_answer(None);
            } else if entry.covers(demand.group) {
                entry.allowance.on_answer(demand.cost);
            }
        }
        let (mut until_it_fits, mut is_wait_a_refill) = (0.0f64, false);
        for quota in feedback.quotas.iter().filter(|quota| quota.reset.is_some()).take(MAX_REPORTED)
        {
            let name = hash(feedback.resource.unwrap_or(0), quota.name.as_bytes());
            let name = hash(name, &[quota.place]);
            let is_same =
                |entry: &Entry| entry.name == name && entry.credential.contains(demand.group);
            let place = self.0.iter().position(is_same).inspect(|place| {
                self.0[*place].allowance.report(quota, sent_at, now);
            });
            let place = place.unwrap_or_else(|| {
                let (credential, allowance) =
                    (Scope::credential(demand.group), Allowance::new(quota, in_flight, now));
                self.insert(Entry {
                    credential,
                    name,
                    routes: Vec::new(),
                    known_since: now,
                    allowance,
                })
            });
            let Entry { routes, allowance, .. } = &mut self.0[place];
            if feedback.resource.is_some() && !routes.contains(&Scope::route(demand.group)) {
                routes.drain(..routes.len().saturating_sub(MAX_ROUTES - 1));
                routes.push(Scope::route(demand.group));
            }
            let reset = quota.reset.map(|reset| reset.min(super::feedback::MAX_HOLD).as_secs_f64());
            is_wait_a_refill |= allowance.refills && reset == feedback.wait;
            if allowance.refills || quota.remaining == 0 {
                until_it_fits = until_it_fits.max(allowance.time_for(demand.cost) - now);
            }
        }
        if is_wait_a_refill && !feedback.has_retry_after && until_it_fits > 0.0 {
            // After a success, the quota itself keeps the next request back.
            let is_window_empty = feedback.quotas.iter().any(|it| {
                it.reset.is_some_and(|reset| {
                    it.remaining == 0 && (reset.as_secs_f64() - until_it_fits).abs() < 1e-3
                })
            });
            feedback.wait = (!feedback.is_success || is_window_empty).then_some(until_it_fits);
        }
        // A quota that has reset and is no longer mentioned is gone.
        self.0.retain(|entry| entry.allowance.resets_at >= now || !entry.covers(demand.group));
    }

    fn insert(&mut self, entry: Entry) -> usize {
        if self.0.len() == MAX_QUOTAS {
            let times = self.0.iter().map(|entry| entry.allowance.reported_at).enumerate();
            let oldest = times.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(place, _)| place);
            self.0.swap_remove(oldest);
        }
        self.0.reserve_exact(1);
        self.0.push(entry);
        self.0.len() - 1
    }
}
