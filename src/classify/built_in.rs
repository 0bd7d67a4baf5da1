//! What a response or an error means when no rule says otherwise.

use crate::attempt::{AttemptResult, ErrorClass, Health, Load, Outcome, ResponseView, Verdict};
use crate::attempt::{Redirected, is_failure, is_transient};
use crate::error::Error;
use crate::hint;
use http::{HeaderMap, Response, StatusCode, response::Parts};
use std::error::Error as StdError;
use std::time::{Duration, SystemTime};

impl Outcome {
    /// The outcome that an inner layer has left on a result, or else the built-in reading.
    ///
    /// ```
    /// use tower_http_retry::classify::{Load, Outcome};
    ///
    /// let response = http::Response::builder().status(429).header("retry-after", 2).body(())?;
    /// let outcome = Outcome::of(&response);
    /// assert!(outcome.verdict().is_retry() && outcome.load() == Load::Rejected);
    /// assert_eq!(outcome.retry_after(), Some(std::time::Duration::from_secs(2)));
    /// # Ok::<(), http::Error>(())
    /// ```
    #[inline]
    pub fn of<'a>(result: impl Into<AttemptResult<'a>>) -> Self {
        let result = result.into();
        match (result.error(), result.response()) {
            (Some(error), _) => of_error(error),
            (None, Some(response)) => {
                Self::attached_to(response).unwrap_or_else(|| of_response(response))
            }
            (None, None) => unreachable!("a result is made from a response or an error"),
        }
    }
}

#[inline]
fn of_response(response: ResponseView<'_>) -> Outcome {
    if is_failure(response.status()) {
        return of_failure(response);
    }
    let headers = response.headers();
    Outcome::SUCCESS.with_retry_after(hint::after_success(headers, &hint::quotas(headers)))
}

fn of_failure(response: ResponseView<'_>) -> Outcome {
    let (status, headers, now) = (response.status(), response.headers(), SystemTime::now());
    let may_be_retried = is_transient(status) || matches!(status.as_u16(), 400 | 403);
    let in_body = response.body().filter(|_| may_be_retried).map(hint::read_body);
    let in_body = in_body.unwrap_or_default();
    let is_rate_limit = match status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN if in_body.is_rate_limit || hint::shows_rate_limit(headers, now) => {
            true
        }
        StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST => {
            in_body.is_throttling || has_throttling_type(headers)
        }
        _ => false,
    };
    let mut retry_after = hint::retry_after(headers, now);
    if (is_rate_limit || is_transient(status)) && retry_after.is_none_or(|wait| wait.is_zero()) {
        let reset = || is_rate_limit.then(|| hint::likeliest_reset(headers, now))?;
        retry_after = in_body.retry_after.or_else(reset).or(retry_after);
    }
    let mut outcome = Outcome {
        is_success: false,
        verdict: Verdict { retry: is_rate_limit || is_transient(status), ..Verdict::stop() },
        health: if status.is_server_error() && is_transient(status) {
            Health::Failing
        } else {
            Health::Up
        },
        load: match status.as_u16() {
            _ if is_rate_limit => Load::Rejected,
            503 | 529 => Load::Unavailable,
            500.. => Load::Unknown,
            _ => Load::Accepted,
        },
        retry_after,
        ..Outcome::SUCCESS
    };
    // After a redirect, the request itself has been carried out.
    if status == StatusCode::PAYMENT_REQUIRED && response.extensions().get::<Redirected>().is_none()
    {
        outcome.verdict = Verdict::elsewhere();
    }
    // What the server says of a 401 holds for the same credential, and not for a renewed one.
    let is_heeded = |verdict: &Verdict| verdict.retry || status != StatusCode::UNAUTHORIZED;
    if let Some(verdict) = server_verdict(headers).filter(is_heeded) {
        outcome = outcome.with_verdict(verdict);
    }
    if outcome.is_vetoed() && outcome.load != Load::Accepted {
        // What no retry cures, no slower pace cures either.
        outcome.load = Load::Unknown;
    }
    outcome
}

/// AWS rejects with a 400, and names the error in one of these headers or in the body.
fn has_throttling_type(headers: &HeaderMap) -> bool {
    let names = ["x-amzn-errortype", "x-amzn-query-error"];
    let mut types = names.into_iter().flat_map(|name| headers.get_all(name));
    types.any(|it| it.to_str().is_ok_and(hint::names_throttling))
}

/// What `x-should-retry` or `Stripe-Should-Retry` says. If they disagree, "no" wins.
fn server_verdict(headers: &HeaderMap) -> Option<Verdict> {
    let says = |answer: &[u8]| {
        ["x-should-retry", "stripe-should-retry"]
            .into_iter()
            .flat_map(|name| headers.get_all(name))
            .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
            .any(|value| value.trim_ascii().eq_ignore_ascii_case(answer))
    };
    says(b"false").then(Verdict::stop).or_else(|| says(b"true").then(Verdict::retry))
}

fn of_error(error: &(dyn StdError + 'static)) -> Outcome {
    let error = Error::like(error);
    error.attached_outcome().unwrap_or_else(|| {
        let verdict = match error.class() {
            ErrorClass::NeverSent => Verdict::retry_unprocessed(),
            ErrorClass::MaybeProcessed => Verdict::retry(),
            ErrorClass::Permanent => Verdict::stop(),
        };
        let is_outage = verdict.retry && !error.kind().is_refusal();
        Outcome {
            is_success: false,
            verdict: verdict.not_before(error.retry_after()),
            health: if is_outage { Health::Down } else { Health::Unknown },
            load: Load::Unknown,
            ..Outcome::SUCCESS
        }
    })
}

/// The wait that a response asks for once its body has proved of no use.
pub(crate) fn asked_wait<B>(response: &Response<B>) -> Option<Duration> {
    wait_if_useless(Outcome::of(response), response.headers())
}

/// The outcome of a success has no `Retry-After`, since nothing seemed to call for a retry.
fn wait_if_useless(outcome: Outcome, headers: &HeaderMap) -> Option<Duration> {
    let unread = outcome.is_success.then(|| hint::retry_after(headers, SystemTime::now()));
    outcome.least_wait().max(unread.flatten())
}

/// The error for a response whose body failed while a layer read it. It keeps any wait that the
/// head named.
pub(crate) fn cut_short(error: Error, head: &Parts) -> Error {
    let of_head = of_response(ResponseView::of_head(head));
    let wait = wait_if_useless(of_head, &head.headers);
    if wait.is_none() {
        return error;
    }
    let outcome =
        Outcome { is_success: false, verdict: Verdict::retry().not_before(wait), ..of_head };
    let mut cut = Error::like(&error).with_message("the response was incomplete");
    cut.attach(if of_head.is_success { outcome.with_health(Health::Down) } else { outcome });
    cut.with_source(error)
}
