//! The text of a header.

use http::{HeaderMap, header::AsHeaderName};

/// Every value under a name, whether repeated or joined by a proxy, bare and in lower case.
///
/// The comma also parts a date from its weekday, which is redundant and often wrong, and left out.
pub(super) fn values(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = String> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|line| line.split(','))
        .map(|text| text.trim().trim_matches('"').to_ascii_lowercase())
        .filter(|text| !is_weekday(text))
}

pub(super) fn is_weekday(word: &str) -> bool {
    ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].iter().any(|day| word.starts_with(day))
        && word.trim_end_matches([',', '.']).bytes().all(|byte| byte.is_ascii_alphabetic())
}
