//! Batches against a real nginx rate limit, beside the peers, counted from nginx's log.
//!
//! With no argument it runs everything and redraws `docs/rate-limit.svg`. `ours` leaves out the
//! peers, `redis` runs only the four processes, and `stock` only the limiters that give no hint.

mod adaptive;
mod chart;
mod clients;
mod limiters;
#[path = "../../tests/support/redis.rs"]
mod redis;
mod stock;
#[path = "../../tests/support/mod.rs"]
mod support;

use clients::Contender::{self, *};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;
use support::nginx::Nginx;

const TASKS: usize = 64;
const BURST: usize = 10;
/// The requests of a process with little of the work.
const LIGHT: usize = 33;

/// What nginx logged for one run: seconds from its first request, and status.
struct Run {
    name: &'static str,
    failed: usize,
    log: Vec<(f64, u16)>,
}

impl Run {
    fn read(nginx: &Nginx, key: &str, name: &'static str, failed: usize) -> Self {
        let log = nginx.log(key);
        Self {
            name,
            failed,
            log: log.iter().map(|(time, status)| (time - log[0].0, *status)).collect(),
        }
    }

    fn rejected(&self) -> usize {
        self.log.iter().filter(|(_, status)| *status == 429).count()
    }

    fn seconds(&self) -> f64 {
        self.log.last().map_or(0.0, |(time, _)| *time)
    }

    fn print(&self, requests: usize, rate: u32) {
        let (seconds, ideal) = (self.seconds(), (requests - BURST) as f64 / f64::from(rate));
        println!(
            "| {requests} at {rate}/s | {} | {} | {} | {seconds:.1} | {:.3} |",
            self.name,
            self.failed,
            self.rejected(),
            seconds / ideal
        );
    }
}

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if let ["process", url, redis, requests] = arguments[..] {
        let requests = requests.parse().unwrap();
        // A light process sends one at a time, so that it is at work for most of the run.
        let (tasks, pause) = if requests > LIGHT { (TASKS / 4, 0) } else { (1, 500) };
        let process = Process(redis.to_owned(), Duration::from_millis(pause));
        return print!("{}", process.run(url, requests, tasks));
    }
    if arguments == ["stock"] {
        return stock::compare();
    }
    let nginx = Nginx::rate_limited();
    println!(
        "| Load | Client | Failed | 429s | Seconds | Time / ideal |\n|---|---|---|---|---|---|"
    );
    if arguments != ["redis"] {
        let peers: &[Contender] =
            if arguments.is_empty() { &[ReqwestRetry, Backon, HandWritten] } else { &[] };
        let first = compare(
            &nginx,
            500,
            50,
            &[&[Standard], peers, &[Cautious, Told(50), RetryAlone]].concat(),
        );
        if arguments.is_empty() {
            let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rate-limit.svg");
            std::fs::write(path, chart::draw(&first[..4])).unwrap();
        }
        for (requests, rate) in [(2000, 50), (200, 10), (2000, 200)] {
            compare(&nginx, requests, rate, &[&[Standard], peers, &[Cautious]].concat());
        }
    }
    if arguments != ["ours"] {
        for shares in [[500; 4], [901, LIGHT, LIGHT, LIGHT]] {
            let redis = redis::Redis::start();
            four_processes(&nginx, "four processes, with Redis", &redis.url(), shares);
            four_processes(&nginx, "four processes, without Redis", "", shares);
        }
    }
    if arguments.is_empty() {
        println!();
        stock::compare();
    }
}

/// Each client has a bucket of its own, so they run side by side, started apart.
fn compare(nginx: &Nginx, requests: usize, rate: u32, contenders: &[Contender]) -> Vec<Run> {
    let runs: Vec<Run> = thread::scope(|scope| {
        let start = |(index, contender): (usize, &Contender)| {
            let (key, contender) = (format!("{requests}-{rate}-{index}"), contender.clone());
            thread::sleep(Duration::from_millis(150));
            scope.spawn(move || {
                let failed =
                    contender.run(&nginx.url(&format!("/r{rate}/ok?k={key}")), requests, TASKS);
                thread::sleep(Duration::from_millis(50));
                Run::read(nginx, &key, contender.name(), failed)
            })
        };
        let threads: Vec<_> = contenders.iter().enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    runs.iter().for_each(|run| run.print(requests, rate));
    runs
}

fn four_processes(nginx: &Nginx, name: &'static str, redis: &str, shares: [usize; 4]) {
    let key = format!("processes-{}-{}", redis.len(), shares[0]);
    let url = nginx.url(&format!("/r50/ok?k={key}"));
    let children = shares.map(|requests| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["process", &url, redis, &requests.to_string()]);
        command.stdout(Stdio::piped()).spawn().unwrap()
    });
    let outputs = children.into_iter().map(|child| child.wait_with_output().unwrap().stdout);
    let failed =
        outputs.map(|count| String::from_utf8(count).unwrap().parse::<usize>().unwrap()).sum();
    Run::read(nginx, &key, name, failed).print(shares.iter().sum(), 50);
}
