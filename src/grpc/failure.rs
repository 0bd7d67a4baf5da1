//! An attempt that ended before the call was committed.

use super::GrpcClassifier;
use super::status::{Pushback, code_of_error, pushback, to_status};
use crate::attempt::{Ending, ErrorClass, ErrorKind, History, Outcome};
use crate::classify::Classify;
use crate::error::Error;
use http::Response;
use std::time::Duration;
use tonic::{Code, Status, body::Body};

/// How far an attempt got.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// A breaker or a throttle kept it back.
    Refused,
    /// Its connection closed before it was written.
    Unwritten,
    /// The server's HTTP/2 layer turned it away.
    TurnedAway,
    /// It found no connection, or may have reached the application.
    Tried,
}

pub(super) struct Failure {
    pub(super) code: Code,
    pub(super) pushback: Option<Pushback>,
    /// A wait that was named in another way, such as a proxy's `Retry-After`.
    pub(super) retry_after: Option<Duration>,
    pub(super) reach: Reach,
    /// A response's body is dropped: there is none, or it is a proxy's page.
    result: Result<Response<()>, Error>,
}

impl Failure {
    pub(super) fn of_response(code: Code, mut response: Response<()>) -> Self {
        let mut outcome = Outcome::of(&response);
        // Unless an inner classifier has read it already.
        if outcome.is_success() {
            outcome = GrpcClassifier.classify((&response).into(), outcome);
            outcome.attach_to(&mut response);
        }
        Self {
            code,
            pushback: pushback(response.headers()),
            retry_after: outcome.retry_after(),
            reach: Reach::Tried,
            result: Ok(response),
        }
    }

    pub(super) fn of_error(error: Error) -> Self {
        let reach = match (error.class(), error.kind()) {
            (_, kind) if kind.is_refusal() => Reach::Refused,
            (ErrorClass::NeverSent, ErrorKind::Closed) => Reach::Unwritten,
            (ErrorClass::NeverSent, ErrorKind::StreamRefused) => Reach::TurnedAway,
            _ => Reach::Tried,
        };
        let (code, retry_after) = (code_of_error(&error), error.retry_after());
        Self { code, pushback: None, retry_after, reach, result: Err(error) }
    }

    pub(super) fn named_wait(&self) -> Option<Duration> {
        match self.pushback {
            Some(Pushback::After(wait)) => self.retry_after.max(Some(wait)),
            _ => self.retry_after,
        }
    }

    pub(super) fn outcome(&self) -> Outcome {
        Outcome::of(&self.result)
    }

    pub(super) fn ending(&self) -> Ending {
        match &self.result {
            Ok(response) => Ending::Response(response.status()),
            Err(error) => Ending::Error(error.kind(), error.class()),
        }
    }

    /// Whether a retry layer further in has already made all the attempts that it allows.
    pub(super) fn is_given_up(&self) -> bool {
        let history = self.result.as_ref().map_or_else(Error::history, History::of);
        history.is_some_and(|history| history.stop().gave_up())
    }

    pub(super) fn set_history(&mut self, history: History) {
        match &mut self.result {
            Ok(response) => drop(response.extensions_mut().insert(history)),
            Err(error) => error.set_history(history),
        }
    }

    pub(super) fn into_result(self) -> Result<Response<Body>, Status> {
        self.result.map(|response| response.map(|()| Body::empty())).map_err(to_status)
    }
}
