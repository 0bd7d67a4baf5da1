//! The list of URLs, and the file of those that were not saved, which is a list for the next run.

use super::folder::Entry;
use crate::output::Output;
use crate::redirect::{Hop, parse_url};
use crate::stderr::printable;
use crate::text_file;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use tower::BoxError;
use url::Url;

pub struct Page {
    pub line: usize,
    pub url: Url,
    /// What the folder has of it, if it is to be refreshed.
    pub saved: Option<Box<Entry>>,
    /// Where among its redirects the next attempt goes on, if it had to wait there.
    pub waiting_at: Option<Box<Hop>>,
    /// Attempts that met a block page.
    pub flags: u32,
    /// Attempts that failed in another way.
    pub failures: u32,
}

#[derive(Default)]
pub struct List {
    /// Without repeats.
    pub pages: Vec<Page>,
    pub bad_lines: Vec<(usize, String)>,
    seen: HashSet<Url>,
}

impl List {
    pub fn of_lines(text: &str) -> Self {
        let mut list = Self::default();
        for (line, text) in text_file::lines(text) {
            let words = text.split_whitespace().take_while(|word| !word.starts_with('#'));
            let url = match words.collect::<Vec<_>>()[..] {
                [word] => parse_url(word, None),
                _ => Err("it holds a space; write one URL a line, with %20 for a space".into()),
            };
            list.add(line, url.map_err(|cause| format!("bad URL: {cause}")));
        }
        list
    }

    pub fn add(&mut self, line: usize, url: Result<Url, String>) {
        match url {
            Ok(url) if self.seen.insert(url.clone()) => self.pages.push(Page::new(line, url)),
            Ok(_) => {}
            Err(cause) => self.bad_lines.push((line, cause)),
        }
    }
}

impl Page {
    pub fn new(line: usize, url: Url) -> Self {
        Self { line, url, saved: None, waiting_at: None, flags: 0, failures: 0 }
    }
}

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
