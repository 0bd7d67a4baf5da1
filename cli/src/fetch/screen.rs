//! Looks for a block page before anything is written.
//!
//! The rules see a decoded copy of the body's start, so the bytes that are saved stay as the server
//! sent them, and a cut within that start is resumed like any other.

use super::client::Reply;
use crate::decode;
use bytes::{BufMut, Bytes, BytesMut};
use http::Response;
use http::header::CONTENT_TYPE;
use http_body::Body;
use http_body_util::{BodyExt, Full};
use std::convert::Infallible;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;
use tower_http_retry::{BlockLayer, Error};

/// As much as the rules read.
const LIMIT: usize = 1024 * 1024;

/// The built-in rules alone: a status is a failure in any case.
pub fn detector() -> BlockLayer {
    BlockLayer::new().statuses(|_| false).max_retries(0)
}

/// What has been read of a body that is no block page.
pub struct Start {
    pub data: Bytes,
    /// Of the whole body, if that was announced.
    pub size: Option<u64>,
    /// Set if the body ended there.
    pub end: Option<Result<(), Error>>,
}

/// Reads the start of a body that may be a page, and fails if it is a block page.
pub async fn screen(response: &mut Reply) -> Result<Start, Error> {
    let media_type = response.headers().get(CONTENT_TYPE).map_or(&[][..], |it| it.as_bytes());
    let media_type = String::from_utf8_lossy(media_type).to_ascii_lowercase();
    let size = response.body().size_hint().exact();
    let (mut data, mut end) = (BytesMut::new(), None);
    while (media_type.contains("html") || !media_type.contains('/'))
        && data.len() < LIMIT
        && end.is_none()
    {
        match response.body_mut().frame().await {
            Some(Ok(frame)) => data.put(frame.into_data().unwrap_or_default()),
            last => end = Some(last.transpose().map(drop)),
        }
    }
    let data = data.freeze();
    let mut copy = Response::new(Full::new(data.clone()));
    (*copy.status_mut(), *copy.headers_mut()) = (response.status(), response.headers().clone());
    let rules = (ServiceBuilder::new().layer(detector()).layer(DecompressionLayer::new()))
        .service_fn(|_| std::future::ready(Ok::<_, Infallible>(decode::prepare(copy.clone()))));
    match rules.oneshot(http::Request::new(())).await {
        Err(error) if error.is_blocked() => Err(error),
        // What cannot be decoded is no page that a browser would show.
        _ => Ok(Start { data, size, end }),
    }
}
