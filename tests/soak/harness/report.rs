//! The figures of a run, and what must be true of them.

use super::fault::Fault;
use super::job::Kind;
use super::ledger::{Books, Event};
use super::{CALLERS, Plan, SETUPS};
use http::Version;
use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

/// Room for what comes and goes, such as the records of 64 keys and the server's finished tasks.
const HEAP_SLACK: isize = 96 * 1024;
/// A connection takes three descriptors here. A caller has one to each server, and may leave a few
/// to close.
const MAX_SOCKETS: usize = 3 * 3 * SETUPS.len() * CALLERS;

/// Both figures count from the start of the run.
pub struct Round {
    /// Once every connection has closed.
    pub heap: isize,
    pub peak_sockets: usize,
}

pub struct Report {
    pub(super) plan: Plan,
    pub(super) rounds: Vec<Round>,
    pub(super) books: Vec<Books>,
    pub(super) elapsed: Duration,
}

impl Report {
    /// Panics if a promise was broken, or if the run was too gentle or too rough to tell.
    pub fn check(&self) {
        for books in &self.books {
            let Books { setup, violations, .. } = books;
            let first = &violations[..violations.len().min(5)];
            assert!(first.is_empty(), "{} violations in {setup:?}: {first:#?}", violations.len());
            check_coverage(books);
        }
        // The first round fills the tables and caches.
        let warm = self.rounds[0].heap;
        for Round { heap, peak_sockets } in &self.rounds {
            assert!(heap - warm <= HEAP_SLACK, "the heap grew from {warm} to {heap} bytes");
            assert!((1..=MAX_SOCKETS).contains(peak_sockets), "{peak_sockets} sockets were open");
        }
    }
}

fn check_coverage(books: &Books) {
    let setup = books.setup;
    let faults = Fault::SHARES.into_iter().map(|(fault, _)| fault);
    let faults = faults.filter(|fault| match fault {
        Fault::Refuse => setup.version == Version::HTTP_2,
        Fault::Unauthorized => setup.has_replicas,
        _ => true,
    });
    let of_replicas =
        [Event::Hedged, Event::ReachedBackup].into_iter().filter(|_| setup.has_replicas);
    let recoveries = [
        Event::CameAfterHint,
        Event::Replayed,
        Event::Resumed,
        Event::Cancelled,
        Event::MetDeadline,
    ];
    for event in faults.map(Event::Injected).chain(recoveries).chain(of_replicas) {
        assert!(count(books, event) > 0, "{event:?} never happened in {setup:?}");
    }
    // Nothing may save an unkeyed POST from a fault, be it a neighbour's on the same connection.
    let least_percent =
        [(Kind::Get, 85), (Kind::Put, 75), (Kind::KeyedPost, 75), (Kind::UnkeyedPost, 30)];
    for (kind, percent) in least_percent {
        let (good, bad) = (count(books, Event::Succeeded(kind)), count(books, Event::Failed(kind)));
        assert!(100 * good > percent * (good + bad), "{kind:?}, {setup:?}: {good} to {bad} failed");
    }
}

fn count(books: &Books, event: Event) -> u64 {
    books.events.get(&event).copied().unwrap_or(0)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plan { seed, rounds, round_size, .. } = self.plan;
        writeln!(f, "{} requests in {:.1?}, seed {seed}\n", rounds * round_size, self.elapsed)?;
        let mut row = |name: &str, cell: &dyn Fn(&Books) -> String| {
            let cells = self.books.iter().map(|books| format!("{:>10}", cell(books)));
            writeln!(f, "{name:64}{}", cells.collect::<String>())
        };
        row("", &|books| format!("{:?}", books.setup.version))?;
        row("Servers", &|books| (1 + u8::from(books.setup.has_replicas)).to_string())?;
        row("Silent ones", &|books| u8::from(books.setup.is_first_silent).to_string())?;
        for event in self.books.iter().flat_map(|it| it.events.keys()).collect::<BTreeSet<_>>() {
            row(&format!("{event:?}"), &|books| count(books, *event).to_string())?;
        }
        for reason in self.books.iter().flat_map(|it| it.failures.keys()).collect::<BTreeSet<_>>() {
            let cell = |books: &Books| books.failures.get(reason).unwrap_or(&0).to_string();
            row(&format!("Failed: {reason}"), &cell)?;
        }
        row("Violations", &|books| books.violations.len().to_string())?;
        writeln!(f, "\nRound  Heap at rest, bytes  Most sockets")?;
        for (Round { heap, peak_sockets }, number) in self.rounds.iter().zip(1..) {
            writeln!(f, "{number:5}{heap:21}{peak_sockets:14}")?;
        }
        Ok(())
    }
}
