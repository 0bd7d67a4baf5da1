//! What one server saw, and what came of it for the callers.

use super::fault::Fault;
use super::job::{Job, Kind};
use http::{HeaderMap, Version};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

/// Headers that name the request and its attempt, in both directions.
pub const ID: &str = "x-id";
pub const ATTEMPT: &str = "x-attempt";

pub fn number(headers: &HeaderMap, name: &str) -> u64 {
    headers[name].to_str().unwrap().parse().unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Arrived,
    Injected(Fault),
    /// A retry arrived that a hint applied to.
    CameAfterHint,
    /// A whole, correct upload arrived on a later attempt.
    Replayed,
    /// A caller got a whole, correct body that was made of several replies.
    Resumed,
    /// An attempt began while another of the same request was out.
    Hedged,
    ReachedBackup,
    Succeeded(Kind),
    Failed(Kind),
    Cancelled,
    MetDeadline,
}

/// How one client and its servers are set up.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub version: Version,
    /// Two servers, with failover, hedging, a hook and a token.
    pub has_replicas: bool,
    /// The first of them takes every request, and answers none.
    pub is_first_silent: bool,
}

#[derive(Clone, Debug)]
pub struct Books {
    pub setup: Setup,
    pub events: BTreeMap<Event, u64>,
    /// Why requests failed.
    pub failures: BTreeMap<String, u64>,
    pub violations: Vec<String>,
}

#[derive(Default)]
pub struct Entry {
    /// Attempts that the client began.
    pub attempts: u64,
    /// The latest attempt whose head reached the client.
    pub answered: u64,
    /// Attempts that were answered and not timed out. A hint that is lost on the way binds nobody.
    /// With each is the latest attempt that had begun by then, which is too soon to be bound.
    pub heard: Vec<(u64, u64)>,
    /// Attempts that were given a hint, the server that gave it, and when it runs out.
    pub hints: Vec<(u64, usize, Instant)>,
    /// Each attempt that is out holds a clone.
    pub out: Arc<()>,
    pub edition: usize,
    pub was_asked_for_rest: bool,
    has_arrived: bool,
    /// The server that has carried it out.
    done_at: Option<usize>,
    is_said_to_be_unsent: bool,
}

pub struct Ledger {
    pub setup: Setup,
    books: Mutex<Books>,
    entries: Mutex<BTreeMap<u64, Entry>>,
}

impl Ledger {
    pub fn new(setup: Setup) -> Self {
        let (events, failures, violations) = Default::default();
        let books = Mutex::new(Books { setup, events, failures, violations });
        Self { setup, books, entries: Mutex::default() }
    }

    pub fn entry<T>(&self, id: u64, change: impl FnOnce(&mut Entry) -> T) -> T {
        change(self.entries.lock().unwrap().entry(id).or_default())
    }

    /// Gives the next number to an attempt that the layers have let through.
    pub fn number_attempt(&self, headers: &mut HeaderMap) {
        let attempt = self.entry(number(headers, ID), |entry| {
            entry.attempts += 1;
            entry.attempts
        });
        headers.insert(ATTEMPT, attempt.into());
    }

    /// Books an attempt that the server takes in.
    pub fn arrive(&self, job: &Job, attempt: u64, server: usize) {
        let now = Instant::now();
        let (is_repeat, due) = self.entry(job.id, |entry| {
            let binding = entry.hints.iter().filter(|(given, by, _)| {
                // An attempt that timed out can arrive after its successors.
                *by == server
                    && entry.heard.iter().any(|(heard, begun)| heard == given && *begun < attempt)
            });
            let due = binding.map(|(.., due)| *due).max();
            (std::mem::replace(&mut entry.has_arrived, true), due)
        });
        self.count(Event::Arrived);
        if server > 0 {
            self.count(Event::ReachedBackup);
        }
        if is_repeat && job.kind == Kind::UnkeyedPost {
            self.violation(job, "an unkeyed POST arrived twice");
        }
        match due {
            Some(due) if now < due => {
                self.violation(job, &format!("a retry came {:?} early", due - now));
            }
            Some(_) => self.count(Event::CameAfterHint),
            None => {}
        }
    }

    /// Books a request that a server has carried out.
    pub fn carry_out(&self, job: &Job, server: usize) {
        let earlier = self.entry(job.id, |entry| entry.done_at.replace(server));
        if job.kind == Kind::KeyedPost && earlier.is_some_and(|earlier| earlier != server) {
            self.violation(job, "a keyed POST was carried out by two servers");
        }
        self.check_unsent(job);
    }

    /// Books a request whose caller was told that it was never sent.
    pub fn call_unsent(&self, job: &Job) {
        self.entry(job.id, |entry| entry.is_said_to_be_unsent = true);
        self.check_unsent(job);
    }

    /// Either of the two may be booked first.
    fn check_unsent(&self, job: &Job) {
        if self.entry(job.id, |entry| entry.is_said_to_be_unsent && entry.done_at.is_some()) {
            self.violation(job, "a request that was carried out is said to be unsent");
        }
    }

    /// Voids the running hints, by request and server, that `forget` takes from the client. One lock
    /// covers both, so that no hint or retry comes between them.
    pub fn void_hints<T>(&self, is_void: impl Fn(u64, usize) -> bool, forget: impl FnOnce() -> T) {
        let (mut entries, now) = (self.entries.lock().unwrap(), Instant::now());
        for (id, entry) in entries.iter_mut() {
            entry.hints.retain(|(_, server, due)| *due <= now || !is_void(*id, *server));
        }
        forget();
    }

    pub fn count(&self, event: Event) {
        *self.lock().events.entry(event).or_default() += 1;
    }

    pub fn failure(&self, job: &Job, reason: String) {
        self.count(Event::Failed(job.kind));
        *self.lock().failures.entry(reason).or_default() += 1;
    }

    pub fn violation(&self, job: &Job, what: &str) {
        self.lock().violations.push(format!("{what}: {job:?}"));
    }

    /// Frees the entries, so that the heap shows only what the stack keeps. No connection may be
    /// open, or a late repeat would go unseen.
    pub fn forget_requests(&self) {
        std::mem::take(&mut *self.entries.lock().unwrap());
    }

    pub fn books(&self) -> Books {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }
}
