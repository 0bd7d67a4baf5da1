//! Undoes the ways in which a server may have escaped a text, and remembers where each byte was.

use std::ops::Range;

pub(super) struct Unescaped {
    pub(super) bytes: Vec<u8>,
    /// For each byte, the part of the original that it stands for.
    pub(super) sources: Vec<Range<usize>>,
}

impl Unescaped {
    /// The text as it is, but for spaces, which forms write as `+`.
    pub(super) fn new(text: &str) -> Self {
        let bytes = text.bytes().map(plus_for_space).collect();
        Self { bytes, sources: (0..text.len()).map(|at| at..at + 1).collect() }
    }

    /// With one more layer of JSON, percent and HTML escapes undone.
    pub(super) fn again(&self) -> Self {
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
