//! What the callers and the server saw in a run, and how two stacks' runs compare.

use super::server::Ledger;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub start: f64,
    pub end: f64,
    pub succeeded: bool,
    /// The server would never have served it.
    pub is_doomed: bool,
}

pub struct Outcome {
    pub calls: Vec<Call>,
    pub is_batch: bool,
    pub server: Ledger,
}

impl Outcome {
    /// The percentage of the servable requests that failed.
    pub fn failed(&self) -> f64 {
        let failed = self.servable().filter(|call| !call.succeeded).count();
        100.0 * failed as f64 / self.servable().count() as f64
    }

    /// The 99th percentile of the seconds until a servable request succeeded or failed.
    pub fn p99(&self) -> f64 {
        let mut times: Vec<f64> = self.servable().map(|call| call.end - call.start).collect();
        times.sort_by(f64::total_cmp);
        times[(times.len() * 99).div_ceil(100) - 1]
    }

    /// When the last servable request ended.
    pub fn seconds(&self) -> f64 {
        self.servable().map(|call| call.end).fold(0.0, f64::max)
    }

    /// The attempts that were not served, for each 100 requests.
    pub fn rejections(&self) -> f64 {
        100.0 * self.server.rejections.len() as f64 / self.calls.len() as f64
    }

    /// The most rejections within a minute, which is what servers ban a client for.
    pub fn worst_minute(&self) -> f64 {
        let times = &self.server.rejections;
        let within =
            |(first, start): (usize, &f64)| times.partition_point(|it| *it < start + 60.0) - first;
        times.iter().enumerate().map(within).max().unwrap_or(0) as f64
    }

    /// The most attempts that arrived in one second.
    pub fn busiest_second(&self) -> f64 {
        self.server.by_second.iter().max().map_or(0.0, |most| *most as f64)
    }

    pub fn crashes(&self) -> f64 {
        self.server.crashes as f64
    }

    /// Whether its callers would clearly have preferred `other`. Failures count before time.
    fn is_worse_than(&self, other: &Self) -> bool {
        let more_failed = self.failed() - other.failed();
        let is_slower = if self.is_batch {
            self.seconds() > 1.5 * other.seconds()
        } else {
            self.p99() > 2.0 * other.p99() + 1.0
        };
        more_failed > (other.failed() / 10.0).max(1.0) || is_slower && more_failed >= -1.0
    }

    fn servable(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| !call.is_doomed)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (failed, p99, rejections) = (self.failed(), self.p99(), self.rejections());
        let (seconds, busiest, early) = (self.seconds(), self.busiest_second(), self.server.early);
        write!(f, "{failed:.1}% failed, p99 {p99:.2} s, done after {seconds:.1} s, ")?;
        write!(f, "{rejections:.1} rejections in 100, {busiest} in one second, {early} early")
    }
}

/// A stack beside retries alone, in one scenario.
pub struct Comparison {
    pub harms: bool,
    pub is_severe: bool,
    pub helps: bool,
    /// `None` where retries alone draw too few to compare with.
    rejection_ratio: Option<f64>,
    early: usize,
}

impl Comparison {
    pub fn new(stack: &Outcome, plain: &Outcome) -> Self {
        Self {
            harms: stack.is_worse_than(plain),
            is_severe: stack.failed() > plain.failed() + 10.0,
            helps: plain.is_worse_than(stack),
            rejection_ratio: (plain.rejections() > 20.0)
                .then(|| stack.rejections() / plain.rejections()),
            early: stack.server.early,
        }
    }
}

/// The comparisons of many scenarios.
#[derive(Default)]
pub struct Tally(pub Vec<Comparison>);

impl Tally {
    pub fn percent(&self, counts: impl Fn(&Comparison) -> bool) -> f64 {
        100.0 * self.0.iter().filter(|it| counts(it)).count() as f64 / self.0.len() as f64
    }

    /// The median. Not a number if no scenario had rejections to compare.
    pub fn rejection_ratio(&self) -> f64 {
        let mut ratios: Vec<f64> = self.0.iter().filter_map(|it| it.rejection_ratio).collect();
        ratios.sort_by(f64::total_cmp);
        ratios.get(ratios.len() / 2).copied().unwrap_or(f64::NAN)
    }

    pub fn early(&self) -> usize {
        self.0.iter().map(|it| it.early).sum()
    }
}
