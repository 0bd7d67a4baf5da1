//! Key names. Text from users and servers cannot add a part to one, or match a pattern.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Holds the format version. Change it whenever a key's type or meaning changes.
const PREFIX: &str = "tower-http-retry:v1";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

pub(super) fn key(namespace: &str, parts: &[&str]) -> String {
    let mut key = String::from(PREFIX);
    for part in [namespace].iter().chain(parts) {
        key.push(':');
        key.extend(utf8_percent_encode(part, ESCAPED));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::key;

    #[test]
    fn parts_are_escaped_so_that_different_ones_never_collide() {
        assert_eq!(
            key("a:b *é", &["hold", "https://x.test"]),
            "tower-http-retry:v1:a%3Ab%20%2A%C3%A9:hold:https%3A//x.test"
        );
        assert_ne!(key("a:b", &["c"]), key("a", &["b", "c"]));
        assert_ne!(key("a%3Ab", &[]), key("a:b", &[]));
    }
}
