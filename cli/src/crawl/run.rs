//! Hands pages to workers, and decides what becomes of those that were not saved.

use super::fetch::Fetcher;
use super::list::Page;
use super::miss::Miss;
use super::options::Options;
use super::queue::Queue;
use super::report::Report;
use futures_util::FutureExt;
use http::HeaderMap;
use std::pin::pin;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tower::BoxError;
use tower_http_retry::backoff::Schedule;
use tower_http_retry::block::{Counters, Interrupt};

const FIRST_INTERVAL: Duration = Duration::from_secs(1);
const MAX_INTERVAL: Duration = Duration::from_secs(300);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(86_400);
/// For failures other than block pages.
const MAX_TRANSIENT_RETRIES: u32 = 4;

pub enum Ending {
    Finished,
    Interrupted(Interrupt),
    CtrlC,
}

pub struct Crawl<'a> {
    queue: Queue,
    schedule: Schedule,
    options: &'a Options,
    report: &'a mut Report,
}

impl<'a> Crawl<'a> {
    pub fn new(pages: Vec<Page>, options: &'a Options, report: &'a mut Report) -> Self {
        let schedule = Schedule::exponential(FIRST_INTERVAL, 2.0, MAX_INTERVAL).expect("valid");
        Self { queue: Queue::new(pages, options.concurrency.get()), schedule, options, report }
    }

    pub async fn run(mut self, fetcher: &Fetcher, counters: &Counters) -> Result<Ending, BoxError> {
        let mut workers = JoinSet::new();
        let mut ctrl_c = pin!(tokio::signal::ctrl_c());
        let ending = loop {
            if self.queue.is_finished() {
                // The last page may be the one that reached the threshold.
                let interrupt = counters.interrupted().now_or_never();
                let interrupt = interrupt.filter(|_| self.report.has_skipped());
                break interrupt.map_or(Ending::Finished, Ending::Interrupted);
            }
            if let Some(interrupt) = counters.interrupted().now_or_never() {
                break Ending::Interrupted(interrupt);
            }
            self.queue.run_timers();
            while workers.len() < self.options.concurrency.get()
                && let Some(page) = self.queue.take()
            {
                let fetcher = fetcher.clone();
                workers.spawn(async move { (fetcher.fetch(&page.url).await, page) });
            }
            let timer = self.queue.next_timer();
            tokio::select! {
                Some(done) = workers.join_next() => self.settle(done?)?,
                () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {}
                _ = counters.interrupted() => {}
                Ok(()) = &mut ctrl_c => break Ending::CtrlC,
            }
        };
        workers.abort_all();
        while let Some(done) = workers.join_next().await {
            done.map_or(Ok(()), |done| self.settle(done))?;
        }
        Ok(ending)
    }

    fn settle(&mut self, (result, mut page): (Result<(), Miss>, Page)) -> Result<(), BoxError> {
        let max_retries = self.options.max_retries.unwrap_or(u32::MAX);
        match result {
            Ok(()) => {
                self.queue.finish(&page);
                self.report.save();
            }
            Err(Miss::Flagged(error)) => {
                page.flags += 1;
                self.report.flag(&page, &error);
                let retry = (page.flags <= max_retries).then_some(page.flags);
                self.retry(page, retry, error.retry_after(), &error.to_string());
            }
            Err(Miss::Transient { cause, retry_after }) => {
                page.failures += 1;
                let may_retry = page.failures <= max_retries.min(MAX_TRANSIENT_RETRIES);
                let retry = may_retry.then_some(page.failures);
                self.retry(page, retry, retry_after, &cause);
            }
            Err(Miss::Held { wait, is_own_origin: true }) => {
                let origin = page.url.origin();
                if self.queue.hold_until(page, Instant::now() + wait) {
                    self.report.hold(&origin, wait);
                }
            }
            Err(Miss::Held { wait, .. }) => self.queue.retry_at(page, Instant::now() + wait),
            Err(Miss::Permanent(cause)) => self.skip(&page, &cause),
            Err(Miss::Disk(error)) => {
                return Err(
                    format!("cannot write in {}: {error}", self.options.out.display()).into()
                );
            }
        }
        Ok(())
    }

    /// `retry` is the number of the retry to make, or `None` if none is left.
    fn retry(
        &mut self,
        page: Page,
        retry: Option<u32>,
        retry_after: Option<Duration>,
        cause: &str,
    ) {
        let asked = retry_after.unwrap_or_default();
        match retry {
            None => self.skip(&page, cause),
            Some(_) if asked > MAX_RETRY_AFTER => {
                self.skip(&page, &format!("{cause}, but it asks for more than a day"));
            }
            Some(retry) => {
                let interval = self.schedule.backoff(&HeaderMap::new(), retry).duration();
                self.queue.retry_at(page, Instant::now() + interval.max(asked));
            }
        }
    }

    fn skip(&mut self, page: &Page, cause: &str) {
        self.queue.finish(page);
        self.report.skip(page.line, Some(&page.url), cause);
    }
}
