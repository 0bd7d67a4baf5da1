//! One body made of as many responses as it takes.

use super::download::{Download, cannot_resume, give_up, misfit};
use super::version::Obstacle;
use crate::body::{RemainingBytes, ended_early, into_bytes};
use crate::error::{Error, chain};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::LengthLimitError;
use pin_project_lite::pin_project;
use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use tower::BoxError;

type Resuming<B> = Pin<Box<dyn Future<Output = Result<(Box<Download<B>>, B), Error>> + Send>>;

pin_project! {
    /// The response body of [`Resume`](super::Resume). It sends further requests as it is read,
    /// and dropping it cancels them.
    ///
    /// It is `Send`, `Sync` and `Unpin` if `B` is.
    pub struct ResumeBody<B> {
        // The response being read. `None` during a wait, so that no connection is held.
        #[pin]
        part: Option<B>,
        state: State<B>,
    }
}

enum State<B> {
    /// A body that cannot be resumed.
    Plain {
        remaining: RemainingBytes,
        obstacle: Option<Obstacle>,
    },
    Reading(Box<Download<B>>),
    /// The mutex is never locked. It only makes the future `Sync`.
    Resuming {
        future: Mutex<Resuming<B>>,
        left: Option<u64>,
    },
    Complete,
    Failed,
}

impl<B> ResumeBody<B> {
    pub(super) fn resumable(body: B, download: Box<Download<B>>) -> Self {
        Self { part: Some(body), state: State::Reading(download) }
    }

    pub(super) fn plain(body: B, remaining: RemainingBytes, obstacle: Option<Obstacle>) -> Self {
        Self { state: State::Plain { remaining, obstacle }, part: Some(body) }
    }
}

impl<B: Body<Error: Into<BoxError>> + Send + 'static> ResumeBody<B> {
    fn poll_next(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Frame<Bytes>>, Error>> {
        let mut this = self.project();
        loop {
            let step = match (&mut *this.state, this.part.as_mut().as_pin_mut()) {
                (State::Plain { remaining, obstacle }, Some(part)) => {
                    return remaining.poll_frame(part, cx).map_err(|error| match obstacle {
                        Some(obstacle) => cannot_resume(obstacle, error),
                        None => error,
                    });
                }
                (State::Reading(download), Some(part)) => ready!(poll_part(part, download, cx))?,
                (State::Resuming { future, .. }, _) => {
                    let future = future.get_mut().unwrap_or_else(PoisonError::into_inner);
                    let (download, part) = ready!(future.as_mut().poll(cx))?;
                    this.part.set(Some(part));
                    *this.state = State::Reading(download);
                    continue;
                }
                (State::Complete, _) => return Poll::Ready(Ok(None)),
                _ => return Poll::Ready(Err(ended_early())),
            };
            let failure = match step {
                Step::Yield(frame) => return Poll::Ready(Ok(Some(frame))),
                Step::Resume(failure) => failure,
                Step::Complete(trailers) => {
                    this.part.set(None);
                    *this.state = State::Complete;
                    return Poll::Ready(Ok(trailers));
                }
            };
            this.part.set(None);
            if let State::Reading(download) = std::mem::replace(this.state, State::Failed) {
                let left = download.progress.left();
                let future = Mutex::new(Box::pin(download.resume(failure)) as _);
                *this.state = State::Resuming { future, left };
            }
        }
    }
}

impl<B: Body<Error: Into<BoxError>> + Send + 'static> Body for ResumeBody<B> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let result = ready!(self.as_mut().poll_next(cx));
        if result.is_err() {
            self.set(Self { part: None, state: State::Failed });
        }
        Poll::Ready(result.transpose())
    }

    fn is_end_stream(&self) -> bool {
        let is_part_over = self.part.as_ref().is_some_and(B::is_end_stream);
        match &self.state {
            State::Plain { remaining, .. } => is_part_over && remaining.is_zero(),
            State::Reading(download) => is_part_over && download.progress.left() == Some(0),
            State::Resuming { .. } | State::Failed => false,
            State::Complete => true,
        }
    }

    fn size_hint(&self) -> SizeHint {
        let left = match (&self.state, &self.part) {
            (State::Plain { .. }, Some(part)) => return part.size_hint(),
            (State::Reading(download), _) => download.progress.left(),
            (State::Resuming { left, .. }, _) => *left,
            (State::Complete, _) => Some(0),
            _ => None,
        };
        left.map(SizeHint::with_exact).unwrap_or_default()
    }
}

/// An empty body.
impl<B> Default for ResumeBody<B> {
    fn default() -> Self {
        Self { part: None, state: State::Complete }
    }
}

impl<B> fmt::Debug for ResumeBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResumeBody").finish_non_exhaustive()
    }
}

/// What came of reading the current response.
enum Step {
    Yield(Frame<Bytes>),
    /// With any trailers.
    Complete(Option<Frame<Bytes>>),
    Resume(Option<Error>),
}

fn poll_part<B: Body<Error: Into<BoxError>>>(
    mut part: Pin<&mut B>,
    download: &mut Download<B>,
    cx: &mut Context<'_>,
) -> Poll<Result<Step, Error>> {
    let step = loop {
        if download.was_resumed() && download.progress.has_only_surplus() {
            break Step::Complete(None);
        }
        let polled = part.as_mut().poll_frame(cx);
        let frame = ready!(download.stall.watch(cx, polled))
            .and_then(|frame| frame.transpose().map_err(Error::of_body));
        let progress = &mut download.progress;
        break match frame.map(|frame| frame.map(|frame| into_bytes(frame).into_data())) {
            Ok(Some(Ok(data))) if data.is_empty() => Step::Yield(Frame::data(data)),
            Ok(Some(Ok(data))) => match progress.advance(data).map_err(misfit)? {
                new if new.is_empty() => continue,
                new => Step::Yield(Frame::data(new)),
            },
            Ok(last) if progress.is_whole_at_clean_end() => {
                Step::Complete(last.and_then(Result::err).filter(|_| !download.was_resumed()))
            }
            Ok(_) => Step::Resume((!progress.is_part_whole()).then(ended_early)),
            // An inner layer's size limit would start over with each reply, and so be defeated.
            Err(error) if chain(&error).any(|link| link.is::<LengthLimitError>()) => {
                return Poll::Ready(Err(give_up("it is over a size limit", error)));
            }
            Err(_) if progress.left() == Some(0) => Step::Complete(None),
            Err(error) => Step::Resume(Some(error)),
        };
    };
    Poll::Ready(Ok(step))
}
