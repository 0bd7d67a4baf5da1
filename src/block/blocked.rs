//! What a caller learns about a flagged response.

use crate::attempt::{ErrorClass, ErrorKind, Health, Load, Outcome};
use crate::classify::asked_wait;
use crate::error::{Error, chain};
use http::{HeaderMap, HeaderName, Response, StatusCode};
use std::fmt;
use std::sync::Arc;

/// A response that was flagged. Get it from [`Error::blocked`].
#[derive(Clone)]
pub struct Blocked {
    status: StatusCode,
    headers: HeaderMap,
    rule: Rule,
    advice: Advice,
}

/// The rule that flagged a response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// Its status is a listed one.
    Status(StatusCode),
    /// A rule from [`on_header`](super::BlockLayer::on_header), for this header.
    Header(HeaderName),
    /// A rule from [`on_match`](super::BlockLayer::on_match), as it was written.
    Body(Arc<str>),
    /// The built-in rule of this name, such as `cloudflare-header`.
    BuiltIn(&'static str),
}

/// What may help against a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// The site is limiting the rate, or is busy.
    Wait,
    /// The site wants credentials.
    LogIn,
    /// The site turns programs away.
    AskPermission,
}

impl Blocked {
    /// The error that stands in for a flagged response. It amends the response's outcome.
    pub(super) fn error(response: Response<()>, rule: Rule, max_retries: u32) -> Error {
        let (status, headers) = (response.status(), response.headers().clone());
        let mut outcome = Outcome::of(&response);
        let named_wait = asked_wait(&response);
        let advice = match status.as_u16() {
            _ if matches!(rule, Rule::BuiltIn(_)) => Advice::AskPermission,
            _ if named_wait.is_some() || outcome.load == Load::Rejected => Advice::Wait,
            429 | 500..=599 => Advice::Wait,
            401 | 403 | 407 => Advice::LogIn,
            _ => Advice::AskPermission,
        };
        (outcome.is_success, outcome.retry_after) = (false, named_wait);
        outcome.block_retries = Some(max_retries);
        if !outcome.is_explicit {
            outcome.verdict.retry = true;
        }
        // A login wall stands at any speed.
        if advice != Advice::LogIn && !outcome.is_vetoed() {
            outcome.load = Load::Rejected;
        }
        // Whatever its status, a challenge comes from a site that is up.
        if !matches!(rule, Rule::Status(_)) {
            outcome.health = Health::Up;
        }
        let mut error = Error::new(ErrorKind::Blocked, ErrorClass::MaybeProcessed)
            .with_message(format!("flagged as a block page by {rule}; {advice}"))
            .with_source(Self { status, headers, rule, advice })
            .with_response(response);
        error.attach(outcome);
        error
    }

    /// The response's status, which may be 200.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The response's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The rule that matched.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// What may help.
    pub fn advice(&self) -> Advice {
        self.advice
    }
}

impl Error {
    /// Whether the last response was flagged as a block page.
    pub fn is_blocked(&self) -> bool {
        self.blocked().is_some()
    }

    /// The flagged response that this error stands in for.
    pub fn blocked(&self) -> Option<&Blocked> {
        chain(self).find_map(|link| link.downcast_ref())
    }
}

/// Leaves out the headers, which may hold cookies.
impl fmt::Debug for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocked")
            .field("status", &self.status)
            .field("rule", &self.rule)
            .field("advice", &self.advice)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server sent a block page with status {}", self.status.as_u16())
    }
}

impl std::error::Error for Blocked {}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "its status, {}", status.as_u16()),
            Self::Header(name) => write!(f, "the rule for the header `{name}`"),
            Self::Body(text) => write!(f, "the body rule `{text}`"),
            Self::BuiltIn(name) => write!(f, "the built-in rule `{name}`"),
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wait => "waiting may help",
            Self::LogIn => "logging in may help",
            Self::AskPermission => "asking the site for permission may help",
        })
    }
}
