//! Turns reqwest's errors into ours, and ours into what reqwest's predicates understand.

use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::{Error, chain};
use std::error::Error as StdError;
use std::io;
use tower::BoxError;

/// For a request that may have been redirected before it failed.
pub(super) fn of_any_hop(error: reqwest::Error) -> Error {
    with_source(Error::like(&error), error)
}

/// For a request that is known to have followed no redirect.
pub(super) fn of_first_hop(error: reqwest::Error) -> Error {
    let mut ours = Error::like(&error);
    // The classifier doubts whatever passed through reqwest, so ask it about the rest of the chain.
    let is_unsent = |source| Error::like(source).class() == ErrorClass::NeverSent;
    if ours.class() == ErrorClass::MaybeProcessed && error.source().is_some_and(is_unsent) {
        ours = ours.with_class(ErrorClass::NeverSent);
    }
    with_source(ours, error)
}

/// A URL may hold a token. One further down the chain cannot be removed, so that chain is left out.
fn with_source(error: Error, source: reqwest::Error) -> Error {
    let source = source.without_url();
    let holds_url =
        chain(&source).any(|link| link.downcast_ref().and_then(reqwest::Error::url).is_some());
    if holds_url { error.with_message(source.to_string()) } else { error.with_source(source) }
}

/// For a response body on its way to the user, where `reqwest::Error::is_timeout` should see a stall.
pub(super) fn of_body(error: impl Into<BoxError>) -> BoxError {
    match Error::of_body(error) {
        error if error.is_timeout() => io::Error::new(io::ErrorKind::TimedOut, error).into(),
        error => error.into(),
    }
}

pub(super) fn unsendable(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidRequest, ErrorClass::Permanent).with_message(message)
}
