//! Everything that goes to stderr along the way.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::fmt::Display;

/// A bar that is drawn only if stderr is a terminal.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        Self(ProgressBar::hidden())
    }

    /// Shows the bar, at zero.
    pub fn begin(&self, size: Option<u64>) {
        let template = match size {
            Some(_) => "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
            None => "{spinner} {bytes} {bytes_per_sec}",
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.0.reset();
        self.0.set_length(size.unwrap_or(u64::MAX));
        if self.0.is_hidden() {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    pub fn advance(&self, bytes: usize) {
        self.0.inc(bytes as u64);
    }

    /// Prints a line above the bar.
    pub fn note(&self, line: impl Display) {
        self.0.suspend(|| crate::stderr::note(line));
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
