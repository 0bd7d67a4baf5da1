//! The preset for OpenAI- and Anthropic-shaped APIs.

use super::StandardLayer;
use crate::attempt::{AttemptResult, Health, Load, Outcome, Redirected, Verdict, is_failure};
use std::time::Duration;

impl StandardLayer {
    /// The layer for OpenAI- and Anthropic-shaped APIs, where every call is a slow POST.
    ///
    /// - Any method is retried after a 408, a 429, a 5xx or `x-should-retry: true`.
    /// - `insufficient_quota` is final, and so is `x-should-retry: false`.
    /// - An answer may take 10 minutes, and a stream may pause for 5.
    /// - A POST that timed out or lost its connection is not sent again: it may have been billed.
    /// - An event stream is returned at its first event. If it is cut or reports overload before
    ///   that, it is retried, and never afterwards. At most 64 KiB are read to find out.
    ///
    /// ```
    /// # use tower_http_retry::StandardLayer;
    /// let layer = StandardLayer::llm().map_retry(|retry| retry.max_retries(2));
    /// ```
    pub fn llm() -> Self {
        Self::new().with_llm_preset()
    }
}

impl<M> StandardLayer<M> {
    pub(crate) fn with_llm_preset(mut self) -> Self {
        self.limits.reads_first_event = true;
        let is_retried = |status: http::StatusCode| matches!(status.as_u16(), 408 | 429 | 500..600);
        self.map_retry(|retry| retry.statuses(is_retried))
            .classify(classify)
            .attempt_timeout(Duration::from_secs(600))
            .idle_timeout(Duration::from_secs(300))
    }
}

fn classify(result: AttemptResult<'_>, mut outcome: Outcome) -> Outcome {
    let Some(response) = result.response().filter(|it| is_failure(it.status())) else {
        return outcome;
    };
    let body = String::from_utf8_lossy(response.body().unwrap_or_default());
    if body.contains("\"insufficient_quota\"") {
        // It is about one account's bill, so no slower pace cures it.
        let spent = outcome.with_verdict(Verdict::stop()).with_retry_after(None);
        return spent.with_load(Load::Unknown).with_health(Health::Up);
    }
    // These APIs bill nothing for a failure that they report.
    outcome.verdict.unprocessed |=
        outcome.verdict.retry && response.extensions().get::<Redirected>().is_none();
    outcome
}
