//! Reads the text files that users write.

use std::path::Path;
use std::{fs, io};

/// The text without a byte-order mark, and with `\n` for every kind of line ending. The path `-`
/// is stdin.
pub fn read(path: &Path) -> Result<String, String> {
    let text = if path == Path::new("-") {
        io::read_to_string(io::stdin())
    } else {
        fs::read_to_string(path)
    };
    let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if text.contains('\0') {
        return Err(format!(
            "cannot read {}: it holds NUL bytes; save it as UTF-8",
            path.display()
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Each line with its number, trimmed, unless it is blank or a `#` comment.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined have a byte-order mark in the middle too.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
