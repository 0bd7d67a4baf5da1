//! A way to make a request's body again, in place of recording it.

use super::frames::FrameResult;
use super::into_bytes;
use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::BoxError;

type BoxedBody = UnsyncBoxBody<Bytes, BoxError>;
type Opening = Pin<Box<dyn Future<Output = Result<BoxedBody, BoxError>> + Send>>;

/// A request extension that makes the request's body again for each retry, so that an upload of
/// any size can be retried with nothing buffered.
///
/// It works with [`replay_bodies`](crate::RetryLayer::replay_bodies). The first attempt sends the
/// request's own body. The function must give the same bytes: if that body had an exact size and
/// the new one differs, the attempt fails.
///
/// ```
/// use futures_util::TryStreamExt;
/// use http_body_util::StreamBody;
/// use tokio_util::io::ReaderStream;
/// use tower_http_retry::body::RemakeBody;
///
/// # async fn run() -> Result<(), tower::BoxError> {
/// let open = || async {
///     let file = tokio::fs::File::open("backup.tar").await?;
///     std::io::Result::Ok(StreamBody::new(ReaderStream::new(file).map_ok(http_body::Frame::data)))
/// };
/// let request = http::Request::put("https://storage.example.com/backup.tar")
///     .extension(RemakeBody::new(open))
///     .body(open().await?)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RemakeBody(Arc<dyn Fn() -> Opening + Send + Sync>);

impl RemakeBody {
    /// Calls `make` when a retry begins to send its body.
    pub fn new<Fut, B, E>(make: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<B, E>> + Send + 'static,
        B: Body<Error: Into<BoxError>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self(Arc::new(move || {
            let opening = make();
            Box::pin(async move {
                let body = opening.await.map_err(Into::into)?;
                Ok(body.map_frame(into_bytes).map_err(Into::into).boxed_unsync())
            })
        }))
    }
}

impl fmt::Debug for RemakeBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemakeBody").finish_non_exhaustive()
    }
}

/// A body that is made when it is first read.
pub(super) struct Remade {
    stage: Stage,
    /// What is left of the size that the first body had.
    left: Option<u64>,
    /// A frame that is waiting for the one after it, or behind the one before it.
    held: Option<Frame<Bytes>>,
}

enum Stage {
    Unopened(RemakeBody),
    Opening(Opening),
    Open(BoxedBody),
    Ended,
}

impl Remade {
    pub(super) fn new(make: RemakeBody, size: Option<u64>) -> Self {
        Self { stage: Stage::Unopened(make), left: size, held: None }
    }

    /// Holds back the frame that completes the size until the end is seen. An HTTP/1 client reads
    /// no further, so the server would take the start of a body that has grown for the whole.
    pub(super) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<FrameResult> {
        loop {
            let body = match &mut self.stage {
                Stage::Unopened(make) => {
                    self.stage = Stage::Opening(make.0());
                    continue;
                }
                Stage::Opening(opening) => {
                    self.stage = Stage::Open(ready!(opening.as_mut().poll(cx))?);
                    continue;
                }
                Stage::Open(body) => body,
                Stage::Ended => return Poll::Ready(self.held.take().map(Ok)),
            };
            let frame = ready!(Pin::new(body).poll_frame(cx)).transpose()?;
            let Some(length) = frame.as_ref().and_then(Frame::data_ref).map(Bytes::len) else {
                self.stage = Stage::Ended;
                match std::mem::replace(&mut self.held, frame) {
                    Some(last) => return Poll::Ready(Some(Ok(last))),
                    None => continue,
                }
            };
            if let Some(left) = &mut self.left {
                *left = left.checked_sub(length as u64).ok_or("the request body has grown")?;
                if *left == 0 && length > 0 {
                    self.held = frame;
                    continue;
                }
            }
            return Poll::Ready(frame.map(Ok));
        }
    }
}
