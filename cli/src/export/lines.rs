//! JSON Lines.

use serde_json::value::RawValue;

pub fn of(items: &[Box<RawValue>]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(items.iter().map(|item| item.get().len() + 1).sum());
    for item in items {
        lines.extend(compact(item.get()));
        lines.push(b'\n');
    }
    lines
}

/// Valid JSON less the white space between its tokens. Parsing and printing it would round numbers.
fn compact(json: &str) -> impl Iterator<Item = u8> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().filter(move |&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    })
}
