//! Reads the text files that users write.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

/// The text without a byte-order mark, and with `\n` for every kind of line ending. The path `-`
/// is stdin.
pub fn read(path: &Path) -> Result<String, String> {
    decode(read_bytes(path)?)
        .map_err(|problem| format!("cannot read {}: {problem}", path.display()))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = match path == Path::new("-") {
        true => io::stdin().read_to_end(&mut bytes),
        false => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

pub fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    let text = String::from_utf8(bytes).map_err(|_| "it is not valid UTF-8")?;
    if text.contains('\0') {
        return Err("it holds NUL bytes; save it as UTF-8");
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Each line with its number, trimmed, unless it is blank or a `#` comment.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined have a byte-order mark in the middle too.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
