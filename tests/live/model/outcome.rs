//! What the callers and the server saw in one run.

/// One healthy request: one that is not on the bad route and does not carry the spent token.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub start: f64,
    pub end: f64,
    pub succeeded: bool,
}

pub struct Outcome {
    pub calls: Vec<Call>,
    /// All requests, healthy or not.
    pub requests: usize,
    pub attempts: usize,
    pub rejections: usize,
}

impl Outcome {
    /// The share of healthy requests that failed.
    pub fn failed(&self) -> f64 {
        self.calls.iter().filter(|call| !call.succeeded).count() as f64 / self.calls.len() as f64
    }

    /// The 99th percentile of the seconds until a healthy request succeeded or failed.
    pub fn p99(&self) -> f64 {
        let mut times: Vec<f64> = self.calls.iter().map(|call| call.end - call.start).collect();
        times.sort_by(f64::total_cmp);
        times[(times.len() * 99).div_ceil(100) - 1]
    }

    /// The share of attempts that the server did not serve.
    pub fn rejected(&self) -> f64 {
        self.rejections as f64 / self.attempts as f64
    }

    pub fn attempts_per_request(&self) -> f64 {
        self.attempts as f64 / self.requests as f64
    }

    pub fn seconds(&self) -> f64 {
        self.calls.iter().map(|call| call.end).fold(0.0, f64::max)
    }

    /// The seconds from `time` until every new request succeeds within a second.
    pub fn back_after(&self, time: f64) -> f64 {
        let troubled = |call: &&Call| !call.succeeded || call.end - call.start > 1.0;
        self.calls.iter().filter(troubled).map(|call| call.start - time).fold(0.0, f64::max)
    }
}
