//! Messages for the user.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};

/// Prints `program: error: source: source` to stderr.
pub fn report(program: &str, error: &(dyn Error + 'static)) {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let messages: Vec<String> = chain.map(ToString::to_string).collect();
    note(format_args!("{program}: {}", printable(&messages.join(": "))));
}

/// Prints a line to stderr. Unlike `eprintln!`, it does not panic if nobody is reading.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
