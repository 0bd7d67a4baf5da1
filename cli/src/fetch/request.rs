//! The command line, and the request that it describes.

use crate::redirect::parse_url;
use crate::settings::CommonOptions;
use bytes::Bytes;
use futures_util::Stream;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;
use tower::BoxError;
use tower_http_retry::body::RemakeBody;
use url::Url;

pub type Payload = UnsyncBoxBody<Bytes, io::Error>;

/// Fetches a URL. The body goes to stdout and the attempts to stderr.
///
/// Exits 0 on a complete 2xx that is no block page, and otherwise 1.
#[derive(Clone, clap::Parser)]
#[command(name = "fetch", version)]
pub struct Arguments {
    /// The method [default: GET, or POST with -d, or PUT with -T]
    #[arg(short = 'X', long = "request")]
    method: Option<String>,
    /// Text to send as the body, or @FILE for a file without its line breaks; @- is stdin
    #[arg(short, long, allow_hyphen_values = true, group = "body")]
    data: Option<String>,
    /// As -d, but a file is sent unchanged
    #[arg(long, value_name = "DATA", allow_hyphen_values = true, group = "body")]
    data_binary: Option<String>,
    /// As -d, but @ is only text
    #[arg(long, value_name = "DATA", allow_hyphen_values = true, group = "body")]
    data_raw: Option<String>,
    /// A file to upload; `-` streams stdin, which can be retried up to 8 MiB
    #[arg(short = 'T', long = "upload-file", value_name = "FILE", group = "body")]
    upload: Option<PathBuf>,
    /// Where to save a 2xx body; the file appears only once it is complete; `-` is stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Follow redirects
    #[arg(short = 'L', long = "location")]
    pub follows_redirects: bool,
    /// Keep an unfinished download, and go on with one if the file is unchanged
    #[arg(long = "continue", requires = "output", conflicts_with_all = ["method", "body"])]
    pub continues: bool,
    /// An http or https URL
    pub url: String,
    #[command(flatten)]
    pub common: CommonOptions,
}

impl Arguments {
    /// `None` is stdout.
    pub fn output(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn read_data(&self) -> Result<Option<Bytes>, String> {
        let Some(text) = self.data.as_ref().or(self.data_binary.as_ref()) else {
            return Ok(self.data_raw.clone().map(Bytes::from));
        };
        let Some(path) = text.strip_prefix('@') else { return Ok(Some(text.clone().into())) };
        let mut data = Vec::new();
        let read = match path {
            "-" => io::stdin().read_to_end(&mut data),
            _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut data)),
        };
        read.map_err(|error| format!("cannot read {path}: {error}"))?;
        if self.data.is_some() {
            data.retain(|byte| !b"\r\n".contains(byte));
        }
        Ok(Some(data.into()))
    }
}

/// All that it takes to make the request, as often as it is needed.
#[derive(Clone)]
pub struct Recipe {
    pub method: Method,
    pub url: Url,
    headers: HeaderMap,
    content: Content,
}

#[derive(Clone)]
enum Content {
    None,
    Data(Bytes),
    Upload(PathBuf),
}

impl Recipe {
    pub fn new(arguments: &Arguments, headers: &HeaderMap) -> Result<Self, BoxError> {
        let url = parse_url(&arguments.url, None)
            .map_err(|cause| format!("the URL is not valid: {cause}"))?;
        let mut headers = headers.clone();
        let (mut method, content) = match (arguments.read_data()?, &arguments.upload) {
            (Some(data), _) => {
                let form = HeaderValue::from_static("application/x-www-form-urlencoded");
                headers.entry(CONTENT_TYPE).or_insert(form);
                (Method::POST, Content::Data(data))
            }
            (_, Some(path)) => (Method::PUT, Content::Upload(path.clone())),
            (None, None) => (Method::GET, Content::None),
        };
        if let Some(name) = &arguments.method {
            method = name.trim().to_ascii_uppercase().parse()?;
        }
        Ok(Self { method, url, headers, content })
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.content, Content::None)
    }

    /// Whether the request changes nothing, and can be made again.
    pub fn is_read(&self) -> bool {
        self.method.is_safe() && !self.is_stream()
    }

    pub async fn request(&self) -> Result<Request<Payload>, BoxError> {
        let mut request = Request::new(self.body().await?);
        (*request.method_mut(), *request.uri_mut()) =
            (self.method.clone(), self.url.as_str().parse()?);
        *request.headers_mut() = self.headers.clone();
        // A file can be read again; a pipe has to be recorded, like stdin.
        if let (Content::Upload(path), false) = (self.content.clone(), self.is_stream()) {
            request.extensions_mut().insert(RemakeBody::new(move || open(path.clone())));
        }
        // hyper sends no length for an empty body, and many servers refuse a write without one.
        if !self.method.is_safe() && request.body().size_hint().exact() == Some(0) {
            request.headers_mut().entry(CONTENT_LENGTH).or_insert(0.into());
        }
        Ok(request)
    }

    /// The body once more, for a redirect.
    pub async fn body_again(&self) -> Result<Payload, BoxError> {
        if self.is_stream() {
            return Err("the server redirects the upload, and a stream cannot be read again".into());
        }
        self.body().await
    }

    fn is_stream(&self) -> bool {
        matches!(&self.content, Content::Upload(path) if path == Path::new("-") || !path.is_file())
    }

    async fn body(&self) -> Result<Payload, BoxError> {
        Ok(match &self.content {
            Content::None => Payload::default(),
            Content::Data(data) => Full::new(data.clone()).map_err(io::Error::other).boxed_unsync(),
            Content::Upload(path) if path == Path::new("-") => {
                Upload::boxed(tokio::io::stdin(), None)
            }
            Content::Upload(path) => open(path.clone()).await?,
        })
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
