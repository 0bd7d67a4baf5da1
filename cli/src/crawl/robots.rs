//! What each origin's `robots.txt` allows, and when (RFC 9309). It does no fetching itself.

use super::miss::{self, MAX_WAIT, Miss};
use super::rules::Rules;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::time::Instant;
use tower_http_retry::backoff::Retries;
use url::{Origin, Url};

/// RFC 9309, 2.5. The rest is ignored.
pub const MAX_SIZE: usize = 500 * 1024;
/// How soon a page looks again while another has the origin's turn.
const RECHECK: Duration = Duration::from_millis(50);

pub struct Robots {
    agent: String,
    retries: Retries,
    sites: Mutex<HashMap<Origin, Site>>,
}

#[derive(Default)]
struct Site {
    /// The rules, or why no page may be fetched. `None` until they are read.
    rules: Option<Result<Rules, String>>,
    failures: u32,
    delay: Duration,
    not_before: Option<Instant>,
    /// A request is out, and the next must wait for its answer.
    is_busy: bool,
}

pub enum Turn {
    /// Fetch the page, then call [`Robots::answered`].
    Page,
    /// Fetch `robots.txt`, then call [`Robots::learn`].
    Rules,
}

impl Robots {
    pub fn new(user_agent: &str, retries: u32) -> Self {
        Self { agent: user_agent.into(), retries: miss::retries(retries), sites: Mutex::default() }
    }

    pub fn take_turn(&self, url: &Url, is_own_origin: bool) -> Result<Turn, Miss> {
        self.with_site(url, |site| {
            let (turn, reason) = match &site.rules {
                None => (Turn::Rules, "its robots.txt is tried again"),
                Some(Ok(rules)) if rules.allow(url) => (Turn::Page, "its Crawl-delay"),
                Some(Ok(_)) => return Err(Miss::Permanent("robots.txt disallows it".into())),
                Some(Err(cause)) => return Err(Miss::Permanent(cause.clone())),
            };
            let left = site.not_before.map_or(Duration::ZERO, |time| time - Instant::now());
            if site.is_busy || !left.is_zero() {
                return Err(Miss::Delayed { wait: left.max(RECHECK), is_own_origin, reason });
            }
            site.is_busy = site.rules.is_none() || !site.delay.is_zero();
            Ok(turn)
        })
    }

    /// The delay counts from here, because the throttle may have held the request back.
    pub fn answered(&self, url: &Url) {
        self.with_site(url, |site| site.pause(site.delay));
    }

    /// Takes the text of `robots.txt`, which is empty if the site has none.
    pub fn learn(&self, url: &Url, text: Result<Vec<u8>, Miss>) {
        let (cause, retry_after) = match text.map(|text| Rules::parse(&text, &self.agent)) {
            Ok(rules) => return self.with_site(url, |site| site.adopt(rules)),
            Err(Miss::Held { wait, .. }) => return self.with_site(url, |site| site.pause(wait)),
            Err(Miss::Transient { cause, retry_after }) => (cause, Some(retry_after)),
            Err(Miss::Flagged(error)) => (error.to_string(), Some(error.retry_after())),
            Err(Miss::Permanent(cause)) => (cause, None),
            Err(_) => ("it could not be asked for".into(), None),
        };
        self.with_site(url, |site| {
            site.failures = site.failures.saturating_add(1);
            match retry_after.map(|named| self.retries.wait(site.failures, named)) {
                Some(Ok(wait)) => site.pause(wait),
                // Rules that cannot be had allow nothing (RFC 9309, 2.3.1.4).
                _ => site.rules = Some(Err(format!("robots.txt cannot be read: {cause}"))),
            }
        });
    }

    fn with_site<T>(&self, url: &Url, act: impl FnOnce(&mut Site) -> T) -> T {
        let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        act(sites.entry(url.origin()).or_default())
    }
}

impl Site {
    fn adopt(&mut self, rules: Rules) {
        match Duration::try_from_secs_f64(rules.delay).ok().filter(|delay| *delay <= MAX_WAIT) {
            Some(delay) => (self.rules, self.delay) = (Some(Ok(rules)), delay),
            None => {
                self.rules = Some(Err("robots.txt has a Crawl-delay of more than a day".into()))
            }
        }
        self.pause(self.delay);
    }

    fn pause(&mut self, wait: Duration) {
        (self.is_busy, self.not_before) = (false, Some(Instant::now() + wait.min(MAX_WAIT)));
    }
}
