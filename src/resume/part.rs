//! Reads one of the responses that make up a body.

use super::download::{Download, give_up, misfit};
use crate::body::{ended_early, into_bytes};
use crate::error::{Error, chain};
use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::LengthLimitError;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower::BoxError;

/// What came of reading the current response.
pub(super) enum Step {
    Yield(Frame<Bytes>),
    /// With any trailers.
    Complete(Option<Frame<Bytes>>),
    Resume(Option<Error>),
}

pub(super) fn poll_part<B: Body<Error: Into<BoxError>>>(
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
