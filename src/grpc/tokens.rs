//! Retry throttling: one channel's count of tokens.

use super::policy::{Codes, Throttling};
use super::status::Pushback;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tonic::Code;

/// Clones share their count. Without throttling there is none, and every retry is allowed.
#[derive(Clone, Debug, Default)]
pub(super) struct Tokens(Option<Arc<(Throttling, AtomicU32)>>);

impl Tokens {
    pub(super) fn new(throttling: Option<Throttling>) -> Self {
        Self(throttling.map(|settings| Arc::new((settings, settings.max_tokens.into()))))
    }

    /// Counts the end of an attempt. `failures` are the codes that its policy goes on after.
    pub(super) fn record(&self, code: Code, pushback: Option<Pushback>, failures: Codes) {
        let Some((settings, count)) = self.0.as_deref() else { return };
        let is_failure = failures.contains(code) || pushback == Some(Pushback::Stop);
        let _ = count.fetch_update(Relaxed, Relaxed, |count| match code {
            Code::Ok => Some(count.saturating_add(settings.token_ratio).min(settings.max_tokens)),
            _ => is_failure.then(|| count.saturating_sub(1000)),
        });
    }

    pub(super) fn allow_retry(&self) -> bool {
        self.0
            .as_deref()
            .is_none_or(|(settings, count)| count.load(Relaxed) > settings.max_tokens / 2)
    }
}
