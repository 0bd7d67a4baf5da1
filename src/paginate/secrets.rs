//! Quotes a server's text in an error message, without the credentials that it may echo.

use super::pointer::{Elements, members};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use std::collections::HashSet;
use std::ops::Range;
use url::Url;

/// How much of a text is looked at, in bytes.
pub(super) const WINDOW: usize = 8 * 1024;
const MAX_CHARS: usize = 200;
/// Shorter values, such as page numbers, would match all over an innocent text.
const MIN_SECRET: usize = 6;

/// Servers also echo the start or the end of a long token. This much of one is hidden.
const MIN_PIECE: usize = 16;
/// As in a URL within JSON within JSON.
const MAX_ESCAPE_LAYERS: usize = 3;

/// What a request held that a server might echo.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn new<'a>(
        url: &Url,
        headers: impl Iterator<Item = &'a [u8]>,
        others: &[String],
    ) -> Self {
        let encoded = url.query().unwrap_or_default().split('&');
        let encoded = encoded.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let mut values: Vec<_> = encoded.map(String::from).collect();
        values.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        values.extend_from_slice(others);
        values.extend(headers.flat_map(|value| in_header(&String::from_utf8_lossy(value))));
        values.retain(|value| value.len() >= MIN_SECRET);
        Self(values)
    }

    /// `text` with a NUL in place of each secret, however it is escaped.
    fn blank_out(&self, text: &str) -> String {
        let layers = |text| {
            std::iter::successors(Some(Unescaped::new(text)), |text| Some(text.again()))
                .take(MAX_ESCAPE_LAYERS + 1)
        };
        let forms: Vec<_> =
            self.0.iter().flat_map(|secret| layers(secret)).map(|it| it.bytes).collect();
        let pieces = forms.iter().flat_map(|form| form.windows(form.len().min(MIN_PIECE)));
        let pieces: HashSet<_> = pieces.collect();
        let mut is_hidden = vec![false; text.len()];
        for Unescaped { bytes, sources } in layers(text) {
            for length in MIN_SECRET..=MIN_PIECE {
                let windows = bytes.windows(length).enumerate();
                for (at, _) in windows.filter(|(_, window)| pieces.contains(window)) {
                    is_hidden[sources[at].start..sources[at + length - 1].end].fill(true);
                }
            }
        }
        let shown = text.char_indices().filter_map(|(at, character)| match is_hidden[at] {
            true => (at == 0 || !is_hidden[at - 1]).then_some('\0'),
            false => Some(character),
        });
        shown.collect()
    }

    /// The start of `text` on one line, safe for a terminal or a log.
    pub(super) fn excerpt(&self, text: impl AsRef<[u8]>) -> String {
        let text = text.as_ref();
        let text = String::from_utf8_lossy(&text[..text.len().min(WINDOW)]);
        let text = without_queries(&self.blank_out(&text.replace('\0', "\u{fffd}")));
        let text = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        let mut characters = text.chars();
        let mut excerpt = String::new();
        for character in characters.by_ref().take(MAX_CHARS) {
            match character {
                '\0' => excerpt.push_str("[hidden]"),
                '"' | '\'' | '\\' => excerpt.push(character),
                _ => excerpt.extend(character.escape_debug()),
            }
        }
        excerpt.extend(characters.next().map(|_| '…'));
        excerpt
    }
}

fn without_queries(text: &str) -> String {
    let ends_url = |character: char| character.is_whitespace() || "\"<>".contains(character);
    let mut clean = String::new();
    for word in text.split_inclusive(ends_url) {
        match word.split_once('?') {
            Some((path, query)) if query.contains('=') => {
                clean.extend([path, "?[hidden]"]);
                clean.extend(query.chars().next_back().filter(|&last| ends_url(last)));
            }
            _ => clean.push_str(word),
        }
    }
    clean
}

/// Credentials are looked for this deep in a body.
const MAX_DEPTH: usize = 8;
const KEY_WORDS: [&str; 6] = ["token", "key", "secret", "pass", "auth", "session"];

/// The whole value, a token without its scheme, a cookie without its name, `token="…"` without
/// its quotes, and what `Basic` encodes.
fn in_header(value: &str) -> Vec<String> {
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

/// A text with a server's escapes undone, which remembers where each byte was.
struct Unescaped {
    bytes: Vec<u8>,
    /// For each byte, the part of the original that it stands for.
    sources: Vec<Range<usize>>,
}

impl Unescaped {
    /// The text as it is, but for spaces, which forms write as `+`.
    fn new(text: &str) -> Self {
        let bytes = text.bytes().map(plus_for_space).collect();
        Self { bytes, sources: (0..text.len()).map(|at| at..at + 1).collect() }
    }

    /// With one more layer of JSON, percent and HTML escapes undone.
    fn again(&self) -> Self {
        let (mut bytes, mut sources, mut at) = (Vec::new(), Vec::new(), 0);
        while at < self.bytes.len() {
            let (meant, length) = escape(&self.bytes[at..]).unwrap_or((vec![self.bytes[at]], 1));
            bytes.extend(meant.into_iter().map(plus_for_space));
            sources.resize(bytes.len(), self.sources[at].start..self.sources[at + length - 1].end);
            at += length;
        }
        Self { bytes, sources }
    }
}

fn plus_for_space(byte: u8) -> u8 {
    if byte == b' ' { b'+' } else { byte }
}

/// The bytes that an escape at the start of `text` means, and its length.
fn escape(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let number =
        |digits: &[u8], radix| u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    match text {
        [b'%', rest @ ..] => Some((vec![number(rest.get(..2)?, 16)? as u8], 3)),
        // A letter, a code unit, or a pair of surrogates.
        [b'\\', ..] => [2, 6, 12].into_iter().find_map(|length| {
            let quoted = [b"\"", text.get(..length)?, b"\""].concat();
            Some((serde_json::from_slice::<String>(&quoted).ok()?.into(), length))
        }),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
            let meant = match name {
                b"amp" => '&',
                b"quot" => '"',
                b"lt" => '<',
                b"gt" => '>',
                [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
                [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
                _ => return None,
            };
            Some((meant.to_string().into(), name.len() + 2))
        }
        _ => None,
    }
}
