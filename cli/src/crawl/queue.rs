//! Chooses the next page, so that no origin keeps the others waiting.

use super::list::Page;
use std::collections::{BTreeMap, HashMap, VecDeque};
use tokio::time::Instant;
use url::{Origin, Url};

#[derive(Default)]
pub struct Queue {
    workers: usize,
    /// The origins with a page that is neither saved nor skipped.
    sites: HashMap<Origin, Site>,
    /// Those of them that have a page ready and are not on hold.
    rotation: VecDeque<Origin>,
    timers: BTreeMap<Instant, Vec<Timer>>,
}

#[derive(Default)]
struct Site {
    ready: VecDeque<Page>,
    in_flight: usize,
    unfinished: usize,
    is_held: bool,
    is_in_rotation: bool,
}

enum Timer {
    Retry(Page),
    EndOfHold(Origin),
}

impl Queue {
    pub fn new(pages: Vec<Page>, workers: usize) -> Self {
        let mut queue = Self { workers, ..Self::default() };
        for page in pages {
            queue.change(page.url.origin(), |site| {
                site.unfinished += 1;
                site.ready.push_back(page);
            });
        }
        queue
    }

    pub fn is_finished(&self) -> bool {
        self.sites.is_empty()
    }

    /// A page of the origin with the fewest in flight. Pass it back to one of the methods below.
    pub fn take(&mut self) -> Option<Page> {
        // Of any `workers` origins, one has none in flight.
        let candidates = self.rotation.iter().take(self.workers).enumerate();
        let (in_flight, place) =
            candidates.map(|(place, origin)| (self.sites[origin].in_flight, place)).min()?;
        // The last worker is kept for other origins' retries: this one's may wait in the throttle.
        if in_flight > 0 && in_flight + 1 >= self.workers && self.sites.len() > 1 {
            return None;
        }
        let origin = self.rotation.remove(place)?;
        self.change(origin, |site| {
            site.is_in_rotation = false;
            site.in_flight += 1;
            site.ready.pop_front()
        })
    }

    /// When `run_timers` is next due.
    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.keys().next().copied()
    }

    pub fn finish(&mut self, page: &Page) {
        self.change(page.url.origin(), |site| {
            site.in_flight -= 1;
            site.unfinished -= 1;
        });
    }

    /// The page joins the back of the queue at that time.
    pub fn retry_at(&mut self, page: Page, time: Instant) {
        self.change(page.url.origin(), |site| site.in_flight -= 1);
        self.timers.entry(time).or_default().push(Timer::Retry(page));
    }

    /// The page keeps its place, and its whole origin waits. Says whether this began the hold.
    pub fn hold_until(&mut self, page: Page, time: Instant) -> bool {
        let origin = page.url.origin();
        self.rotation.retain(|other| *other != origin);
        let was_held = self.change(origin.clone(), |site| {
            site.is_in_rotation = false;
            site.in_flight -= 1;
            site.ready.push_front(page);
            std::mem::replace(&mut site.is_held, true)
        });
        if !was_held {
            self.timers.entry(time).or_default().push(Timer::EndOfHold(origin));
        }
        !was_held
    }

    /// Readies the pages whose time has come.
    pub fn run_timers(&mut self) {
        let later = self.timers.split_off(&Instant::now());
        let due = std::mem::replace(&mut self.timers, later);
        self.fire(due.into_values().flatten());
    }

    /// Readies these pages at once, and ends the holds on their origins.
    pub fn end_waits(&mut self, is_chosen: impl Fn(&Url) -> bool) {
        let is_due = |timer: &mut Timer| match timer {
            Timer::Retry(page) => is_chosen(&page.url),
            Timer::EndOfHold(origin) => {
                Url::parse(&origin.ascii_serialization()).is_ok_and(|url| is_chosen(&url))
            }
        };
        let due: Vec<_> =
            self.timers.values_mut().flat_map(|timers| timers.extract_if(.., is_due)).collect();
        self.fire(due);
    }

    fn fire(&mut self, timers: impl IntoIterator<Item = Timer>) {
        for timer in timers {
            match timer {
                Timer::Retry(page) => {
                    self.change(page.url.origin(), |site| site.ready.push_back(page))
                }
                Timer::EndOfHold(origin) => self.change(origin, |site| site.is_held = false),
            }
        }
    }

    /// Changes a site, and keeps `sites` and `rotation` true to their descriptions.
    fn change<T>(&mut self, origin: Origin, change: impl FnOnce(&mut Site) -> T) -> T {
        let site = self.sites.entry(origin.clone()).or_default();
        let result = change(site);
        if site.unfinished == 0 {
            self.sites.remove(&origin);
        } else if !site.is_in_rotation && !site.is_held && !site.ready.is_empty() {
            site.is_in_rotation = true;
            self.rotation.push_back(origin);
        }
        result
    }
}
