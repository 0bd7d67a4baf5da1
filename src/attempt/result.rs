//! What a classifier is shown.

use super::Buffered;
use http::{Extensions, HeaderMap, Response, StatusCode};
use std::error::Error as StdError;
use std::fmt;

/// What one attempt produced: a response, an error, or an error that stands in for a response, as
/// a block page's does.
#[derive(Clone, Copy)]
pub struct AttemptResult<'a> {
    pub(crate) response: Option<ResponseView<'a>>,
    pub(crate) error: Option<&'a (dyn StdError + 'static)>,
}

impl<'a> AttemptResult<'a> {
    /// The response, also if a layer has turned it into an error.
    pub fn response(&self) -> Option<ResponseView<'a>> {
        self.response
    }

    /// The error, with its chain of sources.
    pub fn error(&self) -> Option<&'a (dyn StdError + 'static)> {
        self.error
    }
}

impl<'a, B> From<&'a Response<B>> for AttemptResult<'a> {
    fn from(response: &'a Response<B>) -> Self {
        Self { response: Some(response.into()), error: None }
    }
}

/// Leaves out the error's message, which may hold a URL.
impl fmt::Debug for AttemptResult<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AttemptResult")
            .field("response", &self.response)
            .field("is_error", &self.error.is_some())
            .finish()
    }
}

/// A response as a classifier sees it.
#[derive(Clone, Copy)]
pub struct ResponseView<'a> {
    status: StatusCode,
    headers: &'a HeaderMap,
    extensions: &'a Extensions,
}

impl<'a> ResponseView<'a> {
    /// The status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The headers.
    pub fn headers(&self) -> &'a HeaderMap {
        self.headers
    }

    /// The extensions.
    pub fn extensions(&self) -> &'a Extensions {
        self.extensions
    }

    /// The whole body, if an inner layer has read it: a
    /// [`BufferResponseLayer`](crate::BufferResponseLayer), or for a 403 or a 429 the
    /// [`StandardLayer`](crate::StandardLayer::read_rejections) itself.
    pub fn body(&self) -> Option<&'a [u8]> {
        self.extensions.get::<Buffered>().map(|buffered| &*buffered.0)
    }
}

impl<'a, B> From<&'a Response<B>> for ResponseView<'a> {
    fn from(response: &'a Response<B>) -> Self {
        Self {
            status: response.status(),
            headers: response.headers(),
            extensions: response.extensions(),
        }
    }
}

impl<'a> ResponseView<'a> {
    pub(crate) fn of_head(head: &'a http::response::Parts) -> Self {
        Self { status: head.status, headers: &head.headers, extensions: &head.extensions }
    }
}

impl fmt::Debug for ResponseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseView").field("status", &self.status).finish_non_exhaustive()
    }
}
