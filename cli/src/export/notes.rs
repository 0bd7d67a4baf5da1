//! What `export` says on stderr.

use crate::stderr;
use std::fmt::Display;

pub fn note(message: impl Display) {
    stderr::note(format_args!("export: {message}"));
}

pub fn items(count: u64) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}
