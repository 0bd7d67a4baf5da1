//! The circuits of one origin, and which requests each one covers.
//!
//! Failures in a row share a circuit, for what they have in common. A success elsewhere proves
//! that the trouble is no wider, so that circuit is set apart and counts only its own requests.

use super::circuit::{Circuit, CircuitState, Failure};
use super::settings::Thresholds;
use crate::util::scope::{Group, Scope};
use std::time::Duration;
use tokio::time::Instant;

/// Circuits set apart at one origin. The one that failed longest ago makes room.
const MAX_APART: usize = 32;

#[derive(Default)]
pub(super) struct OriginCircuits {
    /// For the failures since the last success, outside the circuits that are apart.
    current: Option<Circuit>,
    apart: Vec<Circuit>,
}

impl OriginCircuits {
    pub(super) fn is_empty(&self) -> bool {
        self.current.is_none() && self.apart.is_empty()
    }

    /// The state for requests on a route, or for the origin if nothing has shown it to be up.
    pub(super) fn state(&self, route: Option<Group>, now: Instant) -> CircuitState {
        let on_route = |circuit: &&Circuit| {
            route.is_some_and(|route| circuit.scope.for_any_credential().contains(route))
        };
        let mut states =
            (self.current.iter()).chain(self.apart.iter().filter(on_route)).map(|it| it.state(now));
        states.find(|state| *state != CircuitState::Closed).unwrap_or(CircuitState::Closed)
    }

    /// The circuit that a request has to pass. An open one comes first.
    pub(super) fn covering(&mut self, group: Group, now: Instant) -> Option<&mut Circuit> {
        let all = self.current.iter_mut().chain(&mut self.apart);
        all.filter(|circuit| circuit.scope.contains(group))
            .min_by_key(|it| it.state(now) == CircuitState::Closed)
    }

    /// Counts a failure that `is_origins` own, as a refused connection is, or else its group's.
    /// Returns the interval if a circuit opens for one.
    pub(super) fn fail(
        &mut self,
        thresholds: &Thresholds,
        failure: Failure,
        is_origins: bool,
        now: Instant,
    ) -> Option<Duration> {
        self.forget_stale(now);
        let group = failure.target.group;
        let is_current_open = self
            .current
            .as_ref()
            .is_some_and(|it| it.scope.contains(group) && it.state(now) != CircuitState::Closed);
        let own = self
            .apart
            .iter_mut()
            .find(|it| it.scope.contains(group) && !is_origins && !is_current_open);
        let circuit = own.unwrap_or_else(|| {
            let current =
                self.current.get_or_insert_with(|| Circuit::new(Scope::group(group), now));
            current.scope =
                if is_origins { Scope::ORIGIN } else { current.scope.widened_to(group) };
            current
        });
        circuit.fail(thresholds, failure, now)
    }

    /// Any success closes the circuits that cover it. Says whether one was open.
    pub(super) fn succeed(&mut self, group: Group, now: Instant) -> bool {
        self.forget_stale(now);
        if self.current.is_some() && self.apart.len() == MAX_APART {
            self.apart.sort_by_key(Circuit::latest_failure);
            self.apart.remove(0);
        }
        self.apart.extend(self.current.take());
        let closed = self.apart.extract_if(.., |circuit| circuit.scope.contains(group));
        closed.filter(|circuit| circuit.state(now) != CircuitState::Closed).count() > 0
    }

    pub(super) fn abandon(&mut self, probe: Instant) {
        self.current.iter_mut().chain(&mut self.apart).for_each(|circuit| circuit.abandon(probe));
    }

    fn forget_stale(&mut self, now: Instant) {
        self.current.take_if(|circuit| circuit.is_stale(now));
        self.apart.retain(|circuit| !circuit.is_stale(now));
    }
}
