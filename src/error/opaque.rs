//! The error type.

use super::{chain, text, transport};
use crate::attempt::{AttemptResult, ErrorClass, ErrorKind, Health, History, IdempotencyKey};
use crate::attempt::{Load, Log, Outcome, ResponseView, Verdict};
use http::Response;
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tower::BoxError;

/// A request ended without a response, or a response body could not be completed.
///
/// The message is written by this crate and holds no URL, header or body text. What the
/// client reported is the [`source`](StdError::source).
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    class: ErrorClass,
    retry_after: Option<Duration>,
    /// Set once a layer has read more into the error than its kind and class say.
    outcome: Option<Outcome>,
    /// The response that this error stands in for.
    response: Option<Arc<Response<()>>>,
    /// Replaces the kind's stock description.
    message: Option<String>,
    source: Option<BoxError>,
    history: Option<History>,
    key: Option<IdempotencyKey>,
    log: Option<Log>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether time ran out: for the connection, an attempt, an idle body or the deadline. A request
    /// that the throttle could not send before its deadline counts too.
    pub fn is_timeout(&self) -> bool {
        let is_too_late =
            self.history().is_some_and(|it| it.stop() == crate::attempt::Stop::Deadline);
        is_too_late && self.is_throttled()
            || matches!(
                self.0.kind,
                ErrorKind::ConnectTimeout
                    | ErrorKind::Timeout
                    | ErrorKind::Stalled
                    | ErrorKind::Deadline
            )
    }

    /// Whether the name did not resolve, the connection was refused or timed out, or the TLS handshake failed.
    pub fn is_connect(&self) -> bool {
        matches!(
            self.0.kind,
            ErrorKind::ConnectionRefused
                | ErrorKind::Connect
                | ErrorKind::ConnectTimeout
                | ErrorKind::Tls
        )
    }

    /// Whether a body was cut, stalled, or could not be continued.
    pub fn is_body(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Body | ErrorKind::Stalled)
    }

    /// Whether the throttle refused the request, because the wait or the queue was too long.
    pub fn is_throttled(&self) -> bool {
        self.0.kind == ErrorKind::Throttled
    }

    /// Whether the circuit breaker refused the request.
    pub fn is_circuit_open(&self) -> bool {
        self.0.kind == ErrorKind::CircuitOpen
    }

    /// What the failure says about the request. It is [`NeverSent`](ErrorClass::NeverSent) only if
    /// no attempt and no copy can have been carried out. The [`history`](Self::history) has the
    /// class of each attempt.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// How long to wait before another try, counted from the failure, if that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The attempts that led here, if the error passed through a retry layer.
    pub fn history(&self) -> Option<&History> {
        self.0.history.as_ref()
    }

    /// The key that was [generated](crate::RetryLayer::generate_idempotency_keys) for the request.
    pub fn idempotency_key(&self) -> Option<&IdempotencyKey> {
        self.0.key.as_ref()
    }

    /// An error like those of the layers, for a test or a service of your own.
    ///
    /// ```
    /// use std::time::Duration;
    /// use tower_http_retry::{Error, ErrorKind, classify::ErrorClass};
    ///
    /// let error = Error::new(ErrorKind::CircuitOpen, ErrorClass::NeverSent)
    ///     .with_retry_after(Duration::from_secs(5));
    /// assert!(error.is_circuit_open());
    /// ```
    pub fn new(kind: ErrorKind, class: ErrorClass) -> Self {
        Self(Box::new(Inner {
            kind,
            class,
            retry_after: None,
            outcome: None,
            response: None,
            message: None,
            source: None,
            history: None,
            key: None,
            log: None,
        }))
    }

    /// An error that means what `other` does, without its message or its sources. One of our own
    /// in the chain knows best.
    pub(crate) fn like(other: &(dyn StdError + 'static)) -> Self {
        let Some(Self(ours)) = Self::find(other) else {
            let (kind, class) = transport::diagnose(other);
            let mut error = Self::new(kind, class);
            // No retry cures a bad certificate, but nothing has reached that server.
            error.0.outcome = (kind == ErrorKind::Tls && transport::is_unconnected(other))
                .then_some(Outcome {
                    is_success: false,
                    verdict: Verdict::elsewhere(),
                    health: Health::Unknown,
                    load: Load::Unknown,
                    ..Outcome::SUCCESS
                });
            return error;
        };
        Self(Box::new(Inner {
            response: ours.response.clone(),
            message: None,
            source: None,
            history: None,
            key: ours.key.clone(),
            log: ours.log.clone(),
            ..**ours
        }))
    }

    /// Sets the wait before another try.
    #[must_use]
    pub fn with_retry_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.0.retry_after = wait.into();
        self
    }

    /// Changes the class, and forgets any outcome that rested on the old one.
    #[cfg(feature = "reqwest")]
    pub(crate) fn with_class(mut self, class: ErrorClass) -> Self {
        (self.0.class, self.0.outcome) = (class, None);
        self
    }

    #[cfg(feature = "block")]
    pub(crate) fn with_response(mut self, response: Response<()>) -> Self {
        self.0.response = Some(Arc::new(response));
        self
    }

    pub(crate) fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = Some(message.into());
        self
    }

    /// Sets the [`source`](StdError::source).
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Sets the attempts that led here.
    #[cfg(feature = "test-util")]
    #[must_use]
    pub fn with_history(mut self, history: History) -> Self {
        self.set_history(history);
        self
    }

    /// For a request of which another attempt or copy may have been carried out.
    pub(crate) fn doubt(&mut self) {
        if self.0.class == ErrorClass::NeverSent {
            self.0.class = ErrorClass::MaybeProcessed;
        }
        self.0.outcome.iter_mut().for_each(|outcome| outcome.verdict.unprocessed = false);
    }

    /// Takes in that the request had a body. hyper also gives a connection's GOAWAY to a request
    /// whose head it has just sent, but then withholds the body, so such a request was never whole.
    pub(crate) fn note_body(&mut self) {
        let is_unread = self.0.outcome.is_none() && self.0.history.is_none();
        if is_unread && self.source().is_some_and(transport::is_unsent_but_for_head) {
            self.0.class = ErrorClass::NeverSent;
        }
    }

    pub(crate) fn set_idempotency_key(&mut self, key: IdempotencyKey) {
        self.0.key = Some(key);
    }

    pub(crate) fn set_history(&mut self, history: History) {
        self.0.history = Some(history);
    }

    pub(crate) fn attached_outcome(&self) -> Option<Outcome> {
        self.0.outcome
    }

    pub(crate) fn attach(&mut self, outcome: Outcome) {
        self.0.retry_after = self.0.retry_after.max(outcome.least_wait());
        self.0.outcome = Some(outcome);
        if outcome.copy_may_have_run {
            self.doubt();
        }
    }

    /// For a hook or a token that failed. It is permanent, so that a token server's outage is not
    /// taken for the origin's.
    pub(crate) fn unprepared(cause: BoxError) -> Self {
        Self::new(ErrorKind::Prepare, ErrorClass::Permanent).with_source(cause)
    }

    /// Takes over the error of an inner service.
    pub(crate) fn wrap(error: impl Into<BoxError>) -> Self {
        Self::from(error.into())
    }

    /// Takes over the error of a response body. The request was processed, whatever the chain says.
    pub(crate) fn of_body(error: impl Into<BoxError>) -> Self {
        let mut error = Self::wrap(error);
        if !error.is_body() {
            let kind = if error.is_timeout() { ErrorKind::Stalled } else { ErrorKind::Body };
            (error.0.kind, error.0.class) = (kind, ErrorClass::MaybeProcessed);
            (error.0.retry_after, error.0.outcome) = (None, None);
        }
        error
    }

    /// The outermost error of ours in a chain, for a layer between may have wrapped it.
    pub(crate) fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        chain(error).find_map(|link| link.downcast_ref())
    }
}

/// Unboxes an `Error`, and classifies and wraps anything else.
impl From<BoxError> for Error {
    fn from(error: BoxError) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => *ours,
            Err(other) => {
                let mut error = Self::like(&*other);
                error.0.history = Self::find(&*other).and_then(Self::history).cloned();
                error.with_source(other)
            }
        }
    }
}

/// What a service of ours returns.
pub(crate) type Answer<B> = Result<Response<B>, Error>;

/// Leaves an outcome on a result, for the outer layers.
pub(crate) fn attach_outcome<B>(result: &mut Answer<B>, outcome: Outcome) {
    match result {
        Ok(response) => outcome.attach_to(response),
        Err(error) => error.attach(outcome),
    }
}

/// Leaves a log on a result, if it has anything to tell.
pub(crate) fn attach_log<B>(result: &mut Answer<B>, log: &Log) {
    match result {
        _ if log.is_empty() => {}
        Ok(response) => drop(response.extensions_mut().insert(log.clone())),
        Err(error) => error.0.log = Some(log.clone()),
    }
}

impl AttemptResult<'_> {
    pub(crate) fn log(&self) -> Option<&Log> {
        match self.error {
            Some(error) => Error::find(error)?.0.log.as_ref(),
            None => self.response?.extensions().get(),
        }
    }
}

impl<'a> From<&'a (dyn StdError + 'static)> for AttemptResult<'a> {
    fn from(error: &'a (dyn StdError + 'static)) -> Self {
        let response = Error::find(error).and_then(|ours| ours.0.response.as_deref());
        Self { response: response.map(ResponseView::from), error: Some(error), request: None }
    }
}

impl<'a> From<&'a Error> for AttemptResult<'a> {
    fn from(error: &'a Error) -> Self {
        Self::from(error as &dyn StdError)
    }
}

impl<'a, B> From<&'a Result<Response<B>, Error>> for AttemptResult<'a> {
    #[inline]
    fn from(result: &'a Result<Response<B>, Error>) -> Self {
        result.as_ref().map_or_else(Self::from, Self::from)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.message.as_deref().unwrap_or(self.0.kind.description()))?;
        match &self.0.history {
            Some(history) => write!(f, " ({history})"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root_cause = chain(self).skip(1).last().filter(|cause| !text::shows_url(*cause));
        f.debug_struct("Error")
            .field("message", &format_args!("{self}"))
            .field("class", &self.class())
            .field("root_cause", &root_cause)
            .finish_non_exhaustive()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
