//! Progress and notices on stderr, and the summary on stdout.

use super::list::Page;
use crate::stderr::printable;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::io::{self, Write};
use std::time::Duration;
use tower_http_retry::Error;
use tower_http_retry::block::{Snapshot, Tally};
use url::{Origin, Position, Url};

/// A shorter hold is not worth a line.
const LONG_HOLD: Duration = Duration::from_secs(30);

pub struct Report {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    total: usize,
    saved_before: usize,
    saved: usize,
    skipped: usize,
    flagged: u64,
}

impl Report {
    pub fn new(total: usize, saved_before: usize) -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {wide_bar} {pos}/{len} {msg}");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
        let report = Self { bar, total, saved_before, saved: 0, skipped: 0, flagged: 0 };
        report.show_progress();
        report.bar.enable_steady_tick(Duration::from_secs(1));
        report
    }

    pub fn has_skipped(&self) -> bool {
        self.skipped > 0
    }

    pub fn save(&mut self) {
        self.saved += 1;
        self.show_progress();
    }

    /// Tells of a page's first flag only, since retries may go on for hours.
    pub fn flag(&mut self, page: &Page, error: &Error) {
        self.flagged += 1;
        if page.flags == 1 {
            self.notice(&format!("line {}: {}: {error}", page.line, without_query(&page.url)));
        }
        self.show_progress();
    }

    pub fn skip(&mut self, line: usize, url: Option<&Url>, cause: &str) {
        self.skipped += 1;
        let url = url.map(|url| without_query(url) + ": ").unwrap_or_default();
        self.notice(&format!("skipped line {line}: {url}{cause}"));
        self.show_progress();
    }

    pub fn hold(&self, origin: &Origin, wait: Duration) {
        if wait >= LONG_HOLD {
            let (origin, wait) = (origin.ascii_serialization(), HumanDuration(wait));
            self.notice(&format!("{origin} has asked for a pause of {wait}"));
        }
    }

    pub fn finish(&self, counters: &Snapshot) {
        self.bar.finish_and_clear();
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
        let _ = io::stdout().write_all(summary.as_bytes());
    }

    fn show_progress(&self) {
        self.bar.set_position((self.saved_before + self.saved + self.skipped) as u64);
        self.bar.set_message(format!("({} flagged, {} skipped)", self.flagged, self.skipped));
    }

    pub fn notice(&self, text: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "crawl: {}", printable(text)));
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
