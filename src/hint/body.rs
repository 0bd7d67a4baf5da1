//! What the JSON body of a 403 or a 429 says, for APIs that put nothing in the headers.

use super::amount::{self, Unit};
use std::time::Duration;

/// Error objects are a few kilobytes at most. A longer body is not searched.
pub(crate) const MAX_BODY_SIZE: usize = 32 * 1024;

/// GitHub asks for "at least one minute" after a secondary limit that names no time.
const SECONDARY_LIMIT_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct BodyHints {
    pub(crate) is_rate_limit: bool,
    pub(crate) retry_after: Option<Duration>,
}

/// Searches the text, since the members stand at any depth and under several spellings.
pub(crate) fn read_body(body: &[u8]) -> BodyHints {
    let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    if !is_json || body.len() > MAX_BODY_SIZE {
        return BodyHints::default();
    }
    let mut text = String::from_utf8_lossy(body).to_ascii_lowercase();
    text.retain(|c| !c.is_whitespace() && c != '_');
    let is_secondary = text.contains("secondaryratelimit");
    let retry_after = named_wait(&text).or(is_secondary.then_some(SECONDARY_LIMIT_WAIT));
    BodyHints {
        is_rate_limit: retry_after.is_some() || text.contains("ratelimitexceeded"),
        retry_after,
    }
}

/// Google's `"retryDelay": "39s"`, Discord's `"retry_after": 1.5`, Matrix's `"retry_after_ms"`.
fn named_wait(text: &str) -> Option<Duration> {
    let members = text.split("\"retry").skip(1).filter_map(|rest| rest.split_once("\":"));
    let waits = members.filter_map(|(key, rest)| {
        let key = key.replace('-', "");
        let unit = match key.strip_prefix("delay").or(key.strip_prefix("after"))? {
            "" | "seconds" => Unit::Seconds,
            "ms" => Unit::Milliseconds,
            _ => return None,
        };
        amount::duration(rest.split([',', '}']).next()?.trim_matches('"'), unit)
    });
    waits.max()
}
