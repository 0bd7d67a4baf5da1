//! Quotes a server's text in an error message.

use super::{credentials, escapes::Unescaped};
use std::collections::HashSet;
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
        values.extend(
            headers.flat_map(|value| credentials::in_header(&String::from_utf8_lossy(value))),
        );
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
