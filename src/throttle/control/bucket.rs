//! Fits a token bucket to the requests that a server accepted.
//!
//! Pour them into a bucket that leaks at some rate. At the server's own rate, it is equally deep
//! whenever the server starts to reject.

use super::{Meter, Sent, TUNING};
use std::cmp::{max_by_key, min_by_key};

/// Enough to follow a climb to within a request.
const MAX_MARKS: usize = 24;
/// The ratio between two rates that are tried.
const STEP: f64 = 1.01;

#[derive(Clone, Copy, Debug)]
struct Mark {
    time: f64,
    /// The requests accepted before then.
    count: f64,
}

/// The stretch from the first to the last of some rejected requests, in the order of sending.
#[derive(Clone, Copy, Debug)]
struct Full {
    first: Sent,
    last: Sent,
    rejected: u64,
}

impl Full {
    /// `time` less the seconds in which nothing leaked: a full bucket leaks only what it accepts.
    fn without_stall(&self, time: f64, rate: f64) -> f64 {
        let accepted = (self.last.number - self.first.number + 1).saturating_sub(self.rejected);
        time.min(self.first.at + accepted as f64 / rate + (time - self.last.at))
    }
}

/// The requests that were sent and not rejected. A bucket was last empty at a point on the lower
/// convex hull of (time, count), whatever its rate, so only that hull is kept.
#[derive(Clone, Debug, Default)]
pub(super) struct Accepted {
    marks: Vec<Mark>,
    count: f64,
    latest: f64,
    full: Option<Full>,
}

impl Accepted {
    /// Starts from what was counted while nothing was paced.
    pub(super) fn from(meter: &Meter, latest: f64) -> Self {
        let mut accepted = Self::default();
        for (start, count) in meter.periods {
            accepted.add(start, count.into());
        }
        Self { latest, ..accepted }
    }

    pub(super) fn count(&self) -> f64 {
        self.count
    }

    /// The count and the time at which the record begins.
    pub(super) fn start(&self) -> Option<(f64, f64)> {
        self.marks.first().map(|mark| (mark.count, mark.time))
    }

    pub(super) fn add(&mut self, time: f64, weight: f64) {
        let mark = Mark { time, count: self.count };
        (self.count, self.latest) = (self.count + weight, time);
        if self.marks.last().is_some_and(|last| time <= last.time) {
            return;
        }
        while matches!(self.marks[..], [.., a, b] if sag(a, b, mark) <= 0.0) {
            self.marks.pop();
        }
        if self.marks.len() == MAX_MARKS {
            let sags = self.marks.windows(3).map(|marks| sag(marks[0], marks[1], marks[2]));
            let flattest = sags.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            self.marks.remove(flattest.map_or(0, |(index, _)| index + 1));
        }
        self.marks.push(mark);
    }

    /// Takes back a request that was rejected.
    pub(super) fn remove(&mut self, sent_at: f64, weight: f64) {
        self.count -= weight;
        let later = self.marks.iter_mut().filter(|mark| mark.time > sent_at);
        later.for_each(|mark| mark.count -= weight);
    }

    pub(super) fn end_earlier(&mut self, seconds: f64) {
        self.latest -= seconds;
    }

    /// Takes in that this request found the bucket full, if it is one of those on record.
    pub(super) fn note_full_at(&mut self, sent: Sent) {
        if sent.at <= self.latest {
            let full = self.full.get_or_insert(Full { first: sent, last: sent, rejected: 0 });
            full.first = min_by_key(full.first, sent, |it| it.number);
            full.last = max_by_key(full.last, sent, |it| it.number);
            full.rejected += 1;
        }
    }

    /// How many requests a bucket that leaks at `rate` holds after the latest.
    pub(super) fn depth(&self, rate: f64) -> f64 {
        let end = self.full.map_or(self.latest, |full| full.without_stall(self.latest, rate));
        let since = |mark: &Mark| self.count - mark.count - rate * (end - mark.time);
        self.marks.iter().filter(|mark| mark.time <= end).map(since).fold(0.0, f64::max)
    }
}

/// A range of rates at which the bucket is equally deep at all these waves.
///
/// One that reaches `least` or `most` is no answer: at the mean rate any long run comes out even,
/// and at the rate of sending the bucket is always empty. It may reach `most` if the server
/// `allows_no_burst`, since that rejects with an empty bucket.
pub(super) fn fit(
    waves: &[&Accepted],
    least: f64,
    most: f64,
    allows_no_burst: bool,
) -> Option<(f64, f64)> {
    let fits = |rate: &f64| {
        let depths = waves.iter().map(|wave| wave.depth(*rate));
        let (low, high) =
            depths.fold((f64::MAX, 0.0f64), |(low, high), it| (low.min(it), high.max(it)));
        high - low <= TUNING.fit_tolerance
    };
    let rates = std::iter::successors(Some(least), |rate| Some(rate * STEP));
    let mut rates = rates.take_while(|rate| *rate <= most).skip_while(fits);
    let low = rates.find(fits)?;
    let high = rates.find(|rate| !fits(rate)).map(|rate| rate / STEP);
    Some((low, high.or(allows_no_burst.then_some(most))?))
}

/// How many requests `b` lies below the line from `a` to `c`.
fn sag(a: Mark, b: Mark, c: Mark) -> f64 {
    a.count + (c.count - a.count) * (b.time - a.time) / (c.time - a.time) - b.count
}
