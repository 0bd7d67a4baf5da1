//! A load, and the troubles that it meets. Times are seconds from the start of a run.

#[derive(Clone, Debug)]
pub struct Scenario {
    pub load: Load,
    pub patience: Patience,
    /// The mean time of a success. A rejection takes a quarter of it.
    pub latency: f64,
    /// Requests use this many credentials in turn.
    pub tokens: usize,
    /// The share of requests that are PUTs.
    pub writes: f64,
    /// The first that applies to an attempt answers it.
    pub troubles: Vec<Trouble>,
}

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Requests arrive at random times, whether or not earlier ones were answered.
    Live { rate: f64, seconds: f64 },
    /// So many arrive at one moment, again and again.
    Bursts { size: usize, every: f64, seconds: f64 },
    /// Each task waits for its answer before it takes the next request.
    Batch { tasks: usize, requests: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum Patience {
    Endless,
    /// The caller drops its request, and the stack does not know beforehand.
    Timeout(f64),
    /// The stack is told.
    Deadline(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Trouble {
    pub part: Part,
    pub cause: Cause,
    pub answer: Answer,
}

/// The requests that a trouble applies to.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    All,
    Writes,
    /// Those with one of the first so many credentials.
    Tokens(usize),
    /// The first so many.
    First(usize),
    /// This share goes to a route of its own.
    Route(f64),
    /// This share asks for one id, on a route that others use too.
    OneId(f64),
    /// All are POSTs to one path, and this share names another model in its body.
    Model(f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// No client can get these served, so they count for neither failures nor times.
    Always,
    /// This share of attempts, at random.
    Stray(f64),
    Limit(Limit),
    /// More than this many are being served.
    InFlight(usize),
    Outage {
        from: f64,
        to: f64,
    },
    /// The last `down` seconds in `every`.
    Flapping {
        down: f64,
        every: f64,
    },
    /// More than `limit` attempts in one second bring the server down for `down` seconds.
    Fragile {
        limit: usize,
        down: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub kind: Limiter,
    pub rate: f64,
    /// The length of a window, or the time that an empty bucket takes to fill.
    pub span: f64,
    /// From this time on, the rate is multiplied by this factor.
    pub change: (f64, f64),
    /// The share of the rate that another client sends, which never backs off.
    pub rival: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Limiter {
    Bucket,
    FixedWindow,
    /// A fixed window that states what is left of it in every response.
    StatedWindow,
    SlidingWindow,
}

#[derive(Clone, Copy, Debug)]
pub enum Answer {
    Bare(u16),
    /// With this `Retry-After`, whatever the truth.
    Wait(u16, u32),
    /// With the time until the cause has passed as `Retry-After`, and at least a second.
    TrueWait(u16),
    /// A 504 after this many seconds.
    Timeout(f64),
    RefusedConnection,
}

impl Scenario {
    pub fn new(load: Load) -> Self {
        let (patience, troubles) = (Patience::Endless, Vec::new());
        Self { load, patience, latency: 0.1, tokens: 1, writes: 0.0, troubles }
    }

    pub fn live(rate: f64, seconds: f64) -> Self {
        Self::new(Load::Live { rate, seconds })
    }

    pub fn batch(tasks: usize, requests: usize) -> Self {
        Self::new(Load::Batch { tasks, requests })
    }

    pub fn with(mut self, part: Part, cause: Cause, answer: Answer) -> Self {
        self.troubles.push(Trouble { part, cause, answer });
        self
    }

    pub fn limited(self, limit: Limit, answer: Answer) -> Self {
        self.with(Part::All, Cause::Limit(limit), answer)
    }
}

impl Limit {
    pub fn new(kind: Limiter, rate: f64, span: f64) -> Self {
        Self { kind, rate, span, change: (0.0, 1.0), rival: 0.0 }
    }
}
