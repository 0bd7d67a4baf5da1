//! What the result of a request says about the pace.

use crate::attempt::{Load, Outcome, StatusSet};
use crate::error::Error;
use crate::hint::{self, Quota};
use http::Response;
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Answer {
    /// The server's limiter let the request through.
    Accepted,
    /// The server wants fewer requests.
    Rejected,
    /// The request failed or was dropped, which says nothing of the rate.
    #[default]
    Unknown,
}

#[derive(Default)]
pub(super) struct Feedback {
    pub(super) answer: Answer,
    pub(super) retry_after: Option<Duration>,
    pub(super) quotas: Vec<Quota>,
}

impl Feedback {
    #[inline]
    pub(super) fn of<B>(result: &Result<Response<B>, Error>, rejections: &StatusSet) -> Self {
        let mut outcome = Outcome::of(result);
        if let Ok(response) = result
            && !outcome.is_vetoed()
        {
            if rejections.contains(response.status()) {
                outcome.load = Load::Rejected;
            } else if response.status() == 429 {
                outcome.load = Load::Accepted;
            }
        }
        let headers =
            result.as_ref().ok().map(Response::headers).filter(|it| hint::has_quota_header(it));
        Self {
            answer: match outcome.load {
                Load::Accepted => Answer::Accepted,
                Load::Rejected => Answer::Rejected,
                Load::Unavailable | Load::Unknown => Answer::Unknown,
            },
            retry_after: outcome.retry_after,
            quotas: headers.map(|it| hint::quotas(it, SystemTime::now())).unwrap_or_default(),
        }
    }

    #[inline]
    pub(super) fn is_plain_success(&self) -> bool {
        self.answer == Answer::Accepted && self.retry_after.is_none() && self.quotas.is_empty()
    }
}
