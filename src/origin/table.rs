//! The bounded table of origins that all clones of a layer share, and each origin's lock and clock.

use super::demand::{Demand, seconds};
use super::hedging::Hedging;
use super::holds::{Hold, MAX_HOLD};
use super::outage::Thresholds;
use super::queue::Queue;
use super::record::{Changes, Record, Report, Ticket};
use super::refusal::check;
use super::scope::Scope;
use super::settings::{Limits, Settings};
use super::snapshot::OriginSnapshot;
use crate::telemetry::{self, Name, OriginName};
use crate::util::origin::{origin, write_origin};
use crate::util::{clock, hash, lock};
use http::Uri;
use http::request::Parts;
use std::collections::HashMap;
use std::fmt::{self, Write};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::task::Waker;
use std::time::Duration;
use tokio::time::Instant;

/// For each origin that the table has room for, it keeps the ends of so many evicted origins' holds.
const HOLDS_PER_ORIGIN: usize = 20;
/// The backlog of an outage that has lasted this many seconds is served newest first.
const LONG_OUTAGE: f64 = 10.0;

pub(crate) type KeyFn = dyn Fn(&Parts) -> Option<String> + Send + Sync;

/// Stands for the origin of requests whose URI has none, as inside a tonic channel. Each service
/// that a layer makes has its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Channel(u64);

impl Channel {
    pub(crate) fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self(COUNT.fetch_add(1, Relaxed))
    }
}

/// One origin, or one of the user's keys.
pub(crate) struct Origin {
    /// `scheme://host:port`, `channel-N`, or the hash of a key with any endpoint after a space.
    pub(super) key: Box<str>,
    /// The zero of the record's times.
    start: Instant,
    state: Mutex<State>,
    #[cfg(feature = "redis")]
    pub(super) this: std::sync::Weak<Origin>,
}

pub(super) struct State {
    pub(super) record: Record,
    pub(super) queue: Queue,
    hedging: Option<Box<Hedging>>,
    layer: Name,
    /// The rate after the last wave, and when that ended.
    logged_pace: (f64, Option<f64>),
    #[cfg(feature = "redis")]
    pub(super) link: super::link::Link,
}

impl State {
    /// Takes in what became of a request, and wakes the waiters who must now give up.
    #[inline]
    pub(super) fn take_report(
        &mut self,
        demand: &Demand,
        ticket: &Ticket,
        report: &Report<'_>,
        now: f64,
    ) -> Changes {
        let changes = self.record.on_report(demand, ticket, report, self.queue.pressure(now), now);
        self.queue.is_probing = self.record.outages.is_total();
        if changes.is_stricter {
            self.wake_the_refused(now);
        }
        if let Some(lasted) = changes.ended_outage.filter(|lasted| *lasted > LONG_OUTAGE) {
            self.queue.note_giving_up(lasted, now);
        }
        #[cfg(feature = "redis")]
        if changes.wait.is_some() && demand.is_throttled {
            self.link.tell(super::link::Update::Hold);
        }
        changes
    }

    pub(super) fn wake_the_refused(&mut self, now: f64) {
        self.queue.wake_if(|demand| check(&self.record, demand, 0, now).is_err());
    }

    /// The scope and the rate, if a wave has just lowered it.
    #[inline]
    fn take_cut(&mut self) -> Option<(Scope, f64)> {
        let (pace, (before, cycle)) = (&self.record.pace, self.logged_pace);
        self.logged_pace =
            (if pace.is_in_wave() { before } else { pace.rate() }, pace.cycle_began());
        if cycle == self.logged_pace.1 {
            return None;
        }
        #[cfg(feature = "redis")]
        self.link.tell(super::link::Update::Estimate);
        let (scope, ..) = pace.lesson().filter(|_| pace.rate() < before)?;
        Some((scope, pace.rate()))
    }

    /// Takes the pace as it is for known, because another process has set it.
    #[cfg(feature = "redis")]
    pub(super) fn skip_cut(&mut self) {
        self.logged_pace = (self.record.pace.rate(), self.record.pace.cycle_began());
    }
}

impl Origin {
    #[inline]
    pub(super) fn time(&self, instant: Instant) -> f64 {
        instant.saturating_duration_since(self.start).as_secs_f64()
    }

    pub(super) fn instant(&self, time: f64) -> Option<Instant> {
        clock::if_ever(self.start, seconds(time))
    }

    /// The clock is read under the lock. An earlier reading could lie before another thread's
    /// latest send, which would look like a slot that is not yet due.
    #[inline]
    pub(super) fn read<T>(&self, look: impl FnOnce(&mut State, f64) -> T) -> T {
        look(&mut lock(&self.state), self.time(Instant::now()))
    }

    /// Changes the state, and wakes the waiters that can leave sooner for it.
    #[inline]
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State, f64) -> T) -> T {
        let mut guard = lock(&self.state);
        let (state, now) = (&mut *guard, self.time(Instant::now()));
        state.record.pace.advance(state.queue.pressure(now), now);
        let result = state.layer.scope(|| change(state, now));
        if state.queue.has_line() {
            state.queue.call(|demand| state.record.delay(demand, now), now);
        }
        let (cut, woken) = (state.take_cut(), std::mem::take(&mut state.queue.woken));
        #[cfg(feature = "redis")]
        let news = state.link.news(&state.record, &state.queue, now);
        drop(guard);
        woken.into_iter().for_each(Waker::wake);
        if let Some((scope, rate)) = cut {
            telemetry::rate_cut(&self.name(), scope.label(), "rate_limited", rate);
        }
        #[cfg(feature = "redis")]
        news.into_iter().for_each(|news| news.send(&self.this));
        result
    }

    #[inline]
    pub(super) fn announce(&self, changes: &Changes, reason: &'static str) {
        if let (Some(scope), Some(wait)) = (changes.hold, changes.wait) {
            telemetry::holding(&self.name(), scope.label(), reason, seconds(wait));
        }
        if let Some(open_for) = changes.circuit {
            let uri = self.key.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
            telemetry::circuit_changed(self.layer(), uri.as_ref(), open_for.map(seconds));
        }
    }

    /// The name of the layer that keeps the record.
    pub(super) fn layer(&self) -> Name {
        lock(&self.state).layer
    }

    pub(super) fn name(&self) -> OriginName {
        OriginName { origin: self.label(), layer: self.layer() }
    }

    /// What logs and snapshots call it. Of a hash they show too little to test a guess against.
    fn label(&self) -> String {
        match self.key.split_once(' ') {
            Some((key, endpoint)) => format!("key-{key:.4} {endpoint}"),
            None if is_hashed(&self.key) => format!("key-{:.4}", self.key),
            None => self.key.to_string(),
        }
    }

    pub(crate) fn hedging<T>(&self, change: impl FnOnce(&mut Hedging) -> T) -> T {
        change(lock(&self.state).hedging.get_or_insert_default())
    }

    /// Holds the whole origin, for a layer that has no throttle within it. Returns whether the
    /// hold is new or notably longer.
    pub(crate) fn hold(&self, wait: Duration) -> bool {
        self.update(|state, now| {
            let hold = Hold { until: now + wait.as_secs_f64().min(MAX_HOLD), is_own: true };
            state.record.holds.insert(Scope::ORIGIN, hold, now)
                >= telemetry::NOTABLY_LONGER.as_secs_f64()
        })
    }

    /// What is left of a hold on the whole origin.
    pub(crate) fn held_for(&self) -> Option<Duration> {
        let any = Demand { has_content: true, ..Demand::default() };
        self.read(|state, now| {
            state.record.holds.on(&any, now).map(|(until, _)| seconds(until - now))
        })
    }

    pub(crate) fn forget(&self) {
        self.update(|state, _| {
            state.record.forget();
            #[cfg(feature = "redis")]
            {
                state.skip_cut();
                state.link.tell(super::link::Update::Clear);
            }
        });
    }

    /// The circuit is that for requests to `path`, or else for the origin as a whole.
    pub(crate) fn snapshot(&self, path: Option<&str>) -> OriginSnapshot {
        self.update(|State { record, queue, .. }, now| {
            let rate = record.pace.rate().min(1.0 / record.settings.limits.interval);
            OriginSnapshot {
                origin: self.label(),
                circuit: record.outages.state(path, now),
                hold: record
                    .longest_wait(now)
                    .map(|until| Duration::from_micros(((until - now) * 1e6).round() as u64)),
                rate: rate.is_finite().then_some(rate),
                queued: queue.len(),
                in_flight: record.in_flight as usize,
            }
        })
    }
}

fn is_hashed(key: &str) -> bool {
    key.bytes().take_while(|byte| *byte != b' ').all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Default)]
pub(crate) struct Table(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    origins: HashMap<Box<str>, Arc<Origin>>,
    /// Where the key to look up is spelled, so that a hit allocates nothing.
    key: String,
    settings: Arc<Settings>,
    layer: Name,
    /// The end of the longest hold of each origin that had to make room, by the hash of its key.
    evicted_holds: HashMap<u64, Instant>,
    /// The size at which room is made again, if busy origins have kept the table over its limit.
    next_sweep: usize,
    #[cfg(feature = "redis")]
    sharing: Option<Arc<dyn super::link::Courier>>,
}

impl Table {
    /// Puts a throttle's settings in force, also for the requests that are waiting.
    pub(crate) fn set_limits(&self, limits: &Limits) {
        self.configure(|settings| settings.limits = limits.clone());
    }

    pub(crate) fn set_thresholds(&self, thresholds: Thresholds) {
        self.configure(|settings| settings.thresholds = thresholds);
    }

    /// A layer without a name leaves that of another that shares the table.
    pub(crate) fn set_name(&self, name: Name) {
        let entries = &mut *lock(&self.0);
        if name.or(entries.layer) != entries.layer {
            entries.layer = name;
            entries.origins.values().for_each(|origin| lock(&origin.state).layer = name);
        }
    }

    fn configure(&self, change: impl FnOnce(&mut Settings)) {
        let mut entries = lock(&self.0);
        let mut settings = Settings::clone(&entries.settings);
        change(&mut settings);
        if settings == *entries.settings {
            return;
        }
        entries.settings = Arc::new(settings);
        let (settings, origins) =
            (entries.settings.clone(), Vec::from_iter(entries.origins.values().cloned()));
        drop(entries);
        for origin in origins {
            origin.update(|state, now| {
                let record = &mut state.record;
                record.is_exact = settings.limits.holds_whole_origin || is_hashed(&origin.key);
                record.settings = settings.clone();
                if record.is_exact {
                    // Its requests are no longer told apart, so a narrower wait would bind none.
                    let named = record.outages.iter().map(|it| it.named_until);
                    let named = named.map(|until| Hold { until, is_own: false });
                    let holds = record.holds.active(now).map(|(_, hold)| hold).chain(named);
                    for hold in Vec::from_iter(holds) {
                        record.holds.insert(Scope::ORIGIN, hold, now);
                    }
                }
                state.wake_the_refused(now);
            });
        }
    }

    #[cfg(feature = "redis")]
    pub(super) fn set_courier(&self, shared: Arc<dyn super::link::Courier>) {
        let mut entries = lock(&self.0);
        entries
            .origins
            .values()
            .for_each(|origin| origin.read(|state, _| state.link.join(&origin.key, &shared)));
        entries.sharing = Some(shared);
    }

    /// A request's record. Under failover, which `is_routed`, a key has one for each endpoint.
    #[inline]
    pub(crate) fn of(
        &self,
        request: &Parts,
        key: Option<&KeyFn>,
        is_routed: bool,
        channel: Channel,
    ) -> Arc<Origin> {
        let (key, uri) = (key.and_then(|key| key(request)), &request.uri);
        let entries = &mut *lock(&self.0);
        match (key, uri.authority()) {
            (Some(key), _) if is_routed => {
                entries.key = format!("{} {}", entries.hashed(&key), origin(uri))
            }
            (Some(key), _) => entries.key = entries.hashed(&key),
            (None, Some(_)) => write_origin(&mut entries.key, uri.scheme_str(), uri.authority()),
            (None, None) => {
                entries.key.clear();
                let _ = write!(entries.key, "channel-{}", channel.0);
            }
        }
        entries.get_or_insert()
    }

    /// Like [`of`](Self::of), by the key that the table uses.
    pub(crate) fn named(&self, key: &str) -> Arc<Origin> {
        let entries = &mut *lock(&self.0);
        key.clone_into(&mut entries.key);
        entries.get_or_insert()
    }

    /// Looks up one of the user's keys, the origin of any URL, or a channel's name. A key may have a
    /// record for each endpoint.
    pub(crate) fn find(&self, url_or_key: &str) -> Vec<Arc<Origin>> {
        let url = url_or_key.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
        let entries = &lock(&self.0);
        let hashed = entries.hashed(url_or_key);
        let keys = [Some(hashed.clone()), url.as_ref().map(origin), Some(url_or_key.into())];
        match keys.iter().flatten().find_map(|key| entries.origins.get(key.as_str())) {
            Some(origin) => vec![origin.clone()],
            None if url.is_some() => Vec::new(),
            None => {
                entries.origins.values().filter(|it| it.key.starts_with(&hashed)).cloned().collect()
            }
        }
    }

    /// Like [`find`](Self::find), but other processes may know an origin that this one does not.
    pub(crate) fn find_or_add(&self, url_or_key: &str) -> Vec<Arc<Origin>> {
        let found = self.find(url_or_key);
        let url = url_or_key.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
        let key = || url.as_ref().map_or_else(|| lock(&self.0).hashed(url_or_key), origin);
        if found.is_empty() { vec![self.named(&key())] } else { found }
    }

    /// Every origin, sorted by name.
    pub(crate) fn snapshot(&self) -> Vec<OriginSnapshot> {
        let origins = Vec::from_iter(lock(&self.0).origins.values().cloned());
        let mut snapshots = Vec::from_iter(origins.iter().map(|origin| origin.snapshot(None)));
        snapshots.sort_by(|a, b| a.origin.cmp(&b.origin));
        snapshots
    }
}

impl Entries {
    /// A user's key may be a credential, so only a hash of it is kept.
    fn hashed(&self, key: &str) -> String {
        // Other processes must arrive at the same name.
        #[cfg(feature = "redis")]
        if self.sharing.is_some() {
            return sha1_smol::Sha1::from(key).digest().to_string();
        }
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        format!("{:016x}{:016x}", HASHER.hash_one((0, key)), HASHER.hash_one((1, key)))
    }

    #[inline]
    fn get_or_insert(&mut self) -> Arc<Origin> {
        self.origins.get(self.key.as_str()).cloned().unwrap_or_else(|| self.insert())
    }

    #[cold]
    fn insert(&mut self) -> Arc<Origin> {
        let (start, key) = (Instant::now(), Box::<str>::from(self.key.as_str()));
        if self.origins.len() >= self.settings.limits.max_origins.max(self.next_sweep) {
            self.make_room(start);
        }
        let is_exact = self.settings.limits.holds_whole_origin || is_hashed(&key);
        let mut state = State {
            record: Record::new(self.settings.clone(), is_exact),
            queue: Queue::default(),
            hedging: None,
            layer: self.layer,
            logged_pace: (f64::INFINITY, None),
            #[cfg(feature = "redis")]
            link: Default::default(),
        };
        #[cfg(feature = "redis")]
        self.sharing.iter().for_each(|shared| state.link.join(&key, shared));
        if let Some(until) = self.evicted_holds.remove(&hash(0, key.as_bytes())) {
            let until = until.saturating_duration_since(start).as_secs_f64();
            state.record.holds.insert(Scope::ORIGIN, Hold { until, is_own: true }, 0.0);
        }
        let origin = Arc::new_cyclic(|_this| Origin {
            key: key.clone(),
            start,
            state: Mutex::new(state),
            #[cfg(feature = "redis")]
            this: _this.clone(),
        });
        self.origins.insert(key, origin.clone());
        origin
    }

    /// Evicts idle origins first, then those of which something is known, and last those on hold.
    /// Freeing an eighth at a time keeps the cost of a sweep constant for each insertion.
    fn make_room(&mut self, now: Instant) {
        let capacity = self.settings.limits.max_origins;
        let target = capacity - capacity.div_ceil(8);
        self.evicted_holds.retain(|_, until| *until > now);
        for cheapest in 0..3 {
            let mut excess = self.origins.len().saturating_sub(target);
            self.origins.retain(|key, origin| {
                if excess == 0 || Arc::strong_count(origin) > 1 {
                    return true;
                }
                let (until, is_healthy) =
                    origin.read(|it, now| (it.record.promised_until(now), it.record.is_healthy()));
                let until = origin.instant(until).filter(|until| *until > now);
                if until.map_or(u8::from(!is_healthy), |_| 2) > cheapest {
                    return true;
                }
                let has_room = self.evicted_holds.len() < capacity.saturating_mul(HOLDS_PER_ORIGIN);
                self.evicted_holds.extend(
                    until.filter(|_| has_room).map(|until| (hash(0, key.as_bytes()), until)),
                );
                excess -= 1;
                false
            });
        }
        self.next_sweep = self.origins.len() + self.origins.len() / 8;
    }
}

/// Keys may be API tokens, so none is shown.
impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("origins", &lock(&self.0).origins.len())
            .finish_non_exhaustive()
    }
}
