//! Turns the arguments into a request.

use super::arguments::Arguments;
use crate::address;
use bytes::Bytes;
use futures_util::Stream;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;
use tower::BoxError;
use tower_http_retry::body::RemakeBody;

pub type Payload = UnsyncBoxBody<Bytes, io::Error>;

pub async fn build(
    arguments: &Arguments,
    headers: &HeaderMap,
) -> Result<Request<Payload>, BoxError> {
    let url = address::parse(&arguments.url, None)
        .map_err(|cause| format!("the URL is not valid: {cause}"))?;
    let request = Request::builder().uri(url.as_str());
    let mut request = match (&arguments.data, &arguments.upload) {
        (Some(data), _) => (request.method(Method::POST))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Full::from(data.clone()).map_err(io::Error::other).boxed_unsync())?,
        (_, Some(path)) if path == Path::new("-") => {
            request.method(Method::PUT).body(Upload::boxed(tokio::io::stdin(), None))?
        }
        (_, Some(path)) => {
            let (body, path) = (open(path.clone()).await?, path.clone());
            // A file has a size and can be read again; a pipe has to be recorded, like stdin.
            let is_file = body.size_hint().exact().is_some();
            let mut request = request.method(Method::PUT).body(body)?;
            if is_file {
                request.extensions_mut().insert(RemakeBody::new(move || open(path.clone())));
            }
            request
        }
        (None, None) => request.body(Payload::default())?,
    };
    if let Some(method) = &arguments.method {
        *request.method_mut() = method.trim().to_ascii_uppercase().parse()?;
    }
    // hyper sends no length for an empty body, and many servers refuse a write without one.
    if !request.method().is_safe() && request.body().size_hint().exact() == Some(0) {
        request.headers_mut().insert(CONTENT_LENGTH, HeaderValue::from(0));
    }
    request.headers_mut().extend(headers.clone());
    Ok(request)
}

/// The body once more, for a redirect.
pub async fn body_again(arguments: &Arguments) -> Result<Payload, BoxError> {
    match &arguments.upload {
        Some(path) if path == Path::new("-") || !path.is_file() => {
            Err("the server redirects the upload, and a stream cannot be read again".into())
        }
        _ => Ok(build(arguments, &HeaderMap::new()).await?.into_body()),
    }
}

async fn open(path: PathBuf) -> Result<Payload, String> {
    let opening = async {
        let file = tokio::fs::File::open(&path).await?;
        let metadata = file.metadata().await?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        io::Result::Ok(Upload::boxed(file, metadata.is_file().then_some(metadata.len())))
    };
    opening.await.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// A reader as a body. Its size becomes the `Content-Length`, and is checked on each attempt.
struct Upload<R> {
    chunks: ReaderStream<R>,
    left: Option<u64>,
}

impl<R: AsyncRead + Send + Unpin + 'static> Upload<R> {
    fn boxed(reader: R, size: Option<u64>) -> Payload {
        Self { chunks: ReaderStream::with_capacity(reader, 64 * 1024), left: size }.boxed_unsync()
    }
}

impl<R: AsyncRead + Unpin> Body for Upload<R> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.chunks).poll_next(cx).map_ok(|chunk| {
            self.left = self.left.map(|left| left.saturating_sub(chunk.len() as u64));
            Frame::data(chunk)
        })
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map(SizeHint::with_exact).unwrap_or_default()
    }
}
