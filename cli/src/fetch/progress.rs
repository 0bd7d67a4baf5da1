//! How far a transfer has come: for the bar on stderr, and because a server may answer before it has
//! the whole upload.

use crate::stderr;
use crate::transport::Transport;
use bytes::Bytes;
use http::{Request, Response, header::CONTENT_LENGTH};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use indicatif::ProgressBar;
use std::fmt::Display;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::watch;
use tower::{BoxError, ServiceExt};

/// A bar that is drawn only if stderr is a terminal.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        Self(stderr::bar().clone())
    }

    /// Shows the bar, at zero.
    pub fn begin(&self, size: Option<u64>) {
        let template = match size {
            Some(_) => "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
            None => "{spinner} {bytes} {bytes_per_sec}",
        };
        stderr::show_bar(template, size).reset();
    }

    pub fn advance(&self, bytes: usize) {
        self.0.inc(bytes as u64);
    }

    /// Prints a line above the bar.
    pub fn note(&self, line: impl Display) {
        stderr::note(line);
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

/// Sends a request, and leaves an [`Upload`] in the response.
pub async fn send_watched<B>(
    client: Transport<Watched<B>>,
    request: Request<B>,
    progress: Progress,
) -> Result<Response<Incoming>, BoxError>
where
    B: Body<Data = Bytes, Error = BoxError> + Send + Unpin + 'static,
{
    // The connection reads no further than the announced length, so it never sees that body end.
    let announced = request.headers().get(CONTENT_LENGTH);
    let left = (announced.and_then(|length| length.to_str().ok()?.parse().ok()))
        .or(request.body().size_hint().exact());
    let is_empty = request.body().is_end_stream() || left == Some(0);
    if !is_empty {
        progress.begin(left);
    }
    let (stage, watcher) = watch::channel(if is_empty { Stage::Read } else { Stage::Sending });
    let request = request.map(|body| Watched { body, left, stage, progress });
    let mut response = client.oneshot(request).await?;
    response.extensions_mut().insert(Upload(watcher));
    Ok(response)
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Sending,
    AwaitingInput,
    /// To its end, though the connection may not have written it all.
    Read,
}

/// Response extension: the request's body, which a server may answer before it has all of it.
#[derive(Clone)]
pub struct Upload(watch::Receiver<Stage>);

impl Upload {
    /// Waits until the connection has let go of the body and of every piece of it, or until the
    /// server has read nothing for `timeout`.
    pub async fn finish(mut self, timeout: Option<Duration>) -> Result<(), BoxError> {
        let is_whole = loop {
            let stage = *self.0.borrow_and_update();
            // A pause in stdin is not the server's fault.
            let limit = timeout.filter(|_| stage != Stage::AwaitingInput).unwrap_or(Duration::MAX);
            match tokio::time::timeout(limit, self.0.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_released)) => break *self.0.borrow() == Stage::Read,
                Err(_stalled) => break false,
            }
        };
        if is_whole {
            Ok(())
        } else {
            Err("the server answered, but did not take the whole upload".into())
        }
    }
}

/// A request body that reports each time the connection asks it for more.
pub struct Watched<B> {
    body: B,
    left: Option<u64>,
    stage: watch::Sender<Stage>,
    progress: Progress,
}

impl<B: Body<Data = Bytes> + Unpin> Body for Watched<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(cx).map_ok(|frame| {
            frame.map_data(|data| {
                self.progress.advance(data.len());
                self.left = self.left.map(|left| left.saturating_sub(data.len() as u64));
                Bytes::from_owner(Piece { data, _stage: self.stage.clone() })
            })
        });
        self.stage.send_replace(match &polled {
            Poll::Pending => Stage::AwaitingInput,
            Poll::Ready(None) => Stage::Read,
            Poll::Ready(Some(Ok(_))) if self.left == Some(0) || self.is_end_stream() => Stage::Read,
            Poll::Ready(Some(_)) => Stage::Sending,
        });
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Keeps the channel open for as long as the connection holds these bytes unwritten.
struct Piece {
    data: Bytes,
    _stage: watch::Sender<Stage>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}
