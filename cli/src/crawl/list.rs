//! Reads the list of URLs.

use crate::redirect::Hop;
use crate::{address, text_file};
use std::collections::HashSet;
use std::path::Path;
use url::Url;

pub struct Page {
    pub line: usize,
    pub url: Url,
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
}

pub fn read(path: &Path) -> Result<List, String> {
    let (mut list, mut seen) = (List::default(), HashSet::new());
    for (line, text) in text_file::lines(&text_file::read(path)?) {
        let words = text.split_whitespace().take_while(|word| !word.starts_with('#'));
        let url = match words.collect::<Vec<_>>()[..] {
            [word] => address::parse(word, None),
            _ => Err("it holds a space; write one URL a line, with %20 for a space".into()),
        };
        match url {
            Ok(url) if seen.insert(url.clone()) => {
                list.pages.push(Page { line, url, waiting_at: None, flags: 0, failures: 0 });
            }
            Ok(_) => {}
            Err(cause) => list.bad_lines.push((line, format!("bad URL: {cause}"))),
        }
    }
    Ok(list)
}
