//! The circuits that all clones of a breaker share.

use super::circuit::{Circuit, CircuitState, Probe, Settings};
use crate::attempt::Health;
use crate::telemetry;
use crate::util::lock;
use crate::util::origin::write_origin;
use crate::util::table::Table;
use http::Uri;
use http::uri::{Authority, Scheme};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::time::Instant;

const MAX_CIRCUITS: usize = 50_000;

#[derive(Debug)]
pub(super) struct Circuits {
    pub(super) settings: Settings,
    table: Mutex<Table<Circuit>>,
    /// Whether the table has entries. While it has none, a request takes no lock.
    has_failures: AtomicBool,
}

/// A request that was let through. Dropping it unsettled frees the probe's place.
pub(super) struct Pass {
    circuits: Arc<Circuits>,
    scheme: Option<Scheme>,
    authority: Option<Authority>,
    probe: Probe,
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
    pub(super) fn admit(self: &Arc<Self>, uri: &Uri, is_resent: bool) -> Result<Pass, Duration> {
        let mut probe = None;
        if self.has_failures.load(Relaxed)
            && let Some(circuit) = self.seek(uri.scheme(), uri.authority()).get()
        {
            probe = circuit.admit(&self.settings, Instant::now())?;
        }
        if probe.is_some() {
            telemetry::circuit_probed();
        }
        Ok(Pass {
            circuits: self.clone(),
            scheme: uri.scheme().cloned(),
            authority: uri.authority().cloned(),
            probe,
            is_resent,
        })
    }

    pub(super) fn state(&self, uri: &Uri) -> CircuitState {
        self.seek(uri.scheme(), uri.authority())
            .get()
            .map_or(CircuitState::Closed, |circuit| circuit.state(Instant::now()))
    }

    fn seek(
        &self,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
    ) -> MutexGuard<'_, Table<Circuit>> {
        let mut table = lock(&self.table);
        write_origin(&mut table.key, scheme.map(Scheme::as_str), authority);
        table
    }
}

impl Pass {
    #[inline]
    pub(super) fn settle(&mut self, health: Health) {
        let health = match health {
            // Retries of one broken URL must not shut out the whole origin.
            Health::Failing if self.is_resent && self.probe.is_none() => Health::Unknown,
            Health::Failing => Health::Down,
            other => other,
        };
        if health == Health::Down || self.circuits.has_failures.load(Relaxed) {
            self.record(health);
        }
    }

    fn record(&mut self, health: Health) {
        let (circuits, probe) = (&*self.circuits, self.probe.take());
        let mut table = circuits.seek(self.scheme.as_ref(), self.authority.as_ref());
        let mut change = None;
        match (health, table.get()) {
            (Health::Down, known) => {
                let now = Instant::now();
                let circuit = match known {
                    None => table.insert(Circuit::new(now), MAX_CIRCUITS, now, |circuit| {
                        circuit.eviction_priority(now)
                    }),
                    known => known,
                };
                change = circuit
                    .and_then(|circuit| circuit.fail(&circuits.settings, probe, now))
                    .map(Some);
            }
            (Health::Up, Some(circuit)) if circuit.is_cured_by(probe) => {
                change = matches!(circuit, Circuit::Open { .. }).then_some(None);
                table.remove();
            }
            (_, Some(circuit)) => circuit.abandon(probe),
            (_, None) => {}
        }
        circuits.has_failures.store(!table.entries.is_empty(), Relaxed);
        drop(table);
        if let Some(open_for) = change {
            telemetry::circuit_changed(self.authority.as_ref().map(Authority::host), open_for);
        }
    }
}

impl Drop for Pass {
    #[inline]
    fn drop(&mut self) {
        if self.probe.is_some() {
            self.record(Health::Unknown);
        }
    }
}
