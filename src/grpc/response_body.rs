//! The response of a committed call, which still has a deadline to keep and a status to count.

use super::config::Codes;
use super::plan::Tokens;
use super::status::{code_in, pushback, to_status};
use crate::attempt::{ErrorClass, ErrorKind};
use crate::error::Error;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::time::Sleep;
use tonic::Status;
use tower::BoxError;

pin_project! {
    pub(super) struct ResponseBody<B> {
        // `None` once the deadline has passed.
        #[pin]
        pub(super) inner: Option<B>,
        pub(super) deadline: Option<Pin<Box<Sleep>>>,
        pub(super) abandon_request: Box<dyn Fn() + Send>,
        // Taken when the status is counted.
        pub(super) tokens: Option<(Tokens, Codes)>,
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let mut this = self.project();
        let Some(inner) = this.inner.as_mut().as_pin_mut() else { return Poll::Ready(None) };
        let polled = inner.poll_frame(cx);
        // A stream that is never quiet must meet its deadline too, but one that has ended need not.
        let has_ended = matches!(&polled, Poll::Ready(None))
            || matches!(&polled, Poll::Ready(Some(Ok(frame))) if frame.is_trailers());
        if has_ended {
            *this.deadline = None;
        }
        if this.deadline.as_mut().is_some_and(|timer| timer.as_mut().poll(cx).is_ready()) {
            this.inner.set(None);
            (this.abandon_request)();
            let error = Error::new(ErrorKind::Deadline, ErrorClass::MaybeProcessed);
            return Poll::Ready(Some(Err(to_status(error))));
        }
        let frame =
            ready!(polled).map(|frame| frame.map_err(|error| to_status(Error::of_body(error))));
        let status = match &frame {
            Some(Ok(frame)) => {
                frame.trailers_ref().and_then(|it| Some((code_in(it)?, pushback(it))))
            }
            Some(Err(status)) => Some((status.code(), None)),
            None => None,
        };
        if let Some((code, pushback)) = status
            && let Some((tokens, failures)) = this.tokens.take()
        {
            tokens.record(code, pushback, failures);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}
