//! Why a list or a document could not be had.

use super::{Checkpoint, Layout};
use crate::attempt::History;
use crate::util::SettingError;
use http::StatusCode;
use std::error::Error as StdError;
use std::fmt;
use tower::BoxError;

/// A list is incomplete, or a JSON document could not be fetched.
///
/// From a stream, the message says which page failed, after how many items, and why. Text quoted
/// from a server is shortened and escaped, and cleared of query strings and of the caller's header
/// and parameter values.
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    status: Option<StatusCode>,
    history: Option<History>,
    checkpoint: Option<Checkpoint>,
    strategy: Option<String>,
    start: Option<u64>,
    candidates: Vec<Layout>,
    source: Option<BoxError>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The URL, a pointer or a starting offset cannot be used.
    Setting,
    /// The service failed or the body was cut short. See [`Error::transport`].
    Transport,
    /// The final status was not a success.
    Status,
    /// The body is over the size limit.
    TooLarge,
    /// The body is HTML, empty, or otherwise not JSON.
    NotJson,
    /// A field is missing, repeated with different values, or of the wrong shape.
    Shape,
    /// The way to the next page is malformed, or is missing although the API says there is more.
    Next,
    /// A next link or a redirect leads to another origin.
    OtherOrigin,
    /// A cursor, link, page or item came a second time.
    Repeat,
    /// The page limit was reached while more pages remain.
    PageLimit,
    /// The number of items differs from the API's own total.
    Total,
    /// The page within which the stream was resumed has changed.
    Checkpoint,
    /// A page shows that items are missing: see [`CompletenessCheck`](super::CompletenessCheck).
    /// Also a 206 with a part of a page, and a scroll that may have skipped one.
    Incomplete,
    /// A GraphQL reply has `errors`.
    GraphQl,
    /// A page with a status of 2xx reports an error, or is not ready yet.
    Reported,
    /// Under offsets or page numbers, the pages do not join: an item was skipped or came twice.
    /// The list has changed, or the API counts from another number. Resuming does not help.
    Shifted,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The response's status, for the kinds [`Status`](ErrorKind::Status) and
    /// [`NotJson`](ErrorKind::NotJson), and where one reply was
    /// [`Incomplete`](ErrorKind::Incomplete), rather than the list.
    pub fn status(&self) -> Option<StatusCode> {
        self.0.status
    }

    /// The failed page's number, the count of items before the failure, and the place to
    /// [resume](super::Paginator::resume) from. Every error from a stream has one.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.0.checkpoint.as_ref()
    }

    /// The attempts that a retry layer made before a bad status or a failure of the service.
    pub fn history(&self) -> Option<&History> {
        self.0.history.as_ref().or_else(|| self.transport()?.history())
    }

    /// What the service or the body reported, for the kind [`Transport`](ErrorKind::Transport).
    pub fn transport(&self) -> Option<&crate::error::Error> {
        self.0.source.as_ref()?.downcast_ref()
    }

    /// The strategy that the page calls for, if it shows one: a [`Next`](super::Next) constructor
    /// and its first argument, such as `link`, `cursor:/meta/next` or `header:x-next-page`. It is
    /// for display, and its form may change.
    pub fn suggested_strategy(&self) -> Option<&str> {
        self.0.strategy.as_deref()
    }

    /// The offset or page number that the first request should name, if the API seems to count
    /// from another number than the strategy does.
    pub fn suggested_start(&self) -> Option<u64> {
        self.0.start
    }

    /// The arrays or strategies among which the paginator could not choose, or that it tried in vain.
    pub fn candidates(&self) -> &[Layout] {
        &self.0.candidates
    }

    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let inner = Inner {
            kind,
            message,
            status: None,
            history: None,
            checkpoint: None,
            strategy: None,
            start: None,
            candidates: Vec::new(),
            source: None,
        };
        Self(Box::new(inner))
    }

    pub(super) fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = Some(status);
        self
    }

    pub(super) fn with_strategy(mut self, strategy: Option<String>) -> Self {
        self.0.strategy = strategy;
        self
    }

    pub(super) fn with_candidates(mut self, candidates: Vec<Layout>) -> Self {
        self.0.candidates = candidates;
        self
    }

    pub(super) fn with_start(mut self, start: u64) -> Self {
        self.0.start = Some(start);
        self
    }

    pub(super) fn with_history(mut self, history: Option<History>) -> Self {
        self.0.history = history;
        self
    }

    pub(super) fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    pub(super) fn at(mut self, checkpoint: &Checkpoint) -> Self {
        self.0.checkpoint = Some(checkpoint.clone());
        self
    }
}

impl From<SettingError> for Error {
    fn from(error: SettingError) -> Self {
        Self::new(ErrorKind::Setting, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(checkpoint) = self.checkpoint() {
            let (page, items) = (checkpoint.page(), checkpoint.items());
            write!(f, "page {page}, after {items} item{}: ", if items == 1 { "" } else { "s" })?;
        }
        f.write_str(&self.0.message)?;
        match &self.0.history {
            Some(history) if history.attempt_count() > 1 || history.retry_after().is_some() => {
                write!(f, " ({history})")
            }
            _ => Ok(()),
        }
    }
}

/// Leaves out the source, because some clients put the URL in their errors.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &format_args!("{self}"))
            .finish_non_exhaustive()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self.transport() {
            // Its own words are in the message already.
            Some(transport) => transport.source(),
            None => self.0.source.as_deref().map(|source| source as _),
        }
    }
}
