//! The parts of a header or a body that a server may echo as a credential.

use super::pointer::{Elements, members};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

/// Credentials are looked for this deep in a body.
const MAX_DEPTH: usize = 8;
const KEY_WORDS: [&str; 6] = ["token", "key", "secret", "pass", "auth", "session"];

/// The whole value, a token without its scheme, a cookie without its name, `token="…"` without
/// its quotes, and what `Basic` encodes.
pub(super) fn in_header(value: &str) -> Vec<String> {
    let (scheme, token) = value.trim().split_once(' ').unwrap_or_default();
    let mut parts = vec![value.trim(), token.trim()];
    parts.extend(value.split(';').filter_map(|cookie| Some(cookie.split_once('=')?.1)));
    parts.extend(value.split([' ', ';', ',', '=', '"', '\'']));
    parts.extend(value.split('"').skip(1).step_by(2));
    let login = scheme.eq_ignore_ascii_case("basic").then(|| from_base64(token)).flatten();
    if let Some(login) = &login {
        // Some APIs take their key as the user's name.
        parts.extend(login.splitn(2, ':').chain([login.as_str()]));
    }
    parts.into_iter().map(String::from).collect()
}

/// The strings at any depth under a key that is named like a credential.
pub(super) fn in_json(json: &str) -> Vec<String> {
    let mut found = Vec::new();
    collect(json, false, 0, &mut found);
    found
}

fn collect(json: &str, is_secret: bool, depth: usize, found: &mut Vec<String>) {
    if is_secret {
        found.extend(serde_json::from_str::<String>(json));
    }
    if depth > MAX_DEPTH {
        return;
    }
    for element in Elements(json) {
        collect(element, is_secret, depth + 1, found);
    }
    for (key, value) in members(json) {
        let key = key.to_ascii_lowercase();
        let is_named = KEY_WORDS.iter().any(|word| key.contains(word));
        collect(value, is_secret || is_named, depth + 1, found);
    }
}

fn from_base64(text: &str) -> Option<String> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(text.trim().trim_end_matches('=')).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
