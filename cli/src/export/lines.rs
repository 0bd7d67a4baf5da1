//! JSON Lines.

use serde_json::value::RawValue;
use std::io::{self, Write};

pub fn write(mut output: impl Write, items: &[Box<RawValue>]) -> io::Result<()> {
    let mut lines = Vec::new();
    for item in items {
        lines.extend(compact(item.get()));
        lines.push(b'\n');
    }
    output.write_all(&lines)?;
    output.flush()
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
