//! The file of URLs that were not saved, written so that it is a list for the next run.

use super::list::Page;
use crate::output::Output;
use crate::stderr::printable;
use std::collections::BTreeMap;
use std::path::Path;
use tower::BoxError;
use url::Url;

/// By line of the list: its URL unless that is bad, and the latest reason.
pub struct Unsaved(BTreeMap<usize, (Option<Url>, Option<String>)>);

impl Unsaved {
    pub fn new(pages: &[Page]) -> Self {
        Self(pages.iter().map(|page| (page.line, (Some(page.url.clone()), None))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove(&mut self, line: usize) {
        self.0.remove(&line);
    }

    pub fn explain(&mut self, line: usize, reason: &str) {
        self.0.entry(line).or_default().1 = Some(printable(reason));
    }

    pub async fn write(&self, path: &Path) -> Result<(), BoxError> {
        let lines = self.0.iter().map(|(line, (url, reason))| {
            let reason = reason.as_deref().unwrap_or("not fetched before the crawl stopped");
            match url {
                Some(url) => format!("{url}  # {reason}\n"),
                // Its text may hold a password.
                None => format!("# line {line}: {reason}\n"),
            }
        });
        let mut output = Output::file(path)?;
        output.write(lines.collect::<String>().as_bytes()).await?;
        output.finish()
    }
}
