//! The table of circuits that all clones of a breaker share.

use super::circuit::{CircuitState, Failure, Target};
use super::origin::OriginCircuits;
use super::settings::Settings;
use crate::attempt::{Health, Resent, Snapshot};
use crate::telemetry;
use crate::util::key::{Channel, hash_key};
use crate::util::lock;
use crate::util::origin::origin;
use crate::util::scope::{Group, hash};
use crate::util::table::{EvictionPriority, Table};
use http::Uri;
use http::request::Parts;
use http::uri::{Authority, Scheme};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::time::Instant;

const MAX_ORIGINS: usize = 50_000;

pub(super) struct Circuits {
    pub(super) settings: Settings,
    table: Mutex<Table<OriginCircuits>>,
    /// Whether the table has entries. While it has none, a request takes no lock.
    has_failures: AtomicBool,
}

enum Key {
    Origin(Channel, Option<Scheme>, Option<Authority>),
    Hashed(String),
}

impl Key {
    #[inline]
    fn of_origin(uri: &Uri, channel: Channel) -> Self {
        Self::Origin(channel, uri.scheme().cloned(), uri.authority().cloned())
    }
}

/// A request that was let through. Dropping it unsettled frees the probe's place.
pub(super) struct Pass {
    circuits: Arc<Circuits>,
    key: Key,
    target: Target,
    /// When it left, if it is a probe.
    probe: Option<Instant>,
    is_resent: bool,
}

impl Circuits {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            table: Mutex::new(Table::new()),
            has_failures: AtomicBool::new(false),
        })
    }

    /// Lets a request through, or says how long to stay away.
    #[inline]
    pub(super) fn admit(
        self: &Arc<Self>,
        request: &Parts,
        channel: Channel,
    ) -> Result<Pass, Duration> {
        let uri = &request.uri;
        let (key, group) = match self.settings.key.as_ref().and_then(|key| key(request)) {
            Some(key) => (Key::Hashed(hash_key(&key)), Group::default()),
            None => (Key::of_origin(uri, channel), Group::of(request)),
        };
        let mut pass = self.pass(key, group, uri, request.extensions.get::<Resent>().is_some());
        if self.has_failures()
            && let Some(circuits) = self.seek(&pass.key).get()
        {
            let now = Instant::now();
            if let Some(circuit) = circuits.covering(group, now) {
                pass.probe = circuit.admit(&self.settings.thresholds, pass.target, now)?;
            }
        }
        if pass.is_probe() {
            telemetry::circuit_probed();
        }
        Ok(pass)
    }

    /// The pass of a request that left without asking for one, while there were no failures.
    pub(super) fn pass_afterwards(
        self: &Arc<Self>,
        head: &Snapshot,
        channel: Channel,
        is_resent: bool,
    ) -> Pass {
        let uri = head.uri();
        self.pass(Key::of_origin(&uri, channel), head.group(), &uri, is_resent)
    }

    #[inline]
    pub(super) fn has_failures(&self) -> bool {
        self.has_failures.load(Relaxed)
    }

    /// Whether a result of this health can change a circuit.
    #[inline]
    pub(super) fn heeds(&self, health: Health) -> bool {
        matches!(health, Health::Failing | Health::Down) || self.has_failures()
    }

    #[inline]
    fn pass(self: &Arc<Self>, key: Key, group: Group, uri: &Uri, is_resent: bool) -> Pass {
        let url = hash(0, uri.path_and_query().map_or("", |it| it.as_str()).as_bytes());
        Pass { circuits: self.clone(), key, target: Target { group, url }, probe: None, is_resent }
    }

    pub(super) fn state(&self, url_or_key: &str) -> CircuitState {
        let (table, uri) = (lock(&self.table), url_or_key.parse::<Uri>().ok());
        let by_key =
            [&hash_key(url_or_key), url_or_key].into_iter().find_map(|it| table.entries.get(it));
        let circuits = by_key.or_else(|| table.entries.get(origin(uri.as_ref()?).as_str()));
        let route = uri.map(|uri| Group::of_path(uri.path()));
        circuits.map_or(CircuitState::Closed, |circuits| circuits.state(route, Instant::now()))
    }

    /// By key, which is not for showing.
    pub(super) fn states(&self) -> Vec<(String, CircuitState)> {
        let (table, now) = (lock(&self.table), Instant::now());
        table
            .entries
            .iter()
            .map(|(key, circuits)| (key.to_string(), circuits.state(None, now)))
            .collect()
    }

    fn seek(&self, key: &Key) -> MutexGuard<'_, Table<OriginCircuits>> {
        let mut table = lock(&self.table);
        match key {
            Key::Origin(channel, scheme, authority) => {
                channel.write_key(&mut table.key, scheme.as_ref(), authority.as_ref())
            }
            Key::Hashed(key) => key.clone_into(&mut table.key),
        }
        table
    }
}

impl Pass {
    pub(super) fn is_probe(&self) -> bool {
        self.probe.is_some()
    }

    /// Reports the result. One that `is_unreachable` got no connection, whatever its route.
    #[inline]
    pub(super) fn settle(&mut self, health: Health, is_unreachable: bool) {
        // Retries of one broken URL say nothing new.
        let is_repeat = health == Health::Failing && self.is_resent && self.probe.is_none();
        if !is_repeat && self.circuits.heeds(health) {
            self.record(health, is_unreachable);
        }
    }

    fn record(&mut self, health: Health, is_unreachable: bool) {
        let (shared, probe, now) = (&*self.circuits, self.probe.take(), Instant::now());
        let mut table = shared.seek(&self.key);
        let is_failure = matches!(health, Health::Failing | Health::Down);
        if is_failure && table.get().is_none() {
            table.insert(OriginCircuits::default(), MAX_ORIGINS, now, |it| {
                eviction_priority(it, now)
            });
        }
        let Some(circuits) = table.get() else { return };
        let change = if is_failure {
            let failure =
                Failure { target: self.target, was_answered: health == Health::Failing, probe };
            circuits.fail(&shared.settings.thresholds, failure, is_unreachable, now).map(Some)
        } else if health == Health::Up {
            circuits.succeed(self.target.group, now).then_some(None)
        } else {
            probe.into_iter().for_each(|probe| circuits.abandon(probe));
            None
        };
        if circuits.is_empty() {
            table.remove();
        }
        shared.has_failures.store(!table.entries.is_empty(), Relaxed);
        drop(table);
        if let Some(open_for) = change {
            let host = match &self.key {
                Key::Origin(.., authority) => authority.as_ref().map(Authority::host),
                Key::Hashed(_) => None,
            };
            telemetry::circuit_changed(host, open_for);
        }
    }
}

impl Drop for Pass {
    #[inline]
    fn drop(&mut self) {
        if self.probe.is_some() {
            self.record(Health::Unknown, false);
        }
    }
}

/// No circuit is pinned: forgetting one costs a few requests and breaks no promise.
fn eviction_priority(circuits: &OriginCircuits, now: Instant) -> EvictionPriority {
    match circuits.state(None, now) {
        CircuitState::Open => EvictionPriority::Learned,
        _ => EvictionPriority::Idle,
    }
}

impl fmt::Debug for Circuits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Circuits")
            .field("thresholds", &self.settings.thresholds)
            .finish_non_exhaustive()
    }
}
