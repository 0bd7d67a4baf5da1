//! The requests that wait for one origin, and whose turn it is.
//!
//! All join one line. When the first in a line is kept back by a narrower scope, it moves to a line
//! for that scope, so that it is in nobody's way. Only the firsts and one watcher have their timers
//! set for the next turn, so a send takes the same few polls however long the queue is.

use super::demand::Demand;
use super::pace::Pressure;
use super::record::Delay;
use super::scope::Scope;
use crate::attempt::Activity;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::task::Waker;

/// The seconds that a waiter may leave its turn unused. It may be a future that its owner has set
/// aside, so it then loses its place in line until it is polled again.
const GRACE: f64 = 0.002;
/// The most waiters that lose their place at once. The number grows while none takes its turn.
const MAX_PASSED_OVER: usize = 64;
/// One turn in so many is offered to the next lower priority.
const SHARE_OF_LOWER: u64 = 8;

/// The latest turns whose tenants are remembered.
const RECENT_TURNS: usize = 32;

/// Who a waiter is. The order is that of the fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// Zero for a request that has had its turn, and then the priorities from the highest.
    pub(super) rank: u8,
    pub(super) tenant: u64,
    /// Its number in the order of arrival.
    pub(super) number: i64,
}

struct Entry {
    demand: Demand,
    waker: Waker,
    /// When its own timer wakes it. `None` if it has been woken.
    wakes_at: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Order {
    /// The rank whose turn it is, if it has a waiter.
    rank: u8,
    is_newest_first: bool,
}

impl Order {
    /// The lower goes first.
    fn age(self, place: Place) -> i64 {
        if self.is_newest_first { -place.number } else { place.number }
    }
}

/// Within a rank, tenants take turns. A tenant has the same turn in every line.
struct Line {
    scope: Scope,
    reason: Option<Activity>,
    entries: BTreeMap<Place, Entry>,
    /// The rank, the turn and the tenant.
    turns: BTreeSet<(u8, i64, u64)>,
    turn_of: HashMap<(u8, u64), i64>,
}

impl Line {
    fn first(&self, order: Order) -> Option<Place> {
        let highest = self.turns.first()?;
        let offered =
            self.turns.range((order.rank, i64::MIN, 0)..).next().filter(|_| highest.0 > 0);
        let &(rank, _, tenant) = offered.unwrap_or(highest);
        let mut own = self.of_tenant(rank, tenant);
        if order.is_newest_first && rank > 0 { own.next_back() } else { own.next() }
    }

    fn of_tenant(&self, rank: u8, tenant: u64) -> impl DoubleEndedIterator<Item = Place> {
        let place = |number| Place { rank, tenant, number };
        self.entries.range(place(i64::MIN)..=place(i64::MAX)).map(|(place, _)| *place)
    }

    /// That of the waiter's tenant, if it has anyone in this line.
    fn turn(&self, place: Place) -> Option<i64> {
        self.turn_of.get(&(place.rank, place.tenant)).copied()
    }

    fn remove(&mut self, place: Place) -> Option<Entry> {
        let entry = self.entries.remove(&place)?;
        if self.of_tenant(place.rank, place.tenant).next().is_none() {
            self.set_turn(place, None);
        }
        Some(entry)
    }

    fn set_turn(&mut self, Place { rank, tenant, .. }: Place, turn: Option<i64>) {
        if let Some(old) = self.turn_of.remove(&(rank, tenant)) {
            self.turns.remove(&(rank, old, tenant));
        }
        self.turn_of.extend(turn.map(|turn| ((rank, tenant), turn)));
        self.turns.extend(turn.map(|turn| (rank, turn, tenant)));
    }
}

/// Where a waiter stands.
pub(super) enum Turn {
    Now,
    /// It is to look again at this time.
    At(f64),
    /// It is woken when it is first.
    Behind,
}

#[derive(Default)]
pub(super) struct Queue {
    /// None is empty.
    lines: Vec<Line>,
    /// Numbers the arrivals and the tenants' turns.
    counter: i64,
    served: u64,
    /// Who had the latest turns, the latest first. When they come back, they are no newcomers.
    recent: VecDeque<u64>,
    /// All that wait, in a line or out of it.
    len: usize,
    /// The waiter that may leave, and since when.
    called: Option<(Place, f64)>,
    /// The time of the next turn, if none is called.
    next_turn: f64,
    /// The waiter that looks whether each turn is taken.
    watcher: Option<Place>,
    passed_over: usize,
    newest_first_until: f64,
    /// The oldest may be rejected for what they are, so a probe is the newest.
    pub(super) is_probing: bool,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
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
    pub(super) fn pressure(&self, now: f64) -> Pressure {
        Pressure { queued: self.len, are_giving_up: now < self.newest_first_until }
    }

    /// In the order of arrival, each request of a long queue leaves just before its caller gives
    /// up. So the newest go first, for as long again as that caller has waited.
    pub(super) fn note_giving_up(&mut self, waited: f64, now: f64) {
        self.newest_first_until = self.newest_first_until.max(now + waited);
    }

    /// Whether a new request that nothing keeps back must still take its place.
    pub(super) fn has_claim_before(
        &self,
        demand: &Demand,
        delay: impl Fn(&Demand) -> Option<Delay>,
        now: f64,
    ) -> bool {
        let order = self.order(now);
        let is_free = |line: &Line| {
            line.first(order).is_some_and(|it| delay(&line.entries[&it].demand).is_none())
        };
        self.lines.iter().any(is_free) || self.quota_line(demand).is_some()
    }

    /// About how many waiters would leave before a new one of this rank and tenant.
    pub(super) fn ahead_of(&self, place: Place, demand: &Demand, now: f64) -> usize {
        let rivals = self.lines.iter().filter(|line| line.scope.contains(demand.traits));
        let ahead = |line: &Line| {
            let is_alone = |first: &(u8, i64, u64)| first.0 > place.rank;
            match line.turn(place).is_some() {
                _ if line.turns.first().is_none_or(is_alone) => 0,
                // At the least: of several tenants, one with few requests waits less.
                true => line.entries.len() / line.turns.len(),
                false => line.turns.len(),
            }
        };
        if now < self.newest_first_until { 0 } else { rivals.map(ahead).sum() }
    }

    /// The number of a waiter that is not yet in a line.
    pub(super) fn reserve(&mut self) -> i64 {
        (self.counter, self.len) = (self.counter + 1, self.len + 1);
        self.counter
    }

    pub(super) fn leave(&mut self, place: Place) {
        self.step_out(place, false);
        self.len -= 1;
    }

    /// Leaves the line, and keeps the number to come back with.
    pub(super) fn step_out(&mut self, place: Place, is_served: bool) -> Option<Waker> {
        let entry = self.lines.iter_mut().find_map(|line| line.remove(place));
        self.counter += 1;
        for line in self.lines.iter_mut().filter(|line| is_served && line.turn(place).is_some()) {
            line.set_turn(place, Some(self.counter));
        }
        self.lines.retain(|line| !line.entries.is_empty());
        self.called.take_if(|(called, _)| *called == place);
        self.watcher.take_if(|watcher| *watcher == place);
        if is_served && place.rank > 0 {
            (self.served, self.passed_over) = (self.served + 1, 0);
            self.recent.truncate(RECENT_TURNS - 1);
            self.recent.push_front(place.tenant);
        }
        entry.map(|entry| entry.waker)
    }

    /// Stays in line or joins it, and says where the waiter stands. `delay` gives what keeps a
    /// request back.
    pub(super) fn stand(
        &mut self,
        place: Place,
        demand: &Demand,
        waker: &Waker,
        delay: impl Fn(&Demand) -> Option<Delay>,
        now: f64,
    ) -> Turn {
        let is_joining = self.entry(place).is_none();
        if is_joining {
            let own = delay(demand).map(|delay| (delay.scope, Some(delay.reason)));
            let line = self.quota_line(demand).map(|it| (it, None)).or(own).unwrap_or_default();
            let entry = Entry { demand: demand.clone(), waker: waker.clone(), wakes_at: None };
            let turn = self.lines.iter().find_map(|line| line.turn(place));
            self.join(line, place, entry, turn.unwrap_or_else(|| self.new_turn(place, now)));
        }
        self.sort(&delay, now);
        let is_overdue = |(called, since): (Place, f64)| called != place && now >= since + GRACE;
        let was_overdue = self.called.is_some_and(is_overdue);
        if was_overdue {
            self.pass_over(place, &delay, now);
        }
        let is_called = self.called.is_some_and(|(called, _)| called == place);
        let order = self.order(now);
        let is_first = self.lines.iter().any(|line| line.first(order) == Some(place));
        // Whoever has just been polled is the likeliest to be polled again.
        if (is_joining || was_overdue) && !is_called {
            self.watcher = Some(place);
        }
        let own_turn = is_first.then(|| delay(demand).map_or(self.next_look(), |it| it.until));
        let look = (self.watcher == Some(place)).then(|| self.next_look());
        let wakes_at = own_turn.into_iter().chain(look).reduce(f64::min);
        let entry = self.entry(place).expect("it has joined");
        entry.waker.clone_from(waker);
        entry.wakes_at = (!is_called).then_some(wakes_at.unwrap_or(f64::INFINITY));
        if is_called { Turn::Now } else { wakes_at.map_or(Turn::Behind, Turn::At) }
    }

    /// After a change: wakes the firsts that can leave sooner than they know, and the watcher.
    pub(super) fn call(&mut self, delay: impl Fn(&Demand) -> Option<Delay>, now: f64) {
        self.sort(&delay, now);
        let (order, called) = (self.order(now), self.called.map(|(place, _)| place));
        for index in 0..self.lines.len() {
            let Some(first) = self.lines[index].first(order) else { continue };
            let free_at = if called == Some(first) { f64::MIN } else { f64::INFINITY };
            let time =
                delay(&self.lines[index].entries[&first].demand).map_or(free_at, |it| it.until);
            self.wake_for(first, time);
        }
        if self.watcher.is_none() || self.watcher == called {
            let places = self.lines.iter().flat_map(|line| line.entries.keys().rev().take(2));
            self.watcher =
                places.filter(|place| Some(**place) != called).max_by_key(|it| it.number).copied();
        }
        if let Some(watcher) = self.watcher {
            self.wake_for(watcher, self.next_look());
        }
    }

    /// Wakes each waiter that this is true of.
    pub(super) fn wake_if(&mut self, should_wake: impl Fn(&Demand) -> bool) {
        for entry in self.lines.iter_mut().flat_map(|line| line.entries.values_mut()) {
            if entry.wakes_at.take_if(|_| should_wake(&entry.demand)).is_some() {
                self.woken.push(entry.waker.clone());
            }
        }
    }

    fn wake_for(&mut self, place: Place, time: f64) {
        let waker = self.entry(place).and_then(|entry| {
            entry.wakes_at.take_if(|known| time < *known).map(|_| entry.waker.clone())
        });
        self.woken.extend(waker);
    }

    /// The turn of a tenant that has nobody waiting.
    fn new_turn(&self, place: Place, now: f64) -> i64 {
        if self.recent.contains(&place.tenant) { place.number } else { self.order(now).age(place) }
    }

    fn next_look(&self) -> f64 {
        self.called.map_or(self.next_turn, |(_, since)| since + GRACE + 1e-6)
    }

    fn order(&self, now: f64) -> Order {
        let is_offered = |every: u64| u8::from(self.served % every == every - 1);
        let firsts =
            self.lines.iter().filter_map(|line| line.turns.range((1, i64::MIN, 0)..).next());
        let lowest = self.lines.iter().filter_map(|line| Some(line.turns.last()?.0)).max();
        let highest = firsts.map(|(rank, ..)| *rank).min().unwrap_or(1);
        let rank = (highest + is_offered(SHARE_OF_LOWER) + is_offered(SHARE_OF_LOWER.pow(2)))
            .min(lowest.unwrap_or(1));
        Order { rank, is_newest_first: self.is_probing || now < self.newest_first_until }
    }

    /// A line that waits for a quota. A costly request would starve there if cheap ones went ahead.
    fn quota_line(&self, demand: &Demand) -> Option<Scope> {
        let mut lines = self.lines.iter().filter(|line| line.reason == Some(Activity::Quota));
        lines
            .find(|line| demand.cost.is_some() && line.scope.contains(demand.traits))
            .map(|line| line.scope)
    }

    /// Takes waiters that leave their turn unused out of line, as far as the one that has noticed.
    fn pass_over(&mut self, noticer: Place, delay: impl Fn(&Demand) -> Option<Delay>, now: f64) {
        self.passed_over = (8 * self.passed_over).clamp(1, MAX_PASSED_OVER);
        for _ in 0..self.passed_over {
            let Some((called, _)) = self.called.filter(|(called, _)| *called != noticer) else {
                break;
            };
            let waker = self.step_out(called, false);
            self.woken.extend(waker);
            self.sort(&delay, now);
        }
    }

    /// Moves firsts that a narrower scope keeps back to its line, and calls the best free one.
    fn sort(&mut self, delay: impl Fn(&Demand) -> Option<Delay>, now: f64) {
        let (order, mut index, mut free) = (self.order(now), 0, None);
        let precedence = |place: Place, turn| {
            (place.rank > 0, place.rank < order.rank, place.rank, turn, order.age(place))
        };
        self.next_turn = f64::INFINITY;
        while let Some(line) = self.lines.get_mut(index) {
            let Some(first) = line.first(order) else {
                self.lines.remove(index);
                continue;
            };
            match delay(&line.entries[&first].demand) {
                Some(Delay { scope, reason, .. }) if !scope.covers(line.scope) => {
                    let turn = line.turn(first);
                    let entry = line.remove(first).expect("it is the first");
                    // It may now be the first of a line that has been looked at.
                    if self.join((scope, Some(reason)), first, entry, turn.expect("it was in line"))
                        < index
                    {
                        (index, free) = (0, None);
                    }
                    continue;
                }
                Some(delay) => self.next_turn = self.next_turn.min(delay.until),
                None => {
                    free =
                        free.into_iter().chain([(precedence(first, line.turn(first)), first)]).min()
                }
            }
            index += 1;
        }
        self.called =
            free.map(|(_, place)| self.called.filter(|it| it.0 == place).unwrap_or((place, now)));
    }

    /// Returns the index of the line.
    fn join(
        &mut self,
        (scope, reason): (Scope, Option<Activity>),
        place: Place,
        entry: Entry,
        turn: i64,
    ) -> usize {
        let index = self.lines.iter().position(|line| line.scope == scope).unwrap_or_else(|| {
            let (entries, turns, turn_of) = Default::default();
            self.lines.push(Line { scope, reason, entries, turns, turn_of });
            self.lines.len() - 1
        });
        self.lines[index].entries.insert(place, entry);
        self.lines[index].set_turn(place, Some(turn));
        index
    }

    fn entry(&mut self, place: Place) -> Option<&mut Entry> {
        self.lines.iter_mut().find_map(|line| line.entries.get_mut(&place))
    }
}
