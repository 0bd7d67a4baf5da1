//! The requests that wait for one origin, and whose turn it is.
//!
//! All join one line. When the first in a line is kept back by a narrower scope, it moves to a line
//! for that scope, so that it is in nobody's way. Among the firsts, the oldest that can leave does.

use super::cost::Demand;
use super::gate::Delay;
use crate::util::scope::Scope;
use std::collections::BTreeMap;
use std::task::Waker;

/// A waiter's number, in order of arrival.
pub(super) type Place = u64;

struct Entry {
    demand: Demand,
    waker: Waker,
    /// When its own timer wakes it. `None` if it has been woken.
    wakes_at: Option<f64>,
}

struct Line {
    scope: Scope,
    /// Never empty.
    entries: BTreeMap<Place, Entry>,
}

/// Where a waiter stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Turn {
    Now,
    /// It is first in its line, and may leave at this time.
    At(f64),
    /// It is woken when it is first. With the time since which the turn is another's, if it is.
    Behind(Option<f64>),
}

#[derive(Default)]
pub(super) struct Queue {
    lines: Vec<Line>,
    arrivals: Place,
    /// All that wait, in a line or for the inner service.
    len: usize,
    /// The waiter that may leave, and since when.
    called: Option<(Place, f64)>,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn has_line(&self) -> bool {
        !self.lines.is_empty()
    }

    #[inline]
    pub(super) fn firsts(&self) -> impl Iterator<Item = Demand> {
        self.lines.iter().filter_map(|line| Some(line.entries.values().next()?.demand))
    }

    /// How many waiters stand in the lines whose first `is_rival`.
    pub(super) fn len_within(&self, is_rival: impl Fn(Demand) -> bool) -> usize {
        let is_rivals =
            |line: &&Line| line.entries.values().next().is_some_and(|it| is_rival(it.demand));
        self.lines.iter().filter(is_rivals).map(|line| line.entries.len()).sum()
    }

    /// A place that is not yet in a line.
    pub(super) fn reserve(&mut self) -> Place {
        (self.arrivals, self.len) = (self.arrivals + 1, self.len + 1);
        self.arrivals
    }

    pub(super) fn leave(&mut self, place: Place) {
        self.step_out(place);
        self.len -= 1;
    }

    /// Leaves the line, and keeps the place to come back to.
    pub(super) fn step_out(&mut self, place: Place) {
        self.lines
            .retain_mut(|line| line.entries.remove(&place).is_none() || !line.entries.is_empty());
        self.called.take_if(|(called, _)| *called == place);
    }

    /// Stays in line or joins it, and says where the waiter stands. `delay` gives what keeps a
    /// request back.
    pub(super) fn stand(
        &mut self,
        (place, demand, waker): (Place, Demand, &Waker),
        delay: impl Fn(Demand) -> Option<Delay>,
        now: f64,
    ) -> Turn {
        match self.entry(place) {
            Some(entry) => entry.waker.clone_from(waker),
            None => {
                // Straight to the line of what keeps it back, if that is narrow.
                let scope = delay(demand).map(|delay| delay.scope);
                let scope = scope.or(self.costlier_line(demand)).unwrap_or(Scope::ORIGIN);
                self.join(scope, place, Entry { demand, waker: waker.clone(), wakes_at: None });
            }
        }
        self.sort(&delay, now);
        let is_first = self.lines.iter().any(|line| line.entries.keys().next() == Some(&place));
        let turn = match (self.called, is_first.then(|| delay(demand)).flatten()) {
            (Some((called, _)), _) if called == place => Turn::Now,
            (_, Some(delay)) => Turn::At(delay.until),
            (called, None) => Turn::Behind(called.map(|(_, since)| since)),
        };
        let entry = self.entry(place).expect("it has joined");
        entry.wakes_at = match turn {
            Turn::Now => None,
            Turn::At(time) => Some(time),
            Turn::Behind(_) => Some(f64::INFINITY),
        };
        turn
    }

    /// A line whose first saves up for a higher cost, and would starve if such requests went ahead.
    #[inline]
    pub(super) fn costlier_line(&self, demand: Demand) -> Option<Scope> {
        let cost = |demand: Demand| demand.cost.map(|cost| cost.0);
        let mut lines = self.lines.iter().filter(|line| line.scope.contains(demand.group));
        let is_costlier = |entry: &Entry| cost(entry.demand) > cost(demand);
        Some(lines.find(|line| line.entries.values().next().is_some_and(is_costlier))?.scope)
    }

    /// After a change: the wakers of the firsts that can leave sooner than they know.
    pub(super) fn wakers(
        &mut self,
        delay: impl Fn(Demand) -> Option<Delay>,
        now: f64,
    ) -> Vec<Waker> {
        self.sort(&delay, now);
        let firsts = self.lines.iter_mut().filter_map(|line| line.entries.iter_mut().next());
        let due = firsts.filter_map(|(place, entry)| {
            let is_called = self.called.is_some_and(|(called, _)| called == *place);
            let time = delay(entry.demand)
                .map_or(if is_called { f64::MIN } else { f64::INFINITY }, |it| it.until);
            entry.wakes_at.take_if(|known| time < *known).map(|_| entry.waker.clone())
        });
        due.collect()
    }

    /// Wakes everyone, in order, to look at a change that may end their wait with an error.
    pub(super) fn all_wakers(&self) -> Vec<Waker> {
        let entries = self.lines.iter().flat_map(|line| &line.entries);
        let in_order: BTreeMap<_, _> =
            entries.map(|(place, entry)| (place, entry.waker.clone())).collect();
        in_order.into_values().collect()
    }

    /// Empties the lines and returns their wakers. Those that are still polled will stand again.
    pub(super) fn drain_wakers(&mut self) -> Vec<Waker> {
        let wakers = self.all_wakers();
        (self.lines, self.called) = (Vec::new(), None);
        wakers
    }

    /// Moves firsts that a narrower scope keeps back to its line, and calls the oldest free one.
    fn sort(&mut self, delay: impl Fn(Demand) -> Option<Delay>, now: f64) {
        let (mut index, mut oldest_free) = (0, None::<Place>);
        while let Some(line) = self.lines.get_mut(index) {
            let Some(first) = line.entries.first_entry() else {
                self.lines.remove(index);
                continue;
            };
            match delay(first.get().demand) {
                Some(Delay { scope, .. }) if !scope.covers(line.scope) => {
                    let (place, entry) = first.remove_entry();
                    self.join(scope, place, entry);
                    continue;
                }
                Some(_) => {}
                None => oldest_free = Some(*first.key().min(&oldest_free.unwrap_or(Place::MAX))),
            }
            index += 1;
        }
        self.called =
            oldest_free.map(|place| self.called.filter(|it| it.0 == place).unwrap_or((place, now)));
    }

    fn join(&mut self, scope: Scope, place: Place, entry: Entry) {
        match self.lines.iter_mut().find(|line| line.scope == scope) {
            Some(line) => drop(line.entries.insert(place, entry)),
            None => self.lines.push(Line { scope, entries: BTreeMap::from([(place, entry)]) }),
        }
    }

    fn entry(&mut self, place: Place) -> Option<&mut Entry> {
        self.lines.iter_mut().find_map(|line| line.entries.get_mut(&place))
    }
}
