//! Fetches a list of URLs politely, and never saves a block page.

mod fetch;
mod folder;
mod gather;
mod list;
mod miss;
mod options;
mod queue;
mod report;
mod robots;
mod rules;
mod run;
mod sitemap;

pub(crate) use options::Options;

use crate::output::Output;
use crate::settings::Settings;
use crate::{stderr, transport};
use fetch::Fetcher;
use folder::Folder;
use report::Report;
use run::{Crawl, Ending};
use std::process::ExitCode;
use tower::BoxError;

/// The crawl has its own queue in place of a retry layer and a breaker, so only these apply.
const CONFIG_KEYS: [&str; 5] =
    ["retry.max_retries", "timeouts.attempt", "timeouts.idle", "throttle.rate", "throttle.per"];

const SKIPPED: u8 = 1;
/// As clap uses for bad options.
const FAILED: u8 = 2;
const INTERRUPTED: u8 = 21;

#[tokio::main]
pub(crate) async fn run(options: Options) -> ExitCode {
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    warnings.without_time().with_target(false).with_writer(std::io::stderr).init();
    ExitCode::from(crawl(&options).await.unwrap_or_else(|error| {
        stderr::report("crawl", &*error);
        FAILED
    }))
}

async fn crawl(options: &Options) -> Result<u8, BoxError> {
    let settings = Settings::read(&options.common)?;
    let store = options.store()?;
    let counters = options.counters(store.as_ref())?;
    let throttle = options.throttle_layer(store.as_ref(), &settings)?;
    let layers = (throttle, options.block_layer(&counters)?, transport::proxied(&settings.tls)?);
    let fetcher = Fetcher::new(layers, options, &settings);
    let flush = async || {
        if let Some(store) = &store {
            store.flush().await;
        }
    };
    // Learn what holds the other processes know of before the first request.
    flush().await;
    let list = gather::gather(options, &settings, &fetcher).await?;
    let (folder, mut saved) = Folder::open(&options.out)?;
    // A bad path is better known now than after the crawl.
    options
        .failed
        .as_deref()
        .filter(|path| !path.exists() || path.is_dir())
        .map(Output::file)
        .transpose()?;

    let total = list.pages.len() + list.bad_lines.len();
    let mut missing = list.pages;
    missing.retain_mut(|page| {
        page.saved = saved.remove(page.url.as_str()).map(Box::new);
        page.saved.is_none() || options.refresh
    });
    drop(saved);
    let mut report = Report::new(total, total - missing.len() - list.bad_lines.len(), &missing);
    for key in settings.keys().filter(|key| !CONFIG_KEYS.contains(&key.as_str())) {
        report.notice(&format!("the setting {key} does not apply to a crawl"));
    }
    if options.common.outage_wait.is_some() {
        report.notice("--outage-wait does not apply to a crawl");
    }
    for (line, cause) in list.bad_lines {
        report.skip(line, None, &cause);
    }

    let ending =
        Crawl::new(missing, fetcher, folder, options, &settings, &mut report).run(&counters).await;
    flush().await;

    report.finish(&counters.snapshot());
    let listed = list_unsaved(options, &report).await;
    let ending = ending?;
    listed?;
    Ok(match ending {
        Ending::Finished if report.unsaved.is_empty() => 0,
        Ending::Finished => SKIPPED,
        Ending::Interrupted(interrupt) => {
            report.failure(&format!("interrupted after {interrupt}; run it again later to go on"));
            INTERRUPTED
        }
        Ending::Stopped(code) => code,
    })
}

async fn list_unsaved(options: &Options, report: &Report) -> Result<(), BoxError> {
    let path = options.failed.clone().unwrap_or_else(|| options.out.join("failed.txt"));
    // A list from an earlier run must not stand.
    if !report.unsaved.is_empty() || options.failed.is_some() || path.exists() {
        report.unsaved.write(&path).await?;
    }
    if !report.unsaved.is_empty() {
        report.failure(&format!("what was not saved is listed in {}", path.display()));
    }
    Ok(())
}
