//! What the throttle takes from a request's result.

use crate::attempt::{Load, Outcome, ResponseView, StatusSet, is_failure};
use crate::error::Error;
use crate::hint::{self, Quotas};
use crate::util::scope::hash;
use http::{HeaderMap, Response, StatusCode};
use std::time::Duration;

/// No one header may silence an origin for longer.
pub(super) const MAX_HOLD: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Feedback<'a> {
    pub(super) is_success: bool,
    pub(super) load: Load,
    /// The named wait, in seconds above zero.
    pub(super) wait: Option<f64>,
    /// The wait was stated as one, and is not merely a quota's reset.
    pub(super) has_retry_after: bool,
    pub(super) quotas: Quotas<'a>,
    /// A hash of the resource that the quotas are for, if they name one.
    pub(super) resource: Option<u64>,
}

impl<'a> Feedback<'a> {
    /// For a request that was dropped.
    pub(super) const NONE: Self = Self {
        is_success: false,
        load: Load::Unknown,
        wait: None,
        has_retry_after: false,
        quotas: Quotas::new_const(),
        resource: None,
    };

    /// `rejections` are the statuses that the user has put in place of the built-in ones.
    pub(super) fn of<B>(
        result: &'a Result<Response<B>, Error>,
        rejections: Option<&StatusSet>,
    ) -> Self {
        let outcome = Outcome::of(result);
        let wait = outcome.retry_after.filter(|wait| !wait.is_zero());
        let mut feedback = Self {
            is_success: outcome.is_success,
            load: outcome.load,
            wait: wait.map(|wait| wait.min(MAX_HOLD).as_secs_f64()),
            ..Self::NONE
        };
        let Ok(response) = result else { return feedback };
        if let Some(rejections) = rejections.filter(|_| !outcome.is_vetoed()) {
            feedback.load = listed_load(rejections, response.status(), outcome.load);
        }
        if hint::has_quota_header(response.headers()) {
            feedback.quotas = hint::quotas(response.headers());
            feedback.resource = resource(response.headers());
            feedback.has_retry_after =
                response.headers().keys().any(|name| name.as_str().contains("retry-after"));
        }
        feedback
    }

    /// Lets go of the response.
    pub(super) fn without_quotas(self) -> Feedback<'static> {
        let Self { is_success, load, wait, .. } = self;
        Feedback { is_success, load, wait, ..Feedback::NONE }
    }

    pub(super) fn is_rejection(&self) -> bool {
        matches!(self.load, Load::Rejected | Load::Unavailable)
    }

    /// For logs.
    pub(super) fn reason(&self) -> &'static str {
        match self.load {
            _ if self.is_success => "quota_spent",
            Load::Rejected => "rate_limited",
            Load::Unavailable => "unavailable",
            Load::Accepted | Load::Unknown => "retry_after",
        }
    }

    /// Whether the request was rejected, or failed with a wait.
    pub(super) fn is_turned_away(&self) -> bool {
        self.is_rejection() || !self.is_success && self.wait.is_some()
    }
}

/// Whether a response says only that its request was accepted.
#[inline]
pub(super) fn is_plain_success(response: ResponseView<'_>, rejections: Option<&StatusSet>) -> bool {
    !is_failure(response.status())
        && !rejections.is_some_and(|listed| listed.contains(response.status()))
        && Outcome::attached_to(response).is_none()
        && !hint::has_quota_header(response.headers())
}

fn listed_load(rejections: &StatusSet, status: StatusCode, load: Load) -> Load {
    match load {
        _ if rejections.contains(status) => Load::Rejected,
        // A 403 that shows a rate limit goes with 429.
        Load::Rejected if !rejections.contains(StatusCode::TOO_MANY_REQUESTS) => Load::Accepted,
        Load::Unavailable => Load::Unknown,
        other => other,
    }
}

/// GitHub's `x-ratelimit-resource`, Discord's `x-ratelimit-bucket`, and the like.
fn resource(headers: &HeaderMap) -> Option<u64> {
    let names_one =
        |name: &str| ["limit-resource", "limit-bucket"].iter().any(|end| name.ends_with(end));
    let (_, value) = headers.iter().find(|(name, _)| names_one(name.as_str()))?;
    Some(hash(0, value.as_bytes()))
}
