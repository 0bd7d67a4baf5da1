//! Every number that steers the controller.

pub(in crate::throttle) struct Tuning {
    /// Where a search starts at the least. It delays light traffic by an eighth of a second.
    pub(in crate::throttle) start_rate: f64,
    /// One request a minute, so that a queue always moves.
    pub(super) min_rate: f64,
    /// What each request adds to the rate in a search, and the most as a share of the rate, which
    /// spares a low limit.
    pub(super) search_growth: (f64, f64),
    /// What each request adds in a slow start, where no earlier wave has shown the server's burst.
    /// The burst hides the limit, and a gentler climb overshoots it less.
    pub(super) slow_start_growth: f64,
    /// So many rejections among so many requests in a row show a limit. Noise of 10% gives this
    /// once in 50,000 requests.
    pub(super) dense: (u32, u32),
    /// The rate runs this share below the estimate, to absorb jitter, and climbs from there.
    pub(super) headroom: f64,
    /// The power of time in that climb. A high one keeps the rate level for most of the plateau, and
    /// still finds a risen limit soon after it.
    pub(super) climb_power: i32,
    /// The seconds at the least that the rate takes to climb back to the estimate.
    pub(super) min_plateau: f64,
    /// The climb also takes this many times the seconds that a wave wasted,
    pub(super) plateau_per_lost_second: f64,
    /// and this many requests for each that the wave had rejected.
    pub(super) requests_per_rejection: f64,
    /// That is at most this many times the requests that the estimate rests on.
    pub(super) plateau_growth: f64,
    /// At this multiple of the estimate the limit is gone, and a search begins.
    pub(super) stale_factor: f64,
    /// Stray rejections that go on at this share of a rate that was sustained before are noise.
    pub(super) noise_share: f64,
    /// Under noise, a limit is this many rejections beyond this many times the strays expected.
    /// Noise alone gives that about once in a hundred strays.
    pub(super) noise_margin: f64,
    /// Noise is measured over this many strays, and is over when as many fail to come.
    pub(super) noise_memory: f64,
    /// Strays with fewer requests between them would hide a limit, so only `dense` shows one.
    pub(super) min_noise_spacing: f64,
    /// This many waves in a row with as many requests between them show a limit.
    pub(super) regular_waves: usize,
    /// A rejection below this share of the widest window cannot be the window's fault.
    pub(super) window_slack: f64,
    /// The requests between two tries of a wider window, which keeps their rejections under 2%.
    pub(super) window_plateau: u32,
    /// The requests by which a fitted bucket may differ between waves: one for rounding, and some
    /// for the network's jitter.
    pub(super) fit_tolerance: f64,
    /// The accepted requests that prove a rate or a wider window. One or two may slip through
    /// any limit.
    pub(super) min_samples: u32,
}

pub(in crate::throttle) const TUNING: Tuning = Tuning {
    start_rate: 8.0,
    min_rate: 1.0 / 60.0,
    search_growth: (3.0, 0.25),
    slow_start_growth: 1.5,
    dense: (6, 8),
    headroom: 0.01,
    climb_power: 6,
    min_plateau: 3.0,
    plateau_per_lost_second: 25.0,
    requests_per_rejection: 100.0,
    plateau_growth: 2.0,
    stale_factor: 3.0,
    noise_share: 0.75,
    noise_margin: 3.0,
    noise_memory: 8.0,
    min_noise_spacing: 25.0,
    regular_waves: 5,
    window_slack: 0.8,
    window_plateau: 60,
    fit_tolerance: 1.5,
    min_samples: 8,
};
