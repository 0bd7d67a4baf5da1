//! Makes the list of pages from a file, or from sitemaps.

use super::fetch::Fetcher;
use super::list::{List, Page};
use super::miss::{self, Miss};
use super::options::Options;
use super::sitemap::{self, Listing};
use crate::redirect::parse_url;
use crate::settings::Settings;
use crate::waits::LONG_WAIT;
use crate::{stderr, text_file};
use std::collections::{HashSet, VecDeque};
use std::time::Duration;
use url::{Position, Url};

/// As many as one index may name.
const MAX_SITEMAPS: usize = 50_000;
const MAX_URLS: usize = 10_000_000;
const MAX_WAIT: Duration = Duration::from_secs(600);

/// A sitemap's URLs are numbered in order, in place of lines. One that cannot be read is an error,
/// since nobody knows what it would have listed.
pub async fn gather(
    options: &Options,
    settings: &Settings,
    fetcher: &Fetcher,
) -> Result<List, String> {
    let first = options.sitemap_url()?;
    let mut listing = match &first {
        Some(url) => Listing::Sitemaps(vec![url.to_string()]),
        None => {
            let path = &options.urls_file;
            let unreadable = |problem| format!("cannot read {}: {problem}", path.display());
            match sitemap::parse(text_file::read_bytes(path)?).map_err(unreadable)? {
                Listing::Lines(text) => {
                    let list = List::of_lines(&text);
                    let is_mixed =
                        list.pages.windows(2).any(|it| it[0].url.origin() != it[1].url.origin());
                    return options.check_headers(&settings.headers, is_mixed).map(|()| list);
                }
                listing => listing,
            }
        }
    };
    let (mut list, mut count, mut base) = (List::default(), 0, None);
    let (mut waiting, mut known) = (VecDeque::new(), HashSet::new());
    // Only the user knows which origin a credential is for. A server must not name another.
    let mut origins = HashSet::new();
    loop {
        let read = |text: &str| match text.trim() {
            "" => Err("the entry has no location".into()),
            text => parse_url(text, base.as_ref()),
        };
        let pages = match listing {
            Listing::Lines(text) => {
                text_file::lines(&text).map(|it| parse_url(it.1, None)).collect()
            }
            Listing::Pages(pages) => pages.iter().map(|page| read(page)).collect(),
            Listing::Sitemaps(sitemaps) => {
                for text in sitemaps {
                    let url =
                        read(&text).map_err(|cause| format!("a sitemap's URL is bad: {cause}"))?;
                    origins.insert(url.origin());
                    waiting.extend(known.insert(url.clone()).then_some(url));
                }
                Vec::new()
            }
        };
        for url in pages {
            count += 1;
            origins.extend(url.iter().map(Url::origin));
            list.add(count, url.map_err(|cause| format!("bad URL: {cause}")));
        }
        if known.len() > MAX_SITEMAPS || count > MAX_URLS {
            return Err(format!("there are over {MAX_SITEMAPS} sitemaps or {MAX_URLS} URLs"));
        }
        options.check_headers(&settings.headers, origins.len() > 1)?;

        let Some(url) = waiting.pop_front() else { return Ok(list) };
        let unreadable =
            |problem| format!("cannot read {}: {problem}", &url[..Position::AfterPath]);
        let (arrived, bytes) = download(&url, fetcher, settings).await.map_err(unreadable)?;
        if bytes.trim_ascii().is_empty() {
            return Err(unreadable("it is empty".into()));
        }
        (listing, base) = (sitemap::parse(bytes).map_err(unreadable)?, Some(arrived));
    }
}

async fn download(
    url: &Url,
    fetcher: &Fetcher,
    settings: &Settings,
) -> Result<(Url, Vec<u8>), String> {
    let (mut page, retries) = (Page::new(0, url.clone()), miss::retries(settings.retries()));
    loop {
        let (cause, asked, is_failure) = match fetcher.read_sitemap(&mut page).await {
            Ok(found) => return Ok(found),
            Err(Miss::Flagged(error)) => (error.to_string(), error.retry_after(), true),
            Err(Miss::Transient { cause, retry_after }) => (cause, retry_after, true),
            Err(Miss::Held { wait, .. } | Miss::Delayed { wait, .. } | Miss::Redirected(wait)) => {
                ("the server asks for a pause".into(), Some(wait), false)
            }
            Err(Miss::Permanent(cause)) => return Err(cause),
            Err(Miss::Disk(error)) => return Err(error.to_string()),
            Err(Miss::Stopped) => return Err("its origin is left alone".into()),
        };
        page.failures = page.failures.saturating_add(is_failure.into());
        let wait = if is_failure { retries.wait(page.failures, asked).ok() } else { asked };
        let Some(wait) = wait.filter(|wait| *wait <= MAX_WAIT) else { return Err(cause) };
        if wait >= LONG_WAIT {
            let cause = stderr::printable(&cause);
            stderr::note(format_args!("crawl: waiting {wait:.0?} for a sitemap: {cause}"));
        }
        tokio::time::sleep(wait).await;
    }
}
