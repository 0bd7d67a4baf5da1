//! Hands pages to workers, and decides what becomes of those that were not saved.

use super::fetch::Fetcher;
use super::folder::Folder;
use super::list::Page;
use super::miss::{self, MAX_WAIT, Miss};
use super::options::Options;
use super::queue::Queue;
use super::report::Report;
use crate::settings::Settings;
use crate::{redirect, signal};
use futures_util::FutureExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tower::BoxError;
use tower_http_retry::backoff::{GiveUp, Retries};
use tower_http_retry::block::{Counters, Interrupt};
use url::Url;

pub enum Ending {
    Finished,
    Interrupted(Interrupt),
    /// By a signal, with its exit code.
    Stopped(u8),
}

pub struct Crawl<'a> {
    queue: Queue,
    fetcher: Arc<Fetcher>,
    folder: Arc<Folder>,
    options: &'a Options,
    after_flags: Retries,
    after_failures: Retries,
    report: &'a mut Report,
    /// The unfinished pages that have never been flagged.
    unflagged: usize,
    /// The first that stopped one origin.
    interrupt: Option<Interrupt>,
}

impl<'a> Crawl<'a> {
    pub fn new(
        pages: Vec<Page>,
        fetcher: Fetcher,
        folder: Folder,
        options: &'a Options,
        settings: &Settings,
        report: &'a mut Report,
    ) -> Self {
        let max_retries = options.max_retries.unwrap_or(u32::MAX);
        Self {
            unflagged: pages.len(),
            queue: Queue::new(pages, options.concurrency.get()),
            fetcher: Arc::new(fetcher),
            folder: Arc::new(folder),
            options,
            after_flags: miss::retries(max_retries),
            after_failures: miss::retries(settings.retries().min(max_retries)),
            report,
            interrupt: None,
        }
    }

    pub async fn run(mut self, counters: &Counters) -> Result<Ending, BoxError> {
        let mut workers = JoinSet::new();
        let mut stopped = pin!(signal::stopped());
        let ending = loop {
            let overall = self.take_interrupts(counters);
            if self.queue.is_finished() {
                // The last page may be the one that reached the threshold.
                let interrupt =
                    overall.or(self.interrupt.take()).filter(|_| !self.report.unsaved.is_empty());
                break interrupt.map_or(Ending::Finished, Ending::Interrupted);
            }
            if let Some(interrupt) = overall {
                break Ending::Interrupted(interrupt);
            }
            if self.unflagged == 0 && self.options.max_retries.is_none() {
                self.report.only_flagged_are_left();
            }
            self.queue.run_timers();
            while workers.len() < self.options.concurrency.get()
                && let Some(mut page) = self.queue.take()
            {
                let (fetcher, folder) = (self.fetcher.clone(), self.folder.clone());
                workers.spawn(async move { (fetcher.fetch(&mut page, &folder).await, page) });
            }
            let timer = self.queue.next_timer();
            tokio::select! {
                Some(done) = workers.join_next() => self.settle(done?)?,
                () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {}
                _ = counters.interrupted() => {}
                code = &mut stopped => break Ending::Stopped(code),
            }
        };
        workers.abort_all();
        while let Some(done) = workers.join_next().await {
            done.map_or(Ok(()), |done| self.settle(done))?;
        }
        Ok(ending)
    }

    /// Stops each origin that has reached its threshold. Returns an interrupt for the whole crawl.
    fn take_interrupts(&mut self, counters: &Counters) -> Option<Interrupt> {
        loop {
            let interrupt = counters.interrupted().now_or_never()?;
            let Some(origin) = interrupt.origin() else { return Some(interrupt) };
            if self.fetcher.stopped.insert(origin) {
                self.report.notice(&format!("leaving an origin alone after {interrupt}"));
                self.queue.end_waits(|url| self.fetcher.stopped.contains(url));
            }
            counters.dismiss(&interrupt);
            self.interrupt.get_or_insert(interrupt);
        }
    }

    fn settle(
        &mut self,
        (result, mut page): (Result<Option<Url>, Miss>, Page),
    ) -> Result<(), BoxError> {
        match result {
            Ok(final_url) => {
                self.finish(&page);
                self.report.save(&page, final_url.as_ref());
            }
            Err(Miss::Flagged(error)) => {
                self.unflagged -= usize::from(page.flags == 0);
                page.flags = page.flags.saturating_add(1);
                self.report.flag(&page, &error);
                let wait = self.after_flags.wait(page.flags, error.retry_after());
                self.retry(page, wait, error.retry_after(), &error.to_string());
            }
            Err(Miss::Transient { cause, retry_after }) => {
                page.failures = page.failures.saturating_add(1);
                let wait = self.after_failures.wait(page.failures, retry_after);
                self.retry(page, wait, retry_after, &cause);
            }
            Err(Miss::Stopped) => self.finish(&page),
            Err(Miss::Held { .. } | Miss::Delayed { .. } | Miss::Redirected(_))
                if self.fetcher.stopped.contains(&page.url) =>
            {
                self.finish(&page)
            }
            Err(Miss::Held { wait, is_own_origin }) => {
                let origin = page.url.origin();
                if self.hold(page, wait, is_own_origin) {
                    self.report.hold(&origin, wait);
                }
            }
            Err(Miss::Delayed { wait, is_own_origin, reason }) => {
                let url = page.waiting_at.as_ref().map_or(&page.url, |hop| &hop.url);
                self.report.delay(url.origin(), wait, reason);
                self.hold(page, wait, is_own_origin);
            }
            Err(Miss::Redirected(wait)) if wait > MAX_WAIT => {
                self.skip(&page, "a redirect asks for a wait of more than a day");
            }
            Err(Miss::Redirected(wait)) => {
                self.report.about(&page, &redirect::describe_wait(wait));
                self.queue.retry_at(page, Instant::now() + wait);
            }
            Err(Miss::Permanent(cause)) => self.skip(&page, &cause),
            Err(Miss::Disk(error)) => {
                return Err(
                    format!("cannot write in {}: {error}", self.options.out.display()).into()
                );
            }
        }
        Ok(())
    }

    /// Says whether this began a hold on the page's origin.
    fn hold(&mut self, page: Page, wait: Duration, is_own_origin: bool) -> bool {
        let time = Instant::now() + wait;
        if is_own_origin {
            return self.queue.hold_until(page, time);
        }
        self.queue.retry_at(page, time);
        false
    }

    fn retry(
        &mut self,
        page: Page,
        wait: Result<Duration, GiveUp>,
        asked: Option<Duration>,
        cause: &str,
    ) {
        self.report.unsaved.explain(page.line, cause);
        match wait {
            Err(GiveUp::WaitTooLong) => {
                self.skip(&page, &format!("{cause}, but it asks for more than a day"));
            }
            Err(_) => self.skip(&page, cause),
            Ok(_) if self.fetcher.stopped.contains(&page.url) => self.finish(&page),
            Ok(wait) => {
                self.report.retry(&page, wait, asked.unwrap_or_default(), cause);
                self.queue.retry_at(page, Instant::now() + wait);
            }
        }
    }

    fn skip(&mut self, page: &Page, cause: &str) {
        self.finish(page);
        self.report.skip(page.line, Some(&page.url), cause);
    }

    fn finish(&mut self, page: &Page) {
        self.unflagged -= usize::from(page.flags == 0);
        self.queue.finish(page);
    }
}
