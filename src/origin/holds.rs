//! The named waits that bind without any further evidence.

use super::demand::Demand;
use super::scope::Scope;
use std::collections::HashMap;

/// No one header may silence an origin for more seconds than this.
pub(super) const MAX_HOLD: f64 = 24.0 * 3600.0;
/// With more at one origin, the half that ends first is forgotten.
const MAX_HOLDS: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hold {
    pub(super) until: f64,
    /// This process was told of it by the server.
    pub(super) is_own: bool,
}

/// Each is for one URL and credential, or for the whole origin.
#[derive(Debug, Default)]
pub(super) struct Holds {
    by_scope: HashMap<Scope, Hold>,
    last_end: f64,
}

impl Holds {
    pub(super) fn active(&self, now: f64) -> impl Iterator<Item = (Scope, Hold)> {
        let all = self.by_scope.iter().map(|(scope, hold)| (*scope, *hold));
        all.filter(move |(_, hold)| hold.until > now)
    }

    /// The end of the longest hold on a request, and a scope that it binds.
    #[inline]
    pub(super) fn on(&self, demand: &Demand, now: f64) -> Option<(f64, Scope)> {
        if self.last_end <= now {
            return None;
        }
        let same = (!demand.has_content).then(|| Scope::same(demand.traits));
        #[cfg(feature = "redis")]
        let same = same.into_iter().chain(same.map(Scope::shared));
        let scopes = same.into_iter().chain([Scope::ORIGIN]);
        let ends = scopes.filter_map(|scope| Some((self.by_scope.get(&scope)?.until, scope)));
        ends.filter(|(until, _)| *until > now).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Returns by how much the scope's hold grew.
    pub(super) fn insert(&mut self, scope: Scope, new: Hold, now: f64) -> f64 {
        if self.last_end <= now {
            self.by_scope = HashMap::new();
        } else if self.by_scope.len() >= MAX_HOLDS {
            let mut ends: Vec<_> = self.by_scope.values().map(|hold| hold.until).collect();
            let median = *ends.select_nth_unstable_by(MAX_HOLDS / 2, f64::total_cmp).1;
            self.by_scope.retain(|scope, hold| hold.until > median.max(now) || !scope.is_one_url());
        }
        self.last_end = self.last_end.max(new.until);
        let hold = self.by_scope.entry(scope).or_insert(Hold { until: now, ..new });
        let growth = if hold.until <= now { f64::INFINITY } else { new.until - hold.until };
        if new.until > hold.until {
            *hold = new;
        }
        growth
    }
}
