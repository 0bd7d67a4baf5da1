//! What a classifier is shown.

use bytes::Bytes;
use http::request::Parts;
use http::{Extensions, HeaderMap, Response, StatusCode};
use std::error::Error as StdError;
use std::fmt;

/// Response extension: the whole body, read ahead so that a classifier can see it.
#[derive(Clone)]
pub(crate) struct Buffered(pub(crate) Bytes);

/// Response extension: the inner client followed a redirect, so the request itself was processed.
#[derive(Clone, Copy)]
pub(crate) struct Redirected;

/// What one attempt produced: a response, an error, or an error that stands in for a response, as
/// a block page's does.
#[derive(Clone, Copy)]
pub struct AttemptResult<'a> {
    pub(crate) response: Option<ResponseView<'a>>,
    pub(crate) error: Option<&'a (dyn StdError + 'static)>,
    pub(crate) request: Option<&'a Parts>,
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

    /// The method, URI, headers and extensions of the request. Every layer shows them to its rules
    /// and classifiers, so this is `None` only in a result that you have made yourself.
    pub fn request(&self) -> Option<&'a Parts> {
        self.request
    }

    pub(crate) fn to_request(self, request: &'a Parts) -> Self {
        let request = Some(request);
        Self { response: self.response.map(|it| ResponseView { request, ..it }), request, ..self }
    }
}

impl<'a, B> From<&'a Response<B>> for AttemptResult<'a> {
    fn from(response: &'a Response<B>) -> Self {
        Self { response: Some(response.into()), error: None, request: None }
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
    request: Option<&'a Parts>,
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

    /// As [`AttemptResult::request`].
    pub fn request(&self) -> Option<&'a Parts> {
        self.request
    }

    /// The whole body, if an inner layer has read it: a
    /// [`BufferResponseLayer`](crate::BufferResponseLayer), or for a rejection the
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
            request: None,
        }
    }
}

impl<'a> ResponseView<'a> {
    pub(crate) fn of_head(head: &'a http::response::Parts) -> Self {
        Self {
            status: head.status,
            headers: &head.headers,
            extensions: &head.extensions,
            request: None,
        }
    }
}

impl fmt::Debug for ResponseView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseView").field("status", &self.status).finish_non_exhaustive()
    }
}
