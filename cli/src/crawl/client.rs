//! The layers of `crawl`. There is no retry layer: the queue retries, so that no worker sleeps.

use crate::decode::{self, RawBody};
use crate::transport::Transport;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Empty;
use std::time::Duration;
use tower::ServiceBuilder;
use tower::util::BoxCloneSyncService;
use tower_http::decompression::{DecompressionBody, DecompressionLayer};
use tower_http_retry::block::{BlockLayer, ResponseBody};
use tower_http_retry::{Error, ThrottleLayer};

pub type PageResponse = Response<ResponseBody<DecompressionBody<RawBody>>>;
pub type Client = BoxCloneSyncService<Request<Empty<Bytes>>, PageResponse, Error>;

/// The timeout is for the head and the scanned start of the body.
pub fn build(
    throttle: ThrottleLayer,
    timeout: Duration,
    block: BlockLayer,
    transport: Transport<Empty<Bytes>>,
) -> Client {
    ServiceBuilder::new()
        .layer(BoxCloneSyncService::layer())
        .layer(throttle)
        .timeout(timeout)
        .layer(block)
        .layer(DecompressionLayer::new())
        .map_response(decode::prepare)
        .service(transport)
}
