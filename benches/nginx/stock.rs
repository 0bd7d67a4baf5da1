//! Batches against limiters that give no hint, beside the adaptive limiters of other crates.

use crate::clients::Contender::{self, *};
use crate::limiters::{self, Limiter, Proxy};
use std::thread;
use std::time::{Duration, Instant};

const TASKS: usize = 32;
const CUTOFF: Duration = Duration::from_secs(60);
const LOADS: [(Limiter, usize); 5] = [
    (Limiter::LimitReq { per_second: 25 }, 350),
    (Limiter::LimitReq { per_second: 100 }, 1400),
    (Limiter::LimitConn { at_once: 6 }, 840),
    (Limiter::HttpReqRate { requests: 40, seconds: 1 }, 560),
    (Limiter::HttpReqRate { requests: 200, seconds: 10 }, 400),
];

/// Each load has a proxy of its own and each client a limit, so all run side by side, started apart.
pub fn compare() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let backend = limiters::backend(&runtime);
    let proxies = LOADS.map(|(limit, _)| limit.start(backend));
    println!(
        "| Limiter | Requests | Client | Failed | Unfinished | Rejected | Seconds | Time / ideal |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    thread::scope(|scope| {
        let mut rows = Vec::new();
        for (proxy, (limit, requests)) in proxies.iter().zip(LOADS) {
            let contenders = [Standard, informed(limit), RetryAlone, TowerAcc, TowerResilience];
            for (key, contender) in contenders.into_iter().enumerate() {
                thread::sleep(Duration::from_millis(150));
                let key = key.to_string();
                rows.push(scope.spawn(move || row(proxy, limit, requests, &contender, &key)));
            }
        }
        rows.into_iter().for_each(|row| println!("{}", row.join().unwrap()));
    });
}

/// A control, which shows how near the ideal this machine lets a client come. It keeps to 90% of a
/// rate, since these limiters forgive no jitter.
fn informed(limit: Limiter) -> Contender {
    match limit {
        Limiter::LimitReq { per_second } => Told(per_second * 9 / 10),
        Limiter::LimitConn { at_once } => Capped(at_once as usize),
        Limiter::HttpReqRate { requests, seconds } => Told(requests / seconds * 9 / 10),
    }
}

fn row(proxy: &Proxy, limit: Limiter, requests: usize, contender: &Contender, key: &str) -> String {
    let start = Instant::now();
    let failed = contender.run_for(CUTOFF, &proxy.url(key), requests, TASKS);
    let elapsed = start.elapsed();
    // A proxy logs a request after it has answered.
    thread::sleep(Duration::from_millis(200));
    let statuses = proxy.statuses(key);
    let count = |wanted: &[u16]| statuses.iter().filter(|status| wanted.contains(status)).count();
    let unfinished = requests - failed - count(&[200]);
    let is_cut = elapsed >= CUTOFF;
    assert!(is_cut || unfinished == 0, "the log of {limit} disagrees with the client");
    let (over, seconds) = (if is_cut { "over " } else { "" }, elapsed.as_secs_f64());
    format!(
        "| {limit} | {requests} | {} | {failed} | {unfinished} | {} | {over}{seconds:.1} | {over}{:.2} |",
        contender.name(),
        count(&[429, 503]),
        seconds / limit.ideal_seconds(requests)
    )
}
