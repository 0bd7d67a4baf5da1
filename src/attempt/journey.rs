//! The one value that a request carries through the layers, and the log that they keep in it.

use super::{Activity, Outcome, Step};
use crate::util::lock;
use http::Extensions;
use http::request::Parts;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;
use tower::BoxError;

/// Bounds the log of an attempt that waits for hours.
const MAX_STEPS: usize = 64;

/// Request extension: what the outer layers tell the inner ones about an attempt.
///
/// It is added only when there is something to tell, so a first attempt usually has none.
#[derive(Clone, Default)]
pub(crate) struct Journey {
    /// The attempt before this one.
    pub(crate) previous: Option<Previous>,
    /// An outer layer has the policy, so a retry layer further in sends once. That also holds where
    /// a timeout between the two has swallowed the inner one's history.
    pub(crate) is_retried_outside: bool,
    /// When the caller stops waiting.
    pub(crate) deadline: Option<Instant>,
    /// The deadline is the time that one attempt may take, as a gRPC call's is. It takes the place
    /// of the default attempt timeout.
    pub(crate) may_take_until_deadline: bool,
    /// For how long the caller waits out an outage, and since when it has.
    pub(crate) outage_wait: Option<(Duration, Option<Instant>)>,
    /// On a retry: the longest named wait after which there would be another.
    pub(crate) max_retry_after: Option<Duration>,
    /// The attempt is refused if it would have to queue for longer.
    pub(crate) max_wait: Option<Duration>,
    /// When failover asked the first endpoint. Going to another starts no new wait for an outage.
    pub(crate) first_asked: Option<Instant>,
    /// Another endpoint can take it, so one that is in doubt need not.
    pub(crate) has_alternative: bool,
    /// A shorter time for this send than the attempt timeout, so that another endpoint has some.
    pub(crate) send_timeout: Option<Duration>,
    /// Set by failover: the origin that the caller named, whose credentials the request has.
    pub(crate) named_origin: Option<Arc<str>>,
    /// The credentials that the endpoint has added.
    pub(crate) own_credentials: Option<Arc<http::HeaderMap>>,
    /// The endpoint's own least seconds between two requests.
    pub(crate) interval: Option<f64>,
    pub(crate) is_hedge: bool,
    /// The part of an origin that the body names, such as a model, as a hash.
    pub(crate) subject: Option<u64>,
    pub(crate) preparation: Option<Arc<dyn Preparation>>,
    /// A layer further out will continue a cut response, if this accepts its head.
    pub(crate) resumer: Option<Resumer>,
    pub(crate) log: Log,
}

pub(crate) type Resumer = fn(&http::response::Parts) -> bool;

impl Journey {
    #[inline]
    pub(crate) fn of(request: &Extensions) -> Option<&Self> {
        request.get()
    }

    pub(crate) fn edit(request: &mut Extensions) -> &mut Self {
        request.get_or_insert_default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Previous {
    pub(crate) number: u32,
    pub(crate) outcome: Outcome,
    /// When it ran out of time, here or at a gateway. The server may be working on it still.
    pub(crate) timed_out_after: Option<Duration>,
}

pub(crate) type Work<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;

/// The tokens and hooks that made a request's head, for a layer that has kept the request waiting.
pub(crate) trait Preparation: Send + Sync {
    /// The head as the caller gave it.
    fn original(&self) -> &Parts;

    /// Makes a fresh head.
    fn repeat(self: Arc<Self>) -> Work<Parts>;
}

/// Where one attempt's time goes. All its copies write to one log.
///
/// It is also left on a result, for a retry layer that did not hand one out.
#[derive(Clone, Default)]
pub(crate) struct Log {
    entries: Arc<Mutex<Entries>>,
    /// A hedge waits beside the first copy, so its waits are no part of the attempt's time.
    is_of_hedge: bool,
}

#[derive(Default)]
struct Entries {
    steps: Vec<Step>,
    /// The endpoint that the first copy is at: its place in the order, and its origin.
    endpoint: Option<(usize, Arc<str>)>,
    further_copies: u32,
    /// The copies that a layer is keeping back.
    waiting: u32,
    is_hedged: bool,
    named_waits: NamedWaits,
}

/// The end of the wait that each endpoint has named to this request, by the endpoint's place. The
/// retry layer hears of only one of an attempt's answers, and an origin's holds do not know a
/// request with a body again.
pub(crate) type NamedWaits = BTreeMap<usize, Instant>;

impl Log {
    /// The log of a retry.
    pub(crate) fn after(named_waits: NamedWaits) -> Self {
        let entries = Arc::new(Mutex::new(Entries { named_waits, ..Entries::default() }));
        Self { entries, is_of_hedge: false }
    }

    pub(crate) fn for_hedge(&self) -> Self {
        Self { is_of_hedge: true, ..self.clone() }
    }

    pub(crate) fn named_waits(&self) -> NamedWaits {
        lock(&self.entries).named_waits.clone()
    }

    pub(crate) fn note_named_wait(&self, place: usize, until: Instant) {
        let named_waits = &mut lock(&self.entries).named_waits;
        let end = named_waits.entry(place).or_insert(until);
        *end = until.max(*end);
    }

    pub(crate) fn note_hedge(&self) {
        let entries = &mut *lock(&self.entries);
        (entries.is_hedged, entries.further_copies) = (true, entries.further_copies + 1);
    }

    pub(crate) fn is_hedged(&self) -> bool {
        lock(&self.entries).is_hedged
    }

    /// Notes that a layer keeps the attempt back, until the guard is dropped.
    pub(crate) fn wait(&self, activity: Activity) -> Waiting {
        lock(&self.entries).waiting += 1;
        Waiting { log: self.clone(), activity, since: Instant::now() }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        lock(&self.entries).waiting > 0
    }

    /// Counts a copy that may have been carried out, and that another follows.
    pub(crate) fn note_copy(&self) {
        lock(&self.entries).further_copies += 1;
    }

    /// Whether a server may have seen the attempt, if it were given up now.
    pub(crate) fn has_left(&self) -> bool {
        let entries = lock(&self.entries);
        entries.further_copies >= entries.waiting
    }

    pub(crate) fn endpoint(&self) -> Option<(usize, Arc<str>)> {
        lock(&self.entries).endpoint.clone()
    }

    pub(crate) fn set_endpoint(&self, place: usize, origin: Arc<str>) {
        lock(&self.entries).endpoint = Some((place, origin));
    }

    /// The part of the attempt's time so far that no step has. It was spent on the wire.
    pub(crate) fn unrecorded(&self, so_far: Duration) -> Duration {
        so_far.saturating_sub(lock(&self.entries).steps.iter().map(Step::duration).sum())
    }

    pub(crate) fn record(&self, activity: Activity, duration: Duration) {
        let Entries { steps, endpoint, .. } = &mut *lock(&self.entries);
        let endpoint = endpoint.as_ref().map(|(_, origin)| origin.clone());
        let is_full = steps.len() >= MAX_STEPS;
        let mut earlier = steps.iter_mut().rev().take(if is_full { MAX_STEPS } else { 1 });
        match earlier.find(|step| step.activity == activity && step.endpoint == endpoint) {
            Some(step) => step.duration += duration,
            None => steps.push(Step { activity, duration, endpoint }),
        }
    }

    /// Whether the attempt has neither waited nor left the first endpoint.
    pub(crate) fn is_empty(&self) -> bool {
        let Entries { steps, endpoint, named_waits, .. } = &*lock(&self.entries);
        steps.is_empty() && named_waits.is_empty() && endpoint.iter().all(|(place, _)| *place == 0)
    }

    pub(crate) fn take_steps(&self) -> Vec<Step> {
        std::mem::take(&mut lock(&self.entries).steps)
    }
}

/// A wait that is under way.
pub(crate) struct Waiting {
    log: Log,
    activity: Activity,
    since: Instant,
}

impl Waiting {
    /// Goes on waiting, for another reason.
    pub(crate) fn switch(&mut self, activity: Activity) {
        if activity != self.activity {
            self.record();
            self.activity = activity;
        }
    }

    fn record(&mut self) {
        let now = Instant::now();
        let duration = now - std::mem::replace(&mut self.since, now);
        if !duration.is_zero() && !self.log.is_of_hedge {
            self.log.record(self.activity, duration);
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.record();
        lock(&self.log.entries).waiting -= 1;
    }
}
