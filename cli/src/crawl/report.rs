//! Progress and notices on stderr, and the summary on stdout.

use super::list::{Page, Unsaved};
use crate::stderr::{self, Verbosity, printable};
use crate::waits::LONG_WAIT;
use indicatif::{HumanDuration, ProgressBar};
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::time::Duration;
use tower_http_retry::Error;
use tower_http_retry::block::{Snapshot, Tally};
use url::{Origin, Position, Url};

/// Every failing page backs off, so only the longer of these waits get a line.
const LONG_BACKOFF: Duration = Duration::from_secs(10);
/// Two URLs may well be names of one page. So many at one place are likelier to have met a wall.
const CROWD: usize = 3;

pub struct Report {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    total: usize,
    saved_before: usize,
    saved: usize,
    skipped: usize,
    flagged: u64,
    pub unsaved: Unsaved,
    /// A `Crawl-delay` comes before every page, and is told once.
    told_delays: HashSet<(Origin, &'static str)>,
    has_told_of_flagged: bool,
    /// How many saved URLs were redirected to each other path.
    landings: BTreeMap<String, usize>,
}

impl Report {
    pub fn new(total: usize, saved_before: usize, missing: &[Page]) -> Self {
        let template = "{elapsed_precise} {wide_bar} {pos}/{len} {msg}";
        let bar = stderr::show_bar(template, Some(total as u64)).clone();
        let report = Self {
            bar,
            total,
            saved_before,
            saved: 0,
            skipped: 0,
            flagged: 0,
            unsaved: Unsaved::new(missing),
            told_delays: HashSet::new(),
            has_told_of_flagged: false,
            landings: BTreeMap::new(),
        };
        report.show_progress();
        report.bar.enable_steady_tick(Duration::from_secs(1));
        report
    }

    /// Without a `final_url`, the page that was saved before is still current.
    pub fn save(&mut self, page: &Page, final_url: Option<&Url>) {
        let is_moved =
            |url: &&Url| url.path().trim_end_matches('/') != page.url.path().trim_end_matches('/');
        if let Some(final_url) = final_url.filter(is_moved) {
            *self.landings.entry(final_url[..Position::AfterPath].into()).or_default() += 1;
        }
        self.unsaved.remove(page.line);
        *if final_url.is_some() { &mut self.saved } else { &mut self.saved_before } += 1;
        self.show_progress();
    }

    /// Tells of a page's first flag only, since retries may go on for hours.
    pub fn flag(&mut self, page: &Page, error: &Error) {
        self.flagged += 1;
        if page.flags == 1 {
            self.about(page, &error.to_string());
        }
        self.show_progress();
    }

    pub fn skip(&mut self, line: usize, url: Option<&Url>, cause: &str) {
        self.skipped += 1;
        self.unsaved.explain(line, cause);
        let url = url.map(|url| without_query(url) + ": ").unwrap_or_default();
        self.failure(&format!("skipped line {line}: {url}{cause}"));
        self.show_progress();
    }

    pub fn hold(&self, origin: &Origin, wait: Duration) {
        if wait >= LONG_WAIT {
            let (origin, wait) = (origin.ascii_serialization(), HumanDuration(wait));
            self.notice(&format!("{origin} has asked for a pause of {wait}"));
        }
    }

    pub fn delay(&mut self, origin: Origin, wait: Duration, reason: &'static str) {
        if wait >= LONG_WAIT && self.told_delays.insert((origin.clone(), reason)) {
            let (origin, wait) = (origin.ascii_serialization(), HumanDuration(wait));
            self.notice(&format!("waiting {wait} for {origin}: {reason}"));
        }
    }

    pub fn retry(&self, page: &Page, wait: Duration, asked: Duration, cause: &str) {
        if wait >= LONG_BACKOFF || asked >= LONG_WAIT {
            self.about(page, &format!("retrying in {}: {cause}", HumanDuration(wait)));
        }
    }

    pub fn only_flagged_are_left(&mut self) {
        if !std::mem::replace(&mut self.has_told_of_flagged, true) {
            self.notice("only flagged pages are left, and they are retried without limit; --max-retries sets one");
        }
    }

    pub fn about(&self, page: &Page, text: &str) {
        self.notice(&format!("line {}: {}: {text}", page.line, without_query(&page.url)));
    }

    pub fn finish(&self, counters: &Snapshot) {
        self.bar.finish_and_clear();
        for (page, count) in self.landings.iter().filter(|(_, count)| **count >= CROWD) {
            self.failure(&format!(
                "{count} URLs redirect to the same page, {page}, which may be a login or error \
                 page; --on-match keeps such a page from being saved"
            ));
        }
        let Self { total, saved_before, saved, skipped, .. } = self;
        let left = total - saved_before - saved - skipped;
        let mut summary = format!(
            "{total} URLs: {saved} saved, {saved_before} saved before, {skipped} skipped, \
             {left} left\nflagged responses: {}\n",
            describe(counters.overall())
        );
        for (origin, tally) in counters.origins() {
            summary += &format!("  {}: {}\n", printable(origin), describe(tally));
        }
        // A closed pipe must not change the exit code.
        if stderr::verbosity() != Verbosity::Quiet {
            let _ = io::stdout().write_all(summary.as_bytes());
        }
    }

    fn show_progress(&self) {
        self.bar.set_position((self.saved_before + self.saved + self.skipped) as u64);
        self.bar.set_message(format!("({} flagged, {} skipped)", self.flagged, self.skipped));
    }

    pub fn notice(&self, text: &str) {
        stderr::note(format_args!("crawl: {}", printable(text)));
    }

    /// A notice that `-q` does not hide.
    pub fn failure(&self, text: &str) {
        stderr::warn(format_args!("crawl: {}", printable(text)));
    }
}

/// A query may hold a token. The line number tells such URLs apart.
fn without_query(url: &Url) -> String {
    format!("{}{}", &url[..Position::AfterPath], if url.query().is_some() { "?..." } else { "" })
}

/// For example `3 (403 direct: 1, 429 direct: 2)`.
fn describe(tally: &Tally) -> String {
    let totals = tally.totals().map(|(status, lane, n)| format!("{} {lane}: {n}", status.as_u16()));
    match totals.collect::<Vec<_>>().join(", ") {
        totals if totals.is_empty() => "0".to_owned(),
        totals => format!("{} ({})", tally.total(), printable(&totals)),
    }
}
