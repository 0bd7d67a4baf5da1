//! Fetches a list of URLs politely, and never saves a block page.
//!
//! ```text
//! cargo run --release --example crawl -- urls.txt --out site
//! ```
//!
//! `docs/block-pages.md` describes the options, the output folder and the exit codes.

mod counting;
mod fetch;
mod folder;
mod list;
mod miss;
mod options;
mod queue;
mod report;
mod run;

use clap::Parser;
use counting::Counting;
use fetch::Fetcher;
use folder::Folder;
use options::Options;
use report::Report;
use run::{Crawl, Ending};
use std::process::ExitCode;
use tower::BoxError;

const SKIPPED: u8 = 1;
/// As clap uses for bad options.
const FAILED: u8 = 2;
const INTERRUPTED: u8 = 21;
const CTRL_C: u8 = 130;

/// Runs the command with the arguments of this process.
#[tokio::main]
pub async fn main() -> ExitCode {
    let options = Options::parse();
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    warnings.without_time().with_target(false).with_writer(std::io::stderr).init();
    ExitCode::from(crawl(&options).await.unwrap_or_else(|error| {
        crate::stderr::report("crawl", &*error);
        FAILED
    }))
}

async fn crawl(options: &Options) -> Result<u8, BoxError> {
    let store = options.store()?;
    let counters = options.counters(store.as_ref())?;
    let block = options.block_layer()?;
    let counting = Counting::new(counters.clone(), options);
    let list = list::read(&options.urls_file)?;
    let (folder, saved) = Folder::open(&options.out)?;

    let total = list.pages.len() + list.bad_lines.len();
    let mut missing = list.pages;
    missing.retain(|page| !saved.contains(page.url.as_str()));
    let mut report = Report::new(total, total - missing.len() - list.bad_lines.len());
    for (line, cause) in list.bad_lines {
        report.skip(line, None, &cause);
    }

    let throttle = options.throttle_layer(store.as_ref())?;
    let fetcher = Fetcher::new(throttle, block, counting, folder, options);
    let flush = async || {
        if let Some(store) = &store {
            store.flush().await;
        }
    };
    // Learn what holds the other processes know of before the first request.
    flush().await;
    let ending = Crawl::new(missing, options, &mut report).run(&fetcher, &counters).await;
    flush().await;

    report.finish(&counters.snapshot());
    Ok(match ending? {
        Ending::Finished if report.has_skipped() => SKIPPED,
        Ending::Finished => 0,
        Ending::Interrupted(interrupt) => {
            report.notice(&format!("interrupted after {interrupt}; run it again later to go on"));
            INTERRUPTED
        }
        Ending::CtrlC => CTRL_C,
    })
}
