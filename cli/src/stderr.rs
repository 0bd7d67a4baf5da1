//! Messages for the user, and the progress bar below them.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

static VERBOSITY: OnceLock<Verbosity> = OnceLock::new();
static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

pub(crate) fn set_verbosity(verbosity: Verbosity) {
    let _ = VERBOSITY.set(verbosity);
}

pub(crate) fn verbosity() -> Verbosity {
    VERBOSITY.get().copied().unwrap_or(Verbosity::Normal)
}

pub(crate) fn bar() -> &'static ProgressBar {
    &BAR
}

/// Draws the bar from now on, if stderr is a terminal and `-q` is not given.
pub(crate) fn show_bar(template: &str, length: Option<u64>) -> &'static ProgressBar {
    BAR.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    BAR.set_length(length.unwrap_or(u64::MAX));
    if BAR.is_hidden() && verbosity() != Verbosity::Quiet {
        BAR.set_draw_target(ProgressDrawTarget::stderr());
    }
    &BAR
}

/// Prints `program: error: source: source` to stderr.
pub fn report(program: &str, error: &(dyn Error + 'static)) {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let messages: Vec<String> = chain.map(ToString::to_string).collect();
    warn(format_args!("{program}: {}", printable(&messages.join(": "))));
}

/// Prints a line to stderr, unless `-q` is given.
pub fn note(line: impl Display) {
    if verbosity() != Verbosity::Quiet {
        warn(line);
    }
}

/// Prints a line about a failure. Unlike `eprintln!`, it does not panic if nobody is reading.
pub(crate) fn warn(line: impl Display) {
    let _ = BAR.suspend(|| writeln!(io::stderr(), "{line}"));
}

/// The text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
