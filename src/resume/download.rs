//! Asks for the rest of a file until a reply fits, or there is a reason to stop.

use super::progress::Progress;
use crate::attempt::{ErrorClass, ErrorKind, History, Outcome, RetryOverride, Verdict};
use crate::backoff::{Backoff, GiveUp, Retries};
use crate::body::Stall;
use crate::classify::asked_wait;
use crate::error::Error;
use crate::telemetry::{self, Name};
use http::{Extensions, Request, Response, StatusCode, Uri, response::Parts};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tower::util::BoxService;
use tower::{Service, ServiceExt};

type Hook = dyn Fn(ResumeEvent<'_>) + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) retries: Retries,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) hooks: Vec<Arc<Hook>>,
    pub(super) name: Name,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("retries", &self.retries)
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}

/// All that it takes to send a request again.
pub(super) struct Source<B> {
    pub(super) client: BoxService<Request<()>, Response<B>, Error>,
    pub(super) request: Request<()>,
    pub(super) settings: Arc<Settings>,
}

pub(super) struct Download<B> {
    source: Box<Source<B>>,
    pub(super) progress: Progress,
    pub(super) stall: Stall,
    /// Where the latest resume began, once there has been one.
    resumed_at: Option<u64>,
    /// Resumes since the download last advanced.
    without_progress: u32,
    /// Those that a breaker or a throttle kept back. As in the retry layer, they count apart.
    refusals: u32,
    /// When the latest head came, and the wait that it asked for. Even a 200 can end a quota.
    asked: Option<(Instant, Duration)>,
}

impl<B> Download<B> {
    pub(super) fn new(
        source: Box<Source<B>>,
        progress: Progress,
        asked: Option<Duration>,
    ) -> Box<Self> {
        let own = source.request.extensions().get::<RetryOverride>().and_then(|it| it.idle_timeout);
        let stall = Stall::new(own.unwrap_or(source.settings.idle_timeout));
        let asked = asked.map(starting_now);
        Box::new(Self {
            source,
            progress,
            stall,
            resumed_at: None,
            without_progress: 0,
            refusals: 0,
            asked,
        })
    }

    pub(super) fn was_resumed(&self) -> bool {
        self.resumed_at.is_some()
    }

    /// Finds the next body. `failure` is `None` after a reply that was whole but not the last.
    pub(super) async fn resume(
        mut self: Box<Self>,
        mut failure: Option<Error>,
    ) -> Result<(Box<Self>, B), Error> {
        let position = Some(self.progress.position());
        if std::mem::replace(&mut self.resumed_at, position) != position {
            (self.without_progress, self.refusals) = (0, 0);
        } else {
            failure.get_or_insert_with(|| body_error("the reply held no new bytes".into()));
        }
        loop {
            if let Some(error) = self.with_asked_wait(failure.take()) {
                self.back_off(error)?.await;
            }
            let mut request = self.source.request.clone();
            self.progress.ask(request.headers_mut());
            let client = self.source.client.ready().await;
            let client = client.map_err(|error| give_up("the client has failed", error))?;
            let result = client.call(request).await;
            let outcome = Outcome::of(&result);
            self.asked = result.as_ref().ok().and_then(asked_wait).map(starting_now);
            let result = result.map(Response::into_parts);
            let was_refused = result.as_ref().is_err_and(is_refusal);
            let count = if was_refused { &mut self.refusals } else { &mut self.without_progress };
            *count = count.saturating_add(1);
            let error = match result {
                Ok((reply, body))
                    if matches!(reply.status, StatusCode::OK | StatusCode::PARTIAL_CONTENT) =>
                {
                    self.progress.accept(&reply).map_err(misfit)?;
                    return Ok((self, body));
                }
                Ok((reply, _)) if self.progress.suspect_end(&reply) => continue,
                Ok((reply, _)) => rejection(&reply).with_retry_after(outcome.least_wait()),
                Err(error) => error,
            };
            if !outcome.verdict.retry
                || error.history().is_some_and(|history| history.stop().gave_up())
            {
                return Err(give_up("the request for the rest failed", error));
            }
            failure = Some(error);
        }
    }

    /// Adds what is left of the wait that the latest head asked for, which calls for a backoff in itself.
    fn with_asked_wait(&self, failure: Option<Error>) -> Option<Error> {
        let left =
            self.asked.map_or(Duration::ZERO, |(at, wait)| wait.saturating_sub(at.elapsed()));
        if left <= failure.as_ref().and_then(Error::retry_after).unwrap_or_default() {
            return failure;
        }
        let cause = failure.unwrap_or_else(|| body_error("the reply held only a part".into()));
        Some(
            Error::like(&cause)
                .with_retry_after(left)
                .with_message("the server asked for a wait")
                .with_source(cause),
        )
    }

    fn back_off(&self, error: Error) -> Result<Backoff, Error> {
        let Source { settings, request, .. } = &*self.source;
        let count = if is_refusal(&error) { self.refusals } else { self.without_progress };
        let wait = match settings.retries.wait(count.saturating_add(1), error.retry_after()) {
            Ok(wait) => wait,
            Err(GiveUp::Exhausted) => {
                return Err(give_up(&format!("{count} resumes brought no new bytes"), error));
            }
            Err(GiveUp::WaitTooLong) => {
                return Err(give_up("the wait asked for is over the maximum", error));
            }
        };
        let event = ResumeEvent { request, error: &error, offset: self.progress.position(), wait };
        telemetry::resuming(settings.name, request.uri(), error.kind(), event.offset, wait);
        settings.hooks.iter().for_each(|hook| hook(event));
        Ok(Backoff::lasting(wait))
    }
}

fn starting_now(wait: Duration) -> (Instant, Duration) {
    (Instant::now(), wait)
}

fn is_refusal(error: &Error) -> bool {
    error.kind().is_refusal()
}

/// The error for a status that brings no bytes.
fn rejection(reply: &Parts) -> Error {
    let mut error = body_error(format!("the server answered {}", reply.status));
    if let Some(history) = reply.extensions.get::<History>() {
        error.set_history(history.clone());
    }
    error
}

fn body_error(message: String) -> Error {
    Error::new(ErrorKind::Body, ErrorClass::MaybeProcessed).with_message(message)
}

/// The error that ends the body when a reply is not what the caller's bytes need.
pub(super) fn misfit(reason: &str) -> Error {
    body_error(explain(reason))
}

/// The error that ends the body when its resumes have failed. To start over would multiply them.
pub(super) fn give_up(reason: &str, cause: Error) -> Error {
    let mut error = cannot_resume(reason, cause);
    error.attach(Outcome::of(&error).with_verdict(Verdict::stop()));
    error
}

/// The error that ends the body when `cause` cannot be overcome.
pub(super) fn cannot_resume(reason: &str, cause: Error) -> Error {
    let retry_after = cause.retry_after().max(cause.history().and_then(History::retry_after));
    let kind = if cause.is_timeout() { ErrorKind::Stalled } else { ErrorKind::Body };
    Error::new(kind, ErrorClass::MaybeProcessed)
        .with_retry_after(retry_after)
        .with_message(explain(reason))
        .with_source(cause)
}

fn explain(reason: &str) -> String {
    format!("the download is incomplete and cannot be resumed: {reason}")
}

/// A download that is about to be resumed. See [`on_resume`](super::ResumeLayer::on_resume).
#[derive(Clone, Copy)]
pub struct ResumeEvent<'a> {
    request: &'a Request<()>,
    error: &'a Error,
    offset: u64,
    wait: Duration,
}

impl<'a> ResumeEvent<'a> {
    /// The request's URI. Its query may hold secrets.
    pub fn uri(&self) -> &'a Uri {
        self.request.uri()
    }

    /// The request's extensions.
    pub fn extensions(&self) -> &'a Extensions {
        self.request.extensions()
    }

    /// What ended the body, or the previous resume.
    pub fn error(&self) -> &'a Error {
        self.error
    }

    /// Where in the file the download goes on.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The wait that now begins.
    pub fn wait(&self) -> Duration {
        self.wait
    }
}

/// For example `the body was cut short, resuming at byte 4096 in 0.37s`.
impl fmt::Display for ResumeEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { error, offset, wait, .. } = self;
        write!(f, "{error}, resuming at byte {offset} in {:.2}s", wait.as_secs_f64())
    }
}

impl fmt::Debug for ResumeEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResumeEvent")
            .field("host", &self.uri().host())
            .field("offset", &self.offset)
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}
