//! What the body of an error says, for APIs that put nothing in the headers.

use super::value::{self, Unit};
use std::time::Duration;

/// Error objects are a few kilobytes at most. A longer body is not searched.
pub(crate) const MAX_BODY_SIZE: usize = 32 * 1024;

/// GitHub asks for "at least one minute" after a secondary limit that names no time.
const SECONDARY_LIMIT_WAIT: Duration = Duration::from_secs(60);

/// Parts of the names that AWS, and the APIs that follow it, give to an error for going too fast.
const THROTTLING: [&str; 9] = [
    "throttling",
    "throttled",
    "toomanyrequests",
    "slowdown",
    "throughputexceeded",
    "ratelimitexceeded",
    "requestlimitexceeded",
    "bandwidthlimitexceeded",
    "priorrequestnotcomplete",
];

#[derive(Default)]
pub(crate) struct BodyHints {
    /// It is JSON that speaks of a rate limit or names a wait.
    pub(crate) is_rate_limit: bool,
    /// The error's type is one of throttling, which counts even under a 400.
    pub(crate) is_throttling: bool,
    pub(crate) retry_after: Option<Duration>,
}

/// Searches the text, since the members stand at any depth and under several spellings.
pub(crate) fn read_body(body: &[u8]) -> BodyHints {
    if body.len() > MAX_BODY_SIZE {
        return BodyHints::default();
    }
    let mut text = String::from_utf8_lossy(body).to_ascii_lowercase();
    let in_words = wait_in_words(&text);
    text.retain(|c| !c.is_whitespace() && c != '_' && c != '\u{feff}');
    if !text.starts_with(['{', '[']) {
        return BodyHints { retry_after: in_words, ..BodyHints::default() };
    }
    let is_secondary = text.contains("secondaryratelimit");
    let retry_after =
        wait_in_members(&text).max(in_words).or(is_secondary.then_some(SECONDARY_LIMIT_WAIT));
    let types = ["\"type\":\"", "\"code\":\""].into_iter().flat_map(|key| text.split(key).skip(1));
    let is_throttling = types.filter_map(|rest| rest.split('"').next()).any(names_throttling);
    BodyHints {
        is_rate_limit: is_throttling || retry_after.is_some() || text.contains("ratelimitexceeded"),
        is_throttling,
        retry_after,
    }
}

/// Whether an error's type, such as `com.amazon.coral#ThrottlingException`, is one of throttling.
pub(crate) fn names_throttling(error_type: &str) -> bool {
    let letters = error_type.chars().filter(char::is_ascii_alphabetic);
    let name: String = letters.map(|letter| letter.to_ascii_lowercase()).collect();
    THROTTLING.iter().any(|part| name.contains(part))
}

/// Google's `"retryDelay": "39s"`, Discord's `"retry_after": 1.5`, Matrix's `"retry_after_ms"`.
fn wait_in_members(text: &str) -> Option<Duration> {
    let members = text.split("\"retry").skip(1).filter_map(|rest| rest.split_once("\":"));
    let waits = members.filter_map(|(key, rest)| {
        let key = key.replace('-', "");
        let unit = match key.strip_prefix("delay").or(key.strip_prefix("after"))? {
            "" | "seconds" => Unit::Seconds,
            "ms" => Unit::Milliseconds,
            _ => return None,
        };
        value::duration(rest.split([',', '}']).next()?.trim_matches('"'), unit)
    });
    waits.max()
}

/// The longest wait in phrases such as "try again in 20s" and "wait for about 2 minutes".
fn wait_in_words(text: &str) -> Option<Duration> {
    let text = text.replace("\\n", " ");
    let waits = text.split(['"', '\\', '(', ')', '<', '>', '!']).filter_map(|clause| {
        let words = clause.split_whitespace().map(|word| word.trim_matches([',', ';', ':', '~']));
        let words: Vec<_> = words.collect();
        let after_cues = (0..words.len()).filter_map(|start| match &words[start..] {
            ["again" | "retry" | "available" | "reset" | "resets", "in" | "after", rest @ ..]
            | ["retry", "your" | "the" | "this", _, "in" | "after", rest @ ..]
            | ["wait", rest @ ..] => Some(rest),
            _ => None,
        });
        after_cues.filter_map(leading_duration).max()
    });
    waits.max()
}

/// The duration that the most words at the start spell. It must name its units.
fn leading_duration(words: &[&str]) -> Option<Duration> {
    const FILLERS: [&str; 8] =
        ["for", "about", "around", "approximately", "at", "least", "another", "and"];
    let words = words.iter().take(12).filter(|word| !FILLERS.contains(word));
    let words: Vec<_> =
        words.map(|word| if matches!(*word, "a" | "an" | "one") { "1" } else { word }).collect();
    words.first().filter(|first| first.starts_with(|c: char| c.is_ascii_digit()))?;
    (1..=words.len())
        .rev()
        .find_map(|count| value::with_units(words[..count].join(" ").trim_end_matches('.')))
}
