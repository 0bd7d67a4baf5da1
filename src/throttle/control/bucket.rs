//! Fits a token bucket to the requests that a server accepted.
//!
//! Pour them into a bucket that leaks at some rate. At the server's own rate, it is equally deep
//! whenever the server starts to reject.

use super::{Meter, TUNING};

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

/// The requests that were sent and not rejected. A bucket was last empty at a point on the lower
/// convex hull of (time, count), whatever its rate, so only that hull is kept.
#[derive(Clone, Debug, Default)]
pub(super) struct Accepted {
    marks: Vec<Mark>,
    count: f64,
    latest: f64,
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

    pub(super) fn latest(&self) -> f64 {
        self.latest
    }

    /// Takes the latest request to have left no later than this.
    pub(super) fn end_at(&mut self, time: f64) {
        self.latest = self.latest.min(time);
    }

    /// How many requests a bucket that leaks at `rate` holds after the latest.
    pub(super) fn depth(&self, rate: f64) -> f64 {
        let since = |mark: &Mark| self.count - mark.count - rate * (self.latest - mark.time);
        self.marks.iter().filter(|mark| mark.time <= self.latest).map(since).fold(0.0, f64::max)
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
