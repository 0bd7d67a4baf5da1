//! The command line, and the layers that it describes.

use crate::redirect;
use crate::settings::{CommonOptions, Settings};
use clap::Parser;
use http::{HeaderMap, StatusCode};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use tower_http_retry::block::{BlockLayer, Counters, Lane};
use tower_http_retry::redirect::may_leave_origin;
use tower_http_retry::store::RedisStore;
use tower_http_retry::{SettingError, ThrottleLayer};
use url::{Origin, Url};

/// Fetches a list of URLs politely, and never saves a block page.
#[derive(Clone, Parser)]
#[command(
    name = "crawl",
    version,
    after_help = "Exits 0 when all is saved, 1 when pages were skipped, 2 when it cannot work, \
                  and 21 on the interrupt. Run it again to fetch what is missing."
)]
pub struct Options {
    /// A UTF-8 file with one URL a line; `#` starts a comment. Or a sitemap, as a file or a URL
    pub urls_file: PathBuf,
    /// The folder for pages/ and index.jsonl
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Ask for the pages that are saved too, and replace those that have changed
    #[arg(long)]
    pub refresh: bool,
    /// How many pages are fetched at once
    #[arg(long, value_name = "N", default_value = "8")]
    pub concurrency: NonZeroUsize,
    /// The statuses that mark a block page; '' for none [default: 403,429,503]
    #[arg(long, value_name = "LIST", value_parser = statuses)]
    status_codes: Option<Statuses>,
    /// Flag a page whose text matches; may be repeated
    #[arg(long, value_name = "REGEX[:STATUS]")]
    on_match: Vec<String>,
    /// How long a flagged response counts towards the interrupt, beyond waits that the site names
    #[arg(long, value_name = "SECS", default_value_t = 300)]
    window: u64,
    /// How often a flagged page is tried again [default: without limit]
    #[arg(long, value_name = "N")]
    pub max_retries: Option<u32>,
    /// Exit with 21 at this many flagged responses in the window with no success between
    #[arg(long, value_name = "M")]
    pub interrupt_count: Option<u32>,
    /// Count for each origin apart, and finish the other origins before exiting
    #[arg(long)]
    per_origin: bool,
    /// Share counters, the interrupt, holds and rates with other processes through this server
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// With --redis, processes share with those of the same ID
    #[arg(long, value_name = "ID", default_value = "crawl")]
    crawl_id: String,
    /// Skip a page that is larger than this once decompressed
    #[arg(long, value_name = "BYTES", default_value_t = 1 << 30)]
    pub max_page_size: u64,
    /// Obey each origin's robots.txt, with its Crawl-delay
    #[arg(long)]
    pub robots: bool,
    /// An origin that gets the headers of -H, if the list has several; may be repeated; '*' for all
    #[arg(long, value_name = "ORIGIN", value_parser = audience)]
    headers_for: Vec<Audience>,
    /// Where to list the URLs that were not saved, with the reasons [default: DIR/failed.txt]
    #[arg(long, value_name = "FILE")]
    pub failed: Option<PathBuf>,
    #[command(flatten)]
    pub common: CommonOptions,
}

#[derive(Clone)]
struct Statuses(Vec<StatusCode>);

fn statuses(list: &str) -> Result<Statuses, String> {
    let codes = list.split([',', ' ']).filter(|code| !code.is_empty());
    let status = |code: &str| code.parse().map_err(|_| format!("{code:?} is not a status"));
    codes.map(status).collect::<Result<_, _>>().map(Statuses)
}

/// `None` is every origin.
#[derive(Clone)]
struct Audience(Option<Origin>);

fn audience(text: &str) -> Result<Audience, String> {
    match text.trim() {
        "*" => Ok(Audience(None)),
        url => Ok(Audience(Some(redirect::parse_url(url, None)?.origin()))),
    }
}

impl Options {
    /// Whether a listed URL gets the headers that may be credentials.
    pub fn trusts(&self, url: &Url) -> bool {
        let admits =
            |Audience(origin): &Audience| origin.as_ref().is_none_or(|it| *it == url.origin());
        self.headers_for.is_empty() || self.headers_for.iter().any(admits)
    }

    /// A credential belongs to one origin, and only the user knows which.
    pub fn check_headers(&self, headers: &HeaderMap, is_mixed: bool) -> Result<(), String> {
        match headers.keys().find(|name| !may_leave_origin(name)) {
            Some(name) if is_mixed && self.headers_for.is_empty() => Err(format!(
                "the list has several origins, and the header {name} may be a credential; \
                 say where it goes with --headers-for ORIGIN, or --headers-for '*'"
            )),
            _ => Ok(()),
        }
    }

    /// The URL that was given in place of a file.
    pub fn sitemap_url(&self) -> Result<Option<Url>, String> {
        let is_url = |text: &&str| text.contains("://") && !self.urls_file.exists();
        let url = self.urls_file.to_str().filter(is_url).map(|url| redirect::parse_url(url, None));
        url.transpose().map_err(|cause| format!("the sitemap's URL is bad: {cause}"))
    }

    pub fn store(&self) -> Result<Option<RedisStore>, SettingError> {
        self.redis.as_deref().map(|url| RedisStore::new(url, &self.crawl_id)).transpose()
    }

    fn window(&self) -> Duration {
        Duration::from_secs(self.window)
    }

    pub fn counters(&self, store: Option<&RedisStore>) -> Result<Counters, SettingError> {
        let counters = Counters::builder().window(self.window())?;
        let mut counters = match self.interrupt_count {
            Some(count) if self.per_origin => counters.interrupt_per_origin(count)?,
            Some(count) => counters.interrupt_overall(count)?,
            None => counters,
        };
        if let Some(store) = store {
            counters = counters.store(store.clone());
        }
        Ok(counters.build())
    }

    pub fn block_layer(&self, counters: &Counters) -> Result<BlockLayer, SettingError> {
        // This many waits lie between the first flagged response and the one that interrupts.
        let waits = self.interrupt_count.map_or(0, |count| count.saturating_sub(1));
        let mut layer = BlockLayer::new()
            .counters(counters.clone())
            .lane(Lane::new("direct"))
            .recent_for(self.window(), waits);
        if let Some(Statuses(listed)) = &self.status_codes {
            layer = layer.statuses(|status| listed.contains(&status));
        }
        self.on_match.iter().try_fold(layer, |layer, rule| layer.on_match(rule))
    }

    pub fn throttle_layer(
        &self,
        store: Option<&RedisStore>,
        settings: &Settings,
    ) -> Result<ThrottleLayer, SettingError> {
        // A hold is waited out in the queue, where it occupies no worker.
        let layer = ThrottleLayer::new()
            .cautious_start(true)
            .hold_whole_origin(true)
            .max_retry_after(Duration::ZERO);
        let layer = store.into_iter().cloned().fold(layer, ThrottleLayer::store);
        let layer = settings
            .rate()
            .into_iter()
            .try_fold(layer, |it, (count, period)| it.rate(count, period))?;
        layer.max_concurrency(self.concurrency.get())
    }
}
