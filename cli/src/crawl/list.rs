//! Reads the list of URLs.

use std::collections::HashSet;
use std::path::Path;
use url::Url;

pub struct Page {
    pub line: usize,
    pub url: Url,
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
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let (mut list, mut seen) = (List::default(), HashSet::new());
    for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        // Files that were joined have a byte-order mark in the middle too.
        let words = text.trim_start_matches('\u{feff}').split_whitespace();
        let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
        let url = match words[..] {
            [] => continue,
            [word] => Url::parse(word).map_err(explain).and_then(fetchable),
            _ => Err("it holds a space; write one URL a line, with %20 for a space".into()),
        };
        match url {
            Ok(url) if seen.insert(url.clone()) => {
                list.pages.push(Page { line, url, flags: 0, failures: 0 });
            }
            Ok(_) => {}
            Err(cause) => list.bad_lines.push((line, format!("bad URL: {cause}"))),
        }
    }
    Ok(list)
}

const NOT_HTTP: &str = "it does not start with http:// or https://";

/// The URL without its fragment, or why it cannot be fetched.
pub fn fetchable(mut url: Url) -> Result<Url, String> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_HTTP.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it holds a user name or password, which crawl does not send".into());
    }
    url.set_fragment(None);
    url.as_str().parse::<http::Uri>().map_err(|error| error.to_string())?;
    Ok(url)
}

fn explain(error: url::ParseError) -> String {
    match error {
        url::ParseError::RelativeUrlWithoutBase => NOT_HTTP.into(),
        other => other.to_string(),
    }
}
